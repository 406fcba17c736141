//! Which windows of one definition are open or closed.
//!
//! A window takes a bucket's records until that bucket's rows are published; after that they are corrections.
//! `open` has the last word: the closed set is asked only about windows that are not in it.

use super::BUCKETS;
use super::trail::{Hull, Trail};
use crate::engine::{Span, Window, WindowSet};
use crate::format::storable;
use crate::record::Millis;

/// Past this the oldest closed ranges merge. Records for the empty windows between them then come as corrections.
const MOST_CLOSED_RANGES: usize = 1024;

/// A window that holds sums.
#[derive(Clone, Copy, Debug)]
pub struct Open {
    pub span: Span,
    pub closing: bool,
    /// The rows of the buckets below this one are published.
    pub published: usize,
}

#[derive(Clone, Debug)]
pub struct Lane {
    pub window: Window,
    /// It is not in this share's config, and so has no alerts and no live figures.
    pub retired: bool,
    /// A retired lane still takes the records dated before this, so that a wrong config spoils no open window. Share 0
    /// sets it: to the end of those windows, and to `Millis::MIN` once they have closed.
    pub until: Millis,
    /// Records dated before this may have been counted without this lane.
    pub since: Millis,
    /// The times of records that it did not take because of `until`.
    pub(super) missed: Hull,
    pub trail: Trail,
    /// It never shrinks.
    pub(super) closed: WindowSet,
    /// The windows that hold sums.
    pub(super) open: WindowSet,
    /// Those of them that wait to be published.
    pub(super) closing: WindowSet,
    /// The start of the window that is partly published, and the first bucket that is not.
    pub(super) publishing: Option<(Millis, usize)>,
}

storable!(Lane { window, retired, until, since, missed, trail, closed, open, closing, publishing });

impl Lane {
    pub fn new(window: Window, since: Millis, retired: bool) -> Self {
        let (missed, trail, closed, open, closing, publishing) = Default::default();
        Self { window, retired, until: Millis::MAX, since, missed, trail, closed, open, closing, publishing }
    }

    /// Whether readers must cut their panes for it.
    pub fn is_counting(&self) -> bool {
        self.takes(Millis::MIN)
    }

    pub(super) fn takes(&self, pane: Millis) -> bool {
        !self.retired || pane < self.until
    }

    /// Whether records of this window may have been counted without it.
    pub fn is_cut(&self, span: Span) -> bool {
        span.start < self.since || self.missed.touches(span)
    }

    /// The windows that hold sums, oldest first. A hopping lane can have millions.
    pub fn open(&self) -> impl Iterator<Item = Open> {
        self.open.from(&self.window.shape, Millis::MIN).map(|span| self.describe(span))
    }

    /// The same, newest first.
    pub fn open_backwards(&self) -> impl Iterator<Item = Open> {
        self.open.before(&self.window.shape, Millis::MAX).map(|span| self.describe(span))
    }

    pub fn open_count(&self) -> u64 {
        self.open.count(&self.window.shape)
    }

    /// The window, if it holds sums.
    pub fn opened(&self, span: Span) -> Option<Open> {
        self.holds(&self.open, span).then(|| self.describe(span))
    }

    fn describe(&self, span: Span) -> Open {
        let published = self.publishing.filter(|(start, _)| *start == span.start).map_or(0, |(_, below)| below);
        Open { span, closing: self.closing.contains(&self.window.shape, span), published }
    }

    /// Whether this very window is in the closed set. It may still be in the middle of being published.
    pub fn has_closed(&self, span: Span) -> bool {
        self.holds(&self.closed, span)
    }

    fn holds(&self, set: &WindowSet, span: Span) -> bool {
        set.contains(&self.window.shape, span) && self.window.shape.at(span.start) == span
    }

    /// Returns whether it holds sums, which are then to be published.
    pub(super) fn close(&mut self, span: Span, published_as: &Window) -> bool {
        let range = self.window.shape.range(span);
        self.closed.insert(range);
        if self.closed.ranges().len() > MOST_CLOSED_RANGES {
            let oldest: Vec<_> = self.closed.ranges().take(2).collect();
            let merged = Span { start: oldest[0].start, end: oldest[1].end };
            self.closed.insert(merged);
            self.trail.merged.add_range(merged);
        }
        if !published_as.usage_rows {
            self.trail.bare.add(span.start);
        }
        let is_open = self.open.contains(&self.window.shape, span);
        if is_open {
            self.closing.insert(range);
        }
        is_open
    }

    /// Notes that the rows of the buckets below `next` are out.
    pub(super) fn note_published(&mut self, span: Span, next: usize) {
        self.publishing = (next < BUCKETS).then_some((span.start, next));
        if next == BUCKETS {
            self.open.remove(self.window.shape.range(span));
            self.closing.remove(self.window.shape.range(span));
        }
    }

    /// The starts of all closed windows.
    pub(super) fn closed_hull(&self) -> Hull {
        let mut hull = Hull::default();
        self.closed.ranges().for_each(|range| hull.add_range(range));
        hull
    }

    /// The part of a window that no other open window covers.
    pub(super) fn only_in(&self, span: Span) -> Span {
        if !self.window.shape.is_hopping() {
            return span;
        }
        let older = self.open.before(&self.window.shape, span.start).next().map_or(span.start, |older| older.end);
        let newer = self.open.from(&self.window.shape, span.start + 1).next().map_or(span.end, |newer| newer.start);
        let start = span.start.max(older);
        Span { start, end: span.end.min(newer).max(start) }
    }

    /// The open window that live figures show. Of hopping windows it is the oldest, leaving out strays that lie
    /// behind a closed one that has begun; of tumbling windows the newest that has begun.
    pub(super) fn live(&self, now: Millis) -> Option<Span> {
        let shape = &self.window.shape;
        let is_live = |span: &Span| !self.closing.contains(shape, *span);
        if shape.is_hopping() {
            let closed = self.closed.within(Span { start: Millis::MIN, end: now + 1 }).next_back();
            return self.open.from(shape, closed.map_or(Millis::MIN, |closed| closed.end)).find(is_live);
        }
        self.open.before(shape, now + 1).find(is_live).or_else(|| self.open.from(shape, now + 1).find(is_live))
    }
}

#[test]
fn past_the_cap_it_forgets_the_oldest_gaps_and_no_closed_window() {
    let window = Window { name: "w".into(), shape: crate::engine::Shape::tumbling(10), top: 0, usage_rows: true };
    let (mut lane, at) = (Lane::new(window.clone(), 0, false), |start| window.shape.at(start));
    (0..3000).for_each(|n| _ = lane.close(at(n * 20), &window));
    assert_eq!(lane.closed.ranges().len(), MOST_CLOSED_RANGES);
    assert!((0..3000).all(|n| lane.has_closed(at(n * 20))));
    assert!(lane.has_closed(at(10)) && lane.trail.merged.holds(10) && !lane.has_closed(at(2998 * 20 + 10)));
}

#[test]
fn a_month_whose_bounds_new_zone_rules_move_is_still_one_window() {
    use crate::engine::{Period, Shape};
    let month = |hours| {
        let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(hours));
        let shape = Shape::Calendar { period: Period::Month { starts_on: 1 }, zone };
        Window { name: "m".into(), shape, top: 0, usage_rows: true }
    };
    let time = 1_773_500_000_000;
    for hours in [-1, 1] {
        let mut lane = Lane::new(month(0), 0, false);
        lane.open.insert(lane.window.shape.covering_range(time));
        lane.window = month(hours);
        lane.open.insert(lane.window.shape.covering_range(time));
        let span = lane.window.shape.at(time);
        assert_eq!(Vec::from_iter(lane.open().map(|open| open.span)), [span]);
        assert!(lane.close(span, &month(hours)));
        lane.note_published(span, BUCKETS);
        assert!(lane.open().next().is_none() && lane.has_closed(span));
    }
}
