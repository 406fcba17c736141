//! What the engine is asked to keep and publish. The defaults are the product's.

use std::sync::Arc;

use super::{Groups, Shape, Span};
use crate::format::storable;
use crate::record::{Measure, Millis, Subscriber, SubscriberTable, Terms};

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    /// Names are unique.
    pub windows: Vec<Window>,
    /// Names are unique, and each names one of `windows`.
    pub alerts: Vec<Alert>,
    pub groups: Groups,
    pub timing: Timing,
    pub limits: Limits,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            windows: vec![Window { name: "1m".into(), shape: Shape::tumbling(60_000), top: 10, usage_rows: true }],
            alerts: Vec::new(),
            groups: Groups::default(),
            timing: Timing { grace: 5_000, max_grace: 900_000, idle: 10_000 },
            limits: Limits { entries: 100_000_000, replay_entries: 2_000_000 },
        }
    }
}

impl Rules {
    pub fn shapes(&self) -> Vec<Shape> {
        self.windows.iter().map(|window| window.shape.clone()).collect()
    }

    /// The quotas, if an alert asks for them and some change with time.
    pub fn dated(&self, quotas: Option<&Arc<dyn Quotas>>) -> Option<Arc<dyn Quotas>> {
        quotas.filter(|quotas| !quotas.changes().is_empty() && self.alerts.iter().any(Alert::needs_terms)).cloned()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    pub name: String,
    pub shape: Shape,
    pub top: usize,
    pub usage_rows: bool,
}

storable!(Window { name, shape, top, usage_rows });

impl Window {
    pub const MAX_TOP: usize = 10_000;

    /// Whether sums kept for one are sums for the other.
    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.shape == other.shape
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Alert {
    pub name: String,
    pub window: String,
    pub of: Measure,
    pub above: Threshold,
    /// In lower case. Empty means every subscriber.
    pub plans: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    Fixed(u64),
    /// Millionths of the subscriber's quota: 80% is 800,000.
    OfQuota(u32),
}

/// What alerts ask of the subscriber table.
pub trait Quotas: Send + Sync {
    fn terms(&self, subscriber: &Subscriber, time: Millis) -> Terms<'_>;

    /// Each time at which a subscriber's terms change, oldest first.
    fn changes(&self) -> &[(Millis, Subscriber)];

    /// Those after the span's first moment, and before its end.
    fn changes_inside(&self, span: Span) -> &[(Millis, Subscriber)] {
        let later = &self.changes()[self.changes().partition_point(|(time, _)| *time <= span.start)..];
        &later[..later.partition_point(|(time, _)| *time < span.end)]
    }
}

impl Quotas for SubscriberTable {
    fn terms(&self, subscriber: &Subscriber, time: Millis) -> Terms<'_> {
        self.terms(subscriber, time)
    }

    fn changes(&self) -> &[(Millis, Subscriber)] {
        self.changes()
    }
}

impl Alert {
    /// Whether it depends on plans or quotas.
    pub fn needs_terms(&self) -> bool {
        matches!(self.above, Threshold::OfQuota(_)) || !self.plans.is_empty()
    }

    /// The sum at which this alert fires under these terms, if it applies. Never zero.
    #[inline]
    pub fn threshold(&self, &Terms { plan, quota, .. }: &Terms) -> Option<u64> {
        if !self.plans.is_empty() && !self.plans.iter().any(|ours| plan == Some(ours)) {
            return None;
        }
        let threshold = match self.above {
            Threshold::Fixed(threshold) => threshold,
            Threshold::OfQuota(part) => (u128::from(quota?) * u128::from(part)).div_ceil(1_000_000).try_into().ok()?,
        };
        Some(threshold.max(1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    pub grace: Millis,
    /// At least `grace`.
    pub max_grace: Millis,
    pub idle: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most sums and remembered ids that one share may hold.
    pub entries: u64,
    /// With more sums than this in a share's open windows, partitions that run ahead in a replay are paused.
    pub replay_entries: u64,
}

impl Limits {
    /// What to tell a user once a share has four fifths of the entries that it may.
    pub fn warning(&self, entries: u64) -> Option<String> {
        (entries >= self.entries - self.entries / 5).then(|| {
            format!(
                "the state has {entries} of the {} entries at which the service stops: raise `[limits] entries` if \
                 there is memory for it, or use more shares",
                self.entries
            )
        })
    }
}

/// Where reading begins in a topic that the checkpoint does not know yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    Earliest,
    Latest,
    At(Millis),
}

storable! { enum Start { Earliest, Latest, At(value) } }
