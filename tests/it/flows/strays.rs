//! Flows that are dated long before the feed began.

use super::{NETWORKS, OUTSIDE, flow};
use crate::support::*;

fn by_day(partitions: i32, settings: &str) -> Job {
    Job::new(partitions).with(&format!("{NETWORKS}{settings}\n[[window]]\nname = 'day'\nsize = 'day'"))
}

/// `count` flows, a second apart, from 10:00 so many days back.
fn flows(days_back: i64, count: i64) -> Vec<String> {
    (0..count).map(|n| flow("100.64.0.7", OUTSIDE, at("10:00:00") - days_back * DAY + n * SECOND, 100)).collect()
}

/// Each published day, as days back, and whether it is partial. The last day is left open.
fn days(job: &Job) -> Vec<(i64, bool)> {
    job.kafka.produce(&job.input, flows(-1, 100));
    job.finish();
    let summaries = job.rows_of("summary");
    let mut days = Vec::from_iter(summaries.iter().map(|row| ((at("00:00:00") - row.start) / DAY, row.is_partial())));
    days.retain(|(days_back, _)| *days_back >= 0);
    days.sort_unstable();
    days
}

#[test]
fn a_strays_day_is_partial_whether_it_comes_first_or_after_a_restart() {
    for (partitions, shares) in [(1, 1), (3, 2)] {
        let job = by_day(partitions, &format!("shares = {shares}"));
        job.kafka.produce(&job.input, [flows(50, 1), flows(0, 200)].concat());
        job.catch_up();
        job.kafka.produce(&job.input, [flows(0, 50), flows(20, 2), flows(0, 50)].concat());
        assert_eq!(days(&job), [(0, false), (20, true), (50, true)]);
        job.call(&["totals", "--window", "day", "--at", "2024-03-17"]).succeeds().says(&["partial"]);
    }
}

#[test]
fn a_backfill_before_a_long_silence_is_whole() {
    let job = by_day(2, "");
    job.kafka.produce(&job.input, [flows(50, 10), flows(49, 10), flows(0, 500)].concat());
    assert_eq!(days(&job), [(0, false), (49, false), (50, false)]);
}

#[test]
fn a_backfill_that_follows_newer_records_is_whole() {
    let job = by_day(2, "");
    job.kafka.produce(&job.input, flows(0, 100));
    job.catch_up();
    job.kafka.produce(&job.input, [flows(50, 1000), flows(49, 1000), flows(48, 1000)].concat());
    assert_eq!(days(&job), [(0, false), (48, false), (49, false), (50, false)]);
}

#[test]
fn a_stray_at_the_head_of_a_trimmed_topic_leaves_the_first_real_day_partial() {
    let job = by_day(1, "");
    job.kafka.produce(&job.input, [flows(1, 10), flows(50, 1), flows(1, 50), flows(0, 50)].concat());
    job.kafka.delete_records(&job.input, 0, 10);
    assert_eq!(days(&job), [(0, false), (1, true), (50, true)]);
}
