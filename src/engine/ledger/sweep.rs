//! Alerts that no record sets off: those of a new table, a new config, or terms whose time has come.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::work::{Work, each_bucket};
use super::{BucketId, LaneId, Ledger, Output, bucket_of};
use crate::engine::{Quotas, Span};
use crate::record::{Millis, Subscriber};

/// A commit takes this many alerts of a sweep whatever its budget, so that only a very large one is put off.
const LEAST_ALERTS: u64 = 5_000;

impl Ledger {
    /// Takes new plans and quotas, and alerts for whoever is above a threshold that has not fired for them.
    pub fn set_quotas(&mut self, quotas: Option<Arc<dyn Quotas>>, now: Millis) {
        (self.quotas, self.time) = (quotas, None);
        self.advance(now);
        self.sweep(0);
    }

    /// The quotas, if an alert asks for them and some change with time.
    pub fn dated_quotas(&self) -> Option<Arc<dyn Quotas>> {
        self.rules.dated(self.quotas.as_ref())
    }

    /// How far event time has come for the terms.
    pub fn time(&self) -> Millis {
        self.time.unwrap_or(Millis::MIN)
    }

    /// Moves event time on to the newest record, and alerts by the terms that have come into force.
    ///
    /// The wall clock never moves it. It only keeps one record from the future from bringing everyone's terms forward.
    pub fn advance(&mut self, now: Millis) {
        let before = self.time;
        let time = self.index.latest.unwrap_or(Millis::MIN).min(now).max(before.unwrap_or(Millis::MIN));
        self.time = Some(time);
        let mut outputs = std::mem::take(&mut self.outputs);
        match before {
            None => {
                // Hopping windows are swept when they become live.
                self.live.clear();
                self.unswept = self.prepare_sweep(&mut outputs);
            }
            Some(before) => self.sweep_changed(Span { start: before, end: time + 1 }, &mut outputs),
        }
        self.outputs = outputs;
    }

    /// Goes on with the sweep for new thresholds until it has given about `budget` alerts. A restart begins it anew,
    /// and the marks keep it from firing twice.
    pub fn sweep(&mut self, budget: u64) {
        let mut outputs = std::mem::take(&mut self.outputs);
        let fired = |outputs: &[Output]| outputs.iter().map(|output| output.fired.len() as u64).sum::<u64>();
        let limit = fired(&outputs) + budget.max(LEAST_ALERTS);
        while fired(&outputs) < limit
            && let Some((id, span, bucket)) = self.unswept.pop_front()
        {
            let watch = self.watch(id);
            let sweep = |work: &mut Work, _: &mut (), ()| watch.sweep(work, span, None);
            each_bucket(&self.buckets, vec![(bucket, ())], 0, &mut outputs, || (), sweep);
        }
        self.outputs = outputs;
    }

    /// Returns the windows and buckets to sweep.
    fn prepare_sweep(&self, outputs: &mut Vec<Output>) -> VecDeque<(LaneId, Span, BucketId)> {
        let mut unswept = VecDeque::new();
        for (id, lane) in self.index.lanes.iter().enumerate() {
            let watch = self.watch(id);
            let schedule = watch.schedule;
            let open_to = lane.open_backwards().next().map_or(Millis::MIN, |open| open.span.end);
            let mut coming = by_bucket(schedule.changes_inside(Span { start: schedule.time, end: open_to }));
            let jobs = (0..=BucketId::MAX).map(|bucket| (bucket, coming.remove(&bucket).unwrap_or_default()));
            let prepare = |work: &mut Work, _: &mut (), changes: Changes| {
                schedule.drop_withdrawn(work);
                changes.into_iter().for_each(|(time, subscriber)| schedule.expect(work, *time, subscriber));
            };
            each_bucket(&self.buckets, jobs.collect(), 0, outputs, || (), prepare);

            if !lane.window.shape.is_hopping() && !watch.alerts.is_empty() {
                for open in lane.open() {
                    unswept.extend(self.loads.within(id, open.span).buckets().map(|bucket| (id, open.span, bucket)));
                }
            }
        }
        unswept
    }

    /// Looks only at those whose terms change inside `passed`.
    fn sweep_changed(&self, passed: Span, outputs: &mut Vec<Output>) {
        for (id, lane) in self.index.lanes.iter().enumerate() {
            let (watch, shape) = (self.watch(id), &lane.window.shape);
            let changes = watch.schedule.changes_inside(passed);
            if changes.is_empty() {
                continue;
            }
            let sweep = |work: &mut Work, _: &mut (), changes: Changes| {
                for (time, subscriber) in changes {
                    let watched =
                        if shape.is_hopping() { self.live(id).map(|live| live.0) } else { Some(shape.at(*time)) };
                    if let Some(span) = watched {
                        watch.look_at(work, span, subscriber, None);
                    }
                }
            };
            each_bucket(&self.buckets, by_bucket(changes).into_iter().collect(), 0, outputs, || (), sweep);
        }
    }
}

type Changes<'a> = Vec<&'a (Millis, Subscriber)>;

fn by_bucket(changes: &[(Millis, Subscriber)]) -> BTreeMap<BucketId, Changes<'_>> {
    let mut by_bucket = BTreeMap::<_, Changes>::new();
    for change in changes {
        by_bucket.entry(bucket_of(&change.1)).or_default().push(change);
    }
    by_bucket
}
