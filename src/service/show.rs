//! Posts the held shares' figures on the board, no more often than is worth the committer's time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tracing::warn;

use super::blockage::BlockageWatch;
use super::holding::{Holding, positions};
use super::{Phase, Service, now};
use crate::engine::Offsets;
use crate::engine::view::View;

/// Nobody looks more often than this.
const EVERY: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Shown {
    /// When the last view was made, and how long that took.
    last: Option<(Instant, Duration)>,
    blockage: BlockageWatch,
}

impl Shown {
    /// With `is_calm`, no later commit may come to show these figures.
    pub fn refresh(&mut self, service: &Service, held: &BTreeMap<u16, Holding>, ends: &Offsets, is_calm: bool) {
        let problem = service.table.problem();
        if problem != service.board.status().table_problem {
            service.board.update(|status| status.table_problem = problem);
        }
        // A view is slow when very many are over a threshold. It gets a fiftieth of the committer's time at most.
        let pause = |cost: Duration| (50 * cost).clamp(if is_calm { Duration::ZERO } else { EVERY }, 12 * EVERY);
        if self.last.is_some_and(|(started, cost)| started.elapsed() < pause(cost)) {
            return;
        }
        let started = Instant::now();
        let (views, lookouts): (Vec<_>, Vec<_>) = held.values().map(|held| held.share.view()).unzip();
        self.last = Some((started, started.elapsed()));
        let positions = positions(held);
        self.blockage.look(service, &positions, ends);
        let view = views.into_iter().reduce(View::merge);
        let is_saturated = |view: &Option<View>| view.as_ref().is_some_and(|view| view.saturated);
        let lag =
            |(partition, next)| ends.get(&partition).map(|end| (partition, end.saturating_sub(next).max(0) as u64));
        service.board.update(|status| {
            if is_saturated(&view) && !is_saturated(&status.view) {
                warn!("a running sum has reached 2^64-1 and stays there; `flowtally totals --top 10` shows whose");
            }
            status.phase = if view.is_some() { Phase::Running } else { Phase::Standby };
            (status.view, status.time, status.up_to_date) = (view, now(), Some(now()));
            status.committed_at_view = status.committed.clone();
            status.held = held.keys().copied().collect();
            status.lookouts = held.keys().copied().zip(lookouts).collect();
            status.lag = positions.into_iter().filter_map(lag).collect();
        });
    }
}
