//! A window in short: its totals, its groups' totals and its exact top list.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Groups, Sums, Table};
use crate::format::storable;
use crate::record::{Measure, Subscriber, Usage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub subscribers: u64,
    pub usage: Usage,
}

storable!(Tally { subscribers, usage });

impl Tally {
    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.subscribers += other.subscribers;
        self.usage.add(&other.usage);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub all: Tally,
    pub groups: BTreeMap<String, Tally>,
    /// By `total_bytes`, heaviest first, and ties by subscriber.
    pub top: Sums,
}

storable!(Summary { all, groups, top });

impl Summary {
    /// Takes in other subscribers' sums, or what has since been added to the same ones.
    pub fn merge(&mut self, other: Self, top: usize) {
        self.all.add(&other.all);
        for (name, tally) in other.groups {
            self.groups.entry(name).or_default().add(&tally);
        }
        if !other.top.is_empty() {
            self.top.extend(other.top);
            rank(&mut self.top, top);
        }
    }

    /// Starts a digest to be merged into this summary.
    pub(super) fn digest<'a>(&self, groups: &'a Groups, size: usize) -> Digest<'a> {
        let by_group = vec![Tally::default(); groups.names().len()];
        Digest { groups, all: Tally::default(), by_group, size, floor: floor(&self.top, size), top: Vec::new() }
    }
}

/// Sums only grow, so nobody enters the top list without an update, and one comparison tells whether it does.
pub(super) struct Digest<'a> {
    groups: &'a Groups,
    all: Tally,
    by_group: Vec<Tally>,
    size: usize,
    /// The last of a full top list.
    floor: Option<(u64, Subscriber)>,
    top: Sums,
}

impl Digest<'_> {
    #[inline]
    pub fn note(&mut self, subscriber: &Subscriber, before: &Usage, added: &Usage) {
        let growth = Tally { subscribers: u64::from(before.is_zero()), usage: *added };
        self.all.add(&growth);
        if let Some(group) = self.groups.of(subscriber) {
            self.by_group[group].add(&growth);
        }
        let total = before.total_bytes().saturating_add(added.total_bytes());
        if self.floor.as_ref().is_none_or(|(least, last)| (total, Reverse(subscriber)) >= (*least, Reverse(last))) {
            let mut sum = *before;
            sum.add(added);
            self.top.push((subscriber.clone(), sum));
            if self.top.len() > 2 * self.size + 1024 {
                rank(&mut self.top, self.size);
                self.floor = floor(&self.top, self.size).or(self.floor.take());
            }
        }
    }

    pub fn note_all(&mut self, table: &Table) {
        table.entries().for_each(|(subscriber, usage)| self.note(subscriber, &Usage::default(), usage));
    }

    pub fn merge_into(self, summary: &mut Summary) {
        let groups = self.groups.names().iter().cloned().zip(self.by_group).collect();
        summary.merge(Summary { all: self.all, groups, top: self.top }, self.size);
    }
}

fn floor(top: &Sums, size: usize) -> Option<(u64, Subscriber)> {
    top.get(size.checked_sub(1)?).map(|(subscriber, usage)| (usage.total_bytes(), subscriber.clone()))
}

/// Keeps each subscriber's latest sum, and of those the heaviest.
fn rank(top: &mut Sums, size: usize) {
    let growth = |usage: &Usage| Measure::ALL.map(|measure| measure.of(usage));
    top.sort_unstable_by(|(a, of_a), (b, of_b)| a.cmp(b).then_with(|| growth(of_b).cmp(&growth(of_a))));
    top.dedup_by(|(a, _), (b, _)| a == b);
    top.sort_by_key(|(_, usage)| Reverse(usage.total_bytes()));
    top.truncate(size);
}
