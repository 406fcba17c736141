//! Which terms a window is judged by, worked out from its records one by one.

use std::sync::Arc;

use flowtally::engine::Span;
use flowtally::record::{Millis, Subscriber, Terms, Usage};

use super::Cell;
use super::naive::Wide;
use crate::model::{Cluster, Committed, Tariffs};

impl Cell {
    pub(super) fn used_before(&self, time: Millis) -> Usage {
        let mut sum = Wide::default();
        self.facts.iter().filter(|fact| fact.time < time).for_each(|fact| sum.add(&fact.usage));
        sum.usage()
    }
}

/// The terms that overlap the window, as far as event time or the subscriber's own records have come.
pub(super) fn begun(
    table: &Option<Arc<Tariffs>>,
    span: Span,
    subscriber: &Subscriber,
    cell: &Cell,
    commit: &Committed,
) -> Vec<Terms<'static>> {
    let time = cell.facts.iter().map(|fact| fact.time).fold(commit.time, Millis::max).clamp(span.start, span.end - 1);
    let history = table.as_ref().map_or(vec![Terms::NONE], |table| table.history(subscriber));
    history.into_iter().filter(|terms| terms.from <= time && span.start < terms.until).collect()
}

/// At the end of the commit.
pub(super) fn in_force(span: Span, subscriber: &Subscriber, cell: &Cell, commit: &Committed) -> Terms<'static> {
    begun(commit.quotas.last().unwrap(), span, subscriber, cell, commit).pop().unwrap()
}

/// Event time is that of a record, and neither lags behind a share's own records nor runs ahead of the wall clock.
pub(super) fn check_time(cluster: &Cluster) {
    let (mut newest, mut wall) = (Millis::MIN, Millis::MIN);
    let mut own = vec![Millis::MIN; cluster.seats.len()];
    for commit in &cluster.history {
        newest = commit.read.iter().map(|fact| fact.time).fold(newest, Millis::max);
        // The wall clock is set back by less than a minute in all.
        wall = wall.max(commit.now + 60_000);
        let own = &mut own[usize::from(commit.share)];
        *own = commit.applied.iter().map(|(fact, _)| fact.time.min(commit.now - 60_000)).fold(*own, Millis::max);
        assert!((*own..=newest.min(wall)).contains(&commit.time), "share {} is at {}", commit.share, commit.time);
    }
}
