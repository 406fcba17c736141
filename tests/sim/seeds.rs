//! Many random runs.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use flowtally::engine::Lane;
use flowtally::record::Subscriber;

use crate::model::{Committed, Feed, Kind, Row};
use crate::plan::Plan;
use crate::run::Run;

pub fn seeds() -> std::ops::Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let first = number("FLOWTALLY_SIM_FROM", 0);
    first..first + number("FLOWTALLY_SIM_SEEDS", 5000)
}

#[test]
fn every_promise_holds_under_random_faults() {
    for seed in seeds() {
        let mut run = Run::of(seed);
        if catch_unwind(AssertUnwindSafe(|| run.play())).is_err() {
            run.tell();
            let only = format!("FLOWTALLY_SIM_FROM={seed} FLOWTALLY_SIM_SEEDS=1");
            panic!("seed {seed} failed; run it again with `{only} cargo test --test sim random_faults`");
        }
    }
}

/// Large enough for parallel work on buckets, and for top lists to be cut while they are gathered.
#[test]
fn every_promise_holds_with_many_subscribers() {
    for (seed, subscribers, lines) in [(1, 300, 200), (2, 300, 200), (3, 3000, 2000), (4, 40_000, 30_000)] {
        let mut random = Rng::with_seed(seed);
        let mut plan = Plan::new(&mut random);
        plan.subscribers = (0..subscribers).map(|n| Subscriber::new(&format!("13{}{n}", 5 + n % 4))).collect();
        (plan.shares, plan.lines, plan.steps, plan.saturates) = (1 + seed as u16 % 2, lines, 25, false);
        (plan.knobs.record_bytes, plan.knobs.rows_per_commit) = (50_000, subscribers);
        (plan.feed, plan.expires) = (if seed == 3 { Feed::Dedup } else { Feed::Plain }, false);
        Run::new(plan, random).play();
    }
}

#[test]
fn the_seeds_reach_the_rare_paths() {
    let mut reached = BTreeMap::<_, u32>::new();
    for seed in 0..1000 {
        let cluster = Run::of(seed).played();
        let any_commit = |test: fn(&Committed) -> bool| cluster.history.iter().any(test);
        let any_row = |test: fn(&Row) -> bool| cluster.rows().any(|(_, row)| test(row));
        let paths = [
            ("a trimmed log", cluster.seats.iter().any(|seat| seat.state.oldest > 0)),
            ("a transaction that the broker refused", cluster.refusals > 0),
            (
                "a message's rejects in several commits",
                any_commit(|c| c.rejects.iter().any(|at| !c.messages.contains(at))),
            ),
            ("a pause", any_commit(|commit| commit.has_paused)),
            ("a close in steps", any_commit(|c| c.lanes.iter().flat_map(Lane::open).any(|open| open.published > 0))),
            ("a retired window", any_commit(|commit| commit.lanes.iter().any(|lane| lane.retired))),
            ("a duplicate", any_commit(|commit| commit.counts.skipped.contains_key("duplicate"))),
            ("a correction", any_row(|row| row.kind == Some(Kind::Correction))),
            ("a negative correction", any_row(|row| row.reason == "moved")),
            ("an alert", any_row(|row| row.kind == Some(Kind::Alert))),
            ("a saturated sum", any_row(|row| row.reason != "moved" && row.usage().is_saturated())),
        ];
        paths.into_iter().for_each(|(path, is_reached)| *reached.entry(path).or_default() += u32::from(is_reached));
    }
    println!("{reached:?}");
    assert!(reached.values().all(|&seeds| seeds >= 3));
}

#[test]
fn a_seed_always_plays_the_same() {
    let trace = |seed| {
        let cluster = Run::of(seed).played();
        let logs = cluster.seats.iter().flat_map(|seat| seat.state.all().map(|(at, record)| (at, record.len())));
        format!("{:?} {:?}", Vec::from_iter(cluster.rows()), Vec::from_iter(logs))
    };
    (0..50).for_each(|seed| assert!(trace(seed) == trace(seed), "seed {seed}"));
}
