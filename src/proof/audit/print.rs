//! A fingerprint of many subscribers' sums that can itself be summed, in any order and in constant space.
//!
//! Each measure is weighted by a 64-bit hash of its subscriber, seeded anew by every process. Two different sets of
//! sums have the same print with a chance of about 2^-64.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use crate::proof::rows::Signed;
use crate::record::{Subscriber, Usage};

static WEIGHTS: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Print {
    pub total: Usage,
    weighted: [u128; 5],
}

impl Print {
    #[inline]
    pub fn of(subscriber: &Subscriber, usage: &Usage) -> Self {
        let weight = u128::from(WEIGHTS.hash_one(subscriber));
        let measures = [usage.records, usage.up_bytes, usage.down_bytes, usage.up_packets, usage.down_packets];
        Self { total: *usage, weighted: measures.map(|measure| weight * u128::from(measure)) }
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.total.add(&other.total);
        self.weighted.iter_mut().zip(other.weighted).for_each(|(ours, theirs)| *ours = ours.wrapping_add(theirs));
    }

    /// What is taken back must have been added before.
    #[inline]
    pub fn book(&mut self, subscriber: &Subscriber, sums: Signed) {
        match sums {
            Signed::Added(usage) => self.add(&Self::of(subscriber, &usage)),
            Signed::TakenBack(usage) => self.subtract(&Self::of(subscriber, &usage)),
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        self.total.subtract(&other.total);
        self.weighted.iter_mut().zip(other.weighted).for_each(|(ours, theirs)| *ours = ours.wrapping_sub(theirs));
    }

    /// Whether each subscriber has the same number of records in both.
    pub fn has_same_records(&self, other: &Self) -> bool {
        self.weighted[0] == other.weighted[0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn print(sums: &[(&str, u64)]) -> Print {
        let mut print = Print::default();
        for &(subscriber, up_bytes) in sums {
            print.add(&Print::of(&Subscriber::new(subscriber), &Usage { up_bytes, ..Usage::default() }));
        }
        print
    }

    #[test]
    fn it_tells_who_has_the_bytes_but_not_how_they_were_split() {
        assert_eq!(print(&[("A", 1), ("B", 5), ("A", 2)]), print(&[("B", 5), ("A", 3)]));
        assert_ne!(print(&[("A", 3), ("B", 5)]), print(&[("A", 5), ("B", 3)]));
    }
}
