//! Filebeat and Vector, by records of their shapes. Debian has neither program.

use serde_json::{Value, json};

use super::{Recipe, replace};
use crate::support::*;

/// A line of the log, as a shipper has read it.
#[derive(Clone, Copy)]
struct Line {
    host: &'static str,
    path: &'static str,
    offset: u64,
    /// Each kind of line has its own power of ten, so that a sum shows how often each was counted.
    bytes: u64,
}

const FIRST: Line = Line { host: "gw1", path: "/var/log/usage.log", offset: 0, bytes: 1 };
const AFTER_ROTATION: Line = Line { bytes: 10, ..FIRST };
const ON_ANOTHER_HOST: Line = Line { host: "gw2", ..FIRST };
const FROM_THE_ROTATED_FILE: Line = Line { path: "/var/log/usage.log.1", ..FIRST };
const WRITTEN_TWICE: [Line; 2] = [Line { offset: 70, bytes: 100, ..FIRST }, Line { offset: 140, bytes: 100, ..FIRST }];

impl Line {
    fn text(self) -> String {
        format!("{} \t4915100001\t02-00-00-00-00-01:WLAN\t100.64.0.1\t\t\t1\t1\t{}\t0\t200", at("10:00:00"), self.bytes)
    }

    fn filebeat(self) -> Value {
        json!({
            "@timestamp": jiff::Timestamp::now(), "@metadata": {"beat": "filebeat", "type": "_doc"},
            "host": {"name": self.host}, "input": {"type": "filestream"},
            "log": {"offset": self.offset, "file": {"path": self.path}}, "message": self.text(),
        })
    }

    fn vector(self) -> Value {
        json!({
            "file": self.path, "host": self.host, "message": self.text(), "source_type": "file",
            "timestamp": jiff::Timestamp::now(),
        })
    }

    fn vector_with_offset(self) -> Value {
        let mut record = self.vector();
        record["offset"] = self.offset.into();
        record
    }
}

/// Ships the lines twice, with a restart of flowtally in between, and gives the bytes that were counted.
fn count(job: &Job, lines: &[Line], record: fn(Line) -> Value) -> u64 {
    for _ in 0..2 {
        job.kafka.produce(&job.input, lines.iter().map(|&line| record(line).to_string()));
        job.catch_up().says(&[" 0 rejected"]);
    }
    job.totals()["4915100001"].up_bytes
}

const ROTATION: [Line; 4] = [FIRST, AFTER_ROTATION, ON_ANOTHER_HOST, FROM_THE_ROTATED_FILE];

#[test]
fn filebeats_lines_count_once_each_across_a_rotation() {
    let job = Recipe::named("Filebeat").job(2);
    assert_eq!(count(&job, &[&ROTATION[..], &WRITTEN_TWICE].concat(), Line::filebeat), 212);
}

#[test]
fn vectors_lines_count_once_each_across_a_rotation() {
    assert_eq!(count(&Recipe::named("Vector").job(2), &ROTATION, Line::vector), 12);
}

#[test]
fn vectors_offset_tells_equal_lines_apart() {
    let config = replace(Recipe::named("Vector").block("toml"), r#"by = ["#, r#"by = ["/offset", "#);
    let job = Job::new(2).with(&config);
    assert_eq!(count(&job, &[&ROTATION[..], &WRITTEN_TWICE].concat(), Line::vector_with_offset), 212);
}

#[test]
fn the_shippers_configs_are_yaml_and_name_the_topic() {
    for (heading, pointer) in [("Filebeat", "/output.kafka/topic"), ("Vector", "/sinks/kafka/topic")] {
        let config: Value = serde_saphyr::from_str(Recipe::named(heading).block("yaml")).unwrap();
        assert_eq!(config.pointer(pointer), Some(&json!("traffic")));
    }
}
