//! The windows of one lane that have been closed. The set never shrinks.

use std::collections::BTreeMap;

use super::trail::Hull;
use crate::format::storable;
use crate::record::Millis;

/// Disjoint ranges of window starts, from an inclusive key to an exclusive value.
#[derive(Clone, Debug, Default)]
pub struct ClosedSet(BTreeMap<Millis, Millis>);

storable!(ClosedSet(_));

impl ClosedSet {
    /// Past this the oldest ranges merge. Records for the empty windows between them then come as corrections.
    const MAX_RANGES: usize = 1024;

    pub fn contains(&self, start: Millis) -> bool {
        self.has_any(start, start)
    }

    /// Whether a closed window starts in this stretch, ends included.
    pub fn has_any(&self, from: Millis, to: Millis) -> bool {
        from <= to && self.0.range(..=to).next_back().is_some_and(|(_, &end)| from < end)
    }

    /// A time from the start of the newest closed window, and before that of its successor.
    pub fn last(&self) -> Option<Millis> {
        self.0.last_key_value().map(|(_, next)| next - 1)
    }

    pub fn hull(&self) -> Hull {
        hull(self.0.iter())
    }

    /// The oldest range, if the set is full: it may have taken in windows that were never closed.
    pub fn merged(&self) -> Hull {
        hull(self.0.iter().take(usize::from(self.0.len() == Self::MAX_RANGES)))
    }

    /// Closes the window at `start`, whose successor starts at `next`.
    pub fn insert(&mut self, start: Millis, next: Millis) {
        if self.contains(start) {
            return;
        }
        let to = self.0.remove(&next).unwrap_or(next);
        let from = self.0.range(..start).next_back().filter(|(_, to)| **to == start).map_or(start, |(&from, _)| from);
        self.0.insert(from, to);
        if self.0.len() > Self::MAX_RANGES
            && let (Some((from, _)), Some((_, to))) = (self.0.pop_first(), self.0.pop_first())
        {
            self.0.insert(from, to);
        }
    }
}

fn hull<'a>(ranges: impl Iterator<Item = (&'a Millis, &'a Millis)>) -> Hull {
    let mut hull = Hull::default();
    ranges.flat_map(|(&from, &to)| [from, to - 1]).for_each(|start| hull.add(start));
    hull
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_merge_and_gaps_stay_open() {
        let mut set = ClosedSet::default();
        [0, 20, 10, 40].into_iter().for_each(|start| set.insert(start, start + 10));
        assert_eq!(set.0, BTreeMap::from([(0, 30), (40, 50)]));
        assert_eq!([20, 30, 40].map(|start| set.contains(start)), [true, false, true]);
    }

    #[test]
    fn past_the_cap_it_forgets_the_oldest_gaps_and_no_closed_window() {
        let mut set = ClosedSet::default();
        (0..3000).for_each(|n| set.insert(n * 20, n * 20 + 10));
        assert_eq!(set.0.len(), ClosedSet::MAX_RANGES);
        assert!((0..3000).all(|n| set.contains(n * 20)));
        assert!(set.contains(10) && !set.contains(2998 * 20 + 10));
    }
}
