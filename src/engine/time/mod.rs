//! Event time over all partitions: the watermark, how long windows wait, and who must pause in a replay.
//!
//! Nothing here affects a sum. It decides only whether a record ends up in a `usage` row or in a `correction`.

mod clock;
mod due;
mod feed_start;
mod grace;
mod steady;

use std::collections::{BTreeMap, BTreeSet};

use self::clock::Clock;
pub use self::clock::WINDOW_OF_TIMES;
use self::due::Backfill;
pub use self::due::{Due, Touch};
use self::feed_start::FeedStart;
use self::grace::Grace;
pub use self::grace::{Sampler, TimeSample};
use self::steady::SteadyClock;
use super::view::{ClockView, TimeView};
use super::{Lane, Offsets, Partition, Read, Span, Timing};
use crate::format::storable;
use crate::record::Millis;

/// What the service knows of the input at the moment of a commit.
#[derive(Clone, Copy, Debug)]
pub struct Survey<'a> {
    /// The end of every input partition, looked up after the readers handed over.
    pub ends: &'a Offsets,
    /// Where the readers stop, if this run is to end.
    pub stops: Option<&'a Offsets>,
    /// How long a record may take to be reported as read, when its reader keeps up.
    pub lookback: Millis,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    NotYet,
    /// All that this run will read has been counted.
    AllRead,
    /// The same, and every open window is to be published.
    CloseWindows,
}

#[derive(Clone, Debug, Default)]
pub struct Timekeeper {
    clocks: BTreeMap<Partition, Clock>,
    grace: Grace,
    /// Stretches of event time from which records are known to be missing.
    gaps: Vec<Span>,
    feed_start: FeedStart,
    backfill: Backfill,
    /// `None` until the wall clock is first read.
    steady: Option<SteadyClock>,
}

storable!(Timekeeper { clocks, grace, gaps, feed_start, backfill } unstored { steady });

impl Timekeeper {
    pub fn note(&mut self, reads: &[Read], times: &[TimeSample], timing: &Timing, wall: Millis) {
        let steady = self.steady(wall);
        if let Some(time) = reads.iter().filter_map(|read| median(read.last.clone())).max() {
            steady.witness(time, wall);
        }
        let now = steady.time();
        for read in reads {
            let clock = self.clocks.entry(read.partition.clone()).or_insert_with(|| Clock::new(now));
            if let (None, Some(&first)) = (clock.time(now), read.first.first()) {
                self.backfill.note_first(first, timing, now);
            }
            let gap = clock.note(read, now);
            self.feed_start.note(read, now);
            self.feed_start.observe(&clock.record_times(), timing.max_grace);
            self.add_gap(gap);
        }
        for sample in times {
            self.grace.observe(sample, timing);
            self.backfill.note_times(&sample.times, timing, now);
            self.feed_start.observe(&sample.times, timing.max_grace);
        }
    }

    fn steady(&mut self, wall: Millis) -> &mut SteadyClock {
        self.steady.get_or_insert_with(|| SteadyClock::resume(self.clocks.values().map(Clock::seen).max(), wall))
    }

    /// Drops the clocks of a topic that was replaced.
    pub fn forget(&mut self, topic: &str) {
        self.clocks.retain(|partition, _| *partition.topic != *topic);
    }

    /// Whether any partition has had a good record.
    pub fn has_begun(&self) -> bool {
        self.clocks.values().any(|clock| clock.time(Millis::MAX).is_some())
    }

    /// Tells whether records of a window are known to be missing: in a gap, or before the feed began.
    pub fn lacks_records(&self, timing: &Timing) -> impl Fn(Span) -> bool {
        let (start, lost_to) = self.feed_start.bounds(timing.max_grace);
        move |span| span.end <= start || span.start <= lost_to || self.gaps.iter().any(|gap| gap.overlaps(&span))
    }

    fn add_gap(&mut self, gap: Option<Span>) {
        let Some(gap) = gap else { return };
        let merged = self.gaps.extract_if(.., |other| other.overlaps(&gap)).fold(gap, Span::hull);
        self.gaps.push(merged);
    }

    /// The watermark is the lowest clock that counts or, when none does, the highest of all.
    pub fn survey(&mut self, survey: &Survey, timing: &Timing, wall: Millis) -> TimeView {
        let now = self.steady(wall).advance(wall, survey.lookback);
        let mut partitions = Vec::new();
        for (partition, &end) in survey.ends {
            let clock = self.clocks.entry(partition.clone()).or_insert_with(|| Clock::new(now));
            clock.survey(end, now, survey.lookback);
            let gap = clock.gap_at_end(wall.max(now));
            let (time, at_end) = (clock.time(now), clock.at_end);
            let is_idle = clock.is_quiet(now, timing.idle) || (time.is_none() && survey.ending != Ending::NotYet);
            partitions.push(ClockView {
                partition: partition.clone(),
                clock: time,
                counts: !(at_end && is_idle),
                at_end,
            });
            self.add_gap(gap);
        }
        let is_live = |view: &ClockView| view.clock.is_some_and(|clock| now - clock <= timing.max_grace);
        if partitions.iter().any(is_live) {
            partitions.iter_mut().filter(|view| view.at_end && !is_live(view)).for_each(|view| view.counts = false);
        }
        let lowest = partitions.iter().filter(|view| view.counts).min_by_key(|view| view.clock);
        let watermark = lowest.map_or(highest(&partitions), |view| view.clock);
        let held_by = lowest.map(|view| view.partition.clone());
        if let Some(watermark) = watermark {
            self.grace.advance(watermark, now, timing);
        }
        TimeView { watermark, held_by, grace: self.grace.wait(timing), partitions }
    }

    /// Says which windows may close, once after each survey. `touched` are those that got records in the last commit.
    pub fn due(
        &mut self,
        time: &TimeView,
        survey: &Survey,
        touched: &[Touch],
        lanes: &[Lane],
        is_full: bool,
        timing: &Timing,
    ) -> Due {
        let now = self.steady.as_ref().expect("a survey comes first").time();
        let shapes: Vec<_> = lanes.iter().map(|lane| &lane.window.shape).collect();
        let reached = self.reached(time).map(|reached| reached.min(now));
        self.backfill.reach(reached, survey.lookback, now);
        touched.iter().for_each(|&touch| self.backfill.note_touch(touch, shapes[touch.lane], timing, now));
        self.backfill.note_leap(reached, &shapes, timing, now);
        let mut due = Due::by_watermark(time, touched, timing);
        self.backfill.hold(&mut due, is_full, timing, now);
        due
    }

    /// Like the watermark, but by the records' own times, and waiting for no partition that is empty.
    fn reached(&self, time: &TimeView) -> Option<Millis> {
        let own_time = |view: &ClockView| median(self.clocks[&view.partition].record_times());
        let counting = time.partitions.iter().filter(|view| view.counts && (view.clock.is_some() || !view.at_end));
        counting.map(own_time).min().unwrap_or_else(|| time.partitions.iter().filter_map(own_time).max())
    }

    /// Of the partitions with records that this run will still read, those that are ahead of the slowest.
    pub fn ahead(&self, time: &TimeView, survey: &Survey) -> BTreeSet<Partition> {
        let has_stopped = |partition| {
            survey.stops.is_some_and(|stops| self.clocks[partition].has_reached(*stops.get(partition).unwrap_or(&0)))
        };
        let unread = time.partitions.iter().filter(|view| !view.at_end && !has_stopped(&view.partition));
        let limit = unread.clone().map(|view| view.clock).min().flatten().map(|slowest| slowest + time.grace);
        unread.filter(|view| view.clock > limit).map(|view| view.partition.clone()).collect()
    }
}

fn median(mut times: Vec<Millis>) -> Option<Millis> {
    times.sort_unstable();
    times.get(times.len() / 2).copied()
}

fn highest(partitions: &[ClockView]) -> Option<Millis> {
    partitions.iter().filter_map(|view| view.clock).max()
}

impl TimeView {
    pub(super) fn highest_clock(&self) -> Option<Millis> {
        highest(&self.partitions)
    }
}
