//! Decides which unused IPv6 prefixes give up their own sums, so that a scan cannot grow the state without bound.
//!
//! A prefix is unused while it has sent nothing and the subscriber table does not know it. A customer's can look like
//! that until their first reply, so prefixes are pooled only when there are too many. The heaviest stay, and so do the
//! newest: a scanner cannot crowd out a new customer with heavy packets, nor a download with many.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{BUCKETS, BucketId, Buckets, ShareId, Size};
use crate::record::{Mapping, Millis, Subscriber, Usage};

/// So many unused prefixes may always stay, in all shares together, if the limit on entries has room for them.
const PREFIXES: u64 = 32_768;

/// The same for their sums in one share, with those in open windows.
const ENTRIES: u64 = 1_000_000;

/// A large feed may have this many for each customer. Under sampling, most customers are first seen receiving.
const PER_CUSTOMER: u64 = 4;

pub struct Pooler {
    mapping: Mapping,
    /// The fewest entries since the last look, or `None` before the first.
    low: Option<u64>,
}

/// What a share knows when it asks.
pub struct Occupancy {
    pub share: ShareId,
    pub subscribers: u64,
    pub entries: u64,
    pub limit: u64,
    /// Some flows name only one end. Whether a prefix sends is then told apart from what it receives, or never.
    pub has_one_ended_flows: bool,
}

struct Unused {
    bucket: BucketId,
    key: Subscriber,
    bytes: u64,
    /// How many of its bucket's subscribers came after it.
    age: usize,
    /// What it would take if it alone stayed: its running sum, its sums in open windows, and the slices that only
    /// unused prefixes need.
    entries: u64,
}

#[derive(Clone, Copy)]
struct Allowance {
    prefixes: u64,
    entries: u64,
}

impl Pooler {
    /// `None` unless the mapping reads flows.
    pub fn new(mapping: &Mapping) -> Option<Self> {
        mapping.has_flows().then(|| Self { mapping: mapping.clone(), low: None })
    }

    /// The prefixes to pool now, by bucket.
    pub fn choose(
        &mut self,
        buckets: &Buckets,
        occupancy: &Occupancy,
        now: Millis,
    ) -> Vec<(BucketId, Vec<Subscriber>)> {
        if !self.is_due(occupancy) {
            return Vec::new();
        }
        let (mut unused, mut entries) = (Vec::new(), 0);
        for id in occupancy.share.buckets() {
            let (prefixes, taken) = self.unused_in(buckets, id, now);
            unused.extend(prefixes);
            entries += taken;
        }
        let held = Allowance { prefixes: unused.len() as u64, entries };
        let allowed = occupancy.allowance(held);
        if held.prefixes <= allowed.prefixes && held.entries <= allowed.entries {
            return Vec::new();
        }
        // Half of the allowance is left free, so that the next turn is not soon.
        let quarter = Allowance { prefixes: allowed.prefixes / 4, entries: allowed.entries / 4 };
        unused.sort_by_key(|prefix| Reverse((prefix.bytes, prefix.age)));
        spare_first(&mut unused, quarter);
        unused.sort_by_key(|prefix| prefix.age);
        spare_first(&mut unused, quarter);

        let mut by_bucket = vec![Vec::new(); BUCKETS];
        unused.into_iter().for_each(|prefix| by_bucket[usize::from(prefix.bucket)].push(prefix.key));
        (0..=BucketId::MAX).zip(by_bucket).filter(|(_, keys)| !keys.is_empty()).collect()
    }

    /// A look reads every sum, so there is one only when the state has grown by a fair part, or towards its limit.
    fn is_due(&mut self, &Occupancy { entries, limit, .. }: &Occupancy) -> bool {
        let step = |low: u64| (low / 8).max(1000).min(limit.saturating_sub(low) / 4);
        let is_due = entries > limit || self.low.is_none_or(|low| entries > low + step(low));
        self.low = Some(if is_due { entries } else { self.low.map_or(entries, |low| low.min(entries)) });
        is_due
    }

    /// Notes what is left after pooling.
    pub fn shrunk_to(&mut self, entries: u64) {
        self.low = Some(entries);
    }

    /// A bucket's unused prefixes, and the entries that dropping them all would free.
    fn unused_in(&self, buckets: &Buckets, id: BucketId, now: Millis) -> (Vec<Unused>, u64) {
        let bucket = buckets.read(id);
        let mut unused = Vec::new();
        for (at, (key, usage)) in bucket.totals().entries().enumerate() {
            if !has_sent(usage) && self.mapping.is_unclaimed(key, now) {
                let age = bucket.totals().len() - at;
                unused.push(Unused { bucket: id, key: key.clone(), bytes: usage.down_bytes, age, entries: 1 });
            }
        }
        let mut taken = unused.len() as u64;
        if !unused.is_empty() {
            let mut counts: HashMap<_, _> = unused.iter_mut().map(|it| (&it.key, &mut it.entries)).collect();
            for slice in bucket.windowed() {
                let is_theirs = slice.entries().all(|(key, _)| counts.contains_key(key));
                let overhead = if is_theirs { Size::OF_SLICE } else { 0 };
                taken += overhead;
                for (key, _) in slice.entries().filter(|(_, usage)| !has_sent(usage)) {
                    if let Some(entries) = counts.get_mut(key) {
                        **entries += 1 + overhead;
                        taken += 1;
                    }
                }
            }
        }
        (unused, taken)
    }
}

impl Occupancy {
    /// Unused prefixes, of which there are now `held`, never get more than half of the room that all else leaves.
    fn allowance(&self, held: Allowance) -> Allowance {
        let (customers, others) = (self.subscribers - held.prefixes, self.entries - held.entries);
        let room = self.limit.saturating_sub(others) / 2;
        if self.has_one_ended_flows {
            return Allowance { prefixes: room, entries: room };
        }
        Allowance {
            prefixes: (PREFIXES / u64::from(self.share.count)).max(PER_CUSTOMER * customers),
            entries: ENTRIES.max(PER_CUSTOMER * others).min(room),
        }
    }
}

fn has_sent(usage: &Usage) -> bool {
    usage.up_bytes > 0 || usage.up_packets > 0
}

/// Takes the first ones off the list, as far as they fit.
fn spare_first(unused: &mut Vec<Unused>, mut left: Allowance) {
    unused.retain(|prefix| {
        let fits = left.prefixes > 0 && left.entries >= prefix.entries;
        if fits {
            left = Allowance { prefixes: left.prefixes - 1, entries: left.entries - prefix.entries };
        }
        !fits
    });
}
