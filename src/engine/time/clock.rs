//! One partition's event time: the median of its last records' times, which a few bad clocks neither push nor hold.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::engine::{Gap, Offset, Read, Span};
use crate::record::Millis;

/// How many records' times make up a clock.
pub const WINDOW_OF_TIMES: usize = 31;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    /// `None` until the share that reads the partition has reported.
    next: Option<Offset>,
    /// Each time, and whether the partition has been seen at its end since. From then on the time runs.
    times: VecDeque<(Millis, bool)>,
    /// The wall time up to which they have run.
    run_to: Millis,
    /// The wall time at which a record was last counted.
    heard: Millis,
    /// The time of the last counted record, and whether a gap follows it that is still to be measured.
    last: Option<Millis>,
    in_gap: bool,
    #[serde(skip)]
    moved: Option<Millis>,
    /// Recent end offsets, each with the wall time at which it was seen.
    #[serde(skip)]
    ends: VecDeque<(Millis, Offset)>,
    #[serde(skip)]
    pub at_end: bool,
}

impl Clock {
    pub fn new(now: Millis) -> Self {
        Self { heard: now, ..Self::default() }
    }

    /// Returns the stretch of event time that a gap has turned out to cover.
    pub fn note(&mut self, read: &Read, now: Millis) -> Option<Span> {
        self.next = Some(read.to);
        self.in_gap |= read.gap == Some(Gap::UntilNextRecord);
        if let Some(Gap::Before(end)) = read.gap {
            return Some(Span { start: Millis::MIN, end });
        }
        if read.to > read.from {
            self.moved = Some(now);
        }
        let gap = self.end_gap(read.first?);
        self.heard = now;
        self.last = read.last.last().copied();
        self.times.extend(read.last.iter().map(|&time| (time, false)));
        self.times.drain(..self.times.len().saturating_sub(WINDOW_OF_TIMES));
        gap
    }

    /// Takes the partition's end offset, and returns a gap as [`Clock::note`] does.
    ///
    /// A busy partition always has a few records on their way. It is at its end all the same if it is moving, and
    /// has got as far as the end of `lookback` ago.
    pub fn survey(&mut self, end: Offset, now: Millis, lookback: Millis) -> Option<Span> {
        self.ends.push_back((now, end));
        while self.ends.get(1).is_some_and(|(seen, _)| now - seen >= lookback) {
            self.ends.pop_front();
        }
        let is_moving = self.moved.is_some_and(|moved| now - moved < lookback);
        self.at_end = self.next >= Some(end) || (is_moving && self.next >= Some(self.ends[0].1));
        if !self.at_end {
            return None;
        }
        let elapsed = (now - std::mem::replace(&mut self.run_to, now)).max(0);
        for (time, is_running) in &mut self.times {
            *time += if std::mem::replace(is_running, true) { elapsed } else { 0 };
        }
        self.end_gap(now)
    }

    fn end_gap(&mut self, time: Millis) -> Option<Span> {
        let start = self.last.unwrap_or(Millis::MIN);
        std::mem::take(&mut self.in_gap).then(|| Span { start: start.min(time), end: start.max(time) + 1 })
    }

    pub fn time(&self, now: Millis) -> Option<Millis> {
        let mut times: Vec<_> = self.times.iter().map(|(time, _)| *time).collect();
        times.sort_unstable();
        times.get(times.len() / 2).map(|&median| median.min(now))
    }

    pub fn is_quiet(&self, now: Millis, idle: Millis) -> bool {
        now - self.heard >= idle
    }
}
