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
            let is_open = lane.close(span, &closing.window);
            if let Some(touched) = self.touched.get_mut(&id) {
                touched.remove(lane.window.shape.range(span));
            }
            // Publishing a later hopping window moves the slider that the live one is read from.
            let ends = |live: Span| live == span || (live < span && lane.window.shape.is_hopping());
            self.live.retain(|of, (live, _)| *of != id || !ends(*live));
            if !is_open {
                parts.push(Part { span, summary: Summary::default(), partial: lane.is_cut(span) });
            }
            is_open
        });
        self.index.closing.extend((!closing.spans.is_empty()).then_some((id, closing)));
        parts
    }

    /// Whether rows have been carried over to a later commit.
    pub fn is_publishing(&self) -> bool {
        !self.index.closing.is_empty() || self.is_owing || !self.unswept.is_empty()
    }

    /// Whether windows fall due faster than they are published.
    pub fn has_backlog(&self) -> bool {
        self.index.closing.iter().map(|(_, closing)| closing.spans.len()).sum::<usize>() > self.rules.windows.len()
    }

    /// Publishes about `budget` rows, and returns the parts that are now complete.
    pub fn publish(&mut self, budget: u64) -> Vec<(LaneId, Part)> {
        // Neither corrections nor closed windows may starve the other.
        let for_debts = if self.index.closing.is_empty() { budget } else { budget.div_ceil(2) };
        let paid = if self.is_owing { self.pay(for_debts) } else { 0 };
        let mut budget = budget.saturating_sub(paid).max(budget.div_ceil(2));
        let mut parts = Vec::new();
        let subscribers = if self.index.closing.is_empty() { 0 } else { self.buckets.size().subscribers };
        while budget > 0
            && let Some((id, mut closing)) = self.index.closing.pop_front()
        {
            let (span, lane) = (closing.spans[0], &self.index.lanes[id]);
            let published = lane.publishing.map_or(0, |(_, below)| below);
            let load = self.loads.within(id, span);
            let mut buckets: Vec<_> = load.buckets().collect();
            let per_bucket = load.sums.min(subscribers).div_ceil(buckets.len().max(1) as u64);
            // Summing up a subscriber takes a small part of the time that a row does.
            let cost = (per_bucket / if closing.window.usage_rows { 1 } else { 16 }).max(1);
            buckets.retain(|&bucket| usize::from(bucket) >= published);
            let now = buckets.len().min(budget.div_ceil(cost) as usize);
            let next = buckets.get(now).map_or(BUCKETS, |&bucket| bucket.into());
            budget = budget.saturating_sub(now as u64 * cost);
            let only_in = lane.only_in(span);
            self.publish_buckets(id, &closing, only_in, &buckets[..now], now as u64 * per_bucket);

            let lane = &mut self.index.lanes[id];
            lane.note_published(span, next);
            if next == BUCKETS {
                self.loads.free(id, only_in);
                closing.spans.pop_front();
                let summary = std::mem::take(&mut self.index.published);
                // Share 0 makes a `top`, a `summary` and the `group` rows of each.
                budget = budget.saturating_sub((2 + summary.groups.len() + summary.top.len()) as u64);
                parts.push((id, Part { span, summary, partial: lane.is_cut(span) }));
            }
            if !closing.spans.is_empty() {
                self.index.closing.push_front((id, closing));
            }
        }
        parts
    }

    fn publish_buckets(&mut self, id: LaneId, closing: &Closing, only_in: Span, buckets: &[BucketId], sums: u64) {
        let (Closing { window, groups, .. }, span) = (closing, closing.spans[0]);
        let mut outputs = std::mem::take(&mut self.outputs);
        let (lane, watch) = (&self.index.lanes[id], self.watch(id));
        let is_behind = self.live.get(&id).is_some_and(|(live, _)| span.start < live.start);
        let next = lane.opened(window.shape.at(window.shape.range(span).end)).map(|open| open.span);
        let heading = Heading::new("usage", &window.name, span);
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
                } else if !self.unswept.is_empty() {
                    watch.sweep(work, span, None);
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
