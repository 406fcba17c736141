//! Which topics a checkpoint belongs to, beyond its offsets. `service/ties.rs` holds this against Kafka.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Index, Span, State, Tally};
use crate::format::storable;
use crate::record::Millis;

#[derive(Clone, Debug, Default)]
pub struct Ties {
    /// The output topic and its id. Format version 1 knew neither.
    pub output: Option<(Arc<str>, u128)>,
    /// For each input topic that has no id.
    pub witnesses: BTreeMap<Arc<str>, Witness>,
}

storable!(Ties { output, witnesses });

/// This partition began with a record older than this time. In a topic that was created anew, it begins with a newer
/// record or with none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Witness {
    pub partition: i32,
    pub time: Millis,
}

storable!(Witness { partition, time });

/// Kafka before 2.8 gives every topic the id zero, and an upgrade assigns real ones. So zero differs from no id.
pub fn ids_differ(a: u128, b: u128) -> bool {
    a != 0 && b != 0 && a != b
}

impl State {
    /// A window's name, span and totals that a `summary` row on the output topic must have. Only share 0 knows one.
    pub fn published_summary<'a>(&self, index: &'a Index) -> Option<(&'a str, Span, Tally)> {
        let newest = self.coordinator.iter().flat_map(|coordinator| coordinator.newest());
        let here = newest.filter(|(lane, span, _)| !index.lanes[*lane].trail.imported.holds(span.start));
        let (lane, span, summary) = here.max_by_key(|(_, span, _)| span.end)?;
        Some((&index.lanes[lane].window.name, span, summary.all))
    }

    pub fn has_alerted(&self) -> bool {
        self.counts.alerts.values().any(|&count| count > 0)
    }

    /// Notes that all rows so far are on another topic than those to come, so that no bill is made from half of them.
    pub fn leave_output(&mut self, index: &mut Index) {
        index.leave_output();
        // The audit holds these against the output topic.
        self.counts.alerts.clear();
    }
}
