//! Recomputes from the input, and compares with the published rows and the checkpoint.
//!
//! The first pass keeps only a [`Print`] of each window, so its memory does not grow with the input. Where two
//! prints differ, a further pass lists that window's sums and names the subscribers.

mod closing;
mod findings;
mod leeway;
mod print;
mod recount;
mod stated;

use std::collections::{BTreeMap, BTreeSet};

pub use self::findings::Findings;
use self::leeway::Leeway;
pub(super) use self::leeway::Why;
use self::print::Print;
use self::recount::Definitions;
use self::stated::{Doubtful, Entry, Reader, Stated};
use super::replay::{Outcome, Replay};
use super::window::{AHEAD, expired_until};
use super::{Scope, Snapshot};
use crate::config::Config;
use crate::engine::{Hull, Lane, Span, Table, timestamp};
use crate::kafka::Admin;
use crate::record::{Measure, Millis, Subscriber, Usage};

/// Past this many differences, the rest are not looked for subscriber by subscriber.
const MOST_NAMED: usize = 10_000;
/// About how many sums a further pass lists.
const PASS: u64 = 5_000_000;
/// Publishing a window takes less time than this.
const PUBLISHING: Millis = 3_600_000;

/// A set of sums by subscriber.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Account<'a> {
    Running,
    Window(&'a str, Span),
    /// All windows of one name together. It is held against the running sums, and needs no input.
    AllWindows(&'a str),
}

impl std::fmt::Display for Account<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Running => write!(f, "running sums"),
            Self::Window(name, span) => write!(f, "window {name:?} from {}", timestamp(span.start)),
            Self::AllWindows(name) => write!(f, "all windows {name:?} together"),
        }
    }
}

/// The sums of some accounts. What is added to any other is dropped.
struct Tables<'a>(BTreeMap<Account<'a>, Table>);

impl<'a> Tables<'a> {
    fn new(accounts: &[Account<'a>]) -> Self {
        Self(accounts.iter().map(|&account| (account, Table::default())).collect())
    }

    #[inline]
    fn add(&mut self, account: Account<'a>, subscriber: &Subscriber, usage: &Usage) {
        if let Some(table) = self.0.get_mut(&account) {
            table.add(subscriber, usage);
        }
    }

    fn merge(mut self, other: Self) -> Self {
        for (account, table) in other.0 {
            table.entries().iter().for_each(|(subscriber, usage)| self.add(account, subscriber, usage));
        }
        self
    }
}

/// An account whose prints differ.
struct Suspect<'a> {
    account: Account<'a>,
    leeway: Leeway,
    /// No fewer than its subscribers.
    size: u64,
    /// In order.
    doubtful: Vec<Doubtful>,
}

struct Audit<'a, 'b> {
    config: &'b Config,
    snapshot: &'a Snapshot,
    replay: &'b Replay<'b>,
    late_copies: BTreeSet<Millis>,
    /// See [`expired_until`].
    expired_until: Option<Millis>,
    suspects: Vec<Suspect<'a>>,
    findings: Findings,
}

pub fn audit(admin: &Admin, config: &Config) -> anyhow::Result<Findings> {
    let snapshot = &Snapshot::read(admin, config, Scope { with_rows: true, ..Scope::default() })?;
    let (replay, definitions) = (&Replay::new(admin, config, snapshot, true)?, &Definitions::new(snapshot));
    let reader = Reader { admin, snapshot, definitions, groups: &config.rules.groups };
    let (stated, (mut prints, Outcome { counts, late_copies })) =
        side_by_side(|| reader.read(&[]), || definitions.prints(replay))?;
    let Stated { running, mut windows, strays, .. } = stated;

    let mut findings = Findings::new(snapshot, counts, replay.losses.is_empty(), !late_copies.is_empty());
    findings.differences.extend(strays);
    let expired_until = expired_until(admin, snapshot)?;
    let mut audit = Audit { config, snapshot, replay, late_copies, expired_until, suspects: Vec::new(), findings };
    let leeway = audit.leeway(Account::Running);
    audit.compare(Account::Running, leeway, (&running, &prints.remove(&Account::Running).unwrap_or_default()), &[]);
    for (name, span) in prints.keys().filter_map(|&it| if let Account::Window(a, b) = it { Some((a, b)) } else { None })
    {
        // A window that has left the config has nothing to say of later records.
        let entry = Entry::new(snapshot, name, span);
        if !entry.window.is_cut() || entry.window.is_closed() {
            windows.entry((name, span)).or_insert(entry);
        }
    }
    for (&(name, span), entry) in &windows {
        audit.window(entry, &prints.remove(&Account::Window(name, span)).unwrap_or_default());
    }
    audit.hold_windows_against(&running, &windows);

    let Audit { mut suspects, mut findings, .. } = audit;
    while !suspects.is_empty() && findings.differences.len() <= MOST_NAMED {
        let mut size = 0;
        let is_full = |suspect: &Suspect| {
            size += suspect.size;
            size >= PASS
        };
        let count = suspects.iter().position(is_full).map_or(suspects.len(), |last| last + 1);
        let batch: Vec<_> = suspects.drain(..count).collect();
        let mut accounts: Vec<_> = batch.iter().map(|suspect| suspect.account).collect();
        let from_input: Vec<_> = accounts.iter().copied().filter(|it| !matches!(it, Account::AllWindows(_))).collect();
        accounts.extend((from_input.len() < accounts.len()).then_some(Account::Running));
        let (stated, recomputed) = side_by_side(|| reader.read(&accounts), || definitions.tables(replay, &from_input))?;
        for suspect in &batch {
            let right = recomputed.0.get(&suspect.account).unwrap_or_else(|| &stated.tables.0[&Account::Running]);
            suspect.name(stated.tables.0[&suspect.account].clone(), right, &mut findings);
        }
    }
    Ok(findings)
}

fn side_by_side<A: Send, B>(
    a: impl FnOnce() -> anyhow::Result<A> + Send,
    b: impl FnOnce() -> anyhow::Result<B>,
) -> anyhow::Result<(A, B)> {
    std::thread::scope(|scope| {
        let (a, b) = (scope.spawn(a), b());
        Ok((a.join().expect("readers do not panic")?, b?))
    })
}

impl<'a> Audit<'a, '_> {
    /// What follows from the input alone.
    fn leeway(&self, account: Account) -> Leeway {
        let loss = self.replay.losses.first().copied().map(Why::Input);
        let (span, order) = match account {
            Account::Window(_, span) => (span, Some(Why::Order)),
            _ => (Span::ALL_TIME, self.snapshot.has_forgotten_sessions().then_some(Why::SessionsExpired)),
        };
        let late_copy = self.late_copies.range(span.start..span.end).next().map(|_| Why::LateCopy);
        // A counter says nothing without the reading before it, however long ago that was.
        let shifted = loss.or(order).filter(|_| self.has_sessions());
        Leeway { more: loss.filter(|_| span.start < self.replay.horizon).or(late_copy), fewer: None, shifted }
    }

    fn has_sessions(&self) -> bool {
        self.config.input.mapping.retention().is_some_and(|retention| retention.sessions.is_some())
    }

    fn compare(&mut self, account: Account<'a>, leeway: Leeway, prints: (&Print, &Print), doubtful: &[Doubtful]) {
        let (stated, recomputed) = prints;
        if stated == recomputed {
            return self.findings.judge(account, None);
        }
        match leeway.excuse(&stated.total, &recomputed.total, stated.has_same_records(recomputed)) {
            Some(why) => self.findings.judge(account, Some(why)),
            None => {
                let size = stated.total.records.max(recomputed.total.records).min(self.findings.subscribers);
                self.suspects.push(Suspect { account, leeway, size, doubtful: doubtful.to_vec() });
            }
        }
    }

    fn window(&mut self, Entry { window, print, doubtful, closing }: &Entry<'a>, recomputed: &Print) {
        let (account, start) = (Account::Window(window.name, window.span), window.span.start);
        let has = |hull: fn(&Lane) -> &Hull| window.lanes().any(|lane| hull(lane).holds(start));
        let intact_from = (start - AHEAD).max(closing.written.map_or(Millis::MIN, |written| written - PUBLISHING));
        let is_published = window.is_closed();
        let rows_gone = if is_published && closing.summaries.is_empty() && has(|lane| &lane.trail.imported) {
            Some(Why::Imported)
        } else {
            (is_published && self.expired_until >= Some(intact_from)).then_some(Why::RowsExpired)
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
    fn hold_windows_against(&mut self, running: &Print, windows: &BTreeMap<(&'a str, Span), Entry>) {
        if self.expired_until.is_some()
            || (self.replay.losses.is_empty() && self.late_copies.is_empty() && !self.has_sessions())
        {
            return;
        }
        let has_all = |lane: &Lane| {
            let has_all_rows = lane.trail.bare.is_empty() && lane.trail.imported.is_empty();
            has_all_rows && lane.since == Millis::MIN && !lane.retired && !lane.window.shape.is_hopping()
        };
        for name in super::window::names(self.snapshot) {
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

impl Suspect<'_> {
    /// Names the subscribers whose sums differ.
    fn name(&self, mut stated: Table, right: &Table, findings: &mut Findings) {
        let of = |table: &Table, subscriber: &Subscriber| table.get(subscriber).copied().unwrap_or_default();
        // The snapshot has the first few of a subscriber's doubtful corrections, and the count of records tells how many.
        for (_, subscriber, usage) in &self.doubtful {
            let (ours, theirs) = (of(&stated, subscriber), of(right, subscriber));
            if ours != theirs && ours.records.saturating_add(usage.records) <= theirs.records {
                stated.add(subscriber, usage);
            }
        }
        let all = stated.entries().iter().chain(right.entries()).map(|(subscriber, _)| subscriber);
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

/// The measures in which two sums differ, as ` up_bytes=7 records=1` for each.
fn contrast(one: &Usage, other: &Usage) -> (String, String) {
    let differing = || Measure::ALL.into_iter().filter(|measure| measure.of(one) != measure.of(other));
    let show = |usage| differing().map(|measure| format!(" {}={}", measure.name(), measure.of(usage))).collect();
    (show(one), show(other))
}
