//! Which windows of each definition are open or closed, and so where a pane's sums go.
//!
//! A window takes a bucket's records until that bucket's rows are published; after that they are corrections.
//! `open` has the last word: the closed set is asked only about windows that are not in it.

use std::collections::BTreeMap;

use super::closed::ClosedSet;
use super::trail::Trail;
use super::{BUCKETS, BucketId, LaneId, SliceId};
use crate::engine::{Span, Window};
use crate::format::storable;
use crate::record::Millis;

#[derive(Clone, Copy, Debug, Default)]
pub struct BucketSet([u64; BUCKETS / 64]);

storable!(BucketSet(_));

impl BucketSet {
    pub fn insert(&mut self, id: BucketId) {
        self.0[usize::from(id / 64)] |= 1 << (id % 64);
    }

    fn extend(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }

    pub fn iter(&self) -> impl Iterator<Item = BucketId> {
        (0..=BucketId::MAX).filter(|id| self.0[usize::from(id / 64)] >> (id % 64) & 1 == 1)
    }
}

/// Where a delta has sums, and how many.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub buckets: BucketSet,
    pub sums: u64,
}

storable!(Load { buckets, sums });

impl Load {
    pub(super) fn add(&mut self, other: &Self) {
        self.buckets.extend(&other.buckets);
        self.sums += other.sums;
    }
}

#[derive(Clone, Debug)]
pub struct Open {
    pub span: Span,
    pub load: Load,
    pub closing: bool,
    /// The rows of the buckets below this one are published.
    pub published: usize,
}

storable!(Open { span, load, closing, published });

#[derive(Clone, Debug)]
pub struct Lane {
    pub window: Window,
    /// No longer in the config: it takes no records, and its open windows are closed early.
    pub retired: bool,
    /// Records dated before this may have been counted without this lane.
    pub since: Millis,
    pub trail: Trail,
    pub(super) closed: ClosedSet,
    pub(super) open: BTreeMap<Millis, Open>,
}

storable!(Lane { window, retired, since, trail, closed, open });

/// What becomes of one pane's sums in one lane.
pub struct Route {
    pub lane: LaneId,
    pub slice: Span,
    /// Buckets from this one on keep the sums in the slice.
    keep_from: usize,
    /// Windows for which the sums are corrections, in the buckets below the number.
    late: Vec<(Span, usize)>,
}

impl Route {
    /// The windows whose rows this bucket has published.
    pub fn late_for(&self, bucket: BucketId) -> impl Iterator<Item = Span> {
        self.late.iter().filter(move |(_, below)| usize::from(bucket) < *below).map(|(span, _)| *span)
    }

    /// The slice, if this bucket has an open window over it.
    pub fn slice_for(&self, bucket: BucketId) -> Option<SliceId> {
        (usize::from(bucket) >= self.keep_from).then_some((self.lane, self.slice.start))
    }
}

impl Lane {
    pub fn new(window: Window, since: Millis) -> Self {
        Self {
            window,
            retired: false,
            since,
            trail: Trail::default(),
            closed: ClosedSet::default(),
            open: BTreeMap::new(),
        }
    }

    /// The windows that hold sums, oldest first.
    pub fn open(&self) -> impl DoubleEndedIterator<Item = &Open> {
        self.open.values()
    }

    /// The window, if it holds sums.
    pub fn opened(&self, span: Span) -> Option<&Open> {
        self.open.get(&span.start).filter(|open| open.span == span)
    }

    /// Whether this very window is in the closed set. It may still be in the middle of being published.
    pub fn has_closed(&self, span: Span) -> bool {
        self.closed.contains(span.start) && self.window.shape.at(span.start) == span
    }

    /// Notes sums for a window, which opens if it is new.
    pub(super) fn load(&mut self, span: Span, load: &Load) -> &Open {
        let new = || Open { span, load: Load::default(), closing: false, published: 0 };
        let open = self.open.entry(span.start).or_insert_with(new);
        open.load.add(load);
        open
    }

    pub(super) fn mark_closed(&mut self, span: Span) {
        self.closed.insert(span.start, span.start + self.window.shape.step(span));
        self.trail.merged.join(self.closed.merged());
    }

    /// Remembers a window that is published without its `usage` rows.
    pub(super) fn note_rows(&mut self, span: Span, published_as: &Window) {
        if !published_as.usage_rows {
            self.trail.bare.add(span.start);
        }
    }

    /// The part of a window that no other open window covers.
    pub(super) fn only_in(&self, span: Span) -> Span {
        let older = self.open.range(..span.start).next_back().map_or(span.start, |(_, open)| open.span.end);
        let newer = self.open.range(span.start + 1..).next().map_or(span.end, |(&start, _)| start);
        let start = span.start.max(older);
        Span { start, end: span.end.min(newer).max(start) }
    }

    /// The open window that live figures show. Of hopping windows it is the oldest, leaving out strays that lie
    /// behind a closed one that has begun; of tumbling windows the newest that has begun.
    pub(super) fn live(&self, now: Millis) -> Option<Span> {
        let mut spans = self.open().filter(|open| !open.closing).map(|open| open.span);
        if self.window.shape.is_hopping() {
            return spans.find(|span| !self.closed.has_any(span.start, now));
        }
        let oldest = spans.next();
        spans.rfind(|span| span.start <= now).or(oldest)
    }
}

/// Opens the windows that the pane falls into, unless they are closed, and lists those that are not closing.
/// Sums that are taken back have no `load`, and open nothing.
pub fn route(lanes: &mut [Lane], id: LaneId, pane: Millis, load: Option<&Load>, mut touch: impl FnMut(Span)) -> Route {
    let shape = &lanes[id].window.shape;
    let mut route = Route { lane: id, slice: shape.slice(pane), keep_from: BUCKETS, late: Vec::new() };
    for span in shape.covering(pane) {
        if is_over(lanes, id, span) {
            route.late.push((span, BUCKETS));
            continue;
        }
        if let Some(load) = load {
            lanes[id].load(span, load);
        }
        let Some(open) = lanes[id].open.get(&span.start) else { continue };
        route.keep_from = route.keep_from.min(open.published);
        if open.published > 0 {
            route.late.push((span, open.published));
        }
        if !open.closing {
            touch(span);
        }
    }
    route.late.iter().for_each(|(span, _)| lanes[id].trail.corrected.add(span.start));
    route
}

/// Whether all of this share's rows of the window are published.
pub fn is_over(lanes: &[Lane], id: LaneId, span: Span) -> bool {
    // Rows are known by name, start and end, so an earlier definition under the same name counts too.
    let is_closed = |lane: &Lane| lane.window.name == lanes[id].window.name && lane.has_closed(span);
    !lanes[id].open.contains_key(&span.start) && lanes.iter().any(is_closed)
}
