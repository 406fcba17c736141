//! How much one transaction may write, learned from the time that transactions take.

use crate::engine::{Commit, DeltaBuilder};
use crate::record::Millis;

/// One number of bytes, from which the limits on rows and on the readers' deltas follow.
///
/// It is a guide and no exact limit: a delta, a letter and a bucket's rows are never split, so a transaction can be a
/// few times as large. That is why it aims at a small part of the time after which Kafka aborts a transaction.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    bytes: usize,
    most: usize,
    /// How long a transaction should take.
    time: Millis,
}

impl Budget {
    /// About the size of a row as text.
    pub const ROW_BYTES: usize = 160;
    /// Larger transactions are no faster, and take more memory.
    const MOST: usize = 32 << 20;

    /// `timeout` is how long Kafka lets a transaction stay open.
    pub fn new(timeout: Millis) -> Self {
        Self::up_to(Self::MOST, timeout)
    }

    /// It starts at a sixteenth of `most` bytes.
    pub fn up_to(most: usize, timeout: Millis) -> Self {
        Self { bytes: most, most, time: (timeout / 6).clamp(1, 5000) }.resized(most / 16)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn rows(&self) -> u64 {
        self.bytes.div_ceil(Self::ROW_BYTES) as u64
    }

    /// The [size](crate::engine::Collector::size) at which a reader hands over. It is worth half of the bytes.
    pub fn delta_size(&self) -> usize {
        (self.bytes as u64 * DeltaBuilder::FULL as u64).div_ceil(Self::MOST as u64) as usize
    }

    /// Learns from a confirmed commit. One that had room to spare says nothing about how a larger one would fare.
    ///
    /// Kafka lets about ten seconds' worth of a quota through at once, so a throttled producer's first commits are
    /// fast. No more than doubling keeps the first slow one within the timeout.
    pub(super) fn follow(&mut self, weight: usize, took: Millis, was_full: bool) {
        let in_time = |bytes: usize| (bytes as u64 * self.time as u64 / took.max(1) as u64) as usize;
        if took > self.time {
            *self = self.resized(in_time(weight.min(self.bytes)));
        } else if was_full {
            *self = self.resized(in_time(self.bytes).min(2 * self.bytes));
        }
    }

    /// Whether a full commit that took this long keeps the budget from growing as it otherwise would.
    pub(super) fn is_slow(&self, took: Millis) -> bool {
        took > self.time / 2
    }

    /// Nothing tells by how much a failed commit was too large, so the next is far smaller.
    pub(super) fn after_failure(self, weight: usize) -> Self {
        self.resized(weight.min(self.bytes) / 8)
    }

    fn resized(self, bytes: usize) -> Self {
        Self { bytes: bytes.clamp(self.most.div_ceil(512), self.most), ..self }
    }
}

/// Roughly the bytes that a commit writes.
pub(super) fn weight(commit: &Commit) -> usize {
    let outputs = commit.outputs.iter().map(|it| it.journal.bytes().len() + it.rows.len() * Budget::ROW_BYTES);
    let rejects = commit.rejects.iter().map(|reject| reject.weight());
    outputs.chain(rejects).chain(commit.letters.values().map(Vec::len)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1 << 20;

    #[test]
    fn it_is_whole_after_four_fast_commits_that_were_full() {
        let mut budget = Budget::new(30_000);
        budget.follow(100, 5, false);
        assert_eq!(budget.bytes(), 2 * MB);
        (0..4).for_each(|_| budget.follow(budget.bytes(), 100, true));
        assert_eq!((budget.bytes(), budget.delta_size()), (32 * MB, DeltaBuilder::FULL));
    }

    #[test]
    fn it_settles_at_what_the_broker_takes_in_a_sixth_of_the_timeout() {
        for bytes_per_milli in [100, 500, 2000] {
            let mut budget = Budget::new(30_000);
            (0..4).for_each(|_| budget.follow(budget.bytes(), (budget.bytes() / bytes_per_milli) as Millis, true));
            assert_eq!((budget.bytes() / bytes_per_milli + 5) / 10, 500);
        }
    }

    #[test]
    fn failures_shrink_it_sharply_but_never_to_nothing() {
        let budget = Budget::new(30_000).after_failure(2 * MB);
        assert_eq!(budget.bytes(), MB / 4);
        let least = budget.after_failure(0);
        assert_eq!((least.bytes(), least.rows(), least.delta_size()), (65_536, 410, 684));
    }
}
