//! When windows close, on real clocks. Live tests use windows of seconds, so that they take seconds.
//!
//! None asserts how soon a row comes. Each sets up the case so that, with the rule broken, it would never come.

use super::{BRISK, brief, record};
use crate::support::naive::{Window, traffic};
use crate::support::proxy::Proxy;
use crate::support::*;

const SHORT: Window = Window::tumbling("2s", 2 * SECOND);

fn live(partitions: i32, idle: &str) -> Job {
    Job::new(partitions).with(&format!("{BRISK}time = {{ grace = '1s', idle = '{idle}' }}\n[[window]]\nsize = '2s'"))
}

fn live_feed(job: &Job) -> Feed {
    Feed::start(job, || vec![(0, Record::new("live", now(), 1))])
}

#[test]
fn a_lone_record_is_published_once_though_nothing_follows_it() {
    let job = live(1, "2s");
    let service = job.start(&[]);
    service.wait_ready();
    let records = [Record::new("A", now(), 100)];
    job.produce(&records);
    let summary = &job.wait_for_rows(&service, "summary", 1)[0];
    assert!(summary.written >= summary.end + SECOND, "it did not wait for the grace");
    service.stop();
    job.finish();
    SHORT.check(&job.rows(), &records);
}

#[test]
fn a_partition_that_never_had_a_record_holds_no_window_back() {
    let job = live(2, "2s");
    let (service, feed) = (job.start(&[]), live_feed(&job));
    job.wait_for_rows(&service, "summary", 3);
    let records = feed.stop();
    service.stop();
    job.finish();
    SHORT.check(&job.rows(), &records);
}

#[test]
fn a_window_waits_for_a_partition_that_is_slow_to_fetch() {
    let broker = Broker::start(&[]);
    let proxy = Proxy::to(&broker);
    let job =
        Job::on(&broker.kafka(), 2).with(&format!("{BRISK}time.idle = '1s'\ninput.skip = [{{ type = 'heartbeat' }}]"));
    let mut records = traffic(1, 100, 5, at("10:00:00")..at("10:05:00"));
    job.produce_to(0, &records);
    // One batch a fetch: B comes several times `idle` after the other partition has been read to its end.
    let writer = job.kafka.writer(&[("batch.num.messages", "1")]);
    (0..100).for_each(|_| writer.send(&job.input, 1, r#"{"type":"heartbeat"}"#));
    records.push(record("B", "10:00:20", 50));
    writer.send(&job.input, 1, records[100].json());
    writer.flush();
    proxy.delay_fetches(50);

    let service = job.start(&["-b", &proxy.address(), "-X", "max.partition.fetch.bytes=1"]);
    job.wait_committed(&service);
    service.stop();
    let rows = job.finish_and_check(&records);
    assert!(brief(&rows, "usage").contains(&(at("10:00:00"), "B", 50)));
}

#[test]
fn a_record_for_a_published_window_is_a_correction_after_a_restart_too() {
    let job = Job::new(1).with(BRISK);
    let mut records = vec![record("A", "10:00:10", 100)];
    records.extend(vec![record("B", "10:02:00", 1); 31]);
    job.produce(&records);
    let service = job.start(&[]);
    job.wait_for_rows(&service, "summary", 1);
    service.kill();

    records.push(record("A", "10:00:30", 7));
    job.produce(&records[32..]);
    let rows = job.finish_and_check(&records);
    assert_eq!(brief(&rows, "usage")[0], (at("10:00:00"), "A", 100));
    assert_eq!(brief(&rows, "correction"), [(at("10:00:00"), "A", 7)]);
}

#[test]
fn last_years_records_close_last_years_windows() {
    let job = Job::new(2).with(BRISK);
    let start = (now() - 365 * DAY) / HOUR * HOUR;
    let records = traffic(1, 5000, 50, start..start + 10 * MINUTE);
    job.produce(&records);
    let service = job.start(&[]);
    job.wait_for_rows(&service, "summary", 9);
    service.stop();
    assert_eq!(brief(&job.finish_and_check(&records), "correction"), []);
}

#[test]
fn every_spelling_of_a_time_lands_in_the_same_window() {
    let job = Job::new(1);
    let seconds = at("10:00:59") / SECOND;
    let mut spellings = ["", "999", "999999", "999999999"].map(|more| format!("{seconds}{more}")).to_vec();
    spellings.extend([r#""2024-05-06T10:00:59.999Z""#, r#""2024-05-06T18:00:59+08:00""#].map(String::from));
    let lines = spellings.iter().map(|ts| format!(r#"{{"ts":{ts},"phone":"A","up_bytes":1,"down_bytes":0}}"#));
    job.kafka.produce(&job.input, lines);
    job.finish_and_check(&vec![record("A", "10:00:59", 1); 6]);
}

#[test]
fn a_record_from_the_future_is_booked_when_kafka_got_it() {
    let job = Job::new(1);
    job.produce(&[Record::new("A", now() + 400 * DAY, 5)]);
    let arrived = job.kafka.read(&job.input)[0].timestamp;
    job.finish_and_check(&[Record::new("A", arrived, 5)]);
}

#[test]
fn grace_is_learned_from_a_feed_that_sends_shuffled_batches() {
    let job = Job::new(2).with("checkpoint.every = '100ms'");
    let service = job.start(&[]);
    let (mut rng, mut records) = (fastrand::Rng::with_seed(1), Vec::new());
    for minute in 0..30 {
        let end = at("10:00:00") + minute * MINUTE;
        let mut batch = traffic(minute as u64, 1000, 50, end - 5 * MINUTE..end);
        rng.shuffle(&mut batch);
        job.produce(&batch);
        job.wait_committed(&service);
        records.extend(batch);
    }
    let closed = job.wait_for_rows(&service, "summary", 20);
    assert!(closed.iter().any(|row| row.start >= at("10:14:00")));
    assert!(service.metric("flowtally_grace_seconds", &[]) > 60.0);
    service.stop();

    let rows = job.finish_and_check(&records);
    let learned = |kind: &str| -> u64 {
        rows.iter().filter(|row| row.kind == kind && row.start >= at("10:08:00")).map(|row| row.usage.records).sum()
    };
    assert!(learned("correction") * 50 < learned("usage"), "{} corrections", learned("correction"));
}

#[test]
fn a_busy_partition_with_a_wrong_clock_holds_no_window_back() {
    let job = live(3, "1h");
    let service = job.start(&[]);
    let feed = Feed::start(&job, || {
        let (yesterday, epoch) = (Record::new("yesterday", now() - DAY, 1), Record::new("epoch", 0, 1));
        vec![(0, Record::new("live", now(), 1)), (1, yesterday), (2, epoch)]
    });
    service.wait_ready();
    service.wait_until("live windows", || job.rows_of("usage").iter().filter(|r| r.subscriber == "live").count() >= 3);
    let records = feed.stop();
    service.stop();
    job.finish();
    SHORT.check(&job.rows(), &records);
}

#[test]
fn a_backlog_after_an_outage_gives_ordinary_windows_but_for_the_one_that_was_cut() {
    let job = live(1, "1s");
    let (service, feed) = (job.start(&[]), live_feed(&job));
    job.wait_for_rows(&service, "summary", 1);
    let mut records = feed.stop();
    let cut = records.last().unwrap().time;
    service.wait_until("the cut window", || job.rows_of("summary").iter().any(|row| row.end > cut));
    pause(cut + 10 * SECOND - now());

    let backlog = traffic(1, 1000, 5, cut..cut + 10 * SECOND);
    job.produce(&backlog);
    records.extend(backlog);
    service.wait_until("the backlog", || job.rows_of("summary").iter().any(|row| row.end >= cut + 10 * SECOND));
    service.stop();
    job.finish();
    let rows = job.rows();
    SHORT.check(&rows, &records);
    assert!(brief(&rows, "correction").iter().all(|(start, ..)| *start <= cut));
}

#[test]
fn a_replay_that_must_pause_its_leading_partitions_still_ends_exactly() {
    let job = Job::new(2).with("checkpoint.every = '100ms'\nlimits.replay_entries = 2000");
    let (dense, sparse) = (at("10:00:00")..at("10:20:00"), at("10:00:00")..at("14:00:00"));
    let (dense, sparse) = (traffic(1, 200_000, 500, dense), traffic(2, 30_000, 500, sparse));
    job.produce_to(0, &dense);
    job.produce_to(1, &sparse);
    job.start(&["--until-end", "-X", "max.partition.fetch.bytes=20000"]).wait().succeeds();
    assert_eq!(brief(&job.finish_and_check(&[dense, sparse].concat()), "correction"), []);
}
