//! From the released build to this one, on the same topics. `scripts/upgrade-test` builds the released one.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::process::Command;

use serde_json::{Value, json};

use crate::recipes::nas;
use crate::support::naive::{Window, assert_same, totals, traffic};
use crate::support::*;

const PARTITIONS: i32 = 3;
const WINDOW: Window = Window::tumbling("6h", 6 * HOUR);

/// The feeds last three days. The upgrade comes late in a window, so that alerts have fired in it.
const TIMES: Range<i64> = FIRST_DAY..FIRST_DAY + 3 * DAY;
const FIRST_DAY: i64 = 20_000 * DAY;
const UPGRADE: i64 = FIRST_DAY + DAY + 10 * HOUR;

#[derive(Clone)]
struct Line {
    partition: i32,
    text: String,
    /// What it adds to the sums.
    record: Record,
}

/// A kind of input, with what the state has to remember of it.
struct Input {
    config: &'static str,
    table: String,
    threshold: u64,
    /// In order of time.
    lines: Vec<Line>,
    /// These are dated before the upgrade, and sent after it.
    stragglers: Vec<Line>,
    /// These are sent again after the upgrade, and must be skipped.
    copies: Vec<Line>,
}

/// Late records go to windows that the released build has closed.
fn plain() -> Input {
    let line = |(record, n): (Record, i32)| Line { partition: n % PARTITIONS, text: record.json(), record };
    let late = (0..4).map(|n| Record::new("13500000000", FIRST_DAY + n * WINDOW.size, 1));
    Input {
        config: "",
        table: String::new(),
        threshold: 5_000_000,
        lines: traffic(1, 6000, 50, TIMES).into_iter().zip(0..).map(line).collect(),
        stragglers: late.zip(0..).map(line).collect(),
        copies: Vec::new(),
    }
}

/// Each user keeps to one partition, which the released build needs for exact windows.
fn radius() -> Input {
    let users: Vec<_> = (0..150).map(|user| format!("user{user}")).collect();
    let line = |report: &nas::Report| {
        let user = users.iter().position(|user| *user == report.carried.subscriber).unwrap();
        // FreeRADIUS escapes a slash twice.
        let text = Value::from_iter(report.attributes.iter().cloned()).to_string().replace('/', r"\\\/");
        Line { partition: user as i32 % PARTITIONS, text, record: report.carried.clone() }
    };
    let reports = nas::accounting(&users, TIMES);
    let earlier = reports.iter().filter(|report| report.carried.time < UPGRADE);
    Input {
        config: "input = { layout = 'freeradius', timezone = 'UTC' }",
        table: String::new(),
        threshold: 3_000_000_000,
        lines: reports.iter().map(line).collect(),
        stragglers: earlier.step_by(3).map(|report| line(&report.resent())).collect(),
        copies: Vec::new(),
    }
}

/// The table gives half of the phones to families, and the others keep their numbers.
fn deduplicated() -> Input {
    let (mut lines, mut rows) = (Vec::new(), BTreeSet::new());
    for (mut record, id) in traffic(2, 6000, 50, TIMES).into_iter().zip(0..) {
        let mut message: Value = serde_json::from_str(&record.json()).unwrap();
        message["id"] = json!(id);
        let number = record.subscriber.parse::<u64>().unwrap() % 100;
        if number % 2 == 0 {
            let family = format!("family{}", number / 6);
            rows.insert(format!("{},{family}\n", record.subscriber));
            record.subscriber = family;
        }
        lines.push(Line { partition: id % PARTITIONS, text: message.to_string(), record });
    }
    let earlier = lines.iter().filter(|line| line.record.time < UPGRADE);
    let elsewhere = |line: &Line| Line { partition: (line.partition + 1) % PARTITIONS, ..line.clone() };
    Input {
        config: "input.dedup = { by = ['id'], within = '5d' }\nsubscribers.file = 'subscribers.csv'",
        table: format!("match,subscriber\n{}", String::from_iter(rows)),
        threshold: 5_000_000,
        copies: earlier.step_by(2).map(elsewhere).collect(),
        stragglers: Vec::new(),
        lines,
    }
}

impl Input {
    /// A pipeline that reads `topic`, or else a topic of its own.
    fn job(&self, shares: u16, topic: Option<&str>) -> Job {
        let mut job = Job::new(PARTITIONS);
        if let Some(topic) = topic {
            job.input = topic.to_owned();
        }
        fs::write(job.folder.path().join("subscribers.csv"), &self.table).unwrap();
        job.with(&format!(
            "shares = {shares}
            window = [{{ size = '6h' }}]
            alert = [{{ name = 'heavy', window = '6h', above = '{} B' }}]
            {}",
            self.threshold, self.config
        ))
    }

    fn between(&self, times: Range<i64>) -> &[Line] {
        let position = |time| self.lines.partition_point(|line| line.record.time < time);
        &self.lines[position(times.start)..position(times.end)]
    }

    /// Publishes every window, and compares all rows, the alerts and the running sums with the lines.
    fn check(&self, job: &Job, mut rows: Vec<Row>) {
        job.finish();
        rows.extend(job.rows());
        let records: Vec<_> = self.lines.iter().chain(&self.stragglers).map(|line| line.record.clone()).collect();
        assert_same("running sums", &job.totals(), &totals(&records));
        WINDOW.check(&rows, &records);

        let alerts = rows.iter().filter(|row| row.kind == "alert");
        let mut alerted: Vec<_> = alerts.map(|row| (row.start, row.subscriber.clone())).collect();
        alerted.sort();
        let heavy = WINDOW.sums(&records).into_iter().filter(|(_, usage)| usage.total() >= self.threshold);
        assert_eq!(alerted, heavy.map(|(window, _)| window).collect::<Vec<_>>());
        assert_eq!(job.rejects(), []);
        job.call(&["audit"]).succeeds();
    }
}

fn produce(job: &Job, lines: &[Line]) {
    let writer = job.kafka.writer(&[]);
    lines.iter().for_each(|line| writer.send(&job.input, line.partition, &line.text));
    writer.flush();
}

/// Like [`Job::command`], with the released binary.
fn released(job: &Job, args: &[&str]) -> Command {
    let binary =
        std::env::var("FLOWTALLY_TEST_RELEASED").expect("this test needs the released build: run scripts/upgrade-test");
    let mut command = Command::new(binary);
    command.args(job.command(args).get_args()).current_dir(&job.folder).env_clear();
    command
}

/// Starts the released build, and waits until it has closed windows and has fired alerts in an open one.
fn count_until_the_upgrade(job: &Job, input: &Input) -> Service {
    produce(job, input.between(TIMES.start..UPGRADE));
    let service = Service::start(&mut released(job, &["run"]));
    job.wait_committed(&service);
    let closed = job.wait_for_rows(&service, "summary", ((UPGRADE - FIRST_DAY) / WINDOW.size) as usize);
    let is_open = |alert: &Row| closed.iter().all(|summary| summary.start != alert.start);
    service.wait_until("an alert in an open window", || job.rows_of("alert").iter().any(is_open));
    service
}

/// Kills the released build with input in hand. With several shares it also leaves exchange messages that nobody has
/// read. A kill can come too late for that, so this tries again with further lines.
fn kill_in_mid_work(job: &Job, shares: u16, mut service: Service, lines: &[Line]) {
    let (committed, mut rest) = (job.committed() as usize, lines);
    loop {
        let (batch, after) = rest.split_at_checked(lines.len() / 5).expect("no kill came in mid-work");
        rest = after;
        let (first, second) = batch.split_at(batch.len() - 2);
        job.wait_committed(&service);
        let before = job.committed();
        produce(job, first);
        service.wait_until("a commit", || job.committed() > before);
        produce(job, second);
        service.kill();
        let has_uncommitted = (job.committed() as usize) < committed + lines.len() - rest.len();
        if has_uncommitted && (shares == 1 || has_unread_exchange_messages(job)) {
            return produce(job, rest);
        }
        service = Service::start(&mut released(job, &["run"]));
    }
}

/// Asks the released build, which refuses an export for that reason.
fn has_unread_exchange_messages(job: &Job) -> bool {
    let export = || run(&mut released(job, &["state", "export", "probe.bin"])).stderr;
    let answer =
        wait_for("the killed instance to leave", || Some(export()).filter(|said| !said.contains("is running")));
    answer.contains("on their way between shares")
}

fn upgrade_in_place(input: &Input, shares: u16) {
    let job = input.job(shares, None);
    let (killed, tried_again) = (UPGRADE + 100 * MINUTE, UPGRADE + DAY);
    let service = count_until_the_upgrade(&job, input);
    kill_in_mid_work(&job, shares, service, input.between(UPGRADE..killed));

    produce(&job, &input.stragglers);
    produce(&job, &input.copies);
    produce(&job, input.between(killed..tried_again));
    job.catch_up();

    produce(&job, input.between(tried_again..TIMES.end));
    let committed = job.committed();
    let refusal = Service::start(&mut released(&job, &["run", "--until-end"])).wait();
    refusal.exits(1).says(&["a newer flowtally wrote the checkpoint", "Run that version"]);
    assert_eq!(job.committed(), committed);
    input.check(&job, Vec::new());
}

fn upgrade_by_export(input: &Input, shares: u16, new_shares: u16) {
    let old = input.job(shares, None);
    count_until_the_upgrade(&old, input).stop();
    Service::start(&mut released(&old, &["run", "--until-end"])).wait().succeeds();
    let export = old.folder.path().join("state.bin");
    run(&mut released(&old, &["state", "export", export.to_str().unwrap()])).succeeds();

    let new = input.job(new_shares, Some(&old.input));
    new.call(&["state", "import", export.to_str().unwrap()]).succeeds();
    produce(&new, &input.stragglers);
    produce(&new, &input.copies);
    produce(&new, input.between(UPGRADE..TIMES.end));
    input.check(&new, old.rows());
}

#[test]
fn a_released_checkpoint_takes_only_the_output_topic_that_has_its_rows() {
    let (job, stranger) = (Job::new(1), Job::new(1));
    let records = [Record::new("A", at("10:00:10"), 100), Record::new("A", at("10:00:20"), 9000)];
    job.produce(&records[..1]);
    Service::start(&mut released(&job, &["run", "--until-end", "--close-windows"])).wait().succeeds();
    stranger.produce(&records);
    stranger.finish();
    job.produce(&records[1..]);

    job.kafka.create_topic(&job.topic("empty"), 1, &[]);
    for topic in [job.topic("missing"), job.topic("empty"), stranger.topic("results")] {
        job.configure(&format!("output.topic = '{topic}'"));
        job.start(&["--until-end"]).wait().exits(1).says(&[&topic, "does not hold the rows"]);
        assert!(job.call(&["check"]).exits(1).stdout.contains("does not hold the rows"));
    }
    job.configure("");
    job.finish_and_check(&records);
    job.configure(&format!("output.topic = '{}'", job.topic("empty")));
    job.start(&["--until-end"]).wait().exits(1).says(&["publishes to topic"]);
}

#[test]
fn windows_and_alerts_go_on_with_one_share() {
    upgrade_in_place(&plain(), 1);
}

#[test]
fn windows_and_alerts_go_on_with_three_shares() {
    upgrade_in_place(&plain(), 3);
}

#[test]
fn windows_and_alerts_go_on_from_an_export() {
    upgrade_by_export(&plain(), 1, 2);
}

#[test]
fn sessions_go_on_with_one_share() {
    upgrade_in_place(&radius(), 1);
}

#[test]
fn sessions_go_on_with_three_shares() {
    upgrade_in_place(&radius(), 3);
}

#[test]
fn sessions_go_on_from_an_export() {
    upgrade_by_export(&radius(), 3, 1);
}

#[test]
fn copies_are_still_known_with_one_share() {
    upgrade_in_place(&deduplicated(), 1);
}

#[test]
fn copies_are_still_known_with_three_shares() {
    upgrade_in_place(&deduplicated(), 3);
}

#[test]
fn copies_are_still_known_from_an_export() {
    upgrade_by_export(&deduplicated(), 2, 3);
}
