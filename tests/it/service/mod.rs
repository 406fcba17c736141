//! `flowtally run` on real Kafka, judged only by what users see: rows, rejects, `totals`, exit codes and messages.

mod alerts;
mod brokers;
mod budget;
mod changes;
mod clusters;
mod commits;
mod crashes;
mod inputs;
mod refusals;
mod shares;
mod soak;
mod sums;
mod takeover;
mod ties;
mod time;
mod windows;

use crate::support::naive::traffic;
use crate::support::{Record, Row, at};

/// Frequent commits, so that a short test sees many.
const BRISK: &str = "checkpoint.every = '200ms'\n";

/// A record at a time of day.
fn record(subscriber: &str, time: &str, bytes: u64) -> Record {
    Record::new(subscriber, at(time), bytes)
}

/// Ordered traffic of 200 subscribers from 10:00 to 10:05.
fn five_minutes(count: i64) -> Vec<Record> {
    traffic(count as u64, count, 200, at("10:00:00")..at("10:05:00"))
}

/// The rows of one kind as start, subscriber and total bytes, sorted.
fn brief<'a>(rows: &'a [Row], kind: &str) -> Vec<(i64, &'a str, u64)> {
    let rows = rows.iter().filter(|row| row.kind == kind);
    let mut brief: Vec<_> = rows.map(|row| (row.start, row.subscriber.as_str(), row.usage.total())).collect();
    brief.sort_unstable();
    brief
}
