//! One session's cumulative counters, turned into increments.
//!
//! What a session has used is its highest reading less its lowest (or zero), once 32-bit wraps are undone. One more
//! reading can only raise that, wherever it falls among the others, so resends add nothing and order does not matter.

use serde::{Deserialize, Serialize};

use crate::engine::prefetch;
use crate::record::{Millis, Report, Status, Usage};

const WRAP: u64 = 1 << 32;

/// A counter that falls by less has slipped, or its readings were taken in the same second. Were it a wrap, the
/// subscriber would have used within 0.4% of exactly 4 GiB.
const SLIP: u64 = 1 << 24;

/// A late reading shows a wrap only if its neighbours are known, so sessions that can wrap keep up to this many.
const HISTORY: usize = 32;

/// A reading between two that are this close adds next to nothing to what they tell.
const CLOSE: u64 = WRAP / 8;

#[derive(Debug, Serialize, Deserialize)]
pub struct Counters {
    /// By age.
    points: Vec<Point>,
    /// In the order of a report's counters.
    counted: [u64; 4],
    from_zero: [bool; 4],
}

#[derive(Debug, Serialize, Deserialize)]
struct Point {
    age: Millis,
    /// With wraps undone. 0 if there was none: some NASes send 0 for "unknown", and that must not pass for a wrap.
    values: [u64; 4],
    wide: [bool; 4],
}

impl Counters {
    pub fn new(from_zero: bool) -> Self {
        Self { points: Vec::with_capacity(3), counted: [0; 4], from_zero: [from_zero; 4] }
    }

    pub fn prefetch(&self) {
        self.points.iter().for_each(|point| prefetch(point));
    }

    /// Returns what the report adds.
    pub fn add(&mut self, age: Millis, report: &Report) -> Usage {
        let place = self.points.partition_point(|point| point.age <= age);
        for (counter, from_zero) in self.from_zero.iter_mut().enumerate() {
            let is_first = || self.points[..place].iter().all(|point| point.values[counter] == 0);
            *from_zero |= report.counters[counter] == Some(0) && report.status != Status::Stop && is_first();
        }
        let values = report.counters.map(|count| count.unwrap_or(0));
        if values != [0; 4] {
            self.points.reserve_exact(1);
            self.points.insert(place, Point { age, values, wide: report.wide });
        }
        let usage = self.count();
        self.thin(report.wide[0] && report.wide[1]);
        usage
    }

    pub fn count_from_zero(&mut self) -> Usage {
        self.from_zero = [true; 4];
        self.count()
    }

    fn count(&mut self) -> Usage {
        let [up_bytes, down_bytes, up_packets, down_packets] = std::array::from_fn(|counter| {
            let (mut first, mut highest) = (None, 0u64);
            for point in self.points.iter_mut().filter(|point| point.values[counter] > 0) {
                let value = &mut point.values[counter];
                if !point.wide[counter] {
                    *value += highest.saturating_sub(*value + SLIP).div_ceil(WRAP) * WRAP;
                }
                highest = highest.max(*value);
                first.get_or_insert(*value);
            }
            let used = highest - first.filter(|_| !self.from_zero[counter]).unwrap_or(0);
            let more = used.saturating_sub(self.counted[counter]);
            self.counted[counter] += more;
            more
        });
        Usage { up_bytes, down_bytes, up_packets, down_packets, records: 0 }
    }

    /// Drops points that say little, and then the oldest, but never the first or the highest for some counter.
    fn thin(&mut self, is_wide: bool) {
        while self.points.len() > 2 {
            let mut spare = (1..self.points.len() - 1).filter_map(|at| Some((at, self.gap_without(at)?)));
            let must = is_wide || self.points.len() > HISTORY;
            let Some((at, _)) = spare.find(|&(_, gap)| must || gap < CLOSE) else { return };
            self.points.remove(at);
        }
    }

    /// The largest step between this point's neighbours. `None` if it lacks one for some counter, or has the
    /// highest reading: a resend from the same second may lie behind it.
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
