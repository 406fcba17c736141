//! Reads a finished run's history, and panics at the first broken promise.

mod alerts;
mod live;
mod naive;
mod radius;
mod rows;
mod terms;
mod totals;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowtally::engine::{Rules, Span};
use flowtally::record::{Subscriber, Usage};

use self::naive::Wide;
pub use self::radius::judge_radius;
use crate::model::{Cluster, Committed, Fact, Row};

/// A window as rows name it.
type Id<'a> = (&'a str, Span);

/// What was read and published for one window.
#[derive(Default)]
struct Book<'a> {
    cells: BTreeMap<&'a Subscriber, Cell>,
    /// The rules of share 0 when it closed the window.
    closed_under: Option<&'a Rules>,
    top: Option<&'a Row>,
    groups: Vec<&'a Row>,
    summary: Option<&'a Row>,
}

/// One subscriber in one window.
#[derive(Debug, Default)]
struct Cell {
    /// The share that sums it.
    share: Option<u16>,
    /// Records that were read before share 0 closed the window, or should have been.
    in_time: Wide,
    /// Records that reached the share. A window that has left the config counts some of them.
    most: Wide,
    /// Those of them that came while both the reader and the share had it in their config.
    least: Wide,
    /// The same records as in `most`, one by one.
    facts: Vec<Fact>,
    /// What the window held at the share's last commit.
    held_before: Usage,
    usage: Option<Usage>,
    corrections: Wide,
    /// Corrections that are still to be published.
    owed: Wide,
    /// Each alert that has fired, with its threshold.
    alerts: Vec<(String, u64)>,
    /// The same for alerts that stood in the hopping window before, and so must not fire.
    carried: Vec<(String, u64)>,
}

impl Cell {
    /// What the window holds or held for its `usage` row, unless a change of config leaves that open.
    fn held(&self) -> Option<Usage> {
        (self.least == self.most).then(|| self.most.minus(self.corrections).minus(self.owed).usage())
    }
}

struct Judge<'a> {
    /// Every config of the run.
    configs: Vec<&'a Arc<Rules>>,
    books: BTreeMap<Id<'a>, Book<'a>>,
    /// The ids that were read.
    ids: BTreeSet<u64>,
    /// As of each share's last commit.
    owed: BTreeMap<u16, &'a [(String, Span, Subscriber, Usage)]>,
}

/// All windows must have been closed. `lost` are records that expired unread, and whose windows must say so.
pub fn judge(cluster: &Cluster, lost: &[Fact]) {
    let mut judge = Judge { configs: Vec::new(), books: BTreeMap::new(), ids: BTreeSet::new(), owed: BTreeMap::new() };
    for commit in &cluster.history {
        if !judge.configs.iter().any(|known| Arc::ptr_eq(known, &commit.rules)) {
            judge.configs.push(&commit.rules);
        }
    }
    lost.iter().for_each(|fact| judge.read(fact));
    // Share 0 cannot know of what others commit while its own transaction is open.
    let mut unknown: Vec<(usize, &Committed)> = Vec::new();
    for (number, commit) in cluster.history.iter().enumerate() {
        unknown.push((number, commit));
        if commit.share == 0 {
            let known = unknown.extract_if(.., |(theirs, _)| *theirs < commit.began_after || *theirs == number);
            let mailed = known.flat_map(|(_, known)| &known.read).filter(|fact| cluster.owner_of(fact) != 0);
            // Its own closes take effect at once, ahead of any mail that it has not read.
            mailed.chain(commit.applied.iter().map(|(fact, _)| fact)).for_each(|fact| judge.read(fact));
        }
        commit.applied.iter().for_each(|(fact, read_under)| judge.apply(fact, read_under, commit));
        if commit.share == 0 {
            for (&id, book) in judge.books.iter_mut().filter(|(_, book)| book.closed_under.is_none()) {
                book.closed_under = has_closed(commit, id).then_some(&commit.rules);
            }
        }
        judge.owe(commit);
        commit.rows.iter().for_each(|row| judge.row(row, commit));
        judge.view(commit);
        judge.no_alert_is_missing(commit);
    }
    judge.books.iter().for_each(|(&id, book)| judge.window(id, book));
    judge.hopping_alerts();
    terms::check_time(cluster);
    totals::check(cluster);
}

impl<'a> Judge<'a> {
    fn read(&mut self, fact: &'a Fact) {
        if fact.id.is_some_and(|id| !self.ids.insert(id)) {
            return;
        }
        for id in windows(self.configs.iter().map(|rules| &***rules), fact) {
            let book = self.books.entry(id).or_default();
            if book.closed_under.is_none() {
                book.cells.entry(&fact.subscriber).or_default().in_time.add(&fact.usage);
            }
        }
    }

    fn apply(&mut self, fact: &'a Fact, read_under: &'a Arc<Rules>, commit: &Committed) {
        for (name, span) in windows(self.configs.iter().map(|rules| &***rules), fact) {
            let cell = self.books.entry((name, span)).or_default().cells.entry(&fact.subscriber).or_default();
            cell.share = Some(commit.share);
            cell.most.add(&fact.usage);
            cell.facts.push(fact.clone());
            if [read_under, &commit.rules].iter().all(|rules| naive::has_window(rules, name, span)) {
                cell.least.add(&fact.usage);
            }
        }
    }

    fn owe(&mut self, commit: &'a Committed) {
        let before = self.owed.insert(commit.share, &commit.owed).unwrap_or_default();
        for (debts, is_new) in [(before, false), (&commit.owed, true)] {
            for (name, span, subscriber, usage) in debts {
                let cell = self.books.get_mut(&(name, *span)).unwrap().cells.get_mut(subscriber).unwrap();
                if is_new { cell.owed.add(usage) } else { cell.owed = Wide::default() }
            }
        }
    }

    /// Whether all configs have this window, and cut it alike.
    fn is_constant(&self, name: &str) -> bool {
        let shape = |rules: &'a Rules| rules.windows.iter().find(|window| window.name == name).map(|w| &w.shape);
        self.configs.iter().all(|rules| shape(rules) == shape(self.configs[0]))
    }
}

fn windows<'a>(configs: impl IntoIterator<Item = &'a Rules>, fact: &Fact) -> Vec<Id<'a>> {
    let mut ids = Vec::new();
    for window in configs.into_iter().flat_map(|rules| &rules.windows) {
        ids.extend(naive::windows(&window.shape, fact.time).into_iter().map(|span| (&*window.name, span)));
    }
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn has_closed(commit: &Committed, (name, span): Id) -> bool {
    commit.lanes.iter().any(|lane| lane.window.name == name && lane.has_closed(span))
}
