//! Whatever makes a bill short or late shows in health, in a metric, and beside the bill.

use rdkafka::producer::{BaseRecord, Producer};

use crate::audit::{RADIUS, report};
use crate::http::LONG_WINDOW;
use crate::support::*;

const DAYS: &str = "checkpoint.every = '200ms'\n[[window]]\nname = 'day'\nsize = 'day'\n";

/// Waits until the health has this level and phrase.
#[track_caller]
fn wait_for_health(service: &Service, level: &str, phrase: &str) {
    service.wait_until(&format!("{level}: {phrase}"), || {
        let health = &service.json("/api/v1/status")["health"];
        health["level"] == level && health["text"].as_str().unwrap().contains(phrase)
    });
}

#[track_caller]
fn bill(job: &Job, time: i64) -> Finished {
    let time = jiff::Timestamp::from_millisecond(time).unwrap().to_string();
    job.call(&["totals", "--window", "day", "--at", &time]).succeeds()
}

fn produce_at(job: &Job, timestamp: i64, values: impl IntoIterator<Item = String>) {
    let writer = job.kafka.writer(&[]);
    for value in values {
        writer.send_record(BaseRecord::to(&job.input).payload(value.as_bytes()).timestamp(timestamp));
    }
    writer.flush();
}

fn upstream(job: &Job) -> Writer {
    let writer = job.kafka.writer(&[("transactional.id", &unique("upstream")), ("transaction.timeout.ms", "600000")]);
    writer.producer.init_transactions(PATIENCE).unwrap();
    writer
}

#[test]
fn an_open_transaction_shows_everywhere_and_holds_its_window() {
    let job = Job::new(1).with("time = { grace = '1s', idle = '1s' }\n[[window]]\nname = 'day'\nsize = '2s'");
    let (writer, record) = (upstream(&job), Record::new("A", now(), 1));
    job.produce(std::slice::from_ref(&record));
    writer.producer.begin_transaction().unwrap();
    writer.send(&job.input, 0, record.json());
    writer.flush();
    job.produce(&vec![record.clone(); 50_000]);

    let service = job.start(&[]);
    wait_for_health(&service, "error", "an open transaction holds back 50001 messages");
    assert_eq!(service.metric("flowtally_lag_records", &[]), 50_001.0);
    assert_eq!(service.metric("flowtally_blocked_records", &[]), 50_001.0);
    bill(&job, record.time).says(&["too low", "open transaction", &job.input]);
    service.stop();
    job.start(&["--until-end", "--close-windows"]).wait().exits(1).says(&["open transaction", "50001"]);
    assert_eq!(job.rows().len(), 0);

    let service = job.start(&[]);
    writer.producer.commit_transaction(PATIENCE).unwrap();
    assert_eq!(job.wait_for_rows(&service, "usage", 1)[0].usage.up_bytes, 50_002);
    wait_for_health(&service, "ok", "up to date");
    assert!(!bill(&job, record.time).stderr.contains("too low"));
}

#[test]
fn an_ordinary_transactional_producer_raises_no_alarm() {
    let job = Job::new(1).with("time.grace = '1s'\n[[window]]\nsize = '2s'");
    let (writer, service) = (upstream(&job), job.start(&[]));
    service.wait_ready();
    let transaction = || {
        writer.producer.begin_transaction().unwrap();
        for _ in 0..10 {
            (0..5).for_each(|_| writer.send(&job.input, 0, Record::new("A", now(), 1).json()));
            writer.flush();
            pause(100);
        }
        writer.producer.commit_transaction(PATIENCE).unwrap();
    };
    std::thread::scope(|scope| {
        let producer = scope.spawn(|| (0..14).for_each(|_| transaction()));
        while !producer.is_finished() {
            assert_eq!(service.json("/api/v1/status")["health"]["level"], "ok");
            assert!(!job.call(&["totals"]).succeeds().stderr.contains("too low"));
        }
    });
    assert!(!job.rows_of("summary").is_empty() && !service.stop().stderr.contains("open transaction"));
    job.finish();
    assert_eq!(job.totals()["A"].up_bytes, 700);
}

#[test]
fn a_feed_that_is_no_longer_understood_is_an_error_and_its_bill_says_so() {
    let job = Job::new(1).with(DAYS);
    let (before, then) = (now() - 4 * DAY, now() - 2 * DAY);
    produce_at(&job, before, [Record::new("A", before, 1).json()]);
    produce_at(&job, then, vec![Record::new("A", then, 1).json(); 5000]);
    produce_at(&job, then + 1, vec!["A,1,2,3".to_owned(); 20]);
    // The second run has rejected nothing itself.
    for _ in 0..2 {
        let service = job.start(&[]);
        wait_for_health(&service, "error", "the last 20 records were all rejected");
        assert_eq!(service.metric("flowtally_rejected_in_a_row", &[]), 20.0);
        service.stop();
    }
    bill(&job, then).says(&["too low", "20 records rejected", &job.topic("rejects")]);
    job.call(&["totals", "A"]).succeeds().says(&["20 records rejected"]);
    assert!(!bill(&job, before).stderr.contains("rejected"));
    assert!(job.rejects().iter().all(|reject| reject.timestamp == then + 1));

    job.produce(&[Record::new("A", now(), 1)]);
    wait_for_health(&job.start(&[]), "ok", "up to date");
}

#[test]
fn the_rejects_of_a_backfill_show_in_the_bills_of_its_time() {
    let job = Job::new(1).with(&format!("shares = 2\n{DAYS}"));
    job.produce(&[Record::new("A", at("10:00:00") - DAY, 1), Record::new("A", at("10:00:00"), 1)]);
    job.catch_up();
    job.kafka.produce(&job.input, ["A,1,2,3"]);
    job.finish();
    bill(&job, at("10:00:00")).says(&["1 record rejected"]);
    assert!(!bill(&job, at("10:00:00") - DAY).stderr.contains("rejected"));
}

#[test]
fn a_timestamp_that_the_rejects_topic_would_refuse_or_expire_stays_in_a_header() {
    for setting in ["message.timestamp.before.max.ms", "retention.ms"] {
        let (job, then) = (Job::new(1), now() - 2 * DAY);
        job.kafka.create_topic(&job.topic("rejects"), 1, &[(setting, "86400000")]);
        produce_at(&job, then, ["{bad".to_owned()]);
        job.catch_up();
        let reject = &job.rejects()[0];
        assert!(reject.timestamp > then + DAY && reject.headers["flowtally.timestamp"] == then.to_string());
    }
}

#[test]
fn a_state_near_its_limit_is_a_warning() {
    let job = Job::new(1).with(&format!("limits.entries = 20000\n{LONG_WINDOW}"));
    // Each subscriber takes two entries, and the window's 256 slices take four each.
    let records = Vec::from_iter((0..8500).map(|n| Record::new(&format!("137{n:08}"), now(), 1)));
    job.produce(&records[..5000]);
    let service = job.start(&[]);
    job.wait_committed(&service);
    wait_for_health(&service, "ok", "up to date");
    job.produce(&records[5000..]);
    wait_for_health(&service, "warning", "`[limits] entries`");
    job.call(&["totals"]).succeeds().says(&["`[limits] entries`"]);
}

#[test]
fn a_bill_names_records_that_were_booked_at_another_time() {
    let (job, then) = (Job::new(1).with(DAYS), now() - 2 * DAY);
    produce_at(&job, then, [Record::new("A", then + 400 * DAY, 5).json()]);
    job.produce(&[Record::new("A", then + DAY, 1)]);
    job.catch_up();
    bill(&job, then).says(&["1 record dated over an hour ahead"]);
    assert!(!bill(&job, then + DAY).stderr.contains("ahead"));
}

#[test]
fn a_bill_names_records_that_were_counted_with_a_stale_table() {
    let job = Job::new(1).with(&format!("subscribers.file = 'table.csv'\n{DAYS}"));
    let write = |text| std::fs::write(job.folder.path().join("table.csv"), text).unwrap();
    write("subscriber,match\nann,1370\n");
    let (service, time) = (job.start(&[]), now());
    job.produce(&[Record::new("1370", time - DAY, 1)]);
    job.wait_committed(&service);
    write("nonsense\n");
    wait_for_health(&service, "warning", "last good subscriber table");
    job.produce(&[Record::new("1370", time, 1)]);
    job.wait_committed(&service);
    write("subscriber,match\nann,1370\n");
    bill(&job, time).says(&["1 record counted with a stale subscriber table"]);
    assert!(!bill(&job, time - DAY).stderr.contains("stale"));
}

#[test]
fn the_sums_name_the_bytes_that_radius_sessions_had_used_before() {
    let job = Job::new(1).with(RADIUS);
    job.kafka.produce(&job.input, [report("ann", 90_000, 5000), report("ann", 90_060, 5100)]);
    job.finish();
    job.call(&["totals"]).succeeds().says(&["up to 5,000 bytes", "radius.from_zero"]);
}

#[test]
fn a_standby_is_ready_so_that_a_rolling_update_ends() {
    let job = Job::new(1);
    let instances = [job.start(&[]), job.start(&[])];
    wait_until("one to count and one to stand by, both ready", || {
        let mut answers = instances.each_ref().map(|instance| instance.get("/-/ready"));
        answers.sort();
        answers == [(200, "ready\n".into()), (200, "ready: standby\n".into())]
    });
}
