//! Version 1's remembered ids and RADIUS sessions.
//!
//! Its journal holds the readings and not their effect, so the rules that applied them are part of the format. They
//! are kept here as they were, without the sums that they gave: those follow in the journal as an `Add`.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Usage;
use crate::record::Subscriber;

#[derive(Deserialize)]
pub enum Recall {
    Settle { readings: Vec<Reading>, retention: Retention },
    Origin(i64),
    Forget { watermark: i64, retention: Retention },
}

#[derive(Clone, Copy, Deserialize)]
pub struct Retention {
    pub ids: Option<i64>,
    pub sessions: Option<i64>,
}

#[derive(Deserialize)]
pub struct Reading {
    pub record: Record,
    pub is_other_end: bool,
    pub id: Option<Id>,
    pub report: Option<Report>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub time: i64,
    pub subscriber: Subscriber,
    pub usage: Usage,
    pub future_dated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Id(pub [u64; 2]);

#[derive(Deserialize)]
pub struct Report {
    pub session: Id,
    pub user: Option<Subscriber>,
    pub status: Status,
    pub age: Option<u32>,
    pub counters: [Option<u64>; 4],
    pub wide: [bool; 4],
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Start,
    Update,
    Stop,
}

#[derive(Default, Deserialize)]
pub struct Memory {
    pub ids: HashMap<Id, Heard>,
    pub sessions: HashMap<Id, Vec<Session>>,
    pub session_count: usize,
    pub origin: Option<i64>,
    /// When the newest of the forgotten sessions began.
    pub forgotten: Option<i64>,
}

/// A time, with its bits flipped until the first sweep after it.
#[derive(Clone, Copy, Deserialize)]
pub struct Heard(pub i64);

#[derive(Deserialize)]
pub struct Session {
    pub began: i64,
    pub last: i64,
    pub heard: Heard,
    pub has_start: bool,
    /// While it counts from its first reading, and not from zero.
    pub held: Option<Held>,
    /// By age.
    pub points: Vec<Point>,
    pub counted: [u64; 4],
    pub from_zero: [bool; 4],
}

#[derive(Deserialize)]
pub struct Held {
    pub subscriber: Subscriber,
    pub time: i64,
    /// It counts from zero as soon as the origin is known to lie before its beginning.
    pub is_young: bool,
}

#[derive(Deserialize)]
pub struct Point {
    pub age: i64,
    /// With wraps undone, and 0 where there was none.
    pub values: [u64; 4],
    pub wide: [bool; 4],
}

const JITTER: i64 = 2_000;
const SAME_ID: usize = 256;
const WRAP: u64 = 1 << 32;
const SLIP: u64 = 1 << 24;
const HISTORY: usize = 32;
const CLOSE: u64 = WRAP / 8;

impl Memory {
    pub fn apply(&mut self, recall: Recall) {
        match recall {
            Recall::Settle { readings, retention } => {
                for Reading { record, id, report, .. } in readings {
                    if id.is_some_and(|id| self.ids.contains_key(&id)) {
                        continue;
                    }
                    self.ids.extend(id.map(|id| (id, Heard(!record.time))));
                    if let Some(report) = report {
                        self.settle(record, &report, retention.sessions);
                    }
                }
            }
            Recall::Origin(origin) => {
                self.origin = Some(origin);
                for session in self.sessions.values_mut().flatten() {
                    if origin <= session.began && session.held.as_ref().is_some_and(|held| held.is_young) {
                        session.release();
                    }
                }
            }
            Recall::Forget { watermark, retention } => {
                self.ids.retain(|_, heard| heard.is_recent(watermark, retention.ids.unwrap_or(0)));
                let Some(expire) = retention.sessions else { return };
                self.sessions.retain(|_, sessions| {
                    for session in sessions.extract_if(.., |session| !session.heard.is_recent(watermark, expire)) {
                        self.forgotten = self.forgotten.max(Some(session.began + JITTER));
                    }
                    !sessions.is_empty()
                });
            }
        }
    }

    fn settle(&mut self, record: Record, report: &Report, expire: Option<i64>) {
        let is_start = report.status == Status::Start;
        let age = if is_start { Some(0) } else { report.age.map(|age| i64::from(age) * 1000) };
        let (time, began) = (record.time, record.time - age.unwrap_or(0));
        let sessions = self.sessions.entry(report.session).or_default();
        let position = find(sessions, time, age, is_start).unwrap_or_else(|| {
            if sessions.len() == SAME_ID {
                self.forgotten = self.forgotten.max(Some(sessions.remove(0).began));
            }
            let is_short = age.map_or(report.status == Status::Stop, |age| expire.is_none_or(|expire| age <= expire));
            let is_young = is_short && self.forgotten < Some(began);
            let is_whole = is_start || (is_young && self.origin.is_some_and(|origin| origin <= began));
            sessions.push(Session {
                began,
                last: time,
                heard: Heard(!time),
                has_start: false,
                held: (!is_whole).then_some(Held { subscriber: record.subscriber, time, is_young }),
                points: Vec::new(),
                counted: [0; 4],
                from_zero: [is_whole; 4],
            });
            sessions.len() - 1
        });

        let session = &mut sessions[position];
        session.last = session.last.max(time);
        session.heard = Heard(!session.last);
        if is_start && !session.has_start {
            (session.has_start, session.began) = (true, time);
            session.release();
        }
        if let Some(held) = session.held.as_mut().filter(|_| report.counters.iter().any(Option::is_some)) {
            held.time = held.time.min(time);
        }
        session.add(age.unwrap_or(time - session.began), report);
    }
}

impl Heard {
    fn is_recent(&mut self, watermark: i64, keep: i64) -> bool {
        if self.0 < 0 {
            self.0 = watermark.max(!self.0);
        }
        watermark - self.0 <= keep
    }
}

impl Session {
    fn release(&mut self) {
        if self.held.take().is_some() {
            self.from_zero = [true; 4];
            self.undo_wraps();
        }
    }

    fn add(&mut self, age: i64, report: &Report) {
        let place = self.points.partition_point(|point| point.age <= age);
        for (counter, from_zero) in self.from_zero.iter_mut().enumerate() {
            let is_first = || self.points[..place].iter().all(|point| point.values[counter] == 0);
            *from_zero |= report.counters[counter] == Some(0) && report.status != Status::Stop && is_first();
        }
        let values = report.counters.map(|count| count.unwrap_or(0));
        if values != [0; 4] {
            self.points.insert(place, Point { age, values, wide: report.wide });
        }
        self.undo_wraps();
        self.thin(report.wide[0] && report.wide[1]);
    }

    fn undo_wraps(&mut self) {
        for counter in 0..4 {
            let mut highest = 0u64;
            for point in self.points.iter_mut().filter(|point| point.values[counter] > 0) {
                let value = &mut point.values[counter];
                if !point.wide[counter] {
                    *value += highest.saturating_sub(*value + SLIP).div_ceil(WRAP) * WRAP;
                }
                highest = highest.max(*value);
            }
        }
    }

    fn thin(&mut self, is_wide: bool) {
        while self.points.len() > 2 {
            let mut spare = (1..self.points.len() - 1).filter_map(|at| Some((at, self.gap_without(at)?)));
            let must = is_wide || self.points.len() > HISTORY;
            let Some((at, _)) = spare.find(|&(_, gap)| must || gap < CLOSE) else { return };
            self.points.remove(at);
        }
    }

    fn gap_without(&self, at: usize) -> Option<u64> {
        (0..4).filter(|&counter| self.points[at].values[counter] > 0).try_fold(0, |largest: u64, counter| {
            let value = |point: &Point| Some(point.values[counter]).filter(|&value| value > 0);
            let before = self.points[..at].iter().rev().find_map(value)?;
            let higher = |(other, point): (usize, &Point)| other != at && value(point) >= value(&self.points[at]);
            self.points.iter().enumerate().any(higher).then_some(())?;
            Some(largest.max(self.points[at + 1..].iter().find_map(value)?.abs_diff(before)))
        })
    }
}

fn find(sessions: &[Session], time: i64, age: Option<i64>, is_start: bool) -> Option<usize> {
    let all = sessions.iter().enumerate();
    let Some(age) = age else {
        let running = all.clone().filter(|(_, session)| session.began <= time).max_by_key(|(_, session)| session.began);
        return running.or_else(|| all.clone().find(|(_, session)| !session.has_start)).map(|(position, _)| position);
    };
    let (began, slack) = (time - age, if is_start { 0 } else { JITTER });
    let candidates = all.filter_map(|(position, session)| {
        let overlaps = began < session.last - slack && time > session.began + slack;
        let is_bare = overlaps && session.last == session.began;
        let distance = (session.began - began).abs();
        let is_near = distance <= if is_start && session.has_start { 0 } else { JITTER };
        (overlaps || is_near).then_some((!overlaps, is_bare, distance, position))
    });
    candidates.min().map(|(.., position)| position)
}
