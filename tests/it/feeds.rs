//! Feeds through `sum`, and through `run` on real Kafka.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use crate::support::*;

const FIELDS: [&str; 2] = ["--fields", "subscriber,up_bytes,down_bytes"];
const RADIUS: &str = "input = { layout = 'freeradius', timezone = 'UTC' }\n";
const TABLE: &str = "subscribers.file = 'subscribers.csv'\n";

fn write(job: &Job, name: &str, text: impl AsRef<[u8]>) {
    fs::write(job.folder.path().join(name), text).unwrap();
}

#[track_caller]
fn sum(job: &Job, args: &[&str]) -> String {
    job.call(&[&["sum"], &FIELDS[..], args].concat()).succeeds().stdout
}

#[track_caller]
fn totals(job: &Job) -> String {
    job.call(&[&["totals"], &FIELDS[..]].concat()).succeeds().stdout
}

/// `age` is in seconds, and 0 makes it a Start.
fn report(user: &str, time: i64, age: i64, up: u64) -> String {
    let status = if age == 0 { "Start" } else { "Interim-Update" };
    let attributes = json!({
        "User-Name": user, "Acct-Session-Id": "X", "Acct-Status-Type": status, "Event-Timestamp": time / 1000,
        "Acct-Session-Time": age, "Acct-Input-Octets": up % (1 << 32),
    });
    attributes.to_string()
}

#[test]
fn json_behind_confluents_header_is_read_and_avro_is_rejected_by_name() {
    let job = Job::new(1).with("input.unwrap = ['confluent']");
    let framed = format!("\0\0\0\0\n{}", Record::new("A", at("10:00:00"), 7).json());
    write(&job, "input", format!("{framed}\n{framed}\n"));
    job.kafka.produce(&job.input, [&framed, "\0\0\0\0\n\x02A\n\x0e", &framed]);
    job.finish();
    assert_eq!(totals(&job), sum(&job, &["input"]));
    assert_eq!(job.totals()["A"].records, 2);
    let rejects = job.rejects();
    assert!(rejects.len() == 1 && rejects[0].headers["flowtally.message"].contains("Avro"));
}

#[test]
fn a_session_outlives_its_windows_and_a_restart_and_is_billed_by_month() {
    let job = Job::new(1).with(&format!("{RADIUS}window = [{{ size = 'month' }}]"));
    let (april, minute, gb) = (at("2026-04-01T00:00:00Z"), 60_000, 1_000_000_000);
    let march = [report("A", april - 10 * minute, 0, 0), report("A", april - 5 * minute, 300, 3 * gb)];
    let later = [report("A", april + 5 * minute, 900, 5 * gb), march[1].clone()];
    for lines in [&march, &later] {
        job.kafka.produce(&job.input, lines);
        job.finish();
    }
    let billed = job.rows_of("usage").into_iter().map(|row| (row.start >= april, row.usage.up_bytes));
    assert_eq!(billed.collect::<Vec<_>>(), [(false, 3 * gb), (true, 2 * gb)]);
    assert_eq!(totals(&job), "A\t5000000000\t0\n");
}

#[test]
fn the_origin_is_the_earliest_first_record_and_stays_where_it_is() {
    let job = Job::new(3).with(RADIUS);
    let inputs = [
        vec![report("young", at("10:30:00"), 600, 50), report("old", at("10:30:00"), 3600, 900)],
        vec![json!({"Acct-Status-Type": "Accounting-On", "Event-Timestamp": at("10:00:00")}).to_string()],
        vec![report("old", at("10:35:00"), 3900, 907)],
    ];
    let writer = job.kafka.writer(&[]);
    for (partition, lines) in (0..).zip(&inputs) {
        lines.iter().for_each(|line| writer.send(&job.input, partition, line));
        write(&job, &format!("in{partition}"), lines.join("\n"));
    }
    writer.flush();
    job.finish();
    assert_eq!(totals(&job), "young\t50\t0\nold\t7\t0\n");
    assert_eq!(sum(&job, &["in0", "in1", "in2"]), totals(&job));

    job.kafka.grow_topic(&job.input, 4);
    let writer = job.kafka.writer(&[]);
    writer.send(&job.input, 3, report("other", at("09:00:00"), 0, 0));
    writer.flush();
    job.finish();
    assert_eq!(job.totals()["old"].up_bytes, 7);
}

/// Two sessions with one id for each user, with wraps, resends and some missing Starts. Returns the bytes of each.
fn sessions(users: u64, lines: &mut Vec<String>) -> Vec<u64> {
    let (mut random, mut timed) = (fastrand::Rng::with_seed(7), Vec::new());
    let user = |user: u64| {
        let session = |began: i64| {
            let mut used = 0;
            for age in (0..=3000).step_by(300).skip(usize::from(user % 5 == 1)) {
                used += if age > 0 { random.u64(1..2_000_000_000) } else { 0 };
                let line = (began + age * 1000, report(&format!("u{user}"), began + age * 1000, age, used));
                timed.extend(std::iter::repeat_n(line, 1 + usize::from(random.u8(..10) == 0)));
            }
            used
        };
        [at("10:00:00"), at("11:00:00")].map(session).iter().sum()
    };
    let used = (0..users).map(user).collect();
    timed.sort();
    lines.extend(timed.into_iter().map(|(_, line)| line));
    used
}

#[test]
fn sessions_are_exact_across_partitions_shares_and_kills() {
    let job = Job::new(4);
    let mut lines = Vec::new();
    let used = sessions(2000, &mut lines);
    let rows: String = (0..1000).map(|user| format!("u{user},account{}\n", user / 2)).collect();
    write(&job, "subscribers.csv", format!("match,subscriber\n{rows}\n"));
    job.configure(&format!("shares = 3\ncheckpoint.every = '100ms'\n{RADIUS}{TABLE}"));
    for part in lines.chunks(lines.len() / 3 + 1) {
        let (before, service) = (job.committed(), job.start(&[]));
        job.kafka.produce(&job.input, &part[..part.len() / 2]);
        service.wait_until("a commit", || job.committed() > before);
        job.kafka.produce(&job.input, &part[part.len() / 2..]);
        service.kill();
    }
    job.finish();
    let mut expected = BTreeMap::<String, u64>::new();
    for (user, used) in used.iter().enumerate() {
        let key = if user < 1000 { format!("account{}", user / 2) } else { format!("u{user}") };
        *expected.entry(key).or_default() += used;
    }
    let mut published = BTreeMap::<String, Usage>::new();
    for row in job.rows().into_iter().filter(|row| row.kind == "usage" || row.kind == "correction") {
        *published.entry(row.subscriber).or_default() += row.usage;
    }
    assert!(published.into_iter().map(|(who, usage)| (who, usage.up_bytes)).eq(expected));
    assert_eq!(job.totals().values().map(|usage| usage.records).sum::<u64>(), lines.len() as u64);
    write(&job, "input", lines.join("\n"));
    assert!(sum(&job, &["input"]) == totals(&job));
    let by_window = |threads| sum(&job, &["input", "--window", "10m", "--threads", threads]);
    assert!(by_window("1") == by_window("4"));
}

#[test]
fn a_line_sent_again_across_a_restart_counts_once_and_ids_are_forgotten() {
    let job = Job::new(2).with("shares = 2\ninput.dedup = { by = [], within = '10m' }");
    let batch = |time: &str| -> Vec<_> { (0..100).map(|n| Record::new(&format!("s{n}"), at(time), 1)).collect() };
    let entries = || {
        let service = job.start(&[]);
        service.wait_ready();
        let entries = service.metric("flowtally_state_entries", &[]);
        service.stop();
        entries
    };
    job.produce(&batch("10:00:00"));
    job.finish();
    let with_one_batch = entries();
    job.produce(&batch("10:00:00")[1..]);
    job.catch_up().says(&["0 counted", "99 skipped"]);
    job.produce(&batch("10:30:00"));
    job.finish_and_check(&[batch("10:00:00"), batch("10:30:00")].concat());
    assert_eq!(entries(), with_one_batch);
}

#[test]
fn a_changed_table_is_taken_up_and_a_bad_one_is_not() {
    let alert = "window = [{ size = 'month' }]\nalert = [{ name = 'quota', window = 'month', above = '80%' }]";
    let job = Job::new(1).with(&format!("{TABLE}{alert}"));
    write(&job, "subscribers.csv", "match,subscriber,quota\nsim,A,1000\n");
    let service = job.start(&[]);
    let count = |bytes| {
        job.produce(&[Record::new("sim", at("10:00:00"), bytes)]);
        job.wait_committed(&service);
    };
    count(100);
    write(&job, "subscribers.csv", "match,subscriber\nsim,B\nsim,C\n");
    service.wait_for_log("line 3");
    service.wait_until("the metric", || service.metric("flowtally_subscriber_table_stale", &[]) == 1.0);
    count(20);
    write(&job, "subscribers.csv", "match,subscriber,quota\nsim,B,\n,A,150\n");
    let alerts = job.wait_for_rows(&service, "alert", 1);
    assert_eq!((&*alerts[0].subscriber, &alerts[0].json["threshold"]), ("A", &json!(120)));
    count(3);
    let totals = job.totals();
    assert_eq!(["A", "B"].map(|who| totals[who].up_bytes + totals[who].down_bytes), [120, 3]);
    service.wait_until("the metric", || service.metric("flowtally_subscriber_table_stale", &[]) == 0.0);
}

#[test]
fn a_standby_does_not_alert_by_a_quota_that_was_raised_while_it_waited() {
    let alert = "window = [{ size = 'month' }]\nalert = [{ name = 'quota', window = 'month', above = '100%' }]";
    let job = Job::new(1).with(&format!("{TABLE}{alert}"));
    write(&job, "subscribers.csv", "match,subscriber,quota\nsim,A,100\n");
    let owner = job.start(&[]);
    owner.wait_ready();
    let standby = job.start(&[]);
    standby.wait_for_log("standing by");
    write(&job, "subscribers.csv", "match,subscriber,quota\nsim,A,10000\n");
    standby.wait_for_log("read the changed subscriber table");
    owner.wait_until("the new table", || owner.log().matches("reading 1 partition").count() > 1);
    job.produce(&[Record::new("sim", at("10:00:00"), 500)]);
    job.wait_committed(&owner);
    owner.stop();
    job.produce(&[Record::new("sim", at("10:00:01"), 1)]);
    job.wait_committed(&standby);
    assert_eq!(job.rows_of("alert").len(), 0);
}

#[test]
fn a_session_is_not_billed_again_when_the_table_gives_its_user_away() {
    let job = Job::new(1).with(&format!("{RADIUS}{TABLE}"));
    for (owner, age, up) in [("A", 0, 0), ("A", 300, 700), ("B", 600, 750)] {
        write(&job, "subscribers.csv", format!("match,subscriber\nbob,{owner}\n"));
        job.kafka.produce(&job.input, [report("bob", at("10:00:00") + age * 1000, age, up)]);
        job.catch_up();
    }
    assert_eq!(totals(&job), "A\t700\t0\nB\t50\t0\n");
}
