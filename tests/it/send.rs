//! `flowtally send`, on real Kafka.

use std::io::Write;
use std::process::Stdio;

use crate::sum::{Desk, gzip, utf16};
use crate::support::*;

/// Sends the folder's `in` to a new topic, and returns what is on it if it came to exist.
fn send(desk: &Desk, flags: &str) -> (Finished, Option<Vec<String>>) {
    let (kafka, topic) = (Kafka::shared(), unique("send"));
    let finished = desk.sh(&format!("flowtally send in -b {} -t {topic} --partitions 1 {flags}", kafka.brokers));
    (finished, kafka.topics().contains(&topic).then(|| kafka.read(&topic).iter().map(Message::text).collect()))
}

#[test]
fn lines_arrive_decoded_and_otherwise_unchanged() {
    let desk = Desk::new()
        .with("in/1", "\u{feff}1 \t137\t\t视频 \r\n\r\nnot a record")
        .with("in/2", gzip(utf16("{\"a\": 1}\n")));
    let (finished, sent) = send(&desk, "");
    finished.succeeds().says(&["created topic", "sent 3 records"]);
    assert_eq!(sent.unwrap(), ["1 \t137\t\t视频 ", "not a record", "{\"a\": 1}"]);
}

#[test]
fn rows_below_a_header_go_as_json_and_bad_ones_are_named() {
    let file = "Report\nDown Bytes;Phone;Up Bytes;Time\n2;007;1;2026-03-01 08:00:00\nx;008;1;2026-03-01 08:00:00\n";
    let (finished, sent) = send(&Desk::new().with("in", file), "--timezone Asia/Shanghai");
    finished.exits(1).says(&["in:4: ", "sent 1 record to", "1 rejected"]);
    assert_eq!(sent.unwrap(), [r#"{"ts":1772323200000,"phone":"007","up_bytes":1,"down_bytes":2}"#]);
}

#[test]
fn a_damaged_archive_is_found_before_anything_is_sent() {
    let archive = gzip("A 1 2\n".repeat(200_000));
    let (finished, sent) = send(&Desk::new().with("in/1", "A 1 2\n").with("in/2", &archive[..archive.len() - 9]), "");
    finished.exits(1).says(&["in/2", "cut short"]);
    assert_eq!(sent, None);
}

#[test]
fn a_line_too_long_for_a_message_stops_no_other() {
    let (finished, sent) = send(&Desk::new().with("in", format!("A 1 2\n{}\nB 1 2\n", "x".repeat(3 << 20))), "");
    finished.exits(1).says(&["in:2: ", "1 MB"]);
    assert_eq!(sent.unwrap(), ["A 1 2", "B 1 2"]);
}

#[test]
fn a_live_pipe_is_sent_line_by_line() {
    let job = Job::new(1);
    let mut child = job.command(&["send"]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    for count in 1..=2 {
        child.stdin.as_mut().unwrap().write_all(b"13700000001 1 2\n").unwrap();
        wait_until("the line", || job.kafka.offsets(&job.input)[0].1 == count);
    }
    assert!(child.wait().unwrap().success());
}
