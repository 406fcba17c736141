//! One partition's event time: the median of its last records' times, which a few bad clocks neither push nor hold.

use std::collections::VecDeque;

use super::median;
use crate::engine::{Gap, Offset, Read, Span};
use crate::format::storable;
use crate::record::Millis;

/// How many records' times make up a clock.
pub const WINDOW_OF_TIMES: usize = 31;

#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// `None` until the share that reads the partition has reported.
    next: Option<Offset>,
    /// Each time, and how far it has run on. It starts to run when the partition is next seen at its end.
    times: VecDeque<(Millis, Option<Millis>)>,
    /// The wall time up to which they have run.
    run_to: Millis,
    /// The wall time at which a record was last counted.
    heard: Millis,
    /// The time of the last counted record, and whether a gap follows it that is still to be measured.
    last: Option<Millis>,
    in_gap: bool,
    /// The wall times at which reading last moved on, and since which it has done so without a pause.
    moved: Option<Millis>,
    moving_since: Option<Millis>,
    /// Recent end offsets, each with the wall time at which it was seen.
    ends: VecDeque<(Millis, Offset)>,
    pub at_end: bool,
    /// Enough records are unread to make a new median.
    has_backlog: bool,
}

storable!(Clock { next, times, run_to, heard, last, in_gap } unstored { moved, moving_since, ends, at_end, has_backlog });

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
        let gap = self.end_gap(*read.first.first()?);
        self.heard = now;
        self.last = read.last.last().copied();
        self.times.extend(read.last.iter().map(|&time| (time, None)));
        self.times.drain(..self.times.len().saturating_sub(WINDOW_OF_TIMES));
        gap
    }

    /// Takes the partition's end offset.
    ///
    /// A busy partition always has a few records on their way. It is at its end all the same if it has been
    /// moving for `lookback`, and has got as far as the end of that long ago. A burst after silence is not.
    pub fn survey(&mut self, end: Offset, now: Millis, lookback: Millis) {
        // The wall clock may have been set back.
        self.heard = self.heard.min(now);
        self.ends.retain(|(seen, _)| *seen <= now);
        self.ends.push_back((now, end));
        while self.ends.get(1).is_some_and(|(seen, _)| now - seen >= lookback) {
            self.ends.pop_front();
        }
        let is_moving = self.moved.is_some_and(|moved| now - moved < lookback);
        self.moving_since = self.moving_since.or(self.moved).filter(|_| is_moving);
        let is_busy = self.moving_since.is_some_and(|since| now - since >= lookback);
        self.at_end = self.has_reached(end) || (is_busy && self.has_reached(self.ends[0].1));
        self.has_backlog = !self.at_end && !self.has_reached(end - WINDOW_OF_TIMES as Offset / 2);
        if !self.at_end {
            return;
        }
        let elapsed = (now - std::mem::replace(&mut self.run_to, now)).max(0);
        self.times.iter_mut().for_each(|(_, run)| *run = Some(run.map_or(0, |run| run + elapsed)));
    }

    /// A gap that no record follows may hold records up to the wall time, however little the clocks have run.
    pub fn gap_at_end(&mut self, wall: Millis) -> Option<Span> {
        if self.at_end { self.end_gap(wall) } else { None }
    }

    pub fn record_times(&self) -> Vec<Millis> {
        self.times.iter().map(|(time, _)| *time).collect()
    }

    pub fn has_reached(&self, offset: Offset) -> bool {
        self.next >= Some(offset)
    }

    fn end_gap(&mut self, time: Millis) -> Option<Span> {
        let start = self.last.unwrap_or(Millis::MIN);
        std::mem::take(&mut self.in_gap).then(|| Span { start: start.min(time), end: start.max(time) + 1 })
    }

    /// A backlog shows that a silence was an outage, so the time that ran on through it does not count.
    pub fn time(&self, now: Millis) -> Option<Millis> {
        let run_on = |(time, run): &(Millis, Option<Millis>)| time + run.filter(|_| !self.has_backlog).unwrap_or(0);
        median(self.times.iter().map(run_on).collect()).map(|median| median.min(now))
    }

    /// The last wall time that it knows of.
    pub fn seen(&self) -> Millis {
        self.run_to.max(self.heard)
    }

    pub fn is_quiet(&self, now: Millis, idle: Millis) -> bool {
        now - self.heard >= idle
    }
}
