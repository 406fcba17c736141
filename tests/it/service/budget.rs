//! Transactions stay within what the broker takes and what memory holds, whatever the input.

use std::collections::BTreeSet;

use super::record;
use crate::support::naive::{assert_same, totals, traffic};
use crate::support::*;

/// The most memory that the process has had, in MB.
fn peak_memory(service: &Service) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", service.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
}

#[test]
fn a_backlog_under_a_producer_quota_is_counted_slowly_and_the_cause_is_named() {
    // Short quota windows make the broker throttle evenly, and not after ten seconds' worth at once.
    let broker = Broker::start(&["quota.window.num=2"]);
    let quota = ["--alter", "--add-config", "producer_byte_rate=262144", "--entity-type", "clients"];
    broker.tool("kafka.admin.ConfigCommand", &[&quota[..], &["--entity-name", "flowtally"]].concat());
    // The whole backlog takes three times as long to write as a transaction may stay open.
    let job = Job::on(&broker.kafka(), 2).with(
        r#"kafka.properties = { "transaction.timeout.ms" = "6000" }
        window = [{ name = "day", size = "1d", usage_rows = false }]"#,
    );
    let records = traffic(1, 150_000, 1_000_000, at("10:00:00")..at("10:05:00"));
    job.produce(&records);

    let service = job.start(&[]);
    service.wait_for_log("throttled by the broker");
    service
        .wait_until("health to name the cause", || service.get("/api/v1/status").1.contains("throttled by the broker"));
    assert_eq!(service.metric("flowtally_slowed", &[r#"cause="throttled""#]), 1.0);
    job.wait_committed(&service);
    assert!(service.metric("flowtally_commits_total", &[]) >= 5.0);
    service.stop();
    assert_same("running sums", &job.totals(), &totals(&records));
}

#[test]
fn half_a_million_bad_lines_in_one_message_take_little_memory_and_are_each_rejected_once_through_kills() {
    const LINES: usize = 495_000;
    let job = Job::new(1);
    let records = [record("A", "10:00:00", 1), record("B", "10:00:01", 20), record("C", "10:00:02", 300)];
    let flood = format!("{}\n{}{}", records[0].json(), "x\n".repeat(LINES), records[1].json());
    job.kafka.produce(&job.input, [flood, records[2].json()]);

    let sent = || job.kafka.offsets(&job.topic("rejects"))[0].1;
    for _ in 0..2 {
        let service = job.start(&[]);
        service.wait_ready();
        let before = sent();
        service.wait_until("more rejects", || sent() > before + 60_000);
        assert!(peak_memory(&service) < 300, "{} MB", peak_memory(&service));
        service.kill();
    }
    assert_eq!(job.committed(), 1, "the kills came while the rejects were being sent");
    job.finish_and_check(&records);
    let rejects = job.rejects();
    let lines: BTreeSet<usize> =
        rejects.iter().map(|reject| reject.headers["flowtally.line"].parse().unwrap()).collect();
    assert_eq!(rejects.len(), LINES);
    assert!(lines.into_iter().eq(2..LINES + 2));
}

#[test]
fn many_messages_of_bad_lines_stop_a_first_start_in_little_memory() {
    let job = Job::new(1);
    job.kafka.produce(&job.input, vec!["x\n".repeat(40_000); 75]);
    let stderr = job.start(&[]).wait().exits(1).says(&["were all rejected", "Nothing was committed"]).stderr;
    assert!(stderr.contains("the first 40000 records") || stderr.contains("the first 80000 records"), "{stderr}");
}
