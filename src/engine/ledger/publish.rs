//! Publishes closed windows bucket by bucket, so that no transaction grows with the size of a window.

use serde::{Deserialize, Serialize};

use super::bucket::Track;
use super::work::each_bucket;
use super::{BUCKETS, BucketId, Change, LaneId, Ledger};
use crate::engine::rows::Heading;
use crate::engine::{Span, Summary};
use crate::record::Millis;

/// What one share has published of a window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub span: Span,
    pub summary: Summary,
    /// The window began before this share counted for it.
    pub partial: bool,
}

impl Ledger {
    /// Returns the part at once if there is nothing to publish.
    pub fn close(&mut self, id: LaneId, span: Span) -> Option<Part> {
        let lane = &mut self.index.lanes[id];
        lane.mark_closed(span);
        lane.note_rows(span);
        let Some(open) = lane.open.get_mut(&span.start) else {
            return Some(Part { span, summary: Summary::default(), partial: span.start < lane.since });
        };
        open.closing = true;
        self.index.closing.push_back((id, span));
        self.touched.remove(&(id, span));
        self.live.retain(|lane, (live, _)| (*lane, *live) != (id, span));
        None
    }

    pub fn is_publishing(&self) -> bool {
        !self.index.closing.is_empty()
    }

    /// Whether windows fall due faster than they are published.
    pub fn has_backlog(&self) -> bool {
        self.index.closing.len() > self.rules.windows.len()
    }

    /// Publishes about `budget` rows, and returns the parts that are now complete.
    pub fn publish(&mut self, mut budget: u64) -> Vec<(LaneId, Part)> {
        let mut parts = Vec::new();
        let subscribers = if self.is_publishing() { self.buckets.size().subscribers } else { 0 };
        while let Some(&(id, span)) = self.index.closing.front().filter(|_| budget > 0) {
            let lane = &self.index.lanes[id];
            let open = &lane.open[&span.start];
            let mut buckets: Vec<_> = open.load.buckets.iter().collect();
            let per_bucket = open.load.sums.min(subscribers).div_ceil(buckets.len() as u64);
            // Summing up a subscriber takes a small part of the time that a row does.
            let cost = (per_bucket / if lane.window.usage_rows { 1 } else { 16 }).max(1);
            buckets.retain(|&bucket| usize::from(bucket) >= open.published);
            let now = buckets.len().min(budget.div_ceil(cost) as usize);
            let next = buckets.get(now).map_or(BUCKETS, |&bucket| bucket.into());
            budget = budget.saturating_sub(now as u64 * cost);
            self.publish_buckets(id, span, &buckets[..now], now as u64 * per_bucket);

            let lane = &mut self.index.lanes[id];
            lane.note_rows(span);
            lane.open.entry(span.start).and_modify(|open| open.published = next);
            if next == BUCKETS {
                lane.open.remove(&span.start);
                self.index.closing.pop_front();
                let (_, summary) = self.index.published.take().unwrap_or_default();
                parts.push((id, Part { span, summary, partial: span.start < lane.since }));
            }
        }
        parts
    }

    fn publish_buckets(&mut self, id: LaneId, span: Span, buckets: &[BucketId], sums: u64) {
        let (groups, mut summary) = self.index.published.take().unwrap_or((self.groups.clone(), Summary::default()));
        let mut outputs = std::mem::take(&mut self.outputs);
        let (lane, watch) = (&self.index.lanes[id], self.watch(id));
        let is_hopping = lane.window.shape.is_hopping();
        let is_behind = self.live.get(&id).is_some_and(|(live, _)| span.start < live.start);
        let heading = Heading::new("usage", &lane.window.name, span);
        // A hopping window's marks outlive it by one step, for its successor to look at.
        let marks = if is_hopping { Span { start: Millis::MIN, end: span.start } } else { span };
        let free = Change::Free { lane: id, slices: lane.only_in(span), marks };
        let digests = each_bucket(
            &self.buckets,
            buckets.iter().map(|&bucket| (bucket, ())).collect(),
            sums,
            &mut outputs,
            || summary.digest(&groups, lane.window.top),
            |work, digest, ()| {
                if is_hopping {
                    work.bucket.slide(id, if is_behind { Track::Behind } else { Track::Live }, span);
                    watch.sweep(work, span);
                }
                let table = work.bucket.window(id, span);
                digest.note_all(table.entries());
                if lane.window.usage_rows {
                    work.output.rows.sums(&heading, table.entries());
                }
                drop(table);
                work.change(&free);
            },
        );
        digests.into_iter().for_each(|digest| digest.merge_into(&mut summary));
        self.outputs = outputs;
        self.index.published = Some((groups, summary));
    }
}
