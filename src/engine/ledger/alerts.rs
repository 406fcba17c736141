//! Decides who has set off an alert.
//!
//! A bucket marks each subscriber that an alert has fired for, so neither a restart nor a changed threshold or quota
//! fires it again. Only a higher threshold that is then crossed does. A hopping window hands its marks on to the next,
//! so whoever stays above a threshold is reported once.

use super::terms::{Schedule, Standing};
use super::work::Work;
use super::{Bucket, Change, LaneId};
use crate::engine::rows::Heading;
use crate::engine::view::Over;
use crate::engine::{Alert, Span, Window};
use crate::record::{Millis, Subscriber, Usage, pool};

/// The alerts on one lane.
pub struct Watch<'a> {
    pub lane: LaneId,
    pub window: &'a Window,
    pub alerts: Vec<&'a Alert>,
    pub schedule: Schedule<'a>,
}

/// A sum that has reached a threshold.
struct Hit<'a> {
    alert: &'a Alert,
    span: Span,
    subscriber: Subscriber,
    threshold: u64,
    value: u64,
    /// It was below the threshold before this update or when its terms took over, as opposed to being found above it.
    crossed: bool,
}

/// What an addition did to the sums of one window.
#[derive(Default)]
pub struct Growth<'a> {
    hits: Vec<Hit<'a>>,
    /// The sums of those whose terms change in the window. Judging them takes a look at the whole bucket.
    changing: Vec<(Span, Subscriber, Usage)>,
}

impl<'a> Watch<'a> {
    /// Notes the sums that stepped over a threshold when `added` came on top of `before`.
    pub fn crossings(&self, span: Span, added: &[(Subscriber, Usage)], before: &[Usage]) -> Growth<'a> {
        let mut growth = Growth::default();
        for ((subscriber, added), before) in added.iter().zip(before) {
            let terms = self.schedule.terms(subscriber, span.start);
            if terms.until < span.end {
                growth.changing.push((span, subscriber.clone(), *added));
                continue;
            }
            for &alert in &self.alerts {
                let before = alert.of.of(before);
                let value = before.saturating_add(alert.of.of(added));
                if let Some(threshold) = alert.threshold(&terms).filter(|t| before < *t && *t <= value) {
                    growth.hits.push(Hit {
                        alert,
                        span,
                        subscriber: subscriber.clone(),
                        threshold,
                        value,
                        crossed: true,
                    });
                }
            }
        }
        growth
    }

    /// Raises the alerts of a run in this pane, once it has been added.
    pub fn raise_all(&self, work: &mut Work, growth: Growth, pane: Millis) {
        growth.hits.into_iter().for_each(|hit| self.raise(work, hit));
        for (span, subscriber, added) in growth.changing {
            self.look_at(work, span, &subscriber, Some((pane, added)));
        }
    }

    /// Raises one subscriber's alerts. `added` is what has just been added to their sum, with its pane.
    pub fn look_at(&self, work: &mut Work, span: Span, subscriber: &Subscriber, added: Option<(Millis, Usage)>) {
        let sum = work.bucket.window_sum(self.lane, span, subscriber);
        if !sum.is_zero() {
            self.find(work.bucket, span, subscriber, &sum, added).into_iter().for_each(|hit| self.raise(work, hit));
        }
    }

    /// The thresholds that a sum stands at or above, those of earlier terms first.
    fn find(
        &self,
        bucket: &Bucket,
        span: Span,
        subscriber: &Subscriber,
        sum: &Usage,
        added: Option<(Millis, Usage)>,
    ) -> Vec<Hit<'a>> {
        let mut hits = Vec::new();
        self.schedule.each_standing(bucket, span, subscriber, sum, |Standing { terms, used, used_at_start }| {
            for &alert in &self.alerts {
                let value = alert.of.of(&used);
                let Some(threshold) = alert.threshold(&terms).filter(|threshold| *threshold <= value) else { continue };
                let before = match (used_at_start, added) {
                    (Some(at_start), _) => alert.of.of(&at_start),
                    (None, Some((pane, added))) if pane < terms.until => value.saturating_sub(alert.of.of(&added)),
                    (None, _) => value,
                };
                let crossed = before < threshold;
                hits.push(Hit { alert, span, subscriber: subscriber.clone(), threshold, value, crossed });
            }
        });
        hits
    }

    /// Whether a sum stands at or above the alert's threshold under the terms in force.
    pub fn over(
        &self,
        bucket: &Bucket,
        alert: &Alert,
        span: Span,
        subscriber: &Subscriber,
        sum: &Usage,
    ) -> Option<Over> {
        let (value, mut threshold) = (alert.of.of(sum), None);
        self.schedule.each_standing(bucket, span, subscriber, sum, |last| threshold = alert.threshold(&last.terms));
        let threshold = threshold.filter(|threshold| *threshold <= value)?;
        Some(Over { subscriber: subscriber.clone(), threshold, value })
    }

    /// Looks at every sum of a window: for a threshold that has changed, or a hopping window that has moved.
    /// Whoever is above a threshold, and has records in the `next` window too, is marked there as well.
    pub fn sweep(&self, work: &mut Work, span: Span, next: Option<Span>) {
        if self.alerts.is_empty() {
            return;
        }
        let table = work.bucket.window(self.lane, span);
        // Nobody is behind the pool of unused prefixes, so there is nobody to warn or throttle.
        let pool = pool();
        let hits: Vec<_> = table
            .entries()
            .filter(|(who, _)| *who != pool)
            .flat_map(|(who, sum)| self.find(work.bucket, span, who, sum, None))
            .collect();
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

    fn raise(&self, work: &mut Work, hit: Hit) {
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
