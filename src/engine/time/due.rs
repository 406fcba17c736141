//! When a window is due: once the watermark has passed it, unless a backfill may still be bringing its records.
//!
//! A backfill sends records long after the feed has passed their time. The watermark says nothing of it, so only quiet
//! can show that it is over. A replay in order is no backfill, however old its records are.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::engine::view::TimeView;
use crate::engine::{LaneId, Shape, Span, Timing};
use crate::format::storable;
use crate::record::Millis;

/// Bounds the manifest. Past it, the fills that were heard of longest ago hold nothing back.
const MOST_FILLS: usize = 128;

/// Consecutive windows of one lane that got records in one commit.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub lane: LaneId,
    pub first: Span,
    pub last: Span,
}

/// Which windows may close now.
#[derive(Debug)]
pub struct Due {
    /// Those that end no later than this,
    pub to: Millis,
    /// unless their ends lie in one of their lane's ranges.
    pub held: Vec<(LaneId, RangeInclusive<Millis>)>,
    /// A backfill stopped in each of these, and nothing shows that it had finished.
    pub may_be_short: Vec<(LaneId, Span)>,
}

impl Due {
    /// A window far behind the watermark closes only in a commit that brought it nothing.
    pub(super) fn by_watermark(time: &TimeView, touched: &[Touch], timing: &Timing) -> Self {
        let behind = |by: Millis| time.watermark.map_or(Millis::MIN, |watermark| watermark - by);
        let far = behind(timing.max_grace + 1);
        let filling = touched.iter().filter(|touch| touch.first.end <= far);
        let held = filling.map(|touch| (touch.lane, touch.first.end..=touch.last.end.min(far))).collect();
        Self { to: behind(time.grace), held, may_be_short: Vec::new() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Backfill {
    /// How far the records' own times have come. Unlike the watermark, it neither falls back nor runs on in silence.
    reached: Option<Millis>,
    /// Wall times, and how far they had come then. A share reports the windows that another's records have touched a
    /// commit or two after those records, and they must not look left behind by that.
    reaching: VecDeque<(Millis, Millis)>,
    /// In the order in which they were heard of.
    fills: Vec<Fill>,
    /// The time of the newest record that was not live when it came, and when the last such came.
    newest_old: Option<(Millis, Millis)>,
}

/// Windows that a backfill has touched, and when.
#[derive(Clone, Copy, Debug)]
struct Fill {
    touch: Touch,
    heard: Millis,
}

storable!(Touch { lane, first, last });
storable!(Backfill { reached, reaching, fills } unstored { newest_old });
storable!(Fill { touch, heard });

impl Backfill {
    /// Takes the time of a partition's very first record. If that is live, old ones beside it are no replay.
    pub fn note_first(&mut self, time: Millis, timing: &Timing, now: Millis) {
        if self.reached.is_none() && now - time <= timing.max_grace {
            self.reached = Some(time.min(now));
        }
    }

    pub fn note_times(&mut self, times: &[Millis], timing: &Timing, now: Millis) {
        if let Some(&newest) = times.iter().filter(|&time| now - time > timing.max_grace).max() {
            self.newest_old = Some((self.newest_old.map_or(newest, |(before, _)| before.max(newest)), now));
        }
    }

    /// Notes those of the windows that the feed had left far behind before this commit.
    pub fn note_touch(&mut self, touch: Touch, shape: &Shape, timing: &Timing, now: Millis) {
        let Some(limit) = self.reached.map(|reached| reached - timing.max_grace) else { return };
        if touch.first.end > limit {
            return;
        }
        let oldest_recent = shape.covering(limit).next().expect("every time is in a window");
        let last = touch.last.min(shape.at(oldest_recent.start - 1));
        self.add(Fill { touch: Touch { last, ..touch }, heard: now });
    }

    /// Takes how far the records' times have come now. It counts from `lookback` later.
    pub fn reach(&mut self, time: Option<Millis>, lookback: Millis, now: Millis) {
        if let Some(time) = time
            && self.reaching.back().is_none_or(|(seen, _)| (now - seen).abs() >= lookback / 8)
        {
            self.reaching.push_back((now, time));
        }
        while let Some((_, time)) = self.reaching.pop_front_if(|(seen, _)| (now - *seen).abs() >= lookback) {
            self.reached = self.reached.max(Some(time));
        }
    }

    /// Live traffic may begin while a backfill is under way. The times then leap to the present from the middle of an
    /// old window, which a replay that has caught up does not do.
    pub fn note_leap(&mut self, time: Option<Millis>, shapes: &[&Shape], timing: &Timing, now: Millis) {
        let is_live = |time: Option<Millis>| time.is_some_and(|time| now - time <= timing.max_grace);
        if !is_live(self.reached)
            && is_live(time)
            && let Some((old, heard)) = self.newest_old.take()
            && now - heard < timing.max_grace
        {
            for (lane, window) in shapes.iter().map(|shape| shape.at(old)).enumerate() {
                let is_cut = window.end - old > timing.max_grace.max((window.end - window.start) / 8);
                if is_cut && now - window.end > timing.max_grace {
                    self.add(Fill { touch: Touch { lane, first: window, last: window }, heard });
                }
            }
        }
    }

    fn add(&mut self, fill: Fill) {
        let Touch { lane, first, last } = fill.touch;
        self.fills.retain(|Fill { touch: old, .. }| old.lane != lane || old.first < first || old.last > last);
        if self.fills.len() == MOST_FILLS {
            self.fills.remove(0);
        }
        self.fills.push(fill);
    }

    /// The window in which a backfill stands waits for `max_grace` of quiet. Those that it has passed wait a quarter of
    /// their length, or not at all once memory is short.
    pub fn hold(&mut self, due: &mut Due, is_full: bool, timing: &Timing, now: Millis) {
        let longest = timing.max_grace.max(timing.idle);
        let caught_up = self.reached.map_or(Millis::MIN, |reached| reached - 2 * timing.max_grace);
        self.fills.iter_mut().for_each(|fill| fill.heard = fill.heard.min(now));
        for &Fill { touch: Touch { lane, first, last }, heard } in &self.fills {
            let since = || self.fills.iter().filter(|other| other.touch.lane == lane && other.heard >= heard);
            let is_latest = since().all(|other| other.heard == heard);
            let is_front = last.end < caught_up && since().all(|other| other.touch.last <= last);
            let (quiet, length) = (now - heard, last.end - last.start);
            if quiet < (length / 4).clamp(timing.idle, longest) && (is_latest || !is_full) {
                due.held.push((lane, first.end..=last.end));
            } else if is_front && quiet < longest {
                due.held.push((lane, last.end..=last.end));
            } else if is_front {
                due.may_be_short.push((lane, last));
            }
        }
        self.fills.retain(|fill| now - fill.heard < longest || fill.touch.last.end > due.to);
    }
}
