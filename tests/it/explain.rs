//! `flowtally explain`: the committed records behind a total, each with its place.

use serde_json::{Value, json};

use crate::audit::{RADIUS, report};
use crate::support::*;

fn time(time: &str) -> String {
    jiff::Timestamp::from_millisecond(at(time)).unwrap().to_string()
}

#[test]
fn it_lists_committed_records_in_order_of_time_from_every_share() {
    let job = Job::new(2).with("shares = 2");
    let record = |subscriber, time, bytes| Record::new(subscriber, at(time), bytes);
    job.produce_to(0, &[record("B", "10:00:00", 1), record("A", "10:02:00", 30), record("A", "10:00:00", 10)]);
    job.produce_to(1, &[record("A", "10:01:00", 20)]);
    job.catch_up();
    job.produce(&[record("A", "10:00:01", 999)]);

    let line = |when, partition, offset, up| {
        format!("{}\t{}\t{partition}\t{offset}\t0\t0\t{up}\t0\t{up}\n", time(when), job.input)
    };
    let lines = [line("10:00:00", 0, 2, 10), line("10:01:00", 1, 0, 20), line("10:02:00", 0, 1, 30)];
    assert_eq!(job.call(&["explain", "A"]).succeeds().says(&["listed 3 records with 60 bytes"]).stdout, lines.concat());
    let (from, to) = (time("10:01:00"), time("10:02:00"));
    assert_eq!(job.call(&["explain", "A", "--from", &from, "--to", &to]).succeeds().stdout, lines[1]);
    job.call(&["explain", "A", "--from", &to, "--to", &from]).exits(2).says(&["is not before"]);
    assert!(
        job.call(&["explain", "B", "--format", "csv"]).stdout.starts_with("time,topic,partition,offset,up_packets")
    );

    job.kafka.delete_records(&job.input, 0, 2);
    assert_eq!(job.call(&["explain", "A"]).succeeds().says(&["have expired"]).stdout, lines[..2].concat());
}

#[test]
fn radius_reports_are_listed_with_what_each_added() {
    let job = Job::new(1).with(RADIUS);
    job.kafka.produce(&job.input, [report("A", 0, 0), report("A", 60, 700), report("B", 0, 0), report("A", 120, 900)]);
    job.catch_up();
    let found = job.call(&["explain", "A", "--format", "json"]).succeeds().stdout;
    let rows = found.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(
        Value::from_iter(rows.map(|row| json!([row["offset"], row["up_bytes"]]))),
        json!([[0, 0], [1, 700], [3, 200]])
    );
}
