//! A month of accounting through FreeRADIUS and, without keys, through Kafka: every bill is exact.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::Timestamp;

use super::Recipe;
use super::freeradius::{MODULE, Site, ZONE};
use super::nas::{self, Report, traffic};
use crate::support::naive::{add_up, assert_same, totals};
use crate::support::*;

const PARTITIONS: i32 = 3;
/// About one day in five is heavier.
const DAILY_LIMIT: u64 = 16_000_000_000;

/// It has a month's end, and the night on which Berlin's clocks go forward.
static REPORTS: LazyLock<Vec<Report>> = LazyLock::new(|| {
    let users: Vec<_> = (0..10).map(|user| format!("user{user}@isp.example")).collect();
    nas::accounting(&users, at("2026-03-05T10:00:00Z")..at("2026-04-05T10:00:00Z"))
});

/// What FreeRADIUS writes for them.
static LINES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let site = Site::new(MODULE);
    let _server = site.start();
    site.send(&REPORTS);
    site.lines()
});

fn job(shares: u16) -> Job {
    Job::new(PARTITIONS).with(&format!(
        "shares = {shares}
        window = [{{ size = 'day' }}, {{ size = 'month' }}]
        alert = [{{ name = 'heavy', window = 'day', above = '{DAILY_LIMIT} B' }}]
        {}",
        Recipe::named("FreeRADIUS").block("toml")
    ))
}

/// Counts the month from a topic whose partitions took turns at runs of this many lines.
fn count_runs(length: usize, shares: u16) {
    let job = job(shares);
    let writer = job.kafka.writer(&[]);
    for (lines, partition) in LINES.chunks(length).zip((0..PARTITIONS).cycle()) {
        lines.iter().for_each(|line| writer.send(&job.input, partition, line));
    }
    writer.flush();
    assert_eq!(check_bills(&job), heavy_days());
}

/// The right bills of `day` or `month`, by start and user.
fn bills(window: &str) -> BTreeMap<(i64, String), Usage> {
    let start = |time| {
        let day = Timestamp::from_millisecond(time).unwrap().in_tz(ZONE).unwrap().date();
        let first = if window == "month" { day.first_of_month() } else { day };
        first.in_tz(ZONE).unwrap().timestamp().as_millisecond()
    };
    let carried = nas::carried(&REPORTS).into_iter();
    traffic(add_up(carried.map(|record| ((start(record.time), record.subscriber), record.usage))))
}

/// What `totals --at` prints for the window that starts then.
fn printed(job: &Job, window: &str, start: i64) -> Vec<((i64, String), Usage)> {
    let time = Timestamp::from_millisecond(start).unwrap().to_string();
    let fields = "subscriber,up_bytes,down_bytes,total_bytes,up_packets,down_packets,records";
    let output = job.call(&["totals", "--window", window, "--at", &time, "--format", "json", "--fields", fields]);
    let bill = |line| {
        let row: serde_json::Value = serde_json::from_str(line).unwrap();
        ((start, row["subscriber"].as_str().unwrap().to_owned()), Usage::from_json(&row))
    };
    output.succeeds().stdout.lines().map(bill).collect()
}

/// The users who reached the limit, each with the start of that day.
fn heavy_days() -> Vec<(i64, String)> {
    let heavy = bills("day").into_iter().filter(|(_, usage)| usage.total() >= DAILY_LIMIT);
    let days: Vec<_> = heavy.map(|(day, _)| day).collect();
    assert!((30..150).contains(&days.len()), "{} heavy days show too little", days.len());
    days
}

/// Publishes every window, checks all sums, and gives the days and users that had an alert.
fn check_bills(job: &Job) -> Vec<(i64, String)> {
    job.finish().says(&[" 0 rejected"]);
    let rows = job.rows();
    assert_same("running sums", &traffic(job.totals()), &traffic(totals(&nas::carried(&REPORTS))));
    for window in ["day", "month"] {
        let right = bills(window);
        let billed = rows.iter().filter(|row| row.window == window && ["usage", "correction"].contains(&&*row.kind));
        let billed = add_up(billed.map(|row| ((row.start, row.subscriber.clone()), row.usage)));
        assert_same(&format!("rows by {window}"), &traffic(billed), &right);

        let mut starts: Vec<_> = right.keys().map(|(start, _)| *start).collect();
        starts.dedup();
        let printed = starts.into_iter().flat_map(|start| printed(job, window, start)).collect();
        assert_same(&format!("totals by {window}"), &traffic(printed), &right);
    }

    let audit = job.call(&["audit"]).succeeds().stdout;
    assert!(audit.contains("judged 34 windows") && !audit.contains("cannot judge"), "{audit}");

    let alerts = rows.iter().filter(|row| row.kind == "alert");
    let mut alerted: Vec<_> = alerts.map(|row| (row.start, row.subscriber.clone())).collect();
    alerted.sort();
    alerted
}

#[test]
fn shipped_by_the_recipes_script() {
    let (job, site) = (job(1), Site::new(MODULE));
    let (_server, script) = (site.start(), site.ship(&job.kafka.brokers, &job.input));
    site.send(&REPORTS);
    site.wait_shipped(&script);
    assert_eq!(check_bills(&job), heavy_days());
}

/// A day may close before a partition has brought its reports, and a correction sets off no alert. So an alert may be
/// missing here, but none may be false.
#[test]
fn counted_while_it_is_shipped() {
    let (job, site) = (job(2), Site::new(MODULE));
    let (_server, script) = (site.start(), site.ship(&job.kafka.brokers, &job.input));
    let service = job.start(&[]);
    service.wait_ready();
    for week in REPORTS.chunks(REPORTS.len() / 4) {
        site.send(week);
        site.wait_shipped(&script);
    }
    service.stop();
    let (alerted, heavy) = (check_bills(&job), heavy_days());
    let wrong: Vec<_> = alerted.iter().filter(|day| !heavy.contains(day)).collect();
    assert!(!alerted.is_empty() && wrong.is_empty(), "false alerts: {wrong:?}");
}

#[test]
fn in_long_runs_with_one_share() {
    count_runs(700, 1);
}

#[test]
fn in_long_runs_with_three_shares() {
    count_runs(700, 3);
}

#[test]
fn round_robin_with_one_share() {
    count_runs(1, 1);
}

#[test]
fn round_robin_with_three_shares() {
    count_runs(1, 3);
}
