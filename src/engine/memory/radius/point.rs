//! One report of a session as it is remembered, with what has been booked for it.

use crate::format::storable;
use crate::record::{Millis, Record, Report, Status, Subscriber, Usage, Width};

/// Up bytes, down bytes, up packets and down packets.
pub type Counters = [u64; 4];

/// A NAS rounds both its clock and a session's age to seconds.
pub const JITTER: Millis = 2_000;

pub const WRAP: u64 = 1 << 32;

#[derive(Clone, Debug)]
pub struct Point {
    pub time: Millis,
    pub status: Status,
    /// Seconds since the session began. A Start has 0.
    pub age: Option<u32>,
    /// It says that it was made in its session's first seconds.
    pub is_young: bool,
    /// A 0 says nothing, because some NASes send it for "unknown".
    pub counters: Counters,
    pub widths: [Width; 4],
    /// The owner at the report's time. Format version 1 did not store it.
    pub subscriber: Option<Subscriber>,
    pub booked: Counters,
    /// The reports between the one before and this one were dropped, and `booked` includes what they added.
    pub is_merged: bool,
}

storable!(Point { time, status, age, is_young, counters, widths, subscriber, booked, is_merged });

impl Point {
    pub fn new(record: &Record, report: &Report) -> Self {
        let is_start = report.status == Status::Start;
        Self {
            time: record.time,
            status: report.status,
            // Some NASes send 0 for "unknown".
            age: if is_start { Some(0) } else { report.age.filter(|&age| age > 0) },
            is_young: is_start || report.age.is_some_and(|age| Millis::from(age) * 1000 <= 2 * JITTER),
            counters: report.counters,
            widths: report.widths,
            subscriber: Some(record.subscriber.clone()),
            booked: [0; 4],
            is_merged: false,
        }
    }

    /// When its session began, by the clock that dated this report.
    pub fn began(&self) -> Option<Millis> {
        self.age.map(|age| self.time - Millis::from(age) * 1000)
    }

    pub fn began_near(&self, time: Millis) -> bool {
        self.began().is_some_and(|began| (began - time).abs() <= JITTER)
    }

    /// Sorts reports by time, and is equal only for copies. A session's first seconds sort a little later, so that
    /// the Stop of the session before comes ahead of a Start that is dated alike.
    pub fn order(&self) -> (Millis, u8, Option<u32>, Counters) {
        let rank = match self.status {
            Status::Start => 0,
            Status::Update => 1,
            Status::Stop => 2,
        };
        let (time, rank) = if self.is_young { (self.time + JITTER, rank + 3) } else { (self.time, rank) };
        (time, rank, self.age, self.counters)
    }

    /// Whether each counter could have been read on the way from `earlier` to `later`.
    pub fn lies_between(&self, earlier: &Self, later: &Self) -> bool {
        (0..4).filter(|&at| self.counters[at] > 0 && later.counters[at] > 0).all(|at| {
            let (from, ours, to) = (earlier.counters[at], self.counters[at], later.counters[at]);
            match self.widths[at] {
                Width::Wide => (from..=to).contains(&ours),
                _ if to >= from => ours.wrapping_sub(from) % WRAP <= to - from,
                _ => ours.wrapping_sub(from) % WRAP <= to.wrapping_sub(from) % WRAP,
            }
        })
    }
}

pub fn usage([up_bytes, down_bytes, up_packets, down_packets]: Counters, records: u64) -> Usage {
    Usage { up_bytes, down_bytes, up_packets, down_packets, records }
}
