//! Takes readings, the origin and sweeps to the buckets' memories.

use super::work::{Work, each_bucket};
use super::{BucketId, Change, Ledger};
use crate::engine::{Recall, Settled};

impl Ledger {
    /// `cost` is about how many things it touches. The records that come out have still to be summed.
    pub fn recall(&mut self, recalls: Vec<(BucketId, Recall)>, cost: u64) -> Vec<Settled> {
        let run = |work: &mut Work, settled: &mut Settled, recall| {
            if matches!(recall, Recall::Forget { .. }) && work.bucket.memory.entries() == 0 {
                return;
            }
            work.bucket.memory.apply(&recall, settled);
            work.output.journal.change(work.id, &Change::Recall(recall));
        };
        each_bucket(&self.buckets, recalls, cost, &mut self.outputs, Settled::default, run)
    }
}
