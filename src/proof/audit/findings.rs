//! What an audit has found, and how it is printed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::RangeInclusive;

use super::leeway::Why;
use super::{Account, MOST_NAMED};
use crate::engine::{Counts, Labelled, Span, timestamp};
use crate::proof::Snapshot;
use crate::record::Skip;
use crate::report::counted;

pub struct Findings {
    pub(super) differences: Vec<String>,
    pub(super) subscribers: u64,
    /// Whether a partition of the output topic has lost its start.
    pub(super) is_trimmed: bool,
    /// Each window that was looked at, with the reason if it cannot be judged.
    windows: BTreeMap<(String, Span), Option<Why>>,
    running: Option<Why>,
    recomputed: Counts,
    stored: Counts,
}

impl Findings {
    /// Compares the counts. Unless all input was read again, the checkpoint's may be higher.
    pub(super) fn new(snapshot: &Snapshot, recomputed: Counts, is_all_input: bool, has_late_copies: bool) -> Self {
        let stored = snapshot.counts();
        let (mut ours, mut theirs) = (stored.clone(), recomputed.clone());
        // Which of two copies is the duplicate depends on what was read before.
        for counts in [&mut ours, &mut theirs].into_iter().filter(|_| has_late_copies || !is_all_input) {
            counts.counted += counts.skipped.remove(Skip::Duplicate.label()).unwrap_or(0);
        }
        let mut pairs = vec![("counted".to_owned(), ours.counted, theirs.counted)];
        for (outcome, ours, theirs) in
            [("rejected", &ours.rejected, &theirs.rejected), ("skipped", &ours.skipped, &theirs.skipped)]
        {
            let count = |counts: &Labelled, reason| counts.get(reason).copied().unwrap_or(0);
            let reasons: BTreeSet<&str> = ours.keys().chain(theirs.keys()).map(|reason| &**reason).collect();
            pairs.extend(
                reasons.into_iter().map(|it| (format!("{outcome} as {it}"), count(ours, it), count(theirs, it))),
            );
        }
        let differences =
            pairs.into_iter().filter(|(_, ours, theirs)| ours < theirs || (is_all_input && ours > theirs)).map(
                |(what, ours, theirs)| format!("records {what}: the checkpoint has {ours}, and the input has {theirs}"),
            );
        let subscribers = snapshot.shares.iter().map(|share| share.buckets.size().subscribers).sum();
        Self {
            differences: differences.collect(),
            subscribers,
            is_trimmed: false,
            windows: BTreeMap::new(),
            running: None,
            recomputed,
            stored,
        }
    }

    /// Holds the number of each alert's rows against how often it has fired.
    pub(super) fn count_alerts(&mut self, mut rows: BTreeMap<String, RangeInclusive<u64>>, may_have_expired: bool) {
        self.stored.alerts.keys().for_each(|alert| _ = rows.entry(alert.to_string()).or_insert(0..=0));
        for (alert, rows) in rows {
            let (fired, (least, most)) = (self.stored.alerts.get(&*alert).copied().unwrap_or(0), rows.into_inner());
            if least > fired || (most < fired && !may_have_expired) {
                let what = format!("rows of alert {alert:?}: the checkpoint has {fired}, and the output has {least}");
                self.differences.push(what);
            }
        }
    }

    pub(super) fn judge(&mut self, account: Account, unjudged: Option<Why>) {
        match account {
            Account::Running => self.running = unjudged,
            Account::Window(name, span) => _ = self.windows.insert((name.into(), span), unjudged),
            Account::AllWindows(_) => {}
        }
    }

    pub fn is_clean(&self) -> bool {
        self.differences.is_empty()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.differences.iter().take(MOST_NAMED).try_for_each(|difference| writeln!(f, "difference: {difference}"))?;
        if self.is_trimmed && !self.is_clean() {
            writeln!(
                f,
                "the output topic has lost its start; missing rows that its retention would keep are a difference"
            )?;
        }
        if let Some(why) = self.running {
            writeln!(f, "cannot judge the running sums: {why}")?;
        }
        let windows: Vec<_> = self.windows.iter().collect();
        for run in windows.chunk_by(|((a, _), why), ((b, _), same)| a == b && why == same) {
            if let (((name, first), Some(why)), ((_, last), _)) = (run[0], run[run.len() - 1]) {
                let (count, from, to) =
                    (counted(run.len() as u64, "window"), timestamp(first.start), timestamp(last.end));
                writeln!(f, "cannot judge {count} {name:?} from {from} to {to}: {why}")?;
            }
        }
        let balance = |counts: &Counts| {
            let (counted, rejected, skipped) = (counts.counted, counts.rejected(), counts.skipped());
            format!("read {} = counted {counted} + rejected {rejected} + skipped {skipped}", counts.read())
        };
        writeln!(f, "balance: {}", balance(&self.recomputed))?;
        if balance(&self.stored) != balance(&self.recomputed) {
            writeln!(f, "balance since the first start, by the checkpoint: {}", balance(&self.stored))?;
        }
        write!(f, "judged {}", counted(self.windows.values().filter(|why| why.is_none()).count() as u64, "window"))?;
        if self.running.is_none() {
            write!(f, " and the running sums of {}", counted(self.subscribers, "subscriber"))?;
        }
        match self.differences.len() {
            0 if self.running.is_some() || self.windows.values().any(Option::is_some) => {
                writeln!(f, ": no difference, but the rest cannot be judged")
            }
            0 => writeln!(f, ": no difference"),
            count if count > MOST_NAMED => writeln!(f, ": more than {MOST_NAMED} differences"),
            count => writeln!(f, ": {}", counted(count as u64, "difference")),
        }
    }
}
