//! What the checkpoints hold at the end: exact running sums and counts, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use flowtally::engine::{Counts, Stored};

use super::naive::Wide;
use crate::model::{Cluster, Kind, restore};

pub fn check(cluster: &Cluster) {
    let (mut expected, mut traffic) = (BTreeMap::<_, Wide>::new(), Wide::default());
    let (mut applied, mut future_dated) = (0, 0);
    for (fact, _) in cluster.history.iter().flat_map(|commit| &commit.applied) {
        expected.entry(fact.subscriber.clone()).or_default().add(&fact.usage);
        traffic.add(&fact.usage);
        applied += fact.usage.records;
        future_dated += u64::from(fact.is_future_dated);
    }
    let (mut read, mut copies, mut ids) = (0, 0, BTreeSet::new());
    for fact in cluster.history.iter().flat_map(|commit| &commit.read) {
        *if fact.id.is_none_or(|id| ids.insert(id)) { &mut read } else { &mut copies } += fact.usage.records;
    }
    assert_eq!(applied, read, "some sums never reached their share");
    assert!(cluster.inputs.iter().map(|log| log.end()).eq(cluster.committed.iter().copied()), "some input is unread");

    let (mut totals, mut counts, mut saturated) = (Vec::new(), Counts::default(), false);
    for seat in &cluster.seats {
        let Stored { state, index, buckets } = restore(seat.state.all()).unwrap().unwrap().stored;
        state.id.buckets().for_each(|id| totals.extend(buckets.read(id).totals().to_vec()));
        counts.add(&state.counts);
        saturated |= index.saturated;
        assert_eq!(
            buckets.size().windowed + buckets.size().owed,
            0,
            "sums or marks are left, although all windows are closed"
        );
        assert!(index.lanes.iter().all(|lane| lane.open().next().is_none()), "a window is left open: {index:?}");
        assert!(state.coordinator.is_none_or(|coordinator| !coordinator.is_gathering()), "a summary is missing");
    }
    totals.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(totals, Vec::from_iter(expected.into_iter().map(|(who, sum)| (who, sum.usage()))), "running sums");
    assert_eq!(saturated, totals.iter().any(|(_, usage)| usage.is_saturated()));

    let mut published = Counts::default();
    cluster.history.iter().for_each(|commit| published.add(&commit.counts));
    assert_eq!(counts, published, "the checkpoint's counts are not the commits'");
    let mut rejects: Vec<_> = cluster.history.iter().flat_map(|commit| commit.rejects.iter().copied()).collect();
    rejects.sort_unstable();
    let messages = || cluster.history.iter().flat_map(|commit| &commit.messages);
    let message = |&(partition, offset): &(usize, i64)| cluster.inputs[partition].get(offset);
    let mut bad: Vec<_> = messages().flat_map(|at| vec![*at; message(at).rejected as usize]).collect();
    bad.sort_unstable();
    assert_eq!(rejects, bad, "rejects");
    let skipped = messages().map(|at| message(at).skipped).sum::<u64>() + copies;
    let alerts = cluster.rows().filter(|(_, row)| row.kind == Some(Kind::Alert)).count() as u64;
    assert_eq!(
        (counts.counted, counts.rejected(), counts.skipped(), counts.future_dated, counts.alerts.values().sum()),
        (read, bad.len() as u64, skipped, future_dated, alerts),
        "the balance"
    );
    assert_eq!(counts.traffic, traffic.usage());
}
