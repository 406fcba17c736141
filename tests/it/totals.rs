//! `flowtally totals`: running sums, open windows and one window's bill, whatever the service is doing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::producer::Producer;

use crate::support::naive::{assert_same, totals, traffic};
use crate::support::*;

fn record(subscriber: &str, time: &str, bytes: u64) -> Record {
    Record::new(subscriber, at(time), bytes)
}

fn rfc3339(time: &str) -> String {
    jiff::Timestamp::from_millisecond(at(time)).unwrap().to_string()
}

/// `totals --window 1m --at TIME`, as subscribers and bytes.
pub fn bill(job: &Job, time: &str) -> Finished {
    job.call(&["totals", "--window", "1m", "--at", &rfc3339(time), "--fields", "subscriber,total_bytes"])
}

#[test]
fn named_subscribers_are_picked_from_any_share() {
    let job = Job::new(2).with("shares = 3");
    job.call(&["totals"]).exits(1).says(&["no checkpoint", "--name"]);
    let records = traffic(1, 2000, 50, at("10:00:00")..at("10:03:00"));
    job.produce(&records);
    job.catch_up();
    let right = totals(&records);
    assert_same("totals", &job.totals(), &right);
    for (subscriber, usage) in right.iter().take(4) {
        let found = job.call(&["totals", subscriber, "nobody", "--fields", "subscriber,records"]).succeeds();
        assert_eq!(found.says(&["no records for 1 of the 2"]).stdout, format!("{subscriber}\t{}\n", usage.records));
    }
}

#[test]
fn a_window_is_the_same_open_closed_and_corrected() {
    let job = Job::new(1);
    job.produce(&[record("A", "10:00:10", 100), record("B", "10:00:20", 5)]);
    job.catch_up();
    let open = job.call(&["totals", "--window", "1m", "--fields", "start,subscriber,total_bytes"]).succeeds();
    assert_eq!(open.stdout, format!("{0}\tA\t100\n{0}\tB\t5\n", rfc3339("10:00:00")));
    assert_eq!(bill(&job, "10:00:59").succeeds().says(&["not closed"]).stdout, "A\t100\nB\t5\n");

    job.finish();
    assert_eq!(job.call(&["totals", "--window", "1m"]).succeeds().stdout, "");
    job.produce(&[record("A", "10:00:30", 7), record("C", "10:00:31", 1), record("A", "10:01:00", 50)]);
    job.catch_up();
    assert_eq!(bill(&job, "10:00:00").succeeds().stdout, "A\t107\nB\t5\nC\t1\n");
    assert_eq!(bill(&job, "09:00:00").succeeds().stdout, "");
    job.call(&["totals", "--window", "1h"]).exits(2).says(&["no window \"1h\"", "\"1m\""]);
    job.call(&["totals", "--window", "1m", "--at", "noon"]).exits(2).says(&["--at", "noon"]);
}

#[test]
fn a_bill_fails_rather_than_leave_out_rows_that_have_expired() {
    let job = Job::new(1);
    job.kafka.create_topic(&job.topic("results"), 1, &[]);
    job.produce(&[record("A", "10:00:10", 100), record("B", "10:00:20", 5)]);
    job.finish();
    job.produce(&[record("A", "10:01:10", 9)]);
    job.finish();
    job.produce(&[record("A", "10:00:30", 7), record("A", "10:01:30", 1)]);
    job.finish();
    job.kafka.delete_records(&job.topic("results"), 0, 1);
    assert_eq!(bill(&job, "10:00:00").exits(1).says(&["expired", "retention.ms"]).stdout, "");
    assert_eq!(bill(&job, "10:01:00").succeeds().stdout, "A\t10\n");
}

#[test]
fn a_bill_fails_for_a_window_that_was_published_without_usage_rows() {
    let job = Job::new(1).with("[[window]]\nsize = '1m'\nusage_rows = false");
    job.produce(&[record("A", "10:00:10", 100)]);
    job.finish();
    job.configure("");
    job.produce(&[record("A", "10:01:10", 9)]);
    job.finish();
    bill(&job, "10:00:00").exits(1).says(&["usage_rows = false"]);
    assert_eq!(bill(&job, "10:01:00").succeeds().stdout, "A\t9\n");
}

#[test]
fn a_half_published_window_is_whole_in_its_bill_and_its_audit_and_cannot_be_exported() {
    const SUBSCRIBERS: usize = 900_000;
    let job = Job::new(1);
    let line = |n| Record::new(&format!("{n:07}"), at("10:00:10"), 3).json();
    let message = |from| Vec::from_iter((from..from + 1000).map(line)).join("\n");
    job.kafka.produce(&job.input, (0..SUBSCRIBERS).step_by(1000).map(message));
    job.catch_up();
    let service = job.start(&["--until-end", "--close-windows"]);
    service.wait_until("the first rows", || job.kafka.offsets(&job.topic("results")).iter().any(|(_, end)| *end > 0));
    service.signal("TERM");
    service.wait().exits(1);
    let published: i64 = job.kafka.offsets(&job.topic("results")).iter().map(|(_, end)| end).sum();
    assert!(published < SUBSCRIBERS as i64, "the stop came too late");

    let right: String = (0..SUBSCRIBERS).map(|n| format!("{n:07}\t3\n")).collect();
    assert!(bill(&job, "10:00:00").succeeds().stdout == right);
    assert!(job.call(&["audit"]).succeeds().stdout.contains("judged 1 window and"));
    job.call(&["state", "export", "state.bin"]).exits(1).says(&["not drained", "--until-end"]);
}

#[test]
fn sums_on_their_way_to_a_frozen_share_are_included() {
    let job = Job::new(2).with("shares = 2\nkafka.properties.'session.timeout.ms' = '60000'");
    job.produce(&traffic(1, 100, 20, at("10:00:00")..at("10:01:00")));
    job.finish();
    let (before, billed) = (job.totals(), bill(&job, "10:00:00").succeeds().stdout);
    let (first, second) = (job.start(&[]), job.start(&[]));
    for service in [&first, &second] {
        let held = || service.json("/api/v1/status")["shares"]["held"].as_array().unwrap().len();
        service.wait_until("one share each", || held() == 1);
    }
    pause(3 * SECOND);
    second.signal("STOP");

    // Only one of the partitions is read now. They get the same records, half of which are corrections.
    let records = traffic(2, 100, 20, at("10:00:00")..at("10:02:00"));
    (0..2).for_each(|partition| job.produce_to(partition, &records));
    first.wait_until("one partition to be committed", || job.committed() == 200);
    let right = naive::add_up(before.into_iter().chain(totals(&records)));
    assert_same("totals", &job.totals(), &right);

    let pair = |line: &str| line.split_once('\t').map(|(who, bytes)| (who.to_owned(), bytes.parse().unwrap())).unwrap();
    let mut right: BTreeMap<String, u64> = billed.lines().map(pair).collect();
    records[..50].iter().for_each(|it| *right.entry(it.subscriber.clone()).or_default() += it.usage.total());
    assert_same("the bill", &bill(&job, "10:00:00").succeeds().stdout.lines().map(pair).collect(), &right);
    let audit = job.call(&["audit"]).succeeds().stdout;
    assert!(audit.contains("read 200 =") && audit.contains("judged 2 windows"), "{audit}");
}

/// Leaves a transaction open on the state topic.
fn stranger(job: &Job) -> Writer {
    let stranger = job.kafka.writer(&[("transactional.id", &unique("stranger"))]);
    stranger.producer.init_transactions(PATIENCE).unwrap();
    stranger.producer.begin_transaction().unwrap();
    stranger.send(&job.topic("state"), 0, "never committed");
    stranger.flush();
    stranger
}

#[test]
fn a_dead_writer_s_open_transaction_is_not_waited_for() {
    let job = Job::new(1);
    job.produce(&[record("A", "10:00:10", 100)]);
    job.finish();
    let _open = stranger(&job);
    let started = Instant::now();
    assert_eq!(job.totals()["A"].up_bytes, 100);
    assert!(started.elapsed() < Duration::from_secs(25), "it waited for the transaction's timeout");
}

#[test]
fn commits_behind_an_open_transaction_are_waited_for_and_the_service_is_not_fenced() {
    let job = Job::new(1);
    let service = job.start(&[]);
    job.produce(&[record("A", "10:00:10", 100)]);
    job.wait_committed(&service);
    let open = stranger(&job);
    job.produce(&[record("A", "10:00:20", 7)]);
    job.wait_committed(&service);

    let totals = Service::spawn(&mut job.command(&["totals", "--fields", "total_bytes"]), 0);
    totals.wait_for_log("behind an open transaction");
    open.producer.abort_transaction(PATIENCE).unwrap();
    assert_eq!(totals.wait().succeeds().stdout, "107\n");
    assert!(!service.stop().stderr.contains("Going on from the last checkpoint"));
}
