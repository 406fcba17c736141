//! Live figures of open windows. They are worked out from the buckets, and never stored.

use super::bucket::Track;
use super::work::each_bucket;
use super::{BucketId, LaneId, Ledger};
use crate::engine::view::{AlertView, Lookout, Over};
use crate::engine::{Alert, Span, Summary};
use crate::record::Millis;

impl Ledger {
    /// Turns the live figures to the windows that they should show at this time.
    pub fn refresh(&mut self, now: Millis) {
        for id in 0..self.index.lanes.len() {
            let lane = &self.index.lanes[id];
            // Publishing needs the slider until the lane's closed windows are out.
            if lane.window.shape.is_hopping() && self.index.closing.iter().any(|(closing, _)| *closing == id) {
                continue;
            }
            match lane.live(now).filter(|_| !lane.retired) {
                None => _ = self.live.remove(&id),
                Some(span) if self.live.get(&id).is_some_and(|(shown, _)| *shown == span) => {}
                Some(span) => {
                    let summary = self.scan(id, span);
                    self.live.insert(id, (span, summary));
                }
            }
        }
    }

    fn scan(&mut self, id: LaneId, span: Span) -> Summary {
        let mut summary = Summary::default();
        let mut outputs = std::mem::take(&mut self.outputs);
        let (lane, watch) = (&self.index.lanes[id], self.watch(id));
        let digests = each_bucket(
            &self.buckets,
            (0..=BucketId::MAX).map(|bucket| (bucket, ())).collect(),
            self.loads.within(id, span).sums,
            &mut outputs,
            || summary.digest(&self.rules.groups, self.live_top(id)),
            |work, digest, ()| {
                if lane.window.shape.is_hopping() {
                    work.bucket.slide(id, Track::Live, span);
                    watch.sweep(work, span, None);
                }
                digest.note_all(&work.bucket.window(id, span));
            },
        );
        digests.into_iter().for_each(|digest| digest.merge_into(&mut summary));
        self.outputs = outputs;
        summary
    }

    pub(super) fn live_top(&self, lane: LaneId) -> usize {
        self.index.lanes[lane].window.top.max(Over::LISTED)
    }

    pub fn live(&self, lane: LaneId) -> Option<&(Span, Summary)> {
        self.live.get(&lane)
    }

    /// Who stands above each of a lane's thresholds in one of its open windows.
    pub fn alerts(&self, lane: LaneId, span: Option<Span>) -> Vec<AlertView> {
        let watch = self.watch(lane);
        let buckets = |span| self.loads.within(lane, span).buckets().map(move |id| (span, id));
        let view = |alert| {
            let mut view = AlertView { alert: Alert::clone(alert), span, subscribers: 0, over: Vec::new() };
            for (span, id) in span.into_iter().flat_map(buckets) {
                let bucket = self.buckets.read(id);
                let Some(marks) = bucket.marks(lane, span.start, &alert.name) else { continue };
                let table = bucket.window(lane, span);
                let over: Vec<_> =
                    marks.keys().filter_map(|who| watch.over(&bucket, alert, span, who, table.get(who)?)).collect();
                view.merge(over.len() as u64, over);
            }
            view
        };
        watch.alerts.iter().copied().map(view).collect()
    }

    pub fn lookout(&self) -> Lookout {
        let mut windows = Vec::new();
        for (id, lane) in self.index.lanes.iter().enumerate().filter(|(_, lane)| !lane.retired) {
            let spans: Vec<_> = if lane.window.shape.is_hopping() {
                self.live(id).map(|(span, _)| *span).into_iter().collect()
            } else {
                lane.open_backwards().filter(|open| !open.closing).take(Over::LISTED).map(|open| open.span).collect()
            };
            windows.extend(spans.into_iter().rev().map(|span| (id, lane.window.name.clone(), span)));
        }
        Lookout { buckets: self.buckets.clone(), windows }
    }
}
