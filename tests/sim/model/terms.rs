//! A table of plans and quotas, as plain lists.

use std::collections::BTreeMap;

use flowtally::engine::Quotas;
use flowtally::record::{Millis, Subscriber, Terms};

/// From when, which plan and which quota.
pub type Step = (Millis, Option<&'static str>, Option<u64>);

pub struct Tariffs {
    /// Oldest first, and the first from `Millis::MIN`.
    steps: BTreeMap<Subscriber, Vec<Step>>,
    changes: Vec<(Millis, Subscriber)>,
}

impl Tariffs {
    pub fn new(steps: BTreeMap<Subscriber, Vec<Step>>) -> Self {
        let changes = steps.iter().flat_map(|(who, steps)| steps[1..].iter().map(|step| (step.0, who.clone())));
        let mut changes: Vec<_> = changes.collect();
        changes.sort();
        Self { steps, changes }
    }

    /// All of a subscriber's terms, oldest first.
    pub fn history(&self, subscriber: &Subscriber) -> Vec<Terms<'static>> {
        let Some(steps) = self.steps.get(subscriber) else { return vec![Terms::NONE] };
        let ends = steps[1..].iter().map(|step| step.0).chain([Millis::MAX]);
        steps.iter().zip(ends).map(|(&(from, plan, quota), until)| Terms { plan, quota, from, until }).collect()
    }
}

impl Quotas for Tariffs {
    fn terms(&self, subscriber: &Subscriber, time: Millis) -> Terms<'_> {
        self.history(subscriber).into_iter().rfind(|terms| terms.from <= time).unwrap()
    }

    fn changes(&self) -> &[(Millis, Subscriber)] {
        &self.changes
    }
}
