//! Which buckets have sums in each slice, and about how many. A restore works it out from the buckets.

use std::collections::BTreeMap;

use super::{BUCKETS, BucketId, Buckets, LaneId, SliceId};
use crate::engine::Span;

#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    buckets: [u64; BUCKETS / 64],
    /// A subscriber may be counted more than once.
    pub sums: u64,
}

impl Load {
    pub fn note(&mut self, bucket: BucketId, sums: usize) {
        self.buckets[usize::from(bucket / 64)] |= 1 << (bucket % 64);
        self.sums += sums as u64;
    }

    fn add(&mut self, other: &Self) {
        self.buckets.iter_mut().zip(other.buckets).for_each(|(ours, theirs)| *ours |= theirs);
        self.sums += other.sums;
    }

    /// In order.
    pub fn buckets(self) -> impl Iterator<Item = BucketId> {
        let words = (0..).step_by(64).zip(self.buckets).filter(|(_, word)| *word != 0);
        let bits =
            |(first, word): (u16, u64)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit);
        words.flat_map(bits).map(|bucket| bucket as BucketId)
    }
}

pub struct Loads(BTreeMap<SliceId, Load>);

impl Loads {
    pub fn of(buckets: &Buckets) -> Self {
        let mut loads = BTreeMap::<_, Load>::new();
        for id in 0..=BucketId::MAX {
            buckets.read(id).slice_sizes().for_each(|(slice, sums)| loads.entry(slice).or_default().note(id, sums));
        }
        Self(loads)
    }

    pub fn add(&mut self, slice: SliceId, load: &Load) {
        self.0.entry(slice).or_default().add(load);
    }

    /// Of the slices that start in this span.
    pub fn within(&self, lane: LaneId, span: Span) -> Load {
        let mut all = Load::default();
        self.0.range((lane, span.start)..(lane, span.end)).for_each(|(_, load)| all.add(load));
        all
    }

    pub fn free(&mut self, lane: LaneId, slices: Span) {
        self.0.extract_if((lane, slices.start)..(lane, slices.end), |_, _| true).for_each(drop);
    }
}
