//! Sorts the reports of one session id into runs. A run is what lies between a Start and its Stop: its counters begin
//! at zero and go on from one report to the next.
//!
//! A NAS uses an id for many runs, loses and resends reports, and has a clock that steps. So Start, Stop and the
//! counters decide, and times and ages only order the reports. Two reports are in different runs only on evidence,
//! because splitting a run bills its traffic twice. The result depends on the set of reports alone.

use foldhash::HashSet;

use super::meter::Meter;
use super::point::{Counters, JITTER, Point};
use crate::record::{Millis, Status};

/// A Start that follows another this soon, with no report between them, is that one sent again.
const RESENT_WITHIN: Millis = 30_000;

/// How many of the newest runs a report may belong to.
const RECENT: usize = 4;

/// The most seconds of age that may lie between two parts of a run that a step of the clock has torn apart.
const LONGEST_TEAR: u32 = 3_600;

pub struct Run {
    /// Positions among the session's reports, in the order in which the NAS made them.
    pub members: Vec<usize>,
    /// The time of its Start, if that has come.
    pub start: Option<Millis>,
    /// When it began, by its latest report that has an age.
    began: Millis,
    /// The time of its latest report.
    latest: Millis,
}

pub struct Runs {
    pub runs: Vec<Run>,
    /// Reports that might have begun a run of their own, and were taken to go on with the one before.
    pub ambiguous: Vec<usize>,
}

/// `points` are sorted by [`Point::order`]. A report that was sent again under another time may be in no run.
pub fn runs(points: &[Point]) -> Runs {
    let mut sorter = Sorter { points, runs: Vec::new(), ambiguous: Vec::new(), seen: HashSet::default(), indexed: 0 };
    for (position, point) in points.iter().enumerate() {
        if point.status == Status::Start {
            sorter.start(position);
        } else {
            sorter.report(position);
        }
    }
    let mut runs: Vec<Run> = Vec::with_capacity(sorter.runs.len());
    for mut run in sorter.runs {
        if let Some(members) = runs.last().and_then(|earlier| rejoined(points, earlier, &run)) {
            runs.pop();
            run.members = members;
        }
        runs.push(run);
    }
    Runs { runs, ambiguous: sorter.ambiguous }
}

struct Sorter<'a> {
    points: &'a [Point],
    runs: Vec<Run>,
    ambiguous: Vec<usize>,
    /// What the first `indexed` reports say. It is filled only when a report is out of the ordinary.
    seen: HashSet<(bool, Option<u32>, Counters)>,
    indexed: usize,
}

impl<'a> Sorter<'a> {
    fn start(&mut self, position: usize) {
        let point = &self.points[position];
        let goes_on = self.runs.last().is_some_and(|run| {
            let last = self.last(run);
            let is_resent = last.status == Status::Start && point.time - last.time <= RESENT_WITHIN;
            // A hand-over between access points sends a Stop and a Start, and both carry the running counters.
            let keeps_counters = point.counters != [0; 4] && (0..4).all(|at| point.counters[at] >= last.counters[at]);
            is_resent || (keeps_counters && last.counters != [0; 4])
        });
        match self.runs.last_mut() {
            Some(run) if goes_on => run.members.push(position),
            _ => self.begin(position),
        }
    }

    fn report(&mut self, position: usize) {
        let point = &self.points[position];
        let recent = self.runs.len().saturating_sub(RECENT)..self.runs.len();
        if let Some(run) = recent.rev().find(|&run| self.has_same_clock(&self.runs[run], point)) {
            return self.place(run, position);
        }
        let Some(newest) = self.runs.len().checked_sub(1) else { return self.begin(position) };
        let is_bare = self.last(&self.runs[newest]).status == Status::Start;
        // Without an age, only a Start in between tells two equal reports apart.
        if !(is_bare && point.age.is_none()) && self.is_resent(position) {
            return;
        }
        if is_bare {
            let run = if newest > 0 && self.outlasts_start(newest - 1, point) { newest - 1 } else { newest };
            self.place(run, position);
        } else if self.goes_on(&self.runs[newest], point) {
            self.place(newest, position);
        } else {
            self.begin(position);
        }
    }

    fn last(&self, run: &Run) -> &'a Point {
        &self.points[*run.members.last().expect("a run has a report")]
    }

    /// Whether the report says that it began when the run did, and was not made after the run's Stop.
    fn has_same_clock(&self, run: &Run, point: &Point) -> bool {
        let last = self.last(run);
        let is_over = last.status == Status::Stop && point.age > last.age;
        !is_over && (point.began_near(run.began) || run.start.is_some_and(|start| point.began_near(start)))
    }

    /// Whether an earlier report says the same. A server dates a report on arrival if the NAS did not.
    fn is_resent(&mut self, position: usize) -> bool {
        let content = |point: &Point| (point.status == Status::Stop, point.age, point.counters);
        self.seen.extend(self.points[self.indexed..position].iter().map(content));
        self.indexed = position;
        let point = &self.points[position];
        point.counters != [0; 4] && self.seen.contains(&content(point))
    }

    /// Whether the report goes on with a run that has had no Stop, so that the Start after that run was a resend.
    fn outlasts_start(&self, run: usize, point: &Point) -> bool {
        let (last, start) = (self.last(&self.runs[run]), self.runs[run + 1].began);
        last.status != Status::Stop
            && point.age > last.age
            && point.began().is_some_and(|began| began < start - JITTER)
            && !Meter::between(last, point).has_reset
    }

    /// For a report whose clock does not agree with the run's.
    fn goes_on(&self, run: &Run, point: &Point) -> bool {
        let (last, is_update) = (self.last(run), point.status == Status::Update);
        let Some(began) = point.began() else { return is_update || last.status != Status::Stop };
        // Two runs with one id cannot overlap. A Stop that is dated a little late may seem to, but not by half a run.
        if began < run.latest - JITTER && (is_update || began < run.began.midpoint(run.latest)) {
            return true;
        }
        if last.status == Status::Stop {
            return false;
        }
        if point.age >= last.age || point.counters == last.counters {
            return true;
        }
        // An update's age never falls. A Stop's does if it leaves idle time out, so there the counters must fall too.
        !is_update && !Meter::between(last, point).has_reset
    }

    fn begin(&mut self, position: usize) {
        let point = &self.points[position];
        let (start, began) = ((point.status == Status::Start).then_some(point.time), point.began());
        self.runs.push(Run { members: vec![position], start, began: began.unwrap_or(point.time), latest: point.time });
    }

    fn place(&mut self, run: usize, position: usize) {
        let point = &self.points[position];
        let place = self.earlier_place(&self.runs[run], point);
        let last = self.last(&self.runs[run]);
        let run = &mut self.runs[run];
        if place.is_none() && point.counters != last.counters && last.status != Status::Start {
            let began_later = point.began().is_some_and(|began| began >= run.latest - JITTER);
            if last.status == Status::Stop || (began_later && !point.began_near(run.began)) {
                self.ambiguous.push(position);
            }
        }
        run.members.insert(place.unwrap_or(run.members.len()), position);
        run.began = point.began().unwrap_or(run.began);
        run.latest = point.time;
    }

    /// Where an update belongs if it was made before reports that are dated earlier, as when the clock was set back.
    fn earlier_place(&self, run: &Run, point: &Point) -> Option<usize> {
        if point.status != Status::Update {
            return None;
        }
        let member = |at: usize| &self.points[run.members[at]];
        let is_earlier =
            |&at: &usize| member(at).status != Status::Stop && (point.age.is_none() || member(at).age <= point.age);
        let Some(before) = (0..run.members.len()).rev().find(is_earlier) else {
            return (point.age < member(0).age || !Meter::between(point, member(0)).has_reset).then_some(0);
        };
        if before + 1 == run.members.len() {
            return None;
        }
        let (earlier, later) = (member(before), member(before + 1));
        let has_same_clock = point.age < later.age && earlier.began().is_some_and(|began| point.began_near(began));
        (has_same_clock || point.lies_between(earlier, later)).then_some(before + 1)
    }
}

/// A clock that is set back far dates the rest of a run before its Start. If `earlier` is such a rest of `later`,
/// this gives the members of both in order.
fn rejoined(points: &[Point], earlier: &Run, later: &Run) -> Option<Vec<usize>> {
    let start = later.start.filter(|_| earlier.start.is_none())?;
    let age = |&member: &usize| {
        let point = &points[member];
        point.age.or((point.time >= start - JITTER).then(|| ((point.time - start).max(0) / 1000) as u32))
    };
    earlier.members.iter().try_for_each(|member| age(member).map(drop))?;
    let mut members = [&later.members[..], &earlier.members].concat();
    members.sort_by_key(|member| (points[*member].status == Status::Stop, age(member)));
    let mut meter = Meter::at_zero();
    for [before, member] in members.array_windows() {
        let (previous, point, step) = (&points[*before], &points[*member], meter.read(&points[*member]));
        let is_copy = (previous.status, previous.counters) == (point.status, point.counters);
        let has_same_age = previous.status == point.status && age(before) == age(member);
        let is_torn = *member == earlier.members[0] && age(member) > age(before).map(|age| age + LONGEST_TEAR);
        if !is_copy && (previous.status == Status::Stop || has_same_age || is_torn || step.has_reset) {
            return None;
        }
    }
    Some(members)
}
