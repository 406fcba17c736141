//! Several shares publish what one would. The `soak` module adds kills and freezes.

use super::{BRISK, brief, five_minutes, record};
use crate::support::naive::{check_alerts, traffic};
use crate::support::*;

const RULES: &str = "groups.a = ['135', '136']\nalert = [{ name = 'heavy', window = '1m', above = '10 MB' }]\n";

fn shared(shares: u32, partitions: i32, config: &str) -> Job {
    Job::new(partitions).with(&format!("shares = {shares}\n{BRISK}{config}"))
}

/// Starts instances until each has counted something.
fn working(job: &Job, count: usize) -> Vec<Service> {
    let instances: Vec<_> = (0..count).map(|_| job.start(&[])).collect();
    for instance in &instances {
        instance.wait_until("a share's work", || instance.metric("flowtally_subscribers", &[]) > 0.0);
    }
    instances
}

#[test]
fn more_shares_than_partitions_and_fewer_publish_the_rows_of_one() {
    let records = traffic(1, 20_000, 500, at("10:00:00")..at("10:05:00"));
    let rows = [(1, 3), (2, 7), (5, 2)].map(|(shares, partitions)| {
        let job = shared(shares, partitions, RULES);
        job.produce(&records);
        let rows = job.finish_and_check(&records);
        check_alerts(&rows, 10_000_000);
        // An alert's value is the sum at the commit that crossed the threshold, which may differ from run to run.
        let mut rows: Vec<_> = rows.iter().filter(|row| row.kind != "alert").map(|row| row.json.to_string()).collect();
        rows.sort();
        rows
    });
    assert!(rows[0] == rows[1] && rows[0] == rows[2]);
}

#[test]
fn instances_join_and_leave_while_windows_close() {
    let job = shared(3, 4, RULES);
    let feed = Feed::racing(&job, 1);
    let mut instances = working(&job, 1);
    for _ in 0..2 {
        instances.extend(working(&job, 1));
    }
    while let Some(instance) = instances.pop() {
        let closed = job.rows_of("summary").len();
        job.wait_for_rows(&instance, "summary", closed + 2);
        instance.stop();
    }
    job.finish_and_check(&feed.stop());
}

#[test]
fn only_the_instance_that_holds_a_subscriber_answers_for_it() {
    let job = shared(2, 2, "");
    let records = five_minutes(1000);
    job.produce(&records);
    let instances = working(&job, 2);
    for Record { subscriber, .. } in &records[..10] {
        let path = format!("/api/v1/subscribers/{subscriber}");
        wait_until("one answer and one redirection", || {
            matches!([instances[0].get(&path).0, instances[1].get(&path).0], [200, 421] | [421, 200])
        });
    }
}

#[test]
fn until_end_gives_up_when_another_instance_keeps_a_share() {
    let job = shared(2, 2, "");
    job.produce(&five_minutes(100));
    let _other = working(&job, 1);
    job.start(&["--until-end"]).wait().exits(1).says(&["share"]);
}

#[test]
fn a_duplicate_is_dropped_though_its_copies_are_read_by_different_shares() {
    let job = shared(3, 3, "input.dedup = { by = [], within = '10m' }");
    let records = five_minutes(500);
    for partition in 0..3 {
        job.produce_to(partition, &records);
        job.catch_up();
    }
    job.finish_and_check(&records);
}

#[test]
fn a_radius_session_is_followed_across_shares_and_restarts() {
    let job = shared(3, 3, "input = { layout = 'freeradius', timezone = 'UTC' }");
    let reports = [("Start", 0, 0), ("Interim-Update", 10, 700), ("Stop", 20, 900)];
    for (partition, (status, second, octets)) in (0..).zip(reports) {
        let writer = job.kafka.writer(&[]);
        for user in 0..20 {
            let report = serde_json::json!({
                "User-Name": format!("user{user:02}"), "Acct-Status-Type": status, "Acct-Session-Id": "X",
                "NAS-IP-Address": "192.0.2.1", "Event-Timestamp": format!("May  6 2024 10:00:{second:02} UTC"),
                "Acct-Unique-Session-Id": format!("{user:032}"),
                "Acct-Session-Time": second, "Acct-Input-Octets": octets, "Acct-Output-Octets": 0,
            });
            writer.send(&job.input, partition, report.to_string());
        }
        writer.flush();
        job.catch_up();
    }
    assert_eq!(job.totals().values().map(Usage::total).collect::<Vec<_>>(), [900; 20]);
}

#[test]
fn windows_can_be_changed_after_a_drained_stop() {
    let job = shared(2, 2, "[[window]]\nsize = '1h'");
    job.produce(&[record("A", "10:00:10", 1), record("B", "10:00:10", 2)]);
    job.catch_up();
    job.configure("shares = 2");
    job.produce(&[record("A", "11:00:10", 3)]);
    job.finish();
    let (old, new): (Vec<_>, Vec<_>) = job.rows().into_iter().partition(|row| row.window == "1h");
    assert_eq!(brief(&new, "usage"), [(at("11:00:00"), "A", 3)]);
    assert_eq!(brief(&new, "summary"), [(at("11:00:00"), "", 3)]);

    // The removed window counts on, and a record that comes before share 0 has set its end opens one more hour.
    let mut usage = vec![(at("10:00:00"), "A", 1), (at("10:00:00"), "B", 2)];
    let mut summaries = vec![(at("10:00:00"), "", 3)];
    if old.iter().any(|row| row.start == at("11:00:00")) {
        usage.push((at("11:00:00"), "A", 3));
        summaries.push((at("11:00:00"), "", 3));
    }
    assert_eq!(brief(&old, "usage"), usage);
    assert_eq!(brief(&old, "summary"), summaries);
}
