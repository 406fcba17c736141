//! A set of windows of one shape, kept as ranges of their starts. One record can lie in 10,000 hopping windows, and
//! they are one range here.

use std::collections::BTreeMap;

use super::{Shape, Span};
use crate::format::storable;
use crate::record::Millis;

/// Disjoint ranges that do not touch, from an inclusive key to an exclusive value.
///
/// A range runs from a window's start to the start of the first window after it that is not in the set. A window is
/// looked for by the middle of its step, so it is still found when new zone rules move its start or end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WindowSet(BTreeMap<Millis, Millis>);

storable!(WindowSet(_));

impl WindowSet {
    pub fn of(range: Span) -> Self {
        let mut set = Self::default();
        set.insert(range);
        set
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ranges(&self) -> impl DoubleEndedIterator<Item = Span> + ExactSizeIterator {
        self.0.iter().map(|(&start, &end)| Span { start, end })
    }

    pub fn contains(&self, shape: &Shape, window: Span) -> bool {
        let middle = middle(shape, window);
        self.0.range(..=middle).next_back().is_some_and(|(_, &end)| middle < end)
    }

    pub fn insert(&mut self, mut range: Span) {
        if range.start >= range.end {
            return;
        }
        while let Some((&start, &end)) = self.0.range(..=range.end).next_back().filter(|(_, end)| **end >= range.start)
        {
            self.0.remove(&start);
            range = Span { start: start.min(range.start), end: end.max(range.end) };
        }
        self.0.insert(range.start, range.end);
    }

    pub fn remove(&mut self, range: Span) {
        while let Some((&start, &end)) = self.0.range(..range.end).next_back().filter(|(_, end)| **end > range.start) {
            self.0.remove(&start);
            if end > range.end {
                self.0.insert(range.end, end);
            }
            if start < range.start {
                self.0.insert(start, range.start);
                return;
            }
        }
    }

    pub fn join(&mut self, other: &Self) {
        other.ranges().for_each(|range| self.insert(range));
    }

    /// The parts of its ranges that lie in this one, in order.
    pub fn within(&self, range: Span) -> impl DoubleEndedIterator<Item = Span> {
        let first = self.0.range(..=range.start).next_back().map_or(range.start, |(&start, _)| start);
        let clip =
            move |(&start, &end): (&Millis, &Millis)| Span { start: start.max(range.start), end: end.min(range.end) };
        self.0.range(first..range.end.max(first)).map(clip).filter(|part| part.start < part.end)
    }

    /// The windows that start at this time or later, oldest first.
    pub fn from<'a>(&'a self, shape: &'a Shape, time: Millis) -> impl Iterator<Item = Span> + 'a {
        let ranges = self.within(Span { start: time, end: Millis::MAX });
        ranges.flat_map(|range| windows(shape, range)).filter(move |window| window.start >= time)
    }

    /// The windows that start before this time, newest first.
    pub fn before<'a>(&'a self, shape: &'a Shape, time: Millis) -> impl Iterator<Item = Span> + 'a {
        let ranges = self.within(Span { start: Millis::MIN, end: time }).rev();
        let backwards = move |range: Span| {
            let all = std::iter::successors(Some(shape.at(range.end - 1)), |later| Some(shape.at(later.start - 1)));
            all.take_while(move |window| middle(shape, *window) >= range.start)
        };
        ranges.flat_map(backwards).filter(|window| self.contains(shape, *window))
    }

    pub fn count(&self, shape: &Shape) -> u64 {
        let count = |range: Span| match shape {
            Shape::Fixed { every, .. } => ((range.end - range.start) / every) as u64,
            Shape::Calendar { .. } => windows(shape, range).count() as u64,
        };
        self.ranges().map(count).sum()
    }
}

/// The windows of one range, oldest first.
pub fn windows(shape: &Shape, range: Span) -> impl Iterator<Item = Span> {
    let all = std::iter::successors(Some(shape.at(range.start)), |window| Some(shape.at(shape.range(*window).end)));
    let all = all.skip_while(move |window| middle(shape, *window) < range.start);
    all.take_while(move |window| middle(shape, *window) < range.end)
}

fn middle(shape: &Shape, window: Span) -> Millis {
    window.start + shape.step(window) / 2
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use jiff::tz::TimeZone;

    use super::*;
    use crate::engine::Period;

    #[test]
    fn it_equals_a_plain_set_of_starts() {
        let (mut random, shape) = (fastrand::Rng::with_seed(1), Shape::Fixed { size: 25, every: 10 });
        let (mut set, mut plain) = (WindowSet::default(), BTreeSet::new());
        for _ in 0..5000 {
            let (first, count, time) = (random.i64(-5..40), random.i64(1..6), random.i64(-60..460));
            let range = Span { start: first * 10, end: (first + count) * 10 };
            if random.bool() {
                set.insert(range);
                plain.extend((first..first + count).map(|n| n * 10));
            } else {
                set.remove(range);
                plain.retain(|start| !range.contains(*start));
            }
            assert!(set.from(&shape, time).map(|window| window.start).eq(plain.range(time..).copied()));
            assert!(set.before(&shape, time).map(|window| window.start).eq(plain.range(..time).rev().copied()));
            assert_eq!(set.contains(&shape, shape.at(time)), plain.contains(&shape.at(time).start));
            assert_eq!(set.count(&shape), plain.len() as u64);
            assert!(Vec::from_iter(set.ranges()).array_windows().all(|[a, b]| a.end < b.start));
        }
    }

    #[test]
    fn a_month_whose_end_has_moved_is_still_one_window() {
        let shape = Shape::Calendar { period: Period::Month { starts_on: 1 }, zone: TimeZone::UTC };
        let month = shape.at(1_772_323_200_000);
        for hour in [-3_600_000, 3_600_000] {
            let mut set = WindowSet::of(Span { start: month.start, end: month.end + hour });
            assert_eq!(Vec::from_iter(set.from(&shape, Millis::MIN)), [month]);
            assert!(!set.contains(&shape, shape.at(month.end)));
            set.remove(month);
            assert_eq!(set.before(&shape, Millis::MAX).count(), 0);
        }
    }
}
