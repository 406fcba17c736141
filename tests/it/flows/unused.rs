//! Scans of IPv6 prefixes that nobody uses.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{NETWORKS, OUTSIDE, flow};
use crate::support::*;

const POOL: &str = "unused-ipv6";
const WINDOWS: &str = "window = [{ name = '1m', size = '1m' }, { name = 'hop', size = '3m', every = '1m' }]\n";

fn address(n: i64) -> String {
    format!("2001:db8:{:x}:{:x}::1", 1 + n / 60_000, 1 + n % 60_000)
}

fn key(n: i64) -> String {
    address(n).replace("::1", "::/64")
}

/// A packet of 60 bytes to each prefix, a thousand in each minute.
fn scan(prefixes: Range<i64>) -> impl Iterator<Item = String> {
    prefixes.map(|n| flow(OUTSIDE, &address(n), at("10:00:00") + n * 60, 60))
}

/// The bytes of each window: its `usage` and `correction` rows.
fn billed(job: &Job, window: &str) -> BTreeMap<i64, u64> {
    let mut bytes = BTreeMap::new();
    for row in job.rows().iter().filter(|row| row.window == window && ["usage", "correction"].contains(&&*row.kind)) {
        *bytes.entry(row.start).or_default() += row.usage.total();
    }
    bytes
}

#[test]
fn a_scan_under_a_small_limit_is_pooled_through_crashes_and_no_byte_is_lost() {
    for shares in [1, 3] {
        let limits = "limits.entries = 2000\ncheckpoint.every = '100ms'\nsubscribers.file = 'table.csv'\n";
        let job = Job::new(3).with(&format!("shares = {shares}\n{NETWORKS}{WINDOWS}{limits}"));
        let table = "match,subscriber\n2001:db8:f0:2::/64,2001:db8:f0:2::/64\n2001:db8:f0:3::/64,carol\n";
        std::fs::write(job.folder.path().join("table.csv"), table).unwrap();
        let customers = ["2001:db8:f0:1::1", "2001:db8:f0:2::1", "2001:db8:f0:3::1", "100.64.0.7"];
        let sizes = [5000, 1, 1, 1];
        let inbound = customers.iter().zip(sizes).map(|(to, bytes)| flow(OUTSIDE, to, at("10:00:00"), bytes));
        job.kafka.produce(&job.input, inbound);
        for round in 0..3 {
            let service = job.start(&[]);
            for batch in round * 4..round * 4 + 4 {
                job.kafka.produce(&job.input, scan(batch * 1000..batch * 1000 + 1000));
                job.wait_committed(&service);
            }
            service.kill();
        }
        job.kafka.produce(&job.input, [flow(customers[0], OUTSIDE, at("10:00:01"), 7)]);
        job.catch_up();
        assert!(job.call(&["audit"]).succeeds().stdout.ends_with(": no difference\n"));
        job.finish();
        assert!(job.call(&["audit"]).succeeds().stdout.ends_with(": no difference\n"));

        let totals = job.totals();
        assert!(totals.len() < shares * 1500, "{}", totals.len());
        let bytes = |name: &str| (totals[name].up_bytes, totals[name].down_bytes);
        let names = ["2001:db8:f0:1::/64", "2001:db8:f0:2::/64", "carol", "100.64.0.7"];
        assert_eq!(names.map(bytes), [(7, 5000), (0, 1), (0, 1), (0, 1)]);
        assert_eq!(totals.values().map(Usage::total).sum::<u64>(), 12_000 * 60 + 5010);

        let minutes = (0..12).map(|n| (at("10:00:00") + n * MINUTE, if n == 0 { 65_010 } else { 60_000 }));
        let minutes: BTreeMap<_, u64> = minutes.collect();
        assert_eq!(billed(&job, "1m"), minutes);
        let hop = |start| (start, minutes.range(start..start + 3 * MINUTE).map(|(_, bytes)| bytes).sum());
        assert_eq!(billed(&job, "hop"), (-2..12).map(|n| hop(at("10:00:00") + n * MINUTE)).collect());

        let pooled = (0..).map(key).find(|key| !totals.contains_key(key)).unwrap();
        let explained = job.call(&["explain", &pooled]).succeeds().says(&[POOL]);
        assert_eq!(explained.stdout.lines().count(), 1);
        job.call(&["explain", POOL]).succeeds().says(&["no record names"]);
        job.call(&["totals", &pooled]).succeeds().says(&[POOL]);
    }
}

#[test]
fn by_default_a_large_scan_is_pooled_and_a_few_quiet_prefixes_are_not() {
    let alert = "alert = [{ name = 'heavy', window = 'day', above = '1 MB' }]";
    let job = Job::new(2).with(&format!("{NETWORKS}window = [{{ name = 'day', size = 'day' }}]\n{alert}"));
    job.kafka.produce(&job.input, scan(0..5000));
    job.catch_up();
    assert_eq!(job.totals().len(), 5000);

    job.kafka.produce(&job.input, scan(5000..150_000));
    job.catch_up();
    job.finish();
    assert!(job.rows_of("alert").is_empty());
    let totals = job.totals();
    assert!(totals.len() < 45_000, "{}", totals.len());
    assert_eq!(totals[POOL].records + totals.len() as u64 - 1, 150_000);
    assert_eq!(job.rows_of("usage").len(), totals.len());
    job.call(&["audit"]).succeeds();

    // The pool excuses only what it holds.
    let row = job.kafka.read(&job.topic("results")).into_iter().find(|row| row.text().contains(POOL)).unwrap();
    job.kafka.produce(&job.topic("results"), [row.text().replace(r#""usage""#, r#""correction""#)]);
    assert!(job.call(&["audit"]).exits(1).stdout.contains(POOL));
}

#[test]
fn a_feed_that_reports_only_downloads_keeps_its_subscribers() {
    let job = Job::new(1).with(&format!("shares = 2\n{NETWORKS}window = [{{ name = 'day', size = 'day' }}]"));
    job.kafka.produce(&job.input, scan(0..50_000).map(|flow| flow.replace(&format!(r#""src":"{OUTSIDE}","#), "")));
    job.catch_up();
    job.catch_up();
    assert_eq!(job.totals().len(), 50_000);
}

#[test]
fn sum_lists_every_prefix() {
    let job = Job::new(1).with(&format!("{NETWORKS}limits.entries = 2000"));
    std::fs::write(job.folder.path().join("scan.json"), scan(0..50_000).collect::<Vec<_>>().join("\n")).unwrap();
    assert_eq!(job.call(&["sum", "scan.json"]).succeeds().stdout.lines().count(), 50_000);
}
