//! Tells a topic by what it holds, where Kafka or the checkpoint has no id for it.

use serde_json::Value;

use crate::engine::{Input, Partition, Span, Tally, Witness, timestamp};
use crate::kafka::{Admin, Description, Error, Mark};
use crate::record::Millis;

/// `None` while the topic has had no record.
pub fn find(admin: &Admin, topic: &Description) -> Result<Option<Witness>, Error> {
    let ends = admin.offsets(&Vec::from_iter(topic.partitions()), Mark::End)?;
    let Some((partition, end)) = ends.into_iter().find(|(_, end)| *end > 0) else { return Ok(None) };
    let (number, oldest) = (partition.number, admin.offsets([&partition], Mark::Oldest)?[&partition]);
    if let Some(first) = admin.first_timestamps(&[(partition, oldest..end)])?[0] {
        let witness = Witness { partition: number, time: first.saturating_add(1) };
        if holds(admin, topic, witness)? {
            return Ok(Some(witness));
        }
    }
    // All that can be said is that the partition has had a record.
    Ok(Some(Witness { partition: number, time: Millis::MAX }))
}

/// It holds for good, since both appending and retention only move the first record of a time further from offset 0.
pub fn holds(admin: &Admin, topic: &Description, witness: Witness) -> Result<bool, Error> {
    let partition = Partition { topic: topic.topic.clone(), number: witness.partition };
    if witness.partition as usize >= topic.partition_count {
        return Ok(false);
    }
    Ok(admin.offsets([&partition], Mark::At(witness.time))?[&partition] > 0)
}

/// Whether the topic has a `summary` row of this window with these totals, or may have had one.
pub fn may_have_summary(admin: &Admin, topic: &Description, summary: (&str, Span, Tally)) -> Result<bool, Error> {
    let (window, span, tally) = summary;
    let start = timestamp(span.start).to_string();
    let is_wanted = |value: &[u8]| {
        memchr::memmem::find(value, b"\"summary\"").is_some()
            && serde_json::from_slice::<Value>(value).is_ok_and(|row| {
                (row["type"] == "summary" && row["window"] == window && row["start"] == start)
                    && (row["records"] == tally.usage.records && row["total_bytes"] == tally.usage.total_bytes())
            })
    };
    if search(admin, topic, is_wanted)? {
        return Ok(true);
    }
    // It may have expired, unless older rows are still there. Clocks differ, so those must be older by a day.
    let partitions: Vec<_> = topic.partitions().collect();
    let (oldest, ends) = (admin.offsets(&partitions, Mark::Oldest)?, admin.offsets(&partitions, Mark::End)?);
    let trimmed = partitions.into_iter().filter(|at| oldest[at] > 0).map(|at| (at.clone(), oldest[&at]..ends[&at]));
    let firsts = admin.first_timestamps(&trimmed.collect::<Vec<_>>())?;
    Ok(firsts.into_iter().any(|first| first.is_none_or(|first| first > span.start - 86_400_000)))
}

pub fn has_rows(admin: &Admin, topic: &Description) -> Result<bool, Error> {
    search(admin, topic, |_| true)
}

/// Looks through ever longer tails of the topic, since what is wanted is mostly near the end.
fn search(admin: &Admin, topic: &Description, is_wanted: impl Fn(&[u8]) -> bool) -> Result<bool, Error> {
    let partitions: Vec<_> = topic.partitions().collect();
    let (oldest, mut ends) = (admin.offsets(&partitions, Mark::Oldest)?, admin.offsets(&partitions, Mark::End)?);
    let (mut length, mut is_found) = (1000, false);
    while !is_found && partitions.iter().any(|at| ends[at] > oldest[at]) {
        let tail = |at: &Partition| (at.clone(), oldest[at].max(ends[at] - length)..ends[at]);
        let tails: Vec<_> = partitions.iter().map(tail).collect();
        let each = |_, input: Input| {
            is_found |= input.value.is_some_and(&is_wanted);
            Ok::<_, Error>(())
        };
        admin.scan(&tails, each, || Ok(()))?;
        ends = tails.into_iter().map(|(at, tail)| (at, tail.start)).collect();
        length *= 4;
    }
    Ok(is_found)
}
