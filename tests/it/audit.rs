//! `flowtally audit`: it finds every kind of difference, and none where there is none.

use serde_json::{Value, json};

use crate::support::naive::traffic;
use crate::support::*;

type Json = Vec<Value>;

const GROUPS: &str = "groups.a = ['135']\n";

fn record(subscriber: &str, time: &str, bytes: u64) -> Record {
    Record::new(subscriber, at(time), bytes)
}

#[track_caller]
pub fn audit(job: &Job, code: i32, phrases: &[&str]) -> String {
    let found = job.call(&["audit"]).exits(code).stdout;
    phrases.iter().for_each(|phrase| assert!(found.contains(phrase), "expected {phrase:?} in:\n{found}"));
    found
}

/// Audits, and expects that everything was judged and right.
#[track_caller]
pub fn assert_clean(job: &Job) -> String {
    let found = audit(job, 0, &["running sums of", "no difference"]);
    assert!(!found.contains("cannot judge"), "{found}");
    found
}

/// Three closed windows, one correction and an open window.
fn history(config: &str) -> Job {
    let job = Job::new(1).with(config);
    job.produce(&traffic(1, 300, 20, at("10:00:00")..at("10:03:00")));
    job.finish();
    job.produce(&[record("late", "10:02:30", 7), record("open", "10:30:00", 1)]);
    job.catch_up();
    job
}

/// Points the config at a copy of the output topic, with an edit.
fn forge(job: &Job, config: &str, rows: &[Row], edit: impl FnOnce(&mut Vec<Value>)) {
    let (topic, mut rows) = (unique("forged"), rows.iter().map(|row| row.json.clone()).collect());
    edit(&mut rows);
    job.kafka.create_topic(&topic, 1, &[]);
    job.kafka.produce(&topic, rows.iter().map(Value::to_string));
    job.configure(&format!("{config}output.topic = '{topic}'"));
    untie(job);
}

/// Takes the output topic out of the checkpoint, which would refuse any other.
fn untie(job: &Job) {
    let (state, output) = (job.topic("state"), job.topic("results"));
    // In postcard: `Some`, the name's length and the name. The id follows, and only its last byte is below 128.
    let tie = [&[1, output.len() as u8], output.as_bytes()].concat();
    let find = |record: &[u8]| memchr::memmem::find(record, &tie);
    let (log, shares) = (job.kafka.read(&state), job.kafka.leaders(&state).len() as i32);
    if log.iter().all(|message| find(message.value.as_ref().unwrap()).is_none()) {
        return;
    }
    job.kafka.delete_topic(&state);
    for share in 0..shares {
        let mut records: Vec<_> =
            log.iter().filter(|it| it.partition == share).map(|it| it.value.clone().unwrap()).collect();
        crate::state::rewrite(&mut records, |record| {
            if let Some(start) = find(record) {
                let last = (start + tie.len()..).find(|&at| record[at] < 128).unwrap();
                record.splice(start..=last, [0]);
            }
        });
        crate::state::plant(job, share, shares, &records);
    }
}

fn add_a_byte(row: &mut Value) {
    for field in ["up_bytes", "total_bytes"] {
        row[field] = json!(row[field].as_u64().unwrap() + 1);
    }
}

#[test]
fn it_prints_the_balance_of_hopping_and_calendar_windows_over_several_shares() {
    let windows = "window = [{ size = '1m' }, { name = 'h', size = '100s', every = '30s' }, { size = 'month' }]";
    let job = history(&format!("shares = 3\ninput.skip = [{{ type = 'beat' }}]\n{GROUPS}{windows}"));
    job.kafka.produce(&job.input, ["{bad", r#"{"type":"beat"}"#, r#"{"type":"beat"}"#]);
    job.catch_up();
    job.produce(&[record("not read yet", "10:00:00", 1)]);
    assert!(assert_clean(&job).contains("balance: read 305 = counted 302 + rejected 1 + skipped 2\n"));
}

#[test]
fn any_row_that_is_missing_repeated_or_altered_is_named() {
    let job = history(GROUPS);
    let rows = job.rows();
    forge(&job, GROUPS, &rows, |_| {});
    assert_clean(&job);
    for kind in ["usage", "correction", "top", "group", "summary"] {
        let at = rows.iter().position(|row| row.kind == kind).unwrap();
        let window = format!("difference: window \"1m\" from {}", rows[at].json["start"].as_str().unwrap());
        let named = if rows[at].subscriber.is_empty() { kind } else { &rows[at].subscriber };
        let alter =
            |rows: &mut Vec<Value>| add_a_byte(if kind == "top" { &mut rows[at]["top"][1] } else { &mut rows[at] });
        let edits: [&dyn Fn(&mut Json); 3] = [&|rows| _ = rows.remove(at), &|rows| rows.push(rows[at].clone()), &alter];
        for edit in edits {
            forge(&job, GROUPS, &rows, edit);
            audit(&job, 1, &[&window, named]);
        }
    }
}

#[test]
fn rows_that_keep_every_total_or_should_not_exist_are_named() {
    let job = history("");
    let rows = job.rows();
    let late = rows.iter().position(|row| row.kind == "correction").unwrap();
    forge(&job, "", &rows, |rows| rows[late]["subscriber"] = json!("other"));
    audit(&job, 1, &["subscriber \"late\"", "subscriber \"other\"", "2 differences"]);
    forge(&job, "", &rows, |rows| rows[late]["total_bytes"] = json!(8));
    audit(&job, 1, &["total_bytes of 8"]);
    forge(&job, "", &rows, |rows| rows.extend([json!("text"), json!({"type": "usage"})]));
    audit(&job, 1, &["not the JSON of a row", "no start and end"]);
    forge(&job, "", &rows, |rows| {
        let time = |time| json!(jiff::Timestamp::from_millisecond(at(time)).unwrap());
        rows.push(rows[late].clone());
        (rows[late]["start"], rows[late]["end"]) = (time("10:30:00"), time("10:31:00"));
    });
    audit(&job, 1, &["is not published", "1 difference"]);
}

#[test]
fn a_checkpoint_that_the_input_does_not_bear_out_is_named() {
    let job = Job::new(1);
    job.produce(&[record("A", "10:00:10", 100)]);
    job.finish();
    assert_clean(&job);
    let other = Job::new(1);
    let mut records: Vec<_> = job.kafka.read(&job.topic("state")).into_iter().map(|it| it.value.unwrap()).collect();
    crate::state::rewrite(&mut records, |record| {
        let sums = [1, b'A', 100];
        if let Some(at) = record.windows(3).position(|bytes| bytes == sums) {
            record[at + 2] = 101;
        }
    });
    crate::state::plant(&other, 0, 1, &records);
    other.configure(&format!("input.topics = ['{}']\noutput.topic = '{}'", job.input, job.topic("results")));
    audit(
        &other,
        1,
        &["running sums, subscriber \"A\": the checkpoint has up_bytes=101 total_bytes=101, and the input"],
    );
}

#[test]
fn expired_input_leaves_its_windows_unjudged_and_a_forgery_there_is_still_found() {
    let job = history("");
    job.kafka.delete_records(&job.input, 0, 150);
    let expired = ["cannot judge 2 windows \"1m\"", "cannot judge the running sums: input records have expired"];
    audit(&job, 0, &[&expired[..], &["judged 2 windows: no difference", "read 152 =", "read 302 ="]].concat());
    let rows = job.rows();
    let late = rows.iter().find(|row| row.kind == "correction").unwrap();
    forge(&job, "", &rows, |rows| rows.push(late.json.clone()));
    audit(&job, 1, &["all windows \"1m\" together, subscriber \"late\""]);
}

#[test]
fn deleted_rows_are_a_difference_unless_retention_may_have_taken_them() {
    for (retention, code, phrases) in [
        (("retention.ms", "3600000"), 0, ["rows have expired", "no difference, but the rest cannot be judged"]),
        (("retention.bytes", "1000000000"), 0, ["rows have expired", "running sums of"]),
        (("retention.ms", "-1"), 1, ["subscriber \"A\"", "has lost its start"]),
        (("retention.ms", "864000000"), 1, ["summary row is missing", "has lost its start"]),
    ] {
        let job = Job::new(1);
        job.kafka.create_topic(&job.topic("results"), 1, &[retention]);
        job.produce(&[record("A", "10:00:10", 1), record("B", "10:01:10", 1)]);
        job.finish();
        let rows = job.kafka.read(&job.topic("results"));
        let summary = rows.iter().find(|row| row.text().contains("summary")).unwrap();
        job.kafka.delete_records(&job.topic("results"), 0, summary.offset + 1);
        audit(&job, code, &phrases);
    }
}

#[test]
fn an_alert_row_that_is_missing_repeated_or_below_its_threshold_is_named() {
    let config = "alert = [{ name = 'heavy', above = '5' }]\n";
    let job = history(config);
    assert_clean(&job);
    let rows = job.rows();
    let at = rows.iter().position(|row| row.kind == "alert").unwrap();
    forge(&job, config, &rows, |rows| _ = rows.remove(at));
    audit(&job, 1, &["rows of alert \"heavy\"", "1 difference"]);
    forge(&job, config, &rows, |rows| rows.push(rows[at].clone()));
    audit(&job, 1, &["rows of alert \"heavy\"", "1 difference"]);
    forge(&job, config, &rows, |rows| rows[at]["value"] = json!(4));
    audit(&job, 1, &["below its threshold"]);
}

#[test]
fn changes_of_config_are_no_difference() {
    let job = history(GROUPS);
    let configs = [
        ("groups.b = ['136']\nwindow = [{ size = '1m', top = 2 }]", "no difference"),
        ("window = [{ size = '1m', usage_rows = false }, { size = '5m' }]", "usage_rows = false"),
        ("window = [{ name = '1m', size = '2m' }]", "not in the config"),
        ("input.skip = [{ phone = '13500000000' }]", "another layout"),
    ];
    for (hour, (config, phrase)) in (1..).zip(configs) {
        job.configure(config);
        job.produce(&traffic(hour as u64, 200, 20, at("10:00:00") + hour * HOUR..at("10:06:00") + hour * HOUR));
        job.produce(&[record("late", "10:01:30", 7)]);
        job.finish();
        audit(&job, 0, &[phrase, "no difference"]);
    }
    job.configure("");
    job.call(&["audit"]).exits(1).says(&["another layout", "config"]);
}

#[test]
fn a_gap_that_was_accepted_is_no_difference() {
    let job = history("");
    job.kafka.delete_topic(&job.input);
    job.kafka.create_topic(&job.input, 1, &[]);
    audit(&job, 0, &["replaced", "no difference"]);
    job.produce(&[record("A", "10:00:10", 1), record("A", "11:00:10", 1)]);
    job.start(&["--until-end", "--accept-gap", &job.input]).wait().succeeds();
    audit(&job, 0, &["replaced", "judged 1 window: no difference"]);
}

#[test]
fn beside_a_busy_service_it_judges_everything_and_finds_nothing() {
    for shares in [1, 3] {
        let config = "checkpoint.every = '100ms'\ntime.max_grace = '5s'\nalert = [{ name = 'any', above = '1' }]";
        let job = Job::new(3).with(&format!("shares = {shares}\n{config}"));
        let (services, feed) = (Vec::from_iter((0..shares.min(2)).map(|_| job.start(&[]))), Feed::racing(&job, 7));
        // A steady stream of corrections, so that some fall between the two looks at the output's end.
        let late = Feed::start(&job, || vec![(0, record("late", "10:00:30", 1))]);
        job.wait_for_rows(&services[0], "correction", 1);
        for _ in 0..15 {
            assert_clean(&job);
        }
        _ = (feed.stop(), late.stop());
    }
}

pub const RADIUS: &str = "input.layout = 'freeradius'\ninput.timezone = 'UTC'\n";

/// A report of a session that began at 10:00.
pub fn report(user: &str, age: i64, up: u64) -> String {
    let (status, time) = (if age == 0 { "Start" } else { "Alive" }, at("10:00:00") / 1000 + age);
    let report = json!({
        "User-Name": user, "Acct-Session-Id": "X", "Acct-Status-Type": status, "Event-Timestamp": time,
        "Acct-Session-Time": age, "Acct-Input-Octets": up,
    });
    report.to_string()
}

#[test]
fn radius_sessions_that_a_table_gives_to_other_subscribers_are_judged() {
    let config = format!("shares = 2\n{RADIUS}subscribers.file = 'table.csv'\n");
    let job = Job::new(2).with(&config);
    let table: String = (0..20).map(|user| format!("user{user},family{}\n", user % 3)).collect();
    std::fs::write(job.folder.path().join("table.csv"), format!("match,subscriber\n{table}")).unwrap();
    let reports = (0..5).flat_map(|n| (0..20).map(move |user| report(&format!("user{user}"), n * 50, n as u64 * 900)));
    job.kafka.produce(&job.input, reports);
    job.finish();
    assert!(assert_clean(&job).contains("running sums of 3 subscribers"));
    let rows = job.rows();
    forge(&job, &config, &rows, |rows| {
        let mut forged = rows.iter().find(|row| row["type"] == "usage").unwrap().clone();
        (forged["type"], forged["records"]) = (json!("correction"), json!(0));
        add_a_byte(&mut forged);
        rows.push(forged);
    });
    audit(&job, 1, &["difference: all windows \"1m\" together"]);
}

#[test]
fn radius_readings_that_came_in_another_order_are_no_difference() {
    let job = Job::new(2).with(RADIUS);
    for (partition, line) in [(0, report("A", 0, 0)), (0, report("A", 130, 900)), (1, report("A", 70, 400))] {
        let writer = job.kafka.writer(&[]);
        writer.send(&job.input, partition, line);
        writer.flush();
        job.catch_up();
    }
    audit(&job, 0, &["judged 3 windows and the running sums of 1 subscriber: no difference"]);
}

#[test]
fn duplicates_are_in_the_balance_and_a_copy_that_came_too_late_is_no_difference() {
    let job = Job::new(1).with("input.dedup = { by = [], within = '1m' }");
    let copy = record("A", "10:00:10", 100);
    job.produce(&[copy.clone(), copy.clone()]);
    job.catch_up();
    assert!(assert_clean(&job).contains("read 2 = counted 1 + rejected 0 + skipped 1"));
    for hour in 1..3 {
        job.produce(&traffic(1, 50, 5, at("10:00:00") + hour * HOUR..at("10:01:00") + hour * HOUR));
        job.catch_up();
    }
    job.produce(&[copy]);
    job.catch_up();
    assert_eq!(job.totals()["A"].records, 2);
    audit(&job, 0, &["later than `dedup.within`", "no difference"]);
}
