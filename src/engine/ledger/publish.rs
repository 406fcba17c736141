//! Publishes closed windows bucket by bucket, so that no transaction grows with the size of a window.

use std::collections::VecDeque;

use super::bucket::Track;
use super::work::each_bucket;
use super::{BUCKETS, BucketId, Change, LaneId, Ledger};
use crate::engine::rows::Heading;
use crate::engine::{Groups, Span, Summary, Window};
use crate::format::storable;

/// Windows that share 0 has closed, with its settings at that moment. Every share publishes them under those, so
/// that a window's rows fit together through any change of config.
#[derive(Clone, Debug)]
pub struct Closing {
    pub window: Window,
    pub groups: Groups,
    pub spans: VecDeque<Span>,
}

storable!(Closing { window, groups, spans });

/// What one share has published of a window.
#[derive(Clone, Debug)]
pub struct Part {
    pub span: Span,
    pub summary: Summary,
    /// The window began before this share counted for it.
    pub partial: bool,
}

storable!(Part { span, summary, partial });

impl Ledger {
    /// Returns the parts of the windows in which this share has nothing to publish.
    pub fn close(&mut self, mut closing: Closing) -> Vec<Part> {
        let (id, mut parts) = (self.index.lane(&closing.window), Vec::new());
        let lane = &mut self.index.lanes[id];
        closing.spans.retain(|&span| {
            lane.mark_closed(span);
            lane.note_rows(span, &closing.window);
            self.touched.remove(&(id, span));
            // Publishing a later hopping window moves the slider that the live one is read from.
            let ends = |live: Span| live == span || (live < span && lane.window.shape.is_hopping());
            self.live.retain(|of, (live, _)| *of != id || !ends(*live));
            match lane.open.get_mut(&span.start) {
                Some(open) => open.closing = true,
                None => parts.push(Part { span, summary: Summary::default(), partial: span.start < lane.since }),
            }
            lane.open.contains_key(&span.start)
        });
        self.index.closing.extend((!closing.spans.is_empty()).then_some((id, closing)));
        parts
    }

    pub fn is_publishing(&self) -> bool {
        !self.index.closing.is_empty()
    }

    /// Whether windows fall due faster than they are published.
    pub fn has_backlog(&self) -> bool {
        self.index.closing.iter().map(|(_, closing)| closing.spans.len()).sum::<usize>() > self.rules.windows.len()
    }

    /// Publishes about `budget` rows, and returns the parts that are now complete.
    pub fn publish(&mut self, mut budget: u64) -> Vec<(LaneId, Part)> {
        let mut parts = Vec::new();
        let subscribers = if self.is_publishing() { self.buckets.size().subscribers } else { 0 };
        while budget > 0
            && let Some((id, mut closing)) = self.index.closing.pop_front()
        {
            let span = closing.spans[0];
            let open = &self.index.lanes[id].open[&span.start];
            let mut buckets: Vec<_> = open.load.buckets.iter().collect();
            let per_bucket = open.load.sums.min(subscribers).div_ceil(buckets.len() as u64);
            // Summing up a subscriber takes a small part of the time that a row does.
            let cost = (per_bucket / if closing.window.usage_rows { 1 } else { 16 }).max(1);
            buckets.retain(|&bucket| usize::from(bucket) >= open.published);
            let now = buckets.len().min(budget.div_ceil(cost) as usize);
            let next = buckets.get(now).map_or(BUCKETS, |&bucket| bucket.into());
            budget = budget.saturating_sub(now as u64 * cost);
            self.publish_buckets(id, &closing, &buckets[..now], now as u64 * per_bucket);

            let lane = &mut self.index.lanes[id];
            lane.note_rows(span, &closing.window);
            lane.open.entry(span.start).and_modify(|open| open.published = next);
            if next == BUCKETS {
                lane.open.remove(&span.start);
                closing.spans.pop_front();
                let summary = std::mem::take(&mut self.index.published);
                parts.push((id, Part { span, summary, partial: span.start < lane.since }));
            }
            if !closing.spans.is_empty() {
                self.index.closing.push_front((id, closing));
            }
        }
        parts
    }

    fn publish_buckets(&mut self, id: LaneId, closing: &Closing, buckets: &[BucketId], sums: u64) {
        let (Closing { window, groups, .. }, span) = (closing, closing.spans[0]);
        let mut outputs = std::mem::take(&mut self.outputs);
        let (lane, watch) = (&self.index.lanes[id], self.watch(id));
        let is_behind = self.live.get(&id).is_some_and(|(live, _)| span.start < live.start);
        let next = lane.open.get(&(span.start + window.shape.step(span))).map(|open| open.span);
        let heading = Heading::new("usage", &window.name, span);
        let only_in = lane.only_in(span);
        let digests = each_bucket(
            &self.buckets,
            buckets.iter().map(|&bucket| (bucket, ())).collect(),
            sums,
            &mut outputs,
            || self.index.published.digest(groups, window.top),
            |work, digest, ()| {
                if window.shape.is_hopping() {
                    work.bucket.slide(id, if is_behind { Track::Behind } else { Track::Live }, span);
                    watch.sweep(work, span, next);
                }
                let table = work.bucket.window(id, span);
                digest.note_all(&table);
                if window.usage_rows {
                    work.output.rows.sums(&heading, table.to_vec());
                }
                drop(table);
                work.change(Change::Free { lane: id, slices: only_in, window: span.start });
            },
        );
        digests.into_iter().for_each(|digest| digest.merge_into(&mut self.index.published));
        self.outputs = outputs;
    }
}
