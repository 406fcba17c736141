//! One instance that is killed, stopped and started again.

use rdkafka::producer::Producer;

use super::{BRISK, five_minutes};
use crate::support::naive::{Window, totals, traffic};
use crate::support::*;

#[test]
fn twenty_kills_in_mid_work_lose_and_repeat_nothing() {
    let job = Job::new(4).with(BRISK);
    let one_byte = |n: i64| Record::new(&format!("137{:08}", n * 7919 % 3000), at("10:00:00") + n * 12, 1);
    let records: Vec<_> = (0..300_000).map(one_byte).collect();
    job.catch_up();
    let downstream = job.kafka.tail(&job.topic("results"));
    let (writer, mut rng) = (job.kafka.writer(&[]), fastrand::Rng::with_seed(1));
    let mut written = 0;
    let mut write = |count: usize| {
        assert!(written + count <= records.len(), "too few kills landed in mid-work");
        (written..written + count).for_each(|n| writer.send(&job.input, n as i32 % 4, records[n].json()));
        writer.flush();
        written += count;
        written
    };

    // A kill counts only if that process had committed before, and died with input that it had not.
    let (mut landed, mut end) = (0, 0);
    while landed < 20 {
        let service = job.start(&[]);
        write(2000);
        job.wait_committed(&service);
        for _ in 0..rng.u32(1..4) {
            pause(rng.i64(0..150));
            end = write(1500);
        }
        pause(rng.i64(0..40));
        service.kill();
        landed += u32::from(job.committed() < end as i64);
    }
    write(records.len() - end);

    let rows = job.finish_and_check(&records);
    wait_until("the downstream reader", || downstream.count() >= rows.len());
    Window::DEFAULT.check(&Row::parse_all(&downstream.messages()), &records);
    assert_eq!(job.totals().values().map(Usage::total).sum::<u64>(), 300_000);
}

#[test]
fn a_kill_in_the_middle_of_a_large_close_publishes_each_row_once() {
    let job = Job::new(2).with(BRISK);
    let mut records: Vec<_> = (0..300_000).map(|n| Record::new(&format!("137{n:08}"), at("10:00:10"), n)).collect();
    job.produce(&records);
    job.catch_up();
    records.extend(vec![Record::new("next", at("10:02:00"), 1); 100]);
    job.produce(&records[300_000..]);

    let written = || job.kafka.offsets(&job.topic("results")).iter().map(|(_, end)| end).sum::<i64>();
    let (before, service) = (written(), job.start(&[]));
    service.wait_until("the first rows", || written() > before + 1000);
    service.kill();
    job.finish_and_check(&records);
}

#[test]
fn sigterm_commits_what_was_read_and_exits_0() {
    let job = Job::new(2).with(BRISK);
    let feed = Feed::racing(&job, 1);
    for signal in ["TERM", "INT"] {
        let service = job.start(&[]);
        job.wait_progress(&service);
        let counted = service.metric("flowtally_records_total", &[r#"outcome="counted""#]);
        service.signal(signal);
        service.wait().succeeds();
        assert!(job.committed() >= counted as i64);
    }
    job.finish_and_check(&feed.stop());
}

#[test]
fn restarts_without_input_publish_nothing() {
    let job = Job::new(2).with(BRISK);
    let records = five_minutes(2000);
    job.produce(&records);
    let rows = job.finish_and_check(&records);
    for _ in 0..3 {
        let service = job.start(&[]);
        service.wait_ready();
        pause(SECOND);
        service.kill();
    }
    assert_eq!(job.finish_and_check(&records), rows);
}

#[test]
fn an_idle_service_stops_committing() {
    let job = Job::new(2).with(&format!("{BRISK}time.idle = '1s'"));
    job.produce(&five_minutes(100));
    let service = job.start(&[]);
    job.wait_committed(&service);
    service.wait_until("ten intervals without a commit", || {
        let before = job.kafka.offsets(&job.topic("state"));
        pause(2 * SECOND);
        job.kafka.offsets(&job.topic("state")) == before
    });
}

#[test]
fn a_restore_reads_past_a_transaction_left_open_on_the_state_topic() {
    let job = Job::new(1).with(BRISK);
    let records = five_minutes(2000);
    let service = job.start(&[]);
    job.produce(&records[..1000]);
    job.wait_committed(&service);

    let stranger = job.kafka.writer(&[("transactional.id", &unique("stranger"))]);
    stranger.producer.init_transactions(PATIENCE).unwrap();
    stranger.producer.begin_transaction().unwrap();
    stranger.send(&job.topic("state"), 0, "never committed");
    stranger.flush();
    job.produce(&records[1000..]);
    job.wait_committed(&service);
    service.kill();

    // Until the abort, a `read_committed` reader sees the log end before the second thousand.
    let service = job.start(&[]);
    pause(6 * SECOND);
    stranger.producer.abort_transaction(PATIENCE).unwrap();
    service.wait_ready();
    service.stop();
    job.finish_and_check(&records);
}

#[test]
fn the_checkpoints_size_follows_the_state_and_not_its_age() {
    let job = Job::new(2).with("checkpoint.every = '100ms'\n[[window]]\nsize = 'month'");
    let service = job.start(&[]);
    let size = || job.kafka.read(&job.topic("state")).iter().flat_map(|m| &m.value).map(Vec::len).sum::<usize>();
    let (mut records, mut sizes) = (Vec::new(), Vec::new());
    for round in 0..40 {
        let batch = traffic(round, 20_000, 20_000, at("10:00:00")..at("10:01:00"));
        job.produce(&batch);
        job.wait_committed(&service);
        records.extend(batch);
        sizes.push(size());
    }
    let (young, old) = (sizes[..12].iter().max().unwrap(), sizes[30..].iter().min().unwrap());
    assert!(*old < young * 3 / 2, "bytes in the state topic, round by round: {sizes:?}");
    service.kill();
    job.catch_up();
    assert_eq!(job.totals(), totals(&records));
}
