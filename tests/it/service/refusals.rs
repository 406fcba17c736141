//! Where going on could give wrong sums, it stops, says why, and publishes nothing.

use super::{BRISK, five_minutes, record};
use crate::support::*;

/// Asserts that the service stops by itself with these words, and without a new row.
#[track_caller]
fn refuses(job: &Job, phrases: &[&str]) {
    let rows = || if job.kafka.topics().contains(&job.topic("results")) { job.rows() } else { Vec::new() };
    let before = rows();
    let finished = job.start(&[]).wait().says(phrases);
    assert!(matches!(finished.code, Some(1 | 2)), "{finished:?}");
    assert_eq!(rows(), before);
}

/// A job with several commits behind it and more to read.
fn under_way() -> Job {
    let job = Job::new(2).with(BRISK);
    for part in five_minutes(900).chunks(300) {
        job.catch_up();
        job.produce(part);
    }
    job
}

#[test]
fn a_missing_input_topic_is_named_and_never_created() {
    let broker = Broker::start(&["auto.create.topics.enable=true"]);
    let job = Job::on(&broker.kafka(), 1).with("input.topics = ['trafic']");
    job.start(&["--until-end"]).wait().exits(1).says(&["trafic"]);
    assert!(!job.kafka.topics().contains("trafic"));

    // Nor may a look-up create the state topic with the broker's retention, which the next start would refuse.
    job.configure("");
    job.call(&["totals"]);
    let records = five_minutes(10);
    job.produce(&records);
    job.catch_up();
    job.finish_and_check(&records);
}

#[test]
fn a_state_topic_that_could_lose_records_is_refused() {
    for (setting, value) in
        [("cleanup.policy", "compact"), ("retention.ms", "86400000"), ("retention.bytes", "1000000")]
    {
        let job = Job::new(1);
        let mut settings = vec![("retention.ms", "-1")];
        settings.retain(|(name, _)| *name != setting);
        settings.push((setting, value));
        job.kafka.create_topic(&job.topic("state"), 1, &settings);
        refuses(&job, &[&job.topic("state"), setting]);
    }
}

#[test]
fn a_lost_checkpoint_is_refused_rather_than_publishing_everything_again() {
    let job = under_way();
    job.kafka.delete_topic(&job.topic("state"));
    refuses(&job, &["checkpoint", &job.name]);
}

#[test]
fn a_second_feed_under_the_same_name_is_refused() {
    let job = under_way();
    let other = unique("other");
    job.kafka.create_topic(&other, 1, &[]);
    job.configure(&format!("input.topics = ['{other}']"));
    refuses(&job, &[&job.input, "name"]);
}

#[test]
fn a_wrong_layout_is_refused_at_the_first_start_and_costs_no_record() {
    let job = Job::new(2).with("input.layout = 'access-log'");
    let records = five_minutes(300);
    job.produce(&records);
    refuses(&job, &["layout"]);
    job.configure("");
    job.finish_and_check(&records);
    assert_eq!(job.rejects(), []);
}

#[test]
fn a_checkpoint_whose_beginning_was_deleted_is_refused() {
    let job = under_way();
    let last = job.kafka.read(&job.topic("state")).pop().unwrap();
    job.kafka.delete_records(&job.topic("state"), 0, last.offset);
    refuses(&job, &["damaged"]);
}

#[test]
fn a_checkpoint_with_a_foreign_or_repeated_record_is_refused() {
    for repeated in [false, true] {
        let job = under_way();
        let state = job.topic("state");
        let writer = job.kafka.writer(&[]);
        let log = job.kafka.read(&state);
        let copy = &log[log.len() - 1];
        let mut record = rdkafka::producer::BaseRecord::to(&state).payload(b"typed into the wrong topic".as_slice());
        if repeated {
            (record.key, record.payload) = (copy.key.as_deref(), copy.value.as_deref());
        }
        writer.send_record(record);
        writer.flush();
        refuses(&job, &["damaged"]);
    }
}

#[test]
fn the_size_limit_stops_it_before_it_commits_and_a_higher_one_goes_on() {
    let job = Job::new(1).with("limits.entries = 100");
    let records = five_minutes(2000);
    job.produce(&records);
    refuses(&job, &["entries", "100"]);
    job.configure("");
    job.finish_and_check(&records);
}

#[test]
fn a_changed_number_of_shares_is_refused_with_the_steps() {
    let job = under_way();
    job.configure("shares = 2");
    refuses(&job, &["shares", "state export"]);
}

#[test]
fn a_wrong_layout_on_a_slow_feed_is_refused_and_says_what_was_committed() {
    let job = Job::new(1);
    job.kafka.produce(&job.input, ["13700000001 1 2"; 60]);
    job.catch_up();
    job.kafka.produce(&job.input, ["13700000001 1 2"; 60]);
    for _ in 0..2 {
        refuses(&job, &["the first 120 records", "60 are on the rejects topic"]);
    }
}

#[test]
fn a_share_whose_own_first_records_are_bad_goes_on_if_the_feed_is_good() {
    for (good, bad) in [(0, 1), (1, 0)] {
        let (job, records) = (Job::new(2).with("shares = 2"), [record("A", "10:00:10", 1)]);
        job.produce_to(good, &records);
        job.catch_up();
        let writer = job.kafka.writer(&[]);
        writer.send(&job.input, bad, "bad\n".repeat(150));
        writer.flush();
        job.finish_and_check(&records);
        assert_eq!(job.rejects().len(), 150);
    }
}

#[test]
fn a_run_that_is_stopped_before_its_end_does_not_report_success() {
    let job = Job::new(1);
    let owner = job.start(&[]);
    owner.wait_ready();
    let waiting = job.start(&["--until-end"]);
    waiting.wait_for_log("live page");
    waiting.signal("TERM");
    waiting.wait().exits(1).says(&["stopped before the end", "run it again"]);
}

#[test]
fn a_record_with_neither_a_time_nor_a_timestamp_is_rejected_as_the_audit_expects() {
    let job = Job::new(1);
    let writer = job.kafka.writer(&[]);
    let record = br#"{"phone":"1","up_bytes":1,"down_bytes":1}"#;
    writer.send_record(rdkafka::producer::BaseRecord::to(&job.input).payload(&record[..]).timestamp(-1));
    writer.flush();
    job.finish().says(&["0 counted, 1 rejected"]);
    job.call(&["audit"]).succeeds();
}
