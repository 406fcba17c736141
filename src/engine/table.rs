//! A compact hash table of sums.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

use super::pages::Pages;
use super::positions::{Positions, prefetch};
use crate::record::{Millis, Subscriber, Usage};

/// How many updates wait for memory together.
const LOOK_AHEAD: usize = 128;

/// Sums by key, in order of insertion, so that nothing depends on the hasher's random seed.
///
/// Entries lie densely in pages. The hash table, which is often half empty, holds only their positions.
#[derive(Clone, Debug)]
pub struct Table<K = Subscriber> {
    positions: Positions,
    entries: Pages<(K, Usage)>,
    hasher: RandomState,
}

/// A subscriber, perhaps with a time.
pub trait Key: Hash + Eq + Clone {
    fn subscriber(&self) -> &Subscriber;

    /// Asks for a long subscriber's text, and returns whether it is one.
    #[inline]
    fn prefetch_text(&self) -> bool {
        // A length and a count of owners stand before the text.
        self.subscriber().address().map(|text| prefetch(text.wrapping_sub(16).cast::<[u8; 56]>())).is_some()
    }
}

impl Key for Subscriber {
    fn subscriber(&self) -> &Subscriber {
        self
    }
}

impl Key for (Millis, Subscriber) {
    fn subscriber(&self) -> &Subscriber {
        &self.1
    }
}

impl<K> Default for Table<K> {
    fn default() -> Self {
        Self { positions: Positions::default(), entries: Pages::default(), hasher: RandomState::default() }
    }
}

impl<K: Key> Table<K> {
    /// Adds to the key's sum, and returns what it was before.
    #[inline]
    pub fn add(&mut self, key: &K, usage: &Usage) -> Usage {
        self.add_hashed(self.hasher.hash_one(key), key, usage)
    }

    /// Adds each in turn, and tells `before` what its sum was. Much faster than one by one.
    #[inline]
    pub fn add_all(&mut self, sums: &[(K, Usage)], mut before: impl FnMut(&Usage)) {
        let (mut hashes, mut guesses) = ([0; LOOK_AHEAD], [0; LOOK_AHEAD]);
        for sums in sums.chunks(LOOK_AHEAD) {
            let has_long_keys = sums.iter().fold(false, |found, (key, _)| found | key.prefetch_text());
            for ((key, _), hash) in sums.iter().zip(&mut hashes) {
                *hash = self.hasher.hash_one(key);
                self.positions.prefetch(*hash);
            }
            for (&hash, guess) in hashes[..sums.len()].iter().zip(&mut guesses) {
                *guess = self.positions.guess(hash);
                self.entries.prefetch(*guess);
            }
            for &guess in &guesses[..if has_long_keys { sums.len() } else { 0 }] {
                self.entries.get_mut(guess).map(|(ours, _)| ours.prefetch_text());
            }
            for (((key, usage), &hash), &guess) in sums.iter().zip(&hashes).zip(&guesses) {
                match self.entries.get_mut(guess) {
                    Some((ours, sum)) if ours == key => {
                        before(sum);
                        sum.add(usage);
                    }
                    _ => before(&self.add_hashed(hash, key, usage)),
                }
            }
        }
    }

    #[inline(always)]
    fn add_hashed(&mut self, hash: u64, key: &K, usage: &Usage) -> Usage {
        if let Some(at) = self.positions.find(hash, |at| self.entries[at].0 == *key) {
            let before = self.entries[at].1;
            self.entries[at].1.add(usage);
            return before;
        }
        if self.entries.len() == self.positions.capacity() {
            self.index(self.entries.len() + 1);
        }
        self.positions.insert(hash, self.entries.len());
        self.entries.push((key.clone(), *usage));
        Usage::default()
    }

    #[inline(never)]
    fn index(&mut self, capacity: usize) {
        self.positions = Positions::new(capacity, self.entries.iter().map(|(key, _)| self.hasher.hash_one(key)));
    }

    /// Takes as much of `usage` out of the key's sum as is there, and returns that. A saturated sum stays as it is.
    pub fn take_back(&mut self, key: &K, usage: &Usage) -> Usage {
        let Some(sum) = self.get_mut(key).filter(|sum| !sum.is_saturated()) else { return Usage::default() };
        let mut taken = *sum;
        sum.subtract(usage);
        taken.subtract(sum);
        taken
    }

    pub fn get(&self, key: &K) -> Option<&Usage> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut Usage> {
        self.position(key).map(|at| &mut self.entries[at].1)
    }

    fn position(&self, key: &K) -> Option<usize> {
        self.positions.find(self.hasher.hash_one(key), |at| self.entries[at].0 == *key)
    }

    pub fn entries(&self) -> impl Iterator<Item = &(K, Usage)> + Clone {
        self.entries.iter()
    }

    pub fn to_vec(&self) -> Vec<(K, Usage)> {
        let mut entries = Vec::with_capacity(self.len());
        self.entries().for_each(|entry| entries.push(entry.clone()));
        entries
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Empties the table and keeps its memory.
    pub fn drain(&mut self) -> impl Iterator<Item = (K, Usage)> {
        self.positions.clear();
        self.entries.drain()
    }
}

/// The keys must be distinct.
impl<K: Key> FromIterator<(K, Usage)> for Table<K> {
    fn from_iter<I: IntoIterator<Item = (K, Usage)>>(entries: I) -> Self {
        let mut table = Self::default();
        entries.into_iter().for_each(|entry| table.entries.push(entry));
        table.index(table.len());
        table
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn batches_equal_a_plain_map_through_growth_and_reuse() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut table = Table::default();
        let key = |number: u32| Subscriber::new(&format!("{number:0width$}", width = number as usize % 24));
        for keys in [1, 7, 8, 300, 50_000, 20] {
            let mut plain = BTreeMap::<Subscriber, u64>::new();
            for _ in 0..200 {
                let sum = |key| (key, Usage { records: 1, ..Usage::default() });
                let sums: Vec<_> = (0..random.usize(..700)).map(|_| sum(key(random.u32(..keys)))).collect();
                let mut befores = Vec::new();
                table.add_all(&sums, |before| befores.push(before.records));
                for ((key, _), before) in sums.iter().zip(befores) {
                    assert_eq!(plain.insert(key.clone(), before + 1).unwrap_or(0), before);
                }
            }
            let rebuilt: Table<_> = table.entries().cloned().collect();
            assert!((0..=keys).map(key).all(|key| rebuilt.get(&key).map(|sum| &sum.records) == plain.get(&key)));
            assert_eq!(table.drain().map(|(key, sum)| (key, sum.records)).collect::<BTreeMap<_, _>>(), plain);
        }
    }
}
