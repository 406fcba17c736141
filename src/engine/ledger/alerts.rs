//! Decides who has set off an alert.
//!
//! A bucket marks each subscriber that an alert has fired for, so neither a restart nor a changed threshold or quota
//! fires it again. Only a higher threshold that is then crossed does. A hopping window hands its marks on to the next,
//! so whoever stays above a threshold is reported once.

use super::work::Work;
use super::{Change, LaneId};
use crate::engine::rows::Heading;
use crate::engine::view::Over;
use crate::engine::{Alert, Quotas, Span, Window};
use crate::record::{Subscriber, Usage};

/// The alerts on one lane.
pub struct Watch<'a> {
    pub lane: LaneId,
    pub window: &'a Window,
    pub alerts: Vec<&'a Alert>,
    pub quotas: Option<&'a dyn Quotas>,
}

/// A sum that has reached a threshold.
pub struct Hit<'a> {
    pub alert: &'a Alert,
    pub span: Span,
    pub subscriber: Subscriber,
    pub threshold: u64,
    pub value: u64,
    /// It was below the threshold before this update, as opposed to being found above it.
    crossed: bool,
}

impl<'a> Watch<'a> {
    /// The sums that stepped over a threshold when `added` came on top of `before`.
    pub fn crossings(&self, span: Span, added: &[(Subscriber, Usage)], before: &[Usage]) -> Vec<Hit<'a>> {
        let mut hits = Vec::new();
        for &alert in &self.alerts {
            for ((subscriber, added), before) in added.iter().zip(before) {
                let before = alert.of.of(before);
                let value = before.saturating_add(alert.of.of(added));
                if let Some(threshold) = alert.threshold(subscriber, self.quotas).filter(|t| before < *t && *t <= value)
                {
                    hits.push(Hit { alert, span, subscriber: subscriber.clone(), threshold, value, crossed: true });
                }
            }
        }
        hits
    }

    /// The hit, if this sum stands at or above the alert's threshold.
    pub fn find(&self, alert: &'a Alert, span: Span, subscriber: &Subscriber, sum: &Usage) -> Option<Hit<'a>> {
        let value = alert.of.of(sum);
        let threshold = alert.threshold(subscriber, self.quotas).filter(|threshold| *threshold <= value)?;
        Some(Hit { alert, span, subscriber: subscriber.clone(), threshold, value, crossed: false })
    }

    /// Looks at every sum of a window: for a threshold that has changed, or a hopping window that has moved.
    /// Whoever is above a threshold, and has records in the `next` window too, is marked there as well.
    pub fn sweep(&self, work: &mut Work, span: Span, next: Option<Span>) {
        if self.alerts.is_empty() {
            return;
        }
        let table = work.bucket.window(self.lane, span);
        let hits = |&alert| table.entries().filter_map(move |(who, sum)| self.find(alert, span, who, sum));
        let hits: Vec<_> = self.alerts.iter().flat_map(hits).collect();
        drop(table);
        for hit in hits {
            if let Some(next) = next
                && !work.bucket.usage_in(self.lane, next, &hit.subscriber).is_zero()
            {
                self.mark(work, &hit, next);
            }
            self.raise(work, hit);
        }
    }

    pub fn raise(&self, work: &mut Work, hit: Hit) {
        let earlier = self.mark(work, &hit, hit.span);
        let Hit { alert, span, subscriber, threshold, value, crossed } = hit;
        if earlier.is_none_or(|fired_at| crossed && fired_at < threshold) {
            let heading = Heading::new("alert", &self.window.name, span);
            work.output.rows.alert(&heading, &alert.name, &subscriber, threshold, value);
            *work.output.counts.alerts.entry(alert.name.clone().into()).or_default() += 1;
            work.output.fired.push((alert.name.clone(), Over { subscriber: subscriber.clone(), threshold, value }));
        }
    }

    /// Raises the subscriber's mark in a window to the hit's threshold, and returns what it was.
    fn mark(&self, work: &mut Work, hit: &Hit, Span { start, .. }: Span) -> Option<u64> {
        let (lane, threshold) = (self.lane, hit.threshold);
        let earlier =
            work.bucket.marks(lane, start, &hit.alert.name).and_then(|marks| marks.get(&hit.subscriber).copied());
        if earlier < Some(threshold) {
            let (alert, subscriber) = (hit.alert.name.clone(), hit.subscriber.clone());
            work.change(Change::Mark { lane, start, alert, subscriber, threshold });
        }
        earlier
    }
}
