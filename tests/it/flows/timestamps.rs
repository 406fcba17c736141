//! Kafka timestamps that are no times, and records that are booked at theirs.

use rdkafka::producer::BaseRecord;

use super::wait_for_health;
use crate::support::*;

/// A job whose input has these messages and timestamps. Retention would take those of 1970 at once, so it has none.
fn stamped(messages: &[(String, i64)]) -> Job {
    let mut job = Job::new(1);
    job.input = job.topic("stamped");
    job.kafka.create_topic(&job.input, 1, &[("retention.ms", "-1")]);
    job.configure("");
    let writer = job.kafka.writer(&[]);
    for (value, timestamp) in messages {
        writer.send_record(BaseRecord::to(&job.input).payload(value.as_bytes()).timestamp(*timestamp));
    }
    writer.flush();
    job
}

#[test]
fn a_timestamp_in_seconds_moves_no_record_and_dates_none() {
    let (record, seconds) = (Record::new("A", at("10:00:00"), 5), at("10:00:00") / SECOND);
    let timeless = r#"{"phone":"B","up_bytes":1,"down_bytes":0}"#.to_owned();
    let job = stamped(&[(record.json(), seconds), (record.json(), 1), (timeless, seconds)]);
    job.finish_and_check(&[record.clone(), record]);
    assert_eq!(job.rejects().len(), 1);
    assert!(job.call(&["audit"]).succeeds().stdout.contains("no difference"));
}

#[test]
fn a_start_at_a_time_is_refused_where_kafka_cannot_find_it() {
    let record = Record::new("A", at("10:00:00"), 5);
    let job = stamped(&[(record.json(), at("10:00:00") / SECOND)]).with("input.start = '2024-05-06T09:00:00Z'");
    job.start(&["--until-end"]).wait().exits(1).says(&["no time in milliseconds", "earliest"]);
    job.configure("");
    job.finish_and_check(&[record]);
}

#[test]
fn records_that_are_booked_at_another_time_show_in_health() {
    let job = Job::new(1);
    job.produce(&[Record::new("A", now() + 8 * HOUR, 5), Record::new("A", now(), 5)]);
    let service = job.start(&[]);
    service.wait_ready();
    wait_for_health(&service, "warning", "1 record dated over an hour ahead");
}
