//! Which plan and quota a subscriber's sum in a window is held against, when they change in its course.
//!
//! Each set of terms is held against the traffic up to its own end, and only once event time has reached its start.
//! The order in which records arrive therefore decides nothing. For that, readers never sum a subscriber's records
//! across a change, and a bucket keeps apart what they had used before one that falls inside a slice.
//!
//! A table may tell of a change after event time has passed it. What is counted by then cannot be told apart, so it is
//! all taken to lie after the change: terms that have ended never fire for traffic that may not be theirs.

use super::work::Work;
use super::{Bucket, Change, LaneId};
use crate::engine::{Quotas, Shape, Span, Sums};
use crate::record::{Millis, Subscriber, Terms, Usage};

/// The terms as one lane sees them.
#[derive(Clone, Copy)]
pub struct Schedule<'a> {
    pub lane: LaneId,
    pub shape: &'a Shape,
    /// `None` if no alert on the lane asks for them.
    pub quotas: Option<&'a dyn Quotas>,
    /// How far event time has come.
    pub time: Millis,
}

/// One set of terms, with what it is held against.
pub struct Standing<'a> {
    pub terms: Terms<'a>,
    /// In the window, up to the terms' end.
    pub used: Usage,
    /// The same up to their start, if they took over in this window.
    pub used_at_start: Option<Usage>,
}

impl<'a> Schedule<'a> {
    #[inline]
    pub fn terms(&self, subscriber: &Subscriber, time: Millis) -> Terms<'a> {
        self.quotas.map_or(Terms::NONE, |quotas| quotas.terms(subscriber, time))
    }

    /// The changes after the span's first moment.
    pub fn changes_inside(&self, span: Span) -> &'a [(Millis, Subscriber)] {
        self.quotas.map_or(&[], |quotas| quotas.changes_inside(span))
    }

    /// Visits the terms that a window is judged by, oldest first. The last are those in force. `sum` is the subscriber's.
    ///
    /// A hopping window leaves terms that ended before its last step to the windows before it.
    pub fn each_standing(
        &self,
        bucket: &Bucket,
        span: Span,
        subscriber: &Subscriber,
        sum: &Usage,
        mut visit: impl FnMut(Standing<'a>),
    ) {
        let used_before = |time| self.used_before(bucket, span, subscriber, time);
        let last_step = span.end - self.shape.step(span);
        let mut terms = self.terms(subscriber, self.time.clamp(span.start, last_step));
        let mut used_at_start = (terms.from >= last_step && terms.from > span.start).then(|| used_before(terms.from));
        while terms.until < span.end {
            let used = used_before(terms.until);
            // The subscriber's own records may be ahead of event time.
            if terms.until > self.time && used == *sum {
                break;
            }
            visit(Standing { terms, used, used_at_start });
            (terms, used_at_start) = (self.terms(subscriber, terms.until), Some(used));
        }
        visit(Standing { terms, used: *sum, used_at_start });
    }

    fn used_before(&self, bucket: &Bucket, span: Span, subscriber: &Subscriber, change: Millis) -> Usage {
        let whole_slices = Span { start: span.start, end: self.shape.slice(change).start };
        let mut used = bucket.usage_in(self.lane, whole_slices, subscriber);
        used.add(&bucket.earlier(self.lane, change, subscriber).unwrap_or_default());
        used
    }

    /// Follows a run's sums into a slice, or out of it: `count` adds or subtracts.
    pub fn keep_earlier(&self, work: &mut Work, slice: Span, pane: Millis, sums: &Sums, count: fn(&mut Usage, &Usage)) {
        if self.changes_inside(slice).is_empty() {
            return;
        }
        for (subscriber, usage) in sums {
            let mut change = self.terms(subscriber, slice.start).until;
            while change < slice.end {
                let kept = work.bucket.earlier(self.lane, change, subscriber);
                let mut earlier = kept.unwrap_or_default();
                if pane < change {
                    count(&mut earlier, usage);
                }
                if kept != Some(earlier) {
                    self.set_earlier(work, change, subscriber, Some(earlier));
                }
                change = self.terms(subscriber, change).until;
            }
        }
    }

    /// For a change that is still to come, and that the bucket may not have known: all so far lies before it.
    pub fn expect(&self, work: &mut Work, change: Millis, subscriber: &Subscriber) {
        let slice = self.shape.slice(change);
        let used = work.bucket.usage_in(self.lane, slice, subscriber);
        if slice.start < change && !used.is_zero() && work.bucket.earlier(self.lane, change, subscriber).is_none() {
            self.set_earlier(work, change, subscriber, Some(used));
        }
    }

    /// Drops what was kept for changes that are no more. It would be out of date if they came back.
    pub fn drop_withdrawn(&self, work: &mut Work) {
        let is_withdrawn =
            |(change, subscriber): &(Millis, Subscriber)| self.terms(subscriber, *change).from != *change;
        let withdrawn: Vec<_> = work.bucket.changes(self.lane).filter(is_withdrawn).collect();
        withdrawn.iter().for_each(|(change, subscriber)| self.set_earlier(work, *change, subscriber, None));
    }

    fn set_earlier(&self, work: &mut Work, until: Millis, subscriber: &Subscriber, usage: Option<Usage>) {
        work.change(Change::Earlier { lane: self.lane, until, subscriber: subscriber.clone(), usage });
    }
}
