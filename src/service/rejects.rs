//! Puts rejected records on the rejects topic, with their place and reason in headers.

use super::{Topics, now};
use crate::engine::Reject;
use crate::kafka::{Error, Outbox};
use crate::record::is_kafka_time;

/// What Kafka adds to a message, with room to spare for compression that makes it longer.
fn overhead(limit: usize) -> usize {
    512 + limit / 200
}

/// A record too large for the topic is cut short, so that it cannot stop the stream.
pub fn send(outbox: &mut Outbox, topic: &str, topics: &Topics, reject: &Reject) -> Result<(), Error> {
    let (limit, timestamp) = (topics.largest_reject, reject.timestamp.to_string());
    let (partition, offset) = (reject.partition.number.to_string(), reject.offset.to_string());
    let line = reject.line.map(|line| line.to_string());
    let mut headers = vec![
        ("flowtally.topic", &*reject.partition.topic),
        ("flowtally.partition", &partition),
        ("flowtally.offset", &offset),
        ("flowtally.timestamp", &timestamp),
        ("flowtally.reason", reject.reason),
        ("flowtally.message", &reject.message[..reject.message.floor_char_boundary(512)]),
    ];
    headers.extend(line.as_deref().map(|line| ("flowtally.line", line)));

    let (mut key, mut value) = (reject.key.as_deref(), reject.value.as_deref());
    let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
    let room = limit
        .saturating_sub(overhead(limit) + headers.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>());
    let whole = length(value).to_string();
    if length(key) + length(value) > room {
        key = key.map(|key| &key[..key.len().min(room / 4)]);
        value = value.map(|value| &value[..value.len().min(room - length(key))]);
        headers.push(("flowtally.truncated", &whole));
    }
    let is_kept = is_kafka_time(reject.timestamp) && (0..=topics.oldest_reject).contains(&(now() - reject.timestamp));
    outbox.send_with_headers(topic, is_kept.then_some(reject.timestamp), key, value, &headers)
}
