//! The reports of one session id, and the bookings that follow from them.
//!
//! What each report adds is worked out anew from all of them whenever one comes. The difference from what was booked
//! is then added or taken back, so every window ends with the same sums in any order of arrival.

use super::meter::Meter;
use super::nas::NasOrigin;
use super::point::{Counters, JITTER, Point, WRAP, usage};
use super::runs::{Runs, runs};
use crate::engine::Shape;
use crate::engine::memory::{Booking, Heard, Settled};
use crate::format::storable;
use crate::record::{Id, Millis, Status, Subscriber, Width};

/// The newest reports are never merged, since reports that are a little late fall among them.
const NEWEST: usize = 3;

/// The most reports of one session that thinning leaves. Only a NAS that starts a new run every minute has as many.
const MOST: usize = 4096;

/// Merged 32-bit counters rise by less than this, so that a late report between them cannot hide a wrap.
const CLOSE: u64 = WRAP / 8;

#[derive(Clone, Debug)]
pub struct Session {
    /// Sorted by [`Point::order`], without copies.
    points: Vec<Point>,
    beginning: Beginning,
    heard: Heard,
    doubts: Doubts,
}

/// Whether the first run counts from zero if it has no Start.
#[derive(Clone, Copy, Debug)]
pub enum Beginning {
    /// If it began after counting did. One that began by `forgotten` may have been counted and forgotten.
    Unknown { forgotten: Millis },
    /// The same, but `radius.from_zero` counts it whenever it began.
    FromZero { forgotten: Millis },
    /// The reports before the first were counted and dropped.
    Dropped,
}

/// What a session's bill may lack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Doubts {
    /// Reports that could be read in two ways, and were given the lower bill.
    pub ambiguous: u64,
    /// Bytes that were used before counting began.
    pub left_out: u64,
}

storable!(Session { points, beginning, heard, doubts });
storable! { enum Beginning { Unknown { forgotten }, FromZero { forgotten }, Dropped } }
storable!(Doubts { ambiguous, left_out });

/// What thinning does with reports that are more than `expire`, or very many reports, behind their session's newest.
#[derive(Clone, Copy)]
pub enum Old {
    Kept,
    Dropped,
}

/// What a session is judged by, besides its own reports.
#[derive(Clone, Copy)]
pub struct Context {
    pub id: Id,
    pub origin: NasOrigin,
    pub expire: Millis,
}

impl Session {
    pub fn new(beginning: Beginning) -> Self {
        Self { points: Vec::new(), beginning, heard: Heard::at(0), doubts: Doubts::default() }
    }

    pub fn reports(&self) -> usize {
        self.points.len()
    }

    pub fn doubts(&self) -> Doubts {
        self.doubts
    }

    pub fn lacks_start(&self) -> bool {
        self.points[0].status != Status::Start
    }

    /// The time of its newest report.
    pub fn latest(&self) -> Millis {
        self.points.last().map_or(0, |point| point.time)
    }

    /// A NAS without interim updates says nothing between Start and Stop, so a Start is kept for over a year.
    pub fn is_recent(&mut self, watermark: Millis, expire: Millis) -> bool {
        let awaits_stop = self.points.last().is_some_and(|point| point.status == Status::Start);
        self.heard.is_recent(watermark, if awaits_stop { expire.max(400 * 86_400_000) } else { expire })
    }

    /// Takes in reports that are sorted by [`Point::order`]. Each is booked as one record, with what it adds.
    pub fn add(&mut self, reports: impl ExactSizeIterator<Item = Point>, context: Context, settled: &mut Settled) {
        let known = self.points.len();
        let merged: Vec<_> = (1..known).filter(|&at| self.points[at].is_merged).collect();
        self.points.reserve_exact(reports.len());
        for point in reports {
            let is_copy = self.points[known..].last().is_some_and(|last| last.order() == point.order());
            let is_too_old = matches!(self.beginning, Beginning::Dropped) && point.order() < self.points[0].order();
            settled.doubts.ambiguous += u64::from(is_too_old);
            if is_copy || is_too_old || self.has_counted(&point, known, &merged) {
                settled.bookings.extend(booking(context.id, &point, None, point.booked, 1));
            } else {
                self.points.push(point);
            }
        }
        let new: Vec<_> = self.points[known..].iter().map(Point::order).collect();
        if known > 0 && new.first().is_some_and(|first| *first < self.points[known - 1].order()) {
            self.points.sort_by_key(Point::order);
        }
        self.heard = Heard::at(self.latest());
        let earliest = new.first().map_or(Millis::MAX, |(time, ..)| time - JITTER);
        self.book(context, |point| point.time >= earliest && new.binary_search(&point.order()).is_ok(), settled);
    }

    /// Whether the report is among the first `known`, or lies where reports were dropped after they were counted.
    fn has_counted(&self, point: &Point, known: usize, merged: &[usize]) -> bool {
        let points = &self.points[..known];
        let Some(last) = points.last() else { return false };
        if last.order() < point.order() && last.age < point.age {
            return false;
        }
        let is_inside = |&at: &usize| {
            let (earlier, later) = (&points[at - 1], &points[at]);
            let is_then = match point.began() {
                Some(began) => earlier.age < point.age && point.age <= later.age && began < later.time - JITTER,
                None => point.time <= later.time,
            };
            point.status != Status::Start && earlier.time < point.time && is_then && point.lies_between(earlier, later)
        };
        points.binary_search_by_key(&point.order(), Point::order).is_ok() || merged.iter().any(is_inside)
    }

    /// Brings the bookings in line with the reports. Those that `is_new` picks count as a record too.
    pub fn book(&mut self, context: Context, is_new: impl Fn(&Point) -> bool, settled: &mut Settled) {
        let (increments, doubts) = self.increments(context);
        let owner = self.points.iter().rev().find_map(|point| point.subscriber.clone());
        for (point, due) in self.points.iter_mut().zip(increments) {
            let records = u64::from(is_new(point));
            if due == point.booked && records == 0 {
                continue;
            }
            settled.bookings.extend(booking(context.id, point, owner.as_ref(), due, records));
            point.booked = due;
        }
        settled.doubts.ambiguous += doubts.ambiguous.saturating_sub(self.doubts.ambiguous);
        settled.doubts.left_out += doubts.left_out.saturating_sub(self.doubts.left_out);
        self.doubts = doubts;
    }

    /// What each report adds.
    fn increments(&self, context: Context) -> (Vec<Counters>, Doubts) {
        let Runs { runs, mut ambiguous } = runs(&self.points);
        let (mut increments, mut left_out) = (vec![[0; 4]; self.points.len()], 0);
        for (number, run) in runs.iter().enumerate() {
            let is_whole = number > 0 || run.start.is_some() || self.is_whole(&self.points[run.members[0]], context);
            let mut meter = if is_whole { Meter::at_zero() } else { Meter::default() };
            for &member in &run.members {
                let step = meter.read(&self.points[member]);
                increments[member] = step.added;
                left_out += step.left_out;
                if step.is_ambiguous {
                    ambiguous.push(member);
                }
            }
        }
        ambiguous.sort_unstable();
        ambiguous.dedup();
        let left_out = if matches!(self.beginning, Beginning::Dropped) { 0 } else { left_out };
        (increments, Doubts { ambiguous: ambiguous.len() as u64, left_out })
    }

    /// Whether a run that has no Start, and begins with this report, counts from zero.
    fn is_whole(&self, first: &Point, Context { origin, expire, .. }: Context) -> bool {
        let is_stop = first.status == Status::Stop;
        let began = first.began().or(is_stop.then_some(first.time));
        match self.beginning {
            Beginning::Dropped => false,
            Beginning::Unknown { forgotten } | Beginning::FromZero { forgotten }
                if is_stop && origin.sends_only_stops =>
            {
                first.time > forgotten
            }
            Beginning::FromZero { forgotten } => began.map_or(forgotten == Millis::MIN, |began| began > forgotten),
            Beginning::Unknown { forgotten } => {
                began.is_some_and(|began| began > forgotten && began >= origin.since && first.time - began <= expire)
            }
        }
    }

    /// Saves memory without changing a booking. It merges each update into the next where no window of these shapes
    /// begins or ends between its neighbours.
    pub fn thin(&mut self, shapes: &[Shape], old: Old, context: Context) {
        if self.points.len() <= NEWEST {
            return;
        }
        let mut thinned = Self { points: Vec::new(), ..*self };
        let mut points = self.points.iter().cloned();
        let expired = self.points.partition_point(|point| self.latest() - point.time > context.expire);
        let old = match old {
            Old::Kept => 0,
            Old::Dropped => expired.max(self.points.len().saturating_sub(MOST)).min(self.points.len() - NEWEST),
        };
        if old > 1 {
            thinned.points.extend(points.nth(old - 1).map(|first| Point { booked: [0; 4], is_merged: false, ..first }));
            thinned.beginning = Beginning::Dropped;
        }
        while let Some(mut point) = points.next() {
            if let [.., earlier, middle] = &thinned.points[..]
                && points.len() >= NEWEST - 1
                && is_spare(earlier, middle, &point, shapes)
            {
                point.booked = std::array::from_fn(|at| middle.booked[at] + point.booked[at]);
                point.is_merged = true;
                thinned.points.pop();
            }
            thinned.points.push(point);
        }
        // In a tangled session, a report that looks spare can be what another one is judged by.
        let (increments, doubts) = thinned.increments(context);
        if thinned.points.iter().map(|point| point.booked).eq(increments) {
            thinned.points.shrink_to_fit();
            let doubts = if old > 1 { doubts } else { self.doubts };
            *self = Self { doubts, ..thinned };
        }
    }
}

/// Whether `middle` tells nothing that the reports around it do not, for windows of these shapes.
fn is_spare(earlier: &Point, middle: &Point, later: &Point, shapes: &[Shape]) -> bool {
    let is_plain_rise = (0..4).all(|at| {
        let rise = later.counters[at].checked_sub(earlier.counters[at]);
        rise == Some(middle.booked[at] + later.booked[at]) && (later.widths[at] == Width::Wide || rise < Some(CLOSE))
    });
    middle.status == Status::Update
        && later.status != Status::Start
        && is_plain_rise
        && earlier.subscriber == middle.subscriber
        && middle.subscriber == later.subscriber
        && shapes.iter().all(|shape| shape.slice(earlier.time).contains(later.time))
}

/// What brings the report from what it has booked to `due`. `owner` stands in if it does not know its own.
fn booking(session: Id, point: &Point, owner: Option<&Subscriber>, due: Counters, records: u64) -> Option<Booking> {
    let excess = |of: Counters, over: Counters| std::array::from_fn(|at| of[at].saturating_sub(over[at]));
    Some(Booking {
        session,
        status: point.status,
        time: point.time,
        subscriber: point.subscriber.as_ref().or(owner)?.clone(),
        added: usage(excess(due, point.booked), records),
        taken_back: usage(excess(point.booked, due), 0),
    })
}
