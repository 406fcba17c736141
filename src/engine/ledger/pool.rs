//! Moves the sums of unused prefixes to the pool, which is one subscriber and so lies in one share's bucket.
//!
//! They travel by window, not by slice. Shares and buckets publish a window at different moments, and a slice of a
//! hopping window also lies in windows whose rows have named those prefixes already.

use std::collections::BTreeMap;

use super::load::Load;
use super::work::{Work, each_bucket};
use super::{BucketId, Change, Ledger, SliceId, bucket_of};
use crate::engine::rows::{Correction, Heading};
use crate::engine::{Span, Window};
use crate::format::storable;
use crate::record::{Subscriber, Usage, pool};

/// What some prefixes had received.
#[derive(Debug, Default)]
pub struct Pooled {
    pub total: Usage,
    /// In each window whose rows they were still to get.
    pub windows: Vec<(Window, Vec<(Span, Usage)>)>,
}

storable!(Pooled { total, windows });

impl Ledger {
    /// Drops these subscribers from their buckets, and returns their sums for [`Ledger::add_to_pool`].
    pub fn drop_unused(&mut self, keys: Vec<(BucketId, Vec<Subscriber>)>) -> Pooled {
        let count = keys.iter().map(|(_, keys)| keys.len() as u64).sum();
        let drop = |work: &mut Work, dropped: &mut Vec<_>, keys: Vec<Subscriber>| {
            dropped.push((work.id, work.bucket.sums_of(&keys)));
            work.change(Change::Drop(keys));
        };
        let dropped = each_bucket(&self.buckets, keys, count, &mut self.outputs, Vec::new, drop).concat();
        self.live.clear();

        let mut pooled = Pooled::default();
        dropped.iter().for_each(|(_, (total, _))| pooled.total.add(total));
        // The slices of the buckets from a given one on. At most one window is half published, so there are few.
        let mut slices_from = BTreeMap::<usize, BTreeMap<SliceId, Usage>>::new();
        for (id, lane) in self.index.lanes.iter().enumerate() {
            let mut windows = Vec::new();
            for open in lane.open() {
                let slices = slices_from.entry(open.published).or_insert_with(|| {
                    let mut all = BTreeMap::<SliceId, Usage>::new();
                    for (_, (_, slices)) in dropped.iter().filter(|(at, _)| usize::from(*at) >= open.published) {
                        slices.iter().for_each(|(slice, usage)| all.entry(*slice).or_default().add(usage));
                    }
                    all
                });
                let mut sum = Usage::default();
                slices.range((id, open.span.start)..(id, open.span.end)).for_each(|(_, usage)| sum.add(usage));
                if !sum.is_zero() {
                    windows.push((open.span, sum));
                }
            }
            if !windows.is_empty() {
                pooled.windows.push((lane.window.clone(), windows));
            }
        }
        pooled
    }

    /// For the share that has the pool's bucket. A window that the bucket has published gets a correction.
    pub fn add_to_pool(&mut self, Pooled { total, windows }: Pooled) {
        let (bucket, mut load) = (bucket_of(&pool()), Load::default());
        load.note(bucket, 1);
        let (mut kept, mut late) = (Vec::new(), Vec::new());
        for (window, sums) in &windows {
            let id = self.index.lane(window);
            for &(span, usage) in sums {
                // Rows are known by name, start and end, so an earlier definition under the same name counts too.
                let is_closed =
                    self.index.lanes.iter().any(|lane| lane.window.name == window.name && lane.has_closed(span));
                let lane = &mut self.index.lanes[id];
                if !is_closed {
                    lane.open.insert(window.shape.range(span));
                }
                if let Some(open) = lane.opened(span) {
                    self.loads.add((id, span.start), &load);
                    if !open.closing {
                        self.touched.entry(id).or_default().insert(window.shape.range(span));
                    }
                    if open.published <= usize::from(bucket) {
                        kept.push(((id, span.start), usage));
                        continue;
                    }
                }
                self.index.lanes[id].trail.corrected.add(span.start);
                late.push((Heading::correction(Correction::Late, &window.name, span), usage));
            }
        }
        let add = |work: &mut Work, _: &mut (), windows| {
            late.iter().for_each(|(heading, usage)| work.output.rows.sums(heading, vec![(pool(), *usage)]));
            work.change(Change::Pool { total, windows });
        };
        each_bucket(&self.buckets, vec![(bucket, kept)], 0, &mut self.outputs, || (), add);
        self.live.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::engine::{Closing, DeltaBuilder, Groups, Index, Rules, Shape};
    use crate::record::{Millis, Record};

    #[test]
    fn each_hopping_window_keeps_its_bytes_however_far_either_share_has_published() {
        let shape = Shape::Fixed { size: 3000, every: 1000 };
        let window = Window { name: "hop".into(), shape: shape.clone(), top: 1, usage_rows: true };
        let rules = Arc::new(Rules { windows: vec![window.clone()], ..Rules::default() });
        let keys = |name| Vec::from_iter((0..500).map(|n| Subscriber::new(&format!("{name}{n}"))));
        let budgets = [0, 100, 450, 700, 1000, 10_000];
        for (sent, received) in budgets.into_iter().flat_map(|sent| budgets.map(|received| (sent, received))) {
            let [mut sender, mut receiver] = [("unused", sent), ("customer", received)].map(|(name, budget)| {
                let (mut ledger, mut delta) = (
                    Ledger::new(Index::default(), Arc::default(), rules.clone(), None),
                    DeltaBuilder::new(&rules.shapes()),
                );
                for subscriber in keys(name) {
                    let usage = Usage { down_bytes: 1, records: 1, ..Usage::default() };
                    delta.add(Record { time: 5000, subscriber, usage, future_dated: false });
                }
                ledger.apply(delta.take(), &rules.windows, 5000);
                let spans = shape.covering(5000).collect();
                ledger.close(Closing { window: window.clone(), groups: Groups::default(), spans });
                ledger.publish(budget);
                ledger
            });
            let unused = keys("unused").into_iter().map(|key| (bucket_of(&key), vec![key])).collect();
            receiver.add_to_pool(sender.drop_unused(unused));

            let mut bytes = BTreeMap::<String, Millis>::new();
            for ledger in [&mut sender, &mut receiver] {
                ledger.publish(u64::MAX);
                assert_eq!(ledger.buckets.size().windowed, 0);
                for batch in ledger.outputs.iter().flat_map(|output| output.rows.batches()) {
                    for (_, row) in batch.iter() {
                        let row: serde_json::Value = serde_json::from_slice(row).unwrap();
                        *bytes.entry(row["start"].to_string()).or_default() += row["down_bytes"].as_i64().unwrap();
                    }
                }
            }
            assert_eq!(Vec::from_iter(bytes.into_values()), [1000; 3], "{sent} and {received}");
            assert_eq!(sender.buckets.size().subscribers, 0);
        }
    }
}
