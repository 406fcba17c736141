//! Decides from the prints which accounts are right, which cannot be judged, and which need a closer look.

use std::collections::{BTreeMap, BTreeSet};

use super::Findings;
use super::account::{Account, contrast};
use super::expiry::Expiry;
use super::leeway::{Leeway, Why};
use super::print::Print;
use super::stated::{Doubtful, Entry};
use super::suspect::Suspect;
use crate::config::Config;
use crate::engine::{Hull, Lane, Span};
use crate::proof::published::AHEAD;
use crate::proof::replay::Replay;
use crate::proof::{Snapshot, window};
use crate::record::{Millis, pool};

/// Publishing a window takes less time than this.
const PUBLISHING: Millis = 3_600_000;

pub struct Judge<'a, 'b> {
    pub config: &'b Config,
    pub snapshot: &'a Snapshot,
    pub replay: &'b Replay<'b>,
    pub late_copies: BTreeSet<Millis>,
    /// What the service has done to save memory on RADIUS sessions.
    pub has_thinned: bool,
    pub has_forgotten: bool,
    pub expiry: Expiry,
    pub suspects: Vec<Suspect<'a>>,
    pub findings: Findings,
}

impl<'a> Judge<'a, '_> {
    /// What follows from the input alone.
    pub fn leeway(&self, account: Account) -> Leeway {
        let loss = self.replay.losses.first().copied().map(Why::Input);
        let is_short =
            |name| self.snapshot.lanes().any(|it| it.window.name == name && !it.window.shape.steps_by_days());
        let (span, order) = match account {
            Account::Window(name, span) => (span, (self.has_thinned && is_short(name)).then_some(Why::Order)),
            _ => (Span::ALL_TIME, None),
        };
        let order = order.or(self.has_forgotten.then_some(Why::SessionsExpired));
        let late_copy = self.late_copies.range(span.start..span.end).next().map(|_| Why::LateCopy);
        // A counter says nothing without the reading before it, however long ago that was.
        let shifted = loss.or(order).filter(|_| self.has_sessions());
        Leeway { more: loss.filter(|_| span.start < self.replay.horizon).or(late_copy), fewer: None, shifted }
    }

    fn has_sessions(&self) -> bool {
        self.config.input.mapping.retention().is_some_and(|retention| retention.sessions.is_some())
    }

    pub fn compare(&mut self, account: Account<'a>, leeway: Leeway, prints: (&Print, &Print), doubtful: &[Doubtful]) {
        let (stated, recomputed) = prints;
        if stated == recomputed {
            return self.findings.judge(account, None);
        }
        match leeway.excuse(&stated.total, &recomputed.total, stated.has_same_records(recomputed)) {
            Some(why) => self.findings.judge(account, Some(why)),
            None => {
                // Each record in the pool may be another subscriber in the input.
                let pooled = self.snapshot.running(&pool()).map_or(0, |usage| usage.records);
                let size = stated.total.records.max(recomputed.total.records).min(self.findings.subscribers + pooled);
                self.suspects.push(Suspect { account, leeway, size, doubtful: doubtful.to_vec() });
            }
        }
    }

    pub fn window(&mut self, Entry { window, print, doubtful, closing }: &Entry<'a>, recomputed: &Print) {
        let (account, start) = (Account::Window(window.name, window.span), window.span.start);
        let has = |hull: fn(&Lane) -> &Hull| window.lanes().any(|lane| hull(lane).holds(start));
        let intact_from = (start - AHEAD).max(closing.written.map_or(Millis::MIN, |written| written - PUBLISHING));
        let is_published = window.is_closed();
        let rows_gone = if is_published && closing.summaries.is_empty() && has(|lane| &lane.trail.imported) {
            Some(Why::Imported)
        } else {
            (is_published && self.expiry.may_have_taken(intact_from)).then_some(Why::RowsExpired)
        };
        let is_bare = has(|lane| &lane.trail.bare) && closing.summaries.first() != Some(&closing.usage_rows);
        let is_whole = window.is_summed_up() && window.is_all_published();

        let mut faults = closing.repeats();
        let mut unjudged = None;
        if is_whole && !(closing.is_empty() && has(|lane| &lane.trail.merged)) {
            let (groups, is_restyled) = (&self.config.rules.groups, has(|lane| &lane.trail.restyled));
            let is_same = self.snapshot.shares.iter().all(|share| share.index.groups == groups.fingerprint());
            let found = closing.faults((is_same && !is_restyled).then_some(groups), is_restyled, is_bare);
            match rows_gone {
                Some(why) => unjudged = (!found.is_empty()).then_some(why),
                None => faults.extend(found),
            }
        }
        self.findings.differences.extend(faults.into_iter().map(|fault| format!("{account}: {fault}")));

        let fewer = rows_gone.or(window.is_cut().then_some(Why::NotConfigured));
        let leeway = Leeway { fewer, ..self.leeway(account) };
        if is_bare {
            let mut total = print.total;
            total.subtract(&closing.usage_rows.usage);
            closing.summaries.iter().take(1).for_each(|summary| total.add(&summary.usage));
            let excuse = leeway.excuse(&total, &recomputed.total, true);
            if is_whole && doubtful.is_empty() && total != recomputed.total && excuse.is_none() {
                let (ours, theirs) = contrast(&total, &recomputed.total);
                self.findings
                    .differences
                    .push(format!("{account}: its summary and corrections have{ours}, and the input has{theirs}"));
            }
            self.findings.judge(account, Some(Why::Bare));
        } else if unjudged.is_some() && print == recomputed {
            self.findings.judge(account, unjudged);
        } else {
            self.compare(account, leeway, (print, recomputed), doubtful);
        }
    }

    /// Where the input cannot say what a window should hold, its rows must still add up to the running sums.
    pub fn hold_windows_against(&mut self, running: &Print, windows: &BTreeMap<(&'a str, Span), Entry>) {
        if self.expiry.may_have_taken(Millis::MIN)
            || (self.replay.losses.is_empty() && self.late_copies.is_empty() && !self.has_sessions())
        {
            return;
        }
        let has_all = |lane: &Lane| {
            let has_all_rows = lane.trail.bare.is_empty() && lane.trail.imported.is_empty();
            has_all_rows && !lane.is_cut(Span::ALL_TIME) && !lane.retired && !lane.window.shape.is_hopping()
        };
        for name in window::names(self.snapshot) {
            if self.snapshot.lanes().filter(|lane| lane.window.name == name).all(has_all) {
                let (mut all, mut doubtful) = (Print::default(), Vec::new());
                for (_, entry) in windows.iter().filter(|((ours, _), _)| *ours == name) {
                    all.add(&entry.print);
                    doubtful.extend_from_slice(&entry.doubtful);
                }
                doubtful.sort_by_key(|(offset, ..)| *offset);
                self.compare(Account::AllWindows(name), Leeway::default(), (&all, running), &doubtful);
            }
        }
    }
}
