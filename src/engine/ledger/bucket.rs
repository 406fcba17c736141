//! The sums of one 256th of the subscribers, and the changes that can be made to them.
//!
//! A [`Change`] holds no decision that is still to be taken, so a restore replays changes without knowing the
//! windows, alerts or times that led to them.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use dashmap::DashMap;
use dashmap::mapref::one::{Ref, RefMut};
use foldhash::HashSet;

use super::Debt;
use super::slider::{Slices, Slider, within};
use crate::engine::{Memory, Recall, Settled, Span, Sums, Table};
use crate::format::{Storable, current, storable};
use crate::record::{Millis, Subscriber, Usage, pool};

pub const BUCKETS: usize = 256;
pub type BucketId = u8;
/// The position of a window's definition among all that a share has ever had.
pub type LaneId = usize;
/// A lane, and the start of a stretch of time in which none of its windows starts or ends.
pub type SliceId = (LaneId, Millis);

#[inline]
pub fn bucket_of(subscriber: &Subscriber) -> BucketId {
    (subscriber.fixed_hash() >> 56) as BucketId
}

/// All buckets, each behind its own lock, so that they can be changed in parallel and looked into meanwhile.
pub struct Buckets(DashMap<BucketId, Bucket, foldhash::fast::FixedState>);

impl Default for Buckets {
    fn default() -> Self {
        let map = DashMap::with_hasher_and_shard_amount(Default::default(), BUCKETS);
        for id in 0..=BucketId::MAX {
            map.insert(id, Bucket::default());
        }
        Self(map)
    }
}

impl Buckets {
    /// Two buckets may share a lock: never hold two guards at once.
    pub fn read(&self, id: BucketId) -> Ref<'_, BucketId, Bucket> {
        self.0.get(&id).expect("every bucket exists")
    }

    /// Two buckets may share a lock: never hold two guards at once.
    pub fn write(&self, id: BucketId) -> RefMut<'_, BucketId, Bucket> {
        self.0.get_mut(&id).expect("every bucket exists")
    }

    pub fn size(&self) -> Size {
        let mut size = Size::default();
        for bucket in (0..=BucketId::MAX).map(|id| self.read(id)) {
            let tables = bucket.slices.values().map(Table::len).chain(bucket.marks.values().map(BTreeMap::len));
            let tables = tables.chain(bucket.earlier.values().map(BTreeMap::len));
            size.subscribers += bucket.totals.len() as u64;
            size.windowed += (tables.sum::<usize>() + bucket.pooled.len()) as u64;
            size.windowed += Size::OF_SLICE * bucket.slices.len() as u64;
            size.owed += bucket.debts.iter().map(|debt| debt.sums.len() as u64 + 1).sum::<u64>();
            size.remembered += bucket.memory.entries();
            size.waiting += bucket.memory.waiting();
        }
        size
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub subscribers: u64,
    /// Sums and alerts' marks in open windows.
    pub windowed: u64,
    /// Sums whose corrections are still to be published.
    pub owed: u64,
    /// Records' ids and RADIUS reports.
    pub remembered: u64,
    /// Those of the reports that wait to be booked.
    pub waiting: u64,
}

impl Size {
    /// A slice's table and its windows' ranges take about as much as this many sums.
    pub const OF_SLICE: u64 = 4;

    pub fn entries(&self) -> u64 {
        self.subscribers + self.windowed + self.owed + self.remembered
    }
}

#[derive(Debug, Default)]
pub struct Bucket {
    totals: Table,
    slices: Slices,
    /// For a lane, a window's start and an alert: who has set it off, and at which threshold.
    marks: BTreeMap<(LaneId, Millis, String), BTreeMap<Subscriber, u64>>,
    /// For a lane and a time inside one of its slices at which subscribers' terms change: their sums in the slice
    /// before that time.
    earlier: BTreeMap<(LaneId, Millis), BTreeMap<Subscriber, Usage>>,
    pub(super) memory: Memory,
    /// In the pool's bucket: the pool's sum in each open window, by lane and start.
    pooled: BTreeMap<(LaneId, Millis), Usage>,
    /// Oldest first.
    debts: VecDeque<Debt>,
    sliders: BTreeMap<(LaneId, Track), Slider>,
}

/// Which of a hopping lane's two sliders to use, so that old strays do not drag the live one back and forth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    Live,
    Behind,
}

#[derive(Debug)]
pub enum Change {
    /// Adds to the running sums and to each of the slices.
    Add {
        slices: Vec<SliceId>,
        sums: Sums,
    },
    /// Forgets a lane's slices that start in this span, and the marks of its window that starts then.
    Free {
        lane: LaneId,
        slices: Span,
        window: Millis,
    },
    Mark {
        lane: LaneId,
        start: Millis,
        alert: String,
        subscriber: Subscriber,
        threshold: u64,
    },
    /// Changes only the memory. The sums that it gave follow as an `Add`.
    Recall(Recall),
    /// Undoes an `Add`, or a part of one. No sum falls below zero.
    TakeBack {
        slices: Vec<SliceId>,
        sums: Sums,
    },
    /// Sets or drops a subscriber's sum in a slice up to a change of their terms.
    Earlier {
        lane: LaneId,
        until: Millis,
        subscriber: Subscriber,
        usage: Option<Usage>,
    },
    /// Forgets these subscribers' sums and marks.
    Drop(Vec<Subscriber>),
    /// Adds to the pool's running sum, and to its sum in each of these windows, which are known by lane and start.
    Pool {
        total: Usage,
        windows: Vec<((LaneId, Millis), Usage)>,
    },
    Owe(Debt),
    /// The oldest debt's windows that start before this time have had their rows.
    Paid {
        until: Millis,
    },
}

storable! { enum Change {
    Add { slices, sums },
    Free { lane, slices, window },
    Mark { lane, start, alert, subscriber, threshold },
    Recall(value),
    TakeBack { slices, sums },
    Earlier { lane, until, subscriber, usage },
    Drop(value),
    Pool { total, windows },
    Owe(debt),
    Paid { until }
} }

/// A table that an addition went into.
#[derive(Clone, Copy)]
pub enum Grown {
    Totals,
    Slice(SliceId),
    /// The live slider of a lane, with the start of its window.
    Slider(SliceId),
}

impl Bucket {
    pub fn image(&self) -> current::Bucket {
        current::Bucket {
            totals: self.totals.to_vec().store(),
            slices: self.slices.iter().map(|(id, table)| (*id, table.to_vec().store())).collect(),
            marks: self.marks.clone().store(),
            earlier: self.earlier.clone().store(),
            memory: self.memory.clone().store(),
            pooled: self.pooled.clone().store(),
            debts: self.debts.clone().store(),
        }
    }

    pub fn restore(current::Bucket { totals, slices, marks, earlier, memory, pooled, debts }: current::Bucket) -> Self {
        let table = |sums: current::Sums| sums.into_iter().map(Storable::restore).collect();
        Self {
            totals: table(totals),
            slices: slices.into_iter().map(|(id, sums)| (id, table(sums))).collect(),
            marks: Storable::restore(marks),
            earlier: Storable::restore(earlier),
            memory: Memory::restore(memory),
            pooled: Storable::restore(pooled),
            debts: Storable::restore(debts),
            sliders: BTreeMap::new(),
        }
    }

    /// For a restore, which migrates an older version's memory apart from its sums.
    pub fn set_memory(&mut self, memory: Memory) {
        self.memory = memory;
    }

    pub fn apply(&mut self, change: &Change) {
        self.apply_watched(change, |_, _, _| ());
    }

    /// Tells `watcher` of each table that grew, with what was added and what those sums were before.
    pub fn apply_watched(&mut self, change: &Change, mut watcher: impl FnMut(Grown, &Sums, &[Usage])) {
        match change {
            Change::Add { slices, sums } => {
                let mut before = Vec::with_capacity(sums.len());
                let mut add = |table: &mut Table, grown| {
                    before.clear();
                    table.add_all(sums, |sum| before.push(*sum));
                    if let Some(grown) = grown {
                        watcher(grown, sums, &before);
                    }
                };
                add(&mut self.totals, Some(Grown::Totals));
                for &(lane, start) in slices {
                    add(self.slices.entry((lane, start)).or_default(), Some(Grown::Slice((lane, start))));
                    for ((_, track), slider) in self.sliders.range_mut((lane, Track::Live)..=(lane, Track::Behind)) {
                        if slider.span.contains(start) {
                            let grown = (*track == Track::Live).then_some(Grown::Slider((lane, slider.span.start)));
                            add(&mut slider.table, grown);
                        }
                    }
                }
            }
            Change::TakeBack { slices, sums } => self.take_back(slices, sums),
            Change::Owe(debt) => self.debts.push_back(debt.clone()),
            Change::Paid { until } => {
                self.debts.iter_mut().take(1).for_each(|debt| debt.range.start = *until);
                self.debts.pop_front_if(|debt| debt.range.start >= debt.range.end);
            }
            Change::Drop(keys) => self.drop_all(keys),
            Change::Pool { total, windows } => {
                self.totals.add(&pool(), total);
                windows.iter().for_each(|(window, usage)| self.pooled.entry(*window).or_default().add(usage));
            }
            Change::Free { lane, slices, window } => self.free(*lane, *slices, *window),
            Change::Recall(recall) => self.memory.apply(recall, &mut Settled::default()),
            Change::Earlier { lane, until, subscriber, usage } => {
                let sums = self.earlier.entry((*lane, *until)).or_default();
                match usage {
                    Some(usage) => sums.insert(subscriber.clone(), *usage),
                    None => sums.remove(subscriber),
                };
            }
            Change::Mark { lane, start, alert, subscriber, threshold } => {
                self.marks.entry((*lane, *start, alert.clone())).or_default().insert(subscriber.clone(), *threshold);
            }
        }
    }

    fn take_back(&mut self, slices: &[SliceId], sums: &Sums) {
        for (subscriber, usage) in sums {
            self.totals.take_back(subscriber, usage);
            for &(lane, start) in slices {
                let Some(table) = self.slices.get_mut(&(lane, start)) else { continue };
                let taken = table.take_back(subscriber, usage);
                for (_, slider) in self.sliders.range_mut((lane, Track::Live)..=(lane, Track::Behind)) {
                    if slider.span.contains(start) {
                        slider.subtract_one(subscriber, &taken);
                    }
                }
            }
        }
    }

    /// Tables are built anew, so that they give their memory back.
    fn drop_all(&mut self, keys: &[Subscriber]) {
        let keys: HashSet<_> = keys.iter().collect();
        for table in self.slices.values_mut().chain([&mut self.totals]) {
            *table = table.drain().filter(|(key, _)| !keys.contains(key)).collect();
        }
        self.slices.retain(|_, table| !table.is_empty());
        self.marks.values_mut().for_each(|marks| marks.retain(|key, _| !keys.contains(key)));
        self.earlier.values_mut().for_each(|sums| sums.retain(|key, _| !keys.contains(key)));
        for ((lane, _), slider) in &mut self.sliders {
            *slider = Slider::new(&self.slices, *lane, slider.span);
        }
    }

    /// What these subscribers have together: in the running sums, and in each slice.
    pub(super) fn sums_of(&self, keys: &[Subscriber]) -> (Usage, Vec<(SliceId, Usage)>) {
        let keys: HashSet<_> = keys.iter().collect();
        let sum = |table: &Table| {
            let mut sum = Usage::default();
            table.entries().filter(|(key, _)| keys.contains(key)).for_each(|(_, usage)| sum.add(usage));
            sum
        };
        (sum(&self.totals), self.slices.iter().map(|(slice, table)| (*slice, sum(table))).collect())
    }

    /// The sums of each slice.
    pub fn windowed(&self) -> impl Iterator<Item = &Table> {
        self.slices.values()
    }

    fn free(&mut self, lane: LaneId, slices: Span, window: Millis) {
        for ((_, start), table) in self.slices.extract_if((lane, slices.start)..(lane, slices.end), |_, _| true) {
            for (_, slider) in self.sliders.range_mut((lane, Track::Live)..=(lane, Track::Behind)) {
                if slider.span.contains(start) {
                    slider.subtract(&table);
                }
            }
        }
        self.earlier.extract_if((lane, slices.start)..(lane, slices.end), |_, _| true).for_each(drop);
        self.pooled.remove(&(lane, window));
        let marked = (lane, window, String::new())..(lane, window + 1, String::new());
        self.marks.extract_if(marked, |_, _| true).for_each(drop);
        for (_, slider) in self.sliders.range_mut((lane, Track::Live)..=(lane, Track::Behind)) {
            if within(&self.slices, lane, slider.span).next().is_none() {
                *slider = Slider::new(&self.slices, lane, slider.span);
            }
        }
    }

    /// For an index in which this bucket's lanes have these numbers.
    pub(in crate::engine) fn renumbered(self, lanes: &[LaneId]) -> Self {
        let slices = self.slices.into_iter().map(|((lane, start), table)| ((lanes[lane], start), table)).collect();
        let marks = self.marks.into_iter().map(|((lane, start, alert), who)| ((lanes[lane], start, alert), who));
        let pooled = self.pooled.into_iter().map(|((lane, start), usage)| ((lanes[lane], start), usage)).collect();
        let earlier = self.earlier.into_iter().map(|((lane, until), sums)| ((lanes[lane], until), sums)).collect();
        Self { slices, marks: marks.collect(), earlier, pooled, sliders: BTreeMap::new(), ..self }
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn debts(&self) -> impl Iterator<Item = &Debt> {
        self.debts.iter()
    }

    /// How many sums it has in each slice. The pool's sum in a window counts as one at that window's start.
    pub(super) fn slice_sizes(&self) -> impl Iterator<Item = (SliceId, usize)> {
        self.slices.iter().map(|(slice, table)| (*slice, table.len())).chain(self.pooled.keys().map(|at| (*at, 1)))
    }

    /// The running sums.
    pub fn totals(&self) -> &Table {
        &self.totals
    }

    pub fn into_totals(self) -> Table {
        self.totals
    }

    /// The starts of the lane's slices that hold sums.
    pub fn slice_starts(&self, lane: LaneId) -> impl Iterator<Item = Millis> {
        self.slices.range((lane, Millis::MIN)..(lane, Millis::MAX)).map(|((_, start), _)| *start)
    }

    /// The sums of a window that is still open.
    pub fn window(&self, lane: LaneId, span: Span) -> Cow<'_, Table> {
        let mut tables = within(&self.slices, lane, span);
        let mut table = match (tables.next(), tables.next()) {
            (Some(only), None) => Cow::Borrowed(only),
            _ => match self.sliders.range((lane, Track::Live)..=(lane, Track::Behind)).find(|(_, s)| s.shows(span)) {
                Some((_, slider)) => Cow::Borrowed(&slider.table),
                None => Cow::Owned(Slider::new(&self.slices, lane, span).table),
            },
        };
        if let Some(pooled) = self.pooled.get(&(lane, span.start)) {
            table.to_mut().add(&pool(), pooled);
        }
        table
    }

    /// One subscriber's sum in a window that is still open.
    pub fn usage_in(&self, lane: LaneId, span: Span, subscriber: &Subscriber) -> Usage {
        let mut sum = Usage::default();
        within(&self.slices, lane, span).filter_map(|table| table.get(subscriber)).for_each(|usage| sum.add(usage));
        if let Some(pooled) = self.pooled.get(&(lane, span.start))
            && *subscriber == pool()
        {
            sum.add(pooled);
        }
        sum
    }

    /// The same, and quick for a hopping window that a slider shows.
    pub fn window_sum(&self, lane: LaneId, span: Span, subscriber: &Subscriber) -> Usage {
        match self.sliders.get(&(lane, Track::Live)).filter(|slider| slider.shows(span)) {
            Some(slider) => slider.table.get(subscriber).copied().unwrap_or_default(),
            None => self.usage_in(lane, span, subscriber),
        }
    }

    /// A subscriber's sum in a slice up to a change of their terms, if it is kept.
    pub fn earlier(&self, lane: LaneId, until: Millis, subscriber: &Subscriber) -> Option<Usage> {
        self.earlier.get(&(lane, until))?.get(subscriber).copied()
    }

    /// The changes of terms for which the lane keeps such a sum.
    pub fn changes(&self, lane: LaneId) -> impl Iterator<Item = (Millis, Subscriber)> {
        let kept = self.earlier.range((lane, Millis::MIN)..(lane, Millis::MAX));
        kept.flat_map(|((_, until), sums)| sums.keys().map(|subscriber| (*until, subscriber.clone())))
    }

    /// Makes [`Bucket::window`] cheap for this hopping window.
    pub fn slide(&mut self, lane: LaneId, track: Track, span: Span) {
        self.sliders.entry((lane, track)).or_default().move_to(&self.slices, lane, span);
    }

    /// Who has set off the alert in the window that starts then, and at which threshold.
    pub fn marks(&self, lane: LaneId, start: Millis, alert: &str) -> Option<&BTreeMap<Subscriber, u64>> {
        self.marks.get(&(lane, start, alert.to_owned()))
    }
}
