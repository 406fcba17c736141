//! `digest BROKERS TOPIC`: prints a fingerprint of the committed rows, so that engines' results can be compared.
//!
//! Each of the five sums is multiplied by the CRC-32 of `START/SUBSCRIBER`, with the start in milliseconds, and added
//! up modulo 2^64. Neither the order of rows nor a split into `usage` and `correction` changes that. The `summary`
//! digest does the same with an empty subscriber, for runs without `usage` rows.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::{Value, json};

const SUMS: [&str; 5] = ["up_bytes", "down_bytes", "up_packets", "down_packets", "records"];

#[derive(Default)]
struct Digest([u64; 5]);

impl Digest {
    fn add(&mut self, row: &Value, subscriber: &str) -> Result<()> {
        let start = match &row["start"] {
            // Flink SQL leaves out the zone.
            Value::String(time) => format!("{}Z", time.trim_end_matches('Z')).parse::<Timestamp>()?.as_millisecond(),
            number => number.as_i64().context("a row has no start")?,
        };
        let weight = u64::from(crc32fast::hash(format!("{start}/{subscriber}").as_bytes()));
        for (digest, name) in self.0.iter_mut().zip(SUMS) {
            *digest = digest.wrapping_add(weight.wrapping_mul(row[name].as_u64().context("a row lacks a sum")?));
        }
        Ok(())
    }

    fn text(&self) -> String {
        self.0.map(|sum| sum.to_string()).join("-")
    }
}

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().collect();
    let [_, brokers, topic] = &args[..] else { anyhow::bail!("usage: digest BROKERS TOPIC") };
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "digest")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("isolation.level", "read_committed")
        .set("fetch.queue.backoff.ms", "1")
        .create()?;
    let mut unread = consumer.fetch_metadata(Some(topic), Duration::from_secs(30))?.topics()[0].partitions().len();
    let mut partitions = TopicPartitionList::new();
    (0..unread as i32).try_for_each(|number| partitions.add_partition_offset(topic, number, Offset::Beginning))?;
    consumer.assign(&partitions)?;

    let (mut usage, mut summary) = (Digest::default(), Digest::default());
    while unread > 0 {
        let Some(message) = consumer.poll(None) else { continue };
        if let Err(KafkaError::PartitionEOF(_)) = message {
            unread -= 1;
            continue;
        }
        let row: Value = serde_json::from_slice(message?.payload().unwrap_or_default())?;
        if row["type"] == "usage" || row["type"] == "correction" {
            usage.add(&row, row["subscriber"].as_str().context("a row has no subscriber")?)?;
        }
        if row["type"] == "summary" || row["type"] == "correction" {
            summary.add(&row, "")?;
        }
    }
    println!("{}", json!({ "usage": usage.text(), "summary": summary.text() }));
    Ok(())
}
