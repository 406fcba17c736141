//! A compact hash table of sums.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::record::{Subscriber, Usage};

/// Sums by key, in order of insertion, so that nothing depends on the hasher's random seed.
///
/// Entries lie densely in a vector. The hash table, which is often half empty, holds only their positions.
#[derive(Clone, Debug)]
pub struct Table<K = Subscriber> {
    positions: HashTable<u32>,
    entries: Vec<(K, Usage)>,
    hasher: RandomState,
}

impl<K> Default for Table<K> {
    fn default() -> Self {
        Self { positions: HashTable::new(), entries: Vec::new(), hasher: RandomState::default() }
    }
}

impl<K: Hash + Eq + Clone> Table<K> {
    /// Adds to the key's sum, and returns what it was before.
    #[inline]
    pub fn add(&mut self, key: &K, usage: &Usage) -> Usage {
        let Self { positions, entries, hasher } = self;
        let same = |&at: &u32| entries[at as usize].0 == *key;
        match positions.entry(hasher.hash_one(key), same, |&at| hasher.hash_one(&entries[at as usize].0)) {
            Entry::Occupied(found) => {
                let sum = &mut entries[*found.get() as usize].1;
                let before = *sum;
                sum.add(usage);
                before
            }
            Entry::Vacant(free) => {
                free.insert(entries.len() as u32);
                if entries.len() == entries.capacity() && entries.len() >= 4096 {
                    // Doubling would leave up to half of the service's memory unused.
                    entries.reserve_exact(entries.len() / 4);
                }
                entries.push((key.clone(), *usage));
                Usage::default()
            }
        }
    }

    pub fn get(&self, key: &K) -> Option<&Usage> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut Usage> {
        self.position(key).map(|at| &mut self.entries[at].1)
    }

    fn position(&self, key: &K) -> Option<usize> {
        let found = self.positions.find(self.hasher.hash_one(key), |&at| self.entries[at as usize].0 == *key);
        found.map(|&at| at as usize)
    }

    pub fn entries(&self) -> &[(K, Usage)] {
        &self.entries
    }

    pub fn into_entries(self) -> Vec<(K, Usage)> {
        self.entries
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Empties the table and keeps its memory.
    pub fn drain(&mut self) -> impl Iterator<Item = (K, Usage)> {
        self.positions.clear();
        self.entries.drain(..)
    }

    /// The keys must be distinct.
    pub fn from_entries(entries: Vec<(K, Usage)>) -> Self {
        let hasher = RandomState::default();
        let hash = |&at: &u32| hasher.hash_one(&entries[at as usize].0);
        let mut positions = HashTable::with_capacity(entries.len());
        for at in 0..entries.len() as u32 {
            positions.insert_unique(hash(&at), at, hash);
        }
        Self { positions, entries, hasher }
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entries.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut entries = Vec::deserialize(deserializer)?;
        entries.shrink_to_fit();
        Ok(Self::from_entries(entries))
    }
}
