//! Holds a closed window's `top`, `group` and `summary` rows against its `usage` rows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::account::contrast;
use crate::engine::{Groups, Sums, Tally};
use crate::proof::rows::Body;
use crate::proof::window::Window;
use crate::record::{Millis, Subscriber, Usage};

#[derive(Default)]
pub struct Closing {
    /// What the `usage` rows add up to, in all and by group, and the heaviest of them, lightest first.
    pub usage_rows: Tally,
    by_group: Vec<Tally>,
    heaviest: BinaryHeap<Ranked>,
    size: usize,
    /// The rows to be checked.
    pub summaries: Vec<Tally>,
    tops: Vec<Sums>,
    groups: Vec<(String, Tally)>,
    /// When the summary was written.
    pub written: Option<Millis>,
}

#[derive(PartialEq, Eq)]
struct Ranked(Subscriber, Usage);

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (Reverse(self.1.total_bytes()), &self.0).cmp(&(Reverse(other.1.total_bytes()), &other.0))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Closing {
    pub fn new(window: &Window) -> Self {
        Self { size: window.lanes().map(|lane| lane.window.top).max().unwrap_or(0), ..Self::default() }
    }

    pub fn note(&mut self, body: Body, groups: &Groups, written: Millis) {
        match body {
            Body::Usage(subscriber, usage) => {
                let tally = Tally { subscribers: 1, usage };
                self.usage_rows.add(&tally);
                if let Some(group) = groups.of(&subscriber) {
                    self.by_group.resize(groups.names().len(), Tally::default());
                    self.by_group[group].add(&tally);
                }
                let ranked = Ranked(subscriber, usage);
                if self.heaviest.len() < self.size {
                    self.heaviest.push(ranked);
                } else if let Some(mut lightest) = self.heaviest.peek_mut().filter(|lightest| ranked < **lightest) {
                    *lightest = ranked;
                }
            }
            Body::Top(top) => self.tops.push(top),
            Body::Group(name, tally) => self.groups.push((name, tally)),
            Body::Summary { tally, .. } => {
                self.summaries.push(tally);
                self.written = Some(written);
            }
            Body::Correction(..) | Body::Alert(_) => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.usage_rows.subscribers == 0 && self.summaries.is_empty() && self.tops.is_empty() && self.groups.is_empty()
    }

    /// Rows that came more than once.
    pub fn repeats(&self) -> Vec<String> {
        let mut counts = vec![("summary".into(), self.summaries.len()), ("top".into(), self.tops.len())];
        let mut names: Vec<_> = self.groups.iter().map(|(name, _)| name).collect();
        names.sort();
        counts.extend(names.chunk_by(|a, b| a == b).map(|same| (format!("group {:?}", same[0]), same.len())));
        let repeated = counts.into_iter().filter(|(_, count)| *count > 1);
        repeated.map(|(kind, count): (String, _)| format!("it has {count} {kind} rows")).collect()
    }

    /// Rows that are missing or wrong.
    ///
    /// `groups` is `None` unless they are the ones that the window was published with. A restyled window was
    /// published with another `top`, and a bare one without `usage` rows.
    pub fn faults(&self, groups: Option<&Groups>, is_restyled: bool, is_bare: bool) -> Vec<String> {
        let mut faults = Vec::new();
        let all = self.summaries.first().filter(|_| is_bare).unwrap_or(&self.usage_rows);
        match self.summaries.first() {
            None => faults.push("its summary row is missing".into()),
            Some(summary) => faults.extend(differ("its summary row has", summary, "its usage rows have", all)),
        }
        match self.tops.first() {
            None => faults.push("its top row is missing".into()),
            Some(top) if !is_bare => faults.extend(self.top_fault(top, is_restyled)),
            Some(_) => {}
        }

        let known = faults.len();
        for (at, name) in groups.iter().flat_map(|groups| groups.names()).enumerate() {
            let (rows, row_has) = (self.by_group.get(at).copied().unwrap_or_default(), format!("group {name:?} has"));
            match self.groups.iter().find(|(ours, _)| ours == name) {
                None => faults.push(format!("the row of group {name:?} is missing")),
                Some((_, row)) if !is_bare => faults.extend(differ(&row_has, row, "its usage rows have", &rows)),
                Some(_) => {}
            }
        }
        let unknown = self.groups.iter().filter(|(name, _)| groups.is_some_and(|known| !known.names().contains(name)));
        faults.extend(unknown.map(|(name, _)| format!("it has a row of the unknown group {name:?}")));
        if faults.len() == known && !self.groups.is_empty() {
            let mut sum = Tally::default();
            self.groups.iter().for_each(|(_, tally)| sum.add(tally));
            faults.extend(differ("its group rows have", &sum, "the window has", all));
        }
        faults
    }

    fn top_fault(&self, top: &Sums, is_restyled: bool) -> Option<String> {
        let mut right: Vec<_> = self.heaviest.iter().collect();
        right.sort();
        let is_wrong = |(entry, right): (&(Subscriber, Usage), &&Ranked)| (&entry.0, entry.1) != (&right.0, right.1);
        if let Some(at) = top.iter().zip(&right).position(is_wrong) {
            let ((subscriber, usage), Ranked(other, its)) = (&top[at], right[at]);
            let (usage, its) = contrast(usage, its);
            let rank = at + 1;
            return Some(format!(
                "its top row has {subscriber:?}{usage} at rank {rank}, and its usage rows {other:?}{its}"
            ));
        }
        (top.len() != right.len() && !is_restyled)
            .then(|| format!("its top row has {} entries, and should have {}", top.len(), right.len()))
    }
}

fn differ(one_has: &str, one: &Tally, other_has: &str, other: &Tally) -> Option<String> {
    let (ours, theirs) = contrast(&one.usage, &other.usage);
    (one != other).then(|| {
        format!(
            "{one_has} subscribers={}{ours}, and {other_has} subscribers={}{theirs}",
            one.subscribers, other.subscribers
        )
    })
}
