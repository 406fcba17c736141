//! Names the subscribers behind two prints that differ.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::Findings;
use super::account::{Account, contrast};
use super::leeway::Leeway;
use super::pool::pool_like;
use super::stated::Doubtful;
use crate::engine::Table;
use crate::proof::rows::Signed;
use crate::record::{Mapping, Subscriber, Usage, pool};

/// An account whose prints differ.
pub struct Suspect<'a> {
    pub account: Account<'a>,
    pub leeway: Leeway,
    /// No fewer than its subscribers.
    pub size: u64,
    /// In order.
    pub doubtful: Vec<Doubtful>,
}

impl Suspect<'_> {
    /// Names the subscribers whose sums differ.
    pub fn name(&self, mut stated: Table, right: &Table, mapping: &Mapping, findings: &mut Findings) {
        let (of_pool, of_others): (Vec<_>, Vec<_>) = self.doubtful.iter().partition(|(_, who, _)| *who == pool());
        resolve(&of_others, &mut stated, right);
        let mut right = Cow::Borrowed(right);
        if let Account::AllWindows(_) = self.account {
            // The running sums pool a prefix's published windows too.
            if right.get(&pool()).is_some() {
                pool_like(&mut stated, &right, mapping);
            }
        } else if stated.get(&pool()).is_some() || !of_pool.is_empty() {
            pool_like(right.to_mut(), &stated, mapping);
        }
        let right = &*right;
        resolve(&of_pool, &mut stated, right);
        let all = stated.entries().chain(right.entries()).map(|(subscriber, _)| subscriber);
        let differing: BTreeSet<_> =
            all.filter(|subscriber| of(&stated, subscriber) != of(right, subscriber)).collect();
        let (we_have, they_have) = match self.account {
            Account::Running => ("the checkpoint has", "the input has"),
            Account::Window(..) => ("the rows and the checkpoint have", "the input has"),
            Account::AllWindows(_) => ("the rows and open windows have", "the running sum has"),
        };
        let mut unjudged = None;
        for subscriber in differing {
            let (ours, theirs) = (of(&stated, subscriber), of(right, subscriber));
            match self.leeway.excuse(&ours, &theirs, true) {
                Some(why) => unjudged = Some(why),
                None => {
                    let ((ours, theirs), account) = (contrast(&ours, &theirs), self.account);
                    findings.differences.push(format!(
                        "{account}, subscriber {subscriber:?}: {we_have}{ours}, and {they_have}{theirs}"
                    ));
                }
            }
        }
        findings.judge(self.account, unjudged);
    }
}

fn of(table: &Table, subscriber: &Subscriber) -> Usage {
    table.get(subscriber).copied().unwrap_or_default()
}

/// The snapshot has the first few of a subscriber's doubtful corrections: as many as make the sums agree.
fn resolve(doubtful: &[&Doubtful], stated: &mut Table, right: &Table) {
    for (_, subscriber, sums) in doubtful {
        let (ours, theirs) = (of(stated, subscriber), of(right, subscriber));
        let is_beyond =
            matches!(sums, Signed::Added(usage) if ours.records.saturating_add(usage.records) > theirs.records);
        if ours != theirs && !is_beyond {
            sums.apply(stated, subscriber);
        }
    }
}
