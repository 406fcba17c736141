//! Publishes corrections. A late sum under a hopping window makes thousands, so those are owed, and paid off in steps.

use super::route::Route;
use super::work::{Work, each_bucket};
use super::{BucketId, Change, Lane, LaneId, Ledger};
use crate::engine::rows::{Correction, Heading};
use crate::engine::{Span, Sums, Window, windows};
use crate::format::storable;

/// Corrections that are in the checkpoint, and not yet on the output topic.
#[derive(Clone, Debug)]
pub struct Debt {
    pub lane: LaneId,
    /// Each window that starts in this range gets a row for each of the sums.
    pub range: Span,
    pub reason: Correction,
    pub sums: Sums,
}

storable!(Debt { lane, range, reason, sums });

/// Corrects the windows that this bucket has published, and returns whether there are any.
pub fn correct(work: &mut Work, route: &Route, window: &Window, reason: Correction, sums: &Sums) -> bool {
    let mut is_late = false;
    for range in route.late_for(work.id) {
        is_late = true;
        if window.shape.is_hopping() {
            work.change(Change::Owe(Debt { lane: route.lane, range, reason, sums: sums.clone() }));
        } else {
            let heading = |span| Heading::correction(reason, &window.name, span);
            windows(&window.shape, range).for_each(|span| work.output.rows.sums(&heading(span), sums.clone()));
        }
    }
    is_late
}

impl Ledger {
    /// Publishes about `budget` of the corrections that are owed, and returns how many that were.
    pub(super) fn pay(&mut self, budget: u64) -> u64 {
        let is_owing = |bucket: &BucketId| self.buckets.read(*bucket).debts().next().is_some();
        let owing: Vec<_> = (0..=BucketId::MAX).filter(is_owing).collect();
        // Each bucket gets its part, so that one with a large debt does not hold up the others.
        let (part, mut paid) = (budget.div_ceil(owing.len().max(1) as u64), 0);
        for &bucket in &owing {
            let limit = part.min(budget.saturating_sub(paid));
            let pay = |work: &mut Work, paid: &mut u64, ()| *paid = pay(work, &self.index.lanes, limit);
            paid += each_bucket(&self.buckets, vec![(bucket, ())], 0, &mut self.outputs, || 0, pay)[0];
        }
        self.is_owing = owing.iter().any(is_owing);
        paid
    }
}

fn pay(work: &mut Work, lanes: &[Lane], limit: u64) -> u64 {
    let mut paid = 0;
    while paid < limit {
        let Some(debt) = work.bucket.debts().next() else { break };
        let (window, mut until) = (&lanes[debt.lane].window, debt.range.end);
        for span in windows(&window.shape, debt.range) {
            if paid >= limit {
                until = span.start;
                break;
            }
            paid += debt.sums.len() as u64;
            work.output.rows.sums(&Heading::correction(debt.reason, &window.name, span), debt.sums.clone());
        }
        work.change(Change::Paid { until });
    }
    paid
}
