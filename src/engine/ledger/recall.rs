//! Takes readings, and share 0's reminders, to the buckets' memories.

use std::collections::BTreeMap;

use super::work::{Work, each_bucket};
use super::{BucketId, Change, Ledger};
use crate::engine::{Recall, Settled, Shape, ShareId, Sightings};
use crate::record::NasId;

impl Ledger {
    /// The records that come out have still to be summed.
    pub fn settle(&mut self, recalls: Vec<(BucketId, Recall)>) -> Vec<Settled> {
        let size =
            |(_, recall): &(_, Recall)| if let Recall::Settle { readings, .. } = recall { readings.len() } else { 1 };
        let cost = recalls.iter().map(size).sum::<usize>() as u64;
        each_bucket(&self.buckets, recalls, cost, &mut self.outputs, Settled::default, apply)
    }

    /// Gives one recall to all of a share's buckets. `cost` is about how many things it touches.
    pub fn remind(&mut self, share: ShareId, recall: &Recall, cost: u64) -> Vec<Settled> {
        // Thinning keeps the reports at the edges of days and longer windows, so that bills stay exact in any order.
        let shapes = self.index.lanes.iter().filter(|lane| lane.is_counting()).map(|lane| &lane.window.shape);
        let long: Vec<Shape> = shapes.filter(|shape| shape.steps_by_days()).cloned().collect();
        let run = |work: &mut Work, settled: &mut Settled, ()| {
            let Some(own) = work.bucket.memory.concerning(recall) else { return };
            apply(work, settled, own);
            if work.bucket.memory.is_crowded() {
                apply(work, settled, Recall::Thin(long.clone()));
            }
        };
        let jobs = share.buckets().map(|bucket| (bucket, ())).collect();
        each_bucket(&self.buckets, jobs, cost, &mut self.outputs, Settled::default, run)
    }

    /// For share 0. Notes what NASes have sent, and returns what the buckets with their sessions must know.
    pub fn sight(&mut self, nases: BTreeMap<NasId, Sightings>) -> Recall {
        let ids: Vec<_> = nases.keys().copied().collect();
        let news = self.buckets.read(0).memory.concerning(&Recall::Sighted(nases));
        self.settle(news.into_iter().map(|news| (0, news)).collect());
        Recall::Origins(self.buckets.read(0).memory.origins(ids))
    }
}

fn apply(work: &mut Work, settled: &mut Settled, recall: Recall) {
    work.bucket.memory.apply(&recall, settled);
    work.output.journal.change(work.id, Change::Recall(recall));
}
