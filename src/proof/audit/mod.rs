//! Recomputes from the input, and compares with the published rows and the checkpoint.
//!
//! The first pass keeps only a [print](print::Print) of each window, so its memory does not grow with the input. Where two
//! prints differ, a further pass lists that window's sums and names the subscribers.

mod account;
mod closing;
mod expiry;
mod findings;
mod judge;
mod leeway;
mod pool;
mod print;
mod recount;
mod stated;
mod suspect;

use self::account::Account;
use self::expiry::Expiry;
pub use self::findings::Findings;
use self::judge::Judge;
pub(super) use self::leeway::Why;
pub(super) use self::pool::poolable;
use self::recount::Definitions;
use self::stated::{Entry, Reader, Stated};
use self::suspect::Suspect;
use super::replay::{Outcome, Replay};
use super::{Scope, Snapshot};
use crate::config::Config;
use crate::kafka::Admin;
use crate::record::Millis;

/// Past this many differences, the rest are not looked for subscriber by subscriber.
const MOST_NAMED: usize = 10_000;
/// About how many sums a further pass lists.
const PASS: u64 = 5_000_000;

pub fn audit(admin: &Admin, config: &Config) -> anyhow::Result<Findings> {
    let snapshot = &Snapshot::read(admin, config, Scope { with_rows: true, ..Scope::default() })?;
    let (replay, definitions) = (&Replay::new(admin, config, snapshot, true)?, &Definitions::new(snapshot));
    let reader = Reader { admin, snapshot, definitions, groups: &config.rules.groups };
    let (stated, (mut prints, Outcome { counts, late_copies })) =
        side_by_side(|| reader.read(&[]), || definitions.prints(replay))?;
    let Stated { running, mut windows, strays, alerts, .. } = stated;

    let mut findings = Findings::new(snapshot, counts, replay.losses.is_empty(), !late_copies.is_empty());
    findings.differences.extend(strays);
    let expiry = Expiry::find(admin, config, snapshot, replay)?;
    findings.count_alerts(alerts, expiry.may_have_taken(Millis::MIN));
    let (has_thinned, has_forgotten) = (snapshot.has_thinned_sessions(), snapshot.has_forgotten_sessions());
    let mut judge = Judge {
        config,
        snapshot,
        replay,
        late_copies,
        has_thinned,
        has_forgotten,
        expiry,
        suspects: Vec::new(),
        findings,
    };
    let leeway = judge.leeway(Account::Running);
    judge.compare(Account::Running, leeway, (&running, &prints.remove(&Account::Running).unwrap_or_default()), &[]);
    for (name, span) in prints.keys().filter_map(|&it| if let Account::Window(a, b) = it { Some((a, b)) } else { None })
    {
        // A window that has left the config has nothing to say of later records.
        let entry = Entry::new(snapshot, name, span);
        if !entry.window.is_cut() || entry.window.is_closed() {
            windows.entry((name, span)).or_insert(entry);
        }
    }
    for (&(name, span), entry) in &windows {
        judge.window(entry, &prints.remove(&Account::Window(name, span)).unwrap_or_default());
    }
    judge.hold_windows_against(&running, &windows);

    let Judge { mut suspects, mut findings, expiry, .. } = judge;
    findings.is_trimmed = expiry.is_trimmed();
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
            suspect.name(stated.tables.0[&suspect.account].clone(), right, &config.input.mapping, &mut findings);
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
