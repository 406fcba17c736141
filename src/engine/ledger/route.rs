//! Decides where one pane's sums go in one lane: into a slice for its open windows, and as corrections to closed ones.

use super::{BUCKETS, BucketId, Lane, LaneId, SliceId};
use crate::engine::{Span, WindowSet};
use crate::record::Millis;

pub struct Route {
    pub lane: LaneId,
    pub slice: Span,
    /// The open windows among those that hold the pane, without those that are closing.
    pub touched: WindowSet,
    /// Buckets from this one on keep the sums in the slice.
    keep_from: usize,
    /// Ranges of windows for which the sums are corrections, in the buckets below the number.
    late: Vec<(Span, usize)>,
}

/// What the sums do to a window that is neither open nor closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unopened {
    Open,
    /// For sums that are taken back.
    Leave,
}

impl Route {
    /// `counting` are all the lanes that this pane was cut for.
    pub fn new(lanes: &mut [Lane], counting: &[LaneId], id: LaneId, pane: Millis, unopened: Unopened) -> Self {
        let shape = &lanes[id].window.shape;
        let (slice, covering) = (shape.slice(pane), shape.covering_range(pane));
        let (mut own, mut closed) = (WindowSet::of(covering), WindowSet::default());
        lanes[id].closed.within(covering).for_each(|range| closed.insert(range));
        share_with_namesakes(lanes, counting, id, pane, &mut own, &mut closed);

        let lane = &mut lanes[id];
        lane.open.within(covering).for_each(|range| closed.remove(range));
        closed.ranges().for_each(|range| own.remove(range));
        if !lane.takes(pane) {
            // Only the windows that it still has open get the sums.
            lane.missed.add(pane);
            closed = WindowSet::default();
        } else if unopened == Unopened::Open {
            own.ranges().for_each(|range| lane.open.insert(range));
        }
        let (shape, mut open) = (&lane.window.shape, WindowSet::default());
        own.ranges().flat_map(|range| lane.open.within(range)).for_each(|range| open.insert(range));

        // What new zone rules leave over at the edge of a range is no window.
        let has_window = |range: &Span| crate::engine::windows(shape, *range).next().is_some();
        let mut late: Vec<_> = closed.ranges().filter(has_window).map(|range| (range, BUCKETS)).collect();
        let mut keep_from = if open.ranges().any(|range| has_window(&range)) { 0 } else { BUCKETS };
        if let Some((start, below)) = lane.publishing.filter(|(start, _)| open.contains(shape, shape.at(*start))) {
            late.push((shape.range(shape.at(start)), below));
            keep_from = if open.count(shape) == 1 { below } else { 0 };
        }
        late.iter().for_each(|(range, _)| lane.trail.corrected.add_range(*range));
        lane.closing.within(covering).for_each(|range| open.remove(range));
        Self { lane: id, slice, touched: open, keep_from, late }
    }

    /// The ranges of windows whose rows this bucket has published.
    pub fn late_for(&self, bucket: BucketId) -> impl Iterator<Item = Span> {
        self.late.iter().filter(move |(_, below)| usize::from(bucket) < *below).map(|(range, _)| *range)
    }

    /// The slice, if this bucket has an open window over it.
    pub fn slice_for(&self, bucket: BucketId) -> Option<SliceId> {
        (usize::from(bucket) >= self.keep_from).then_some((self.lane, self.slice.start))
    }

    pub fn has_late(&self) -> bool {
        !self.late.is_empty()
    }

    pub fn is_kept(&self) -> bool {
        self.keep_from < BUCKETS
    }
}

/// Rows are known by name, start and end, so two definitions under one name must not both publish a window that both
/// have. It is the lane's that has it open, or else the first's that takes the pane; and one that either has closed is
/// closed.
fn share_with_namesakes(
    lanes: &[Lane],
    counting: &[LaneId],
    id: LaneId,
    pane: Millis,
    own: &mut WindowSet,
    closed: &mut WindowSet,
) {
    let (ours, shape) = (&lanes[id], &lanes[id].window.shape);
    let length = |span: Span| span.end - span.start;
    for (other_id, other) in lanes.iter().enumerate().filter(|(other, _)| *other != id) {
        if other.window.name != ours.window.name || length(other.window.shape.at(pane)) != length(shape.at(pane)) {
            continue;
        }
        let is_shared = |span: &Span| other.window.shape.at(span.start) == *span && ours.opened(*span).is_none();
        for span in shape.covering(pane).filter(is_shared) {
            let is_open_there = other.opened(span).is_some();
            let is_first = other.takes(pane) && other_id < id;
            if counting.contains(&other_id) && (is_open_there || is_first) {
                own.remove(shape.range(span));
                closed.remove(shape.range(span));
            } else if (is_open_there || other.has_closed(span)) && own.contains(shape, span) {
                closed.insert(shape.range(span));
            }
        }
    }
}
