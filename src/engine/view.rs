//! Finished pictures of a share, for metrics and the API.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Alert, Buckets, Counts, LaneId, Partition, Span, Summary, Window, bucket_of};
use crate::record::{Millis, Subscriber, Usage};

/// The figures of one share, or of several merged.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub subscribers: u64,
    /// What counts against `[limits] entries`. Of several shares, the largest.
    pub entries: u64,
    /// A running sum has reached `u64::MAX` and stays there.
    pub saturated: bool,
    /// How many records have been rejected since the last good one. Of several shares, the most.
    pub rejected_in_a_row: u64,
    /// Since the first start.
    pub lifetime: Counts,
    /// In the order of the config.
    pub windows: Vec<WindowView>,
    pub alerts: Vec<AlertView>,
    /// Only share 0 keeps time.
    pub time: Option<TimeView>,
}

#[derive(Clone, Debug)]
pub struct WindowView {
    pub window: Window,
    /// The newest open window that has begun, or of hopping windows the oldest. It covers only this view's shares.
    /// Its top list has at least [`Over::LISTED`] places, whatever `window.top` is.
    pub open: Option<(Span, Summary)>,
    /// The last window that fell due, over all shares; all zeros if it had no records. Only share 0 has it.
    pub closed: Option<(Span, Summary)>,
    /// How many windows hold sums.
    pub open_windows: usize,
}

#[derive(Clone, Debug)]
pub struct AlertView {
    pub alert: Alert,
    /// The window that is watched.
    pub span: Option<Span>,
    /// How many stand at or above their threshold in it.
    pub subscribers: u64,
    /// The [`Over::LISTED`] highest of them, highest first.
    pub over: Vec<Over>,
}

#[derive(Clone, Debug)]
pub struct Over {
    pub subscriber: Subscriber,
    pub threshold: u64,
    pub value: u64,
}

impl Over {
    pub const LISTED: usize = 100;
}

#[derive(Clone, Debug)]
pub struct TimeView {
    /// `None` while a partition that counts has no clock yet.
    pub watermark: Option<Millis>,
    /// The partition with the lowest clock that counts. `None` when all are idle.
    pub held_by: Option<Partition>,
    /// How long windows wait: the configured grace plus what was learned.
    pub grace: Millis,
    pub partitions: Vec<ClockView>,
}

#[derive(Clone, Debug)]
pub struct ClockView {
    pub partition: Partition,
    pub clock: Option<Millis>,
    /// Whether it can hold the watermark back.
    pub counts: bool,
    pub at_end: bool,
}

impl View {
    /// Takes in another share's view under the same rules.
    pub fn merge(mut self, other: Self) -> Self {
        self.subscribers += other.subscribers;
        self.entries = self.entries.max(other.entries);
        self.saturated |= other.saturated;
        self.rejected_in_a_row = self.rejected_in_a_row.max(other.rejected_in_a_row);
        self.lifetime.add(&other.lifetime);
        self.time = self.time.or(other.time);
        for (ours, theirs) in self.windows.iter_mut().zip(other.windows) {
            ours.closed = ours.closed.take().or(theirs.closed);
            ours.open_windows = ours.open_windows.max(theirs.open_windows);
            match (&mut ours.open, theirs.open) {
                (Some((a, summary)), Some((b, more))) if *a == b => {
                    summary.merge(more, ours.window.top.max(Over::LISTED))
                }
                // Shares that have sums in a later hopping window only have none in this one.
                (Some((a, _)), Some((b, _))) if (*a < b) == ours.window.shape.is_hopping() => {}
                (open, theirs) => *open = theirs.or(open.take()),
            }
        }
        for (ours, theirs) in self.alerts.iter_mut().zip(other.alerts) {
            // Shares can be a window apart for a moment. Only those in the window that is shown count.
            let window = self.windows.iter().find(|view| view.window.name == ours.alert.window);
            let shown = window.and_then(|view| view.open.as_ref()).map(|(span, _)| *span);
            if ours.span != shown {
                *ours = theirs;
            } else if theirs.span == shown {
                ours.merge(theirs.subscribers, theirs.over);
            }
        }
        self
    }
}

impl AlertView {
    pub(super) fn merge(&mut self, subscribers: u64, over: Vec<Over>) {
        self.subscribers += subscribers;
        self.over.extend(over);
        self.over.sort_unstable_by(|a, b| (Reverse(a.value), &a.subscriber).cmp(&(Reverse(b.value), &b.subscriber)));
        self.over.truncate(Over::LISTED);
    }
}

/// Looks subscribers up in a share's buckets while it works.
#[derive(Clone)]
pub struct Lookout {
    pub(super) buckets: Arc<Buckets>,
    pub(super) windows: Vec<(LaneId, String, Span)>,
}

#[derive(Clone, Debug)]
pub struct SubscriberView {
    pub total: Usage,
    /// The open windows in which they have records, by name. Of hopping windows, only the oldest.
    pub windows: Vec<(String, Span, Usage)>,
}

impl Lookout {
    pub fn subscriber(&self, subscriber: &Subscriber) -> Option<SubscriberView> {
        let bucket = self.buckets.read(bucket_of(subscriber));
        let total = *bucket.totals().get(subscriber)?;
        let windows = self
            .windows
            .iter()
            .map(|(lane, name, span)| (name.clone(), *span, bucket.usage_in(*lane, *span, subscriber)));
        Some(SubscriberView { total, windows: windows.filter(|(.., usage)| !usage.is_zero()).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Rules, Threshold};

    fn one_over(start: Millis) -> View {
        let (window, span) = (Rules::default().windows.remove(0), Span { start, end: start + 60_000 });
        let (name, above) = (window.name.clone(), Threshold::Fixed(1));
        let alert = Alert { name: "heavy".into(), window: name, of: Default::default(), above, plans: Vec::new() };
        let windows =
            vec![WindowView { window, open: Some((span, Summary::default())), closed: None, open_windows: 1 }];
        let alerts = vec![AlertView { alert, span: Some(span), subscribers: 1, over: Vec::new() }];
        View { windows, alerts, ..View::default() }
    }

    #[test]
    fn only_shares_in_the_shown_window_count_towards_who_is_over() {
        let over =
            |starts: [Millis; 3]| starts.map(one_over).into_iter().reduce(View::merge).unwrap().alerts[0].subscribers;
        assert_eq!([[0, 0, 0], [0, 60_000, 0], [60_000, 0, 60_000]].map(over), [3, 1, 2]);
    }
}
