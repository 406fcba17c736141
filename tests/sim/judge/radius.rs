//! Holds the end of a RADIUS run against the traffic that the NASes really carried.
//!
//! When a report's bytes are booked depends on the reports around it, so commits are not judged one by one.

use std::collections::{BTreeMap, BTreeSet};

use flowtally::engine::{Counts, Stored, Window};

use super::naive::{self, Wide};
use crate::model::{Cluster, Fact, Kind, restore};

/// All windows must have been closed.
pub fn judge_radius(cluster: &Cluster, carried: &[Fact]) {
    let (mut totals, mut counts) = (BTreeMap::new(), Counts::default());
    for seat in &cluster.seats {
        let Stored { state, buckets, .. } = restore(seat.state.all()).unwrap().unwrap().stored;
        state.id.buckets().for_each(|id| totals.extend(buckets.read(id).totals().to_vec()));
        counts.add(&state.counts);
        assert_eq!((buckets.size().windowed, buckets.size().waiting), (0, 0), "sums or reports are left");
    }
    let (mut right, mut traffic) = (BTreeMap::<_, Wide>::new(), Wide::default());
    for fact in carried {
        right.entry(fact.subscriber.clone()).or_default().add(&fact.usage);
        traffic.add(&fact.usage);
    }
    assert_eq!(totals, BTreeMap::from_iter(right.into_iter().map(|(who, sum)| (who, sum.usage()))), "running sums");
    counts.traffic.subtract(&counts.taken_back);
    assert_eq!((counts.counted, counts.traffic), (carried.len() as u64, traffic.usage()));

    let is_constant = |window: &&Window| {
        let has_rows = |other: &Window| other.is_same(window) && other.usage_rows;
        cluster.history.iter().all(|commit| commit.rules.windows.iter().any(has_rows))
    };
    cluster.rules.windows.iter().filter(is_constant).for_each(|window| bills(cluster, window, carried));
}

/// Each bill is right in the end, and never below zero on the way. A summary is that of the `usage` rows.
fn bills(cluster: &Cluster, window: &Window, carried: &[Fact]) {
    let mut right = BTreeMap::<_, Wide>::new();
    for fact in carried {
        for span in naive::windows(&window.shape, fact.time) {
            right.entry((span, &fact.subscriber)).or_default().add(&fact.usage);
        }
    }
    let (mut billed, mut usage_rows) = (BTreeMap::<_, Wide>::new(), BTreeMap::<_, Wide>::new());
    let (mut seen, mut fired) = (BTreeSet::new(), BTreeSet::new());
    for (_, row) in cluster.rows().filter(|(_, row)| row.window == window.name) {
        match row.kind.unwrap() {
            Kind::Usage => {
                assert!(seen.insert((row.span(), row.subscriber())), "twice: {row:?}");
                billed.entry((row.span(), row.subscriber())).or_default().add(&row.usage());
                usage_rows.entry(row.span()).or_default().add(&row.usage());
            }
            Kind::Correction if row.reason == "moved" => {
                let (bill, mut less) = (billed.get_mut(&(row.span(), row.subscriber())).unwrap(), Wide::default());
                less.add(&row.taken_back());
                *bill = bill.minus(less);
            }
            Kind::Correction => billed.entry((row.span(), row.subscriber())).or_default().add(&row.usage()),
            Kind::Summary => {
                assert_eq!(row.usage(), usage_rows.remove(&row.span()).unwrap_or_default().usage(), "{row:?}")
            }
            Kind::Alert => {
                assert!(fired.insert((row.span(), row.subscriber(), &row.alert, row.threshold)), "twice: {row:?}")
            }
            Kind::Top | Kind::Group => {}
        }
    }
    assert_eq!(billed, right, "the bills of {}", window.name);
}
