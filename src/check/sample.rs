//! The newest input records, read as `run` would read them.

use std::fmt::Write;

use anyhow::bail;

use super::estimate::Traffic;
use super::suggest;
use crate::config::Config;
use crate::engine::{Counts, Input, Offset, Partition, timestamp};
use crate::kafka::{Admin, Description, Error, Mark};
use crate::record::{Collected, Mapping, Millis, Parser, Reading, Record, Rejected, Sink, Skip};
use crate::report::printable;

/// How many messages the layout is judged on, and how many of them are shown.
const JUDGED: usize = 100;
const SHOWN: usize = 5;

/// The most that is read for the estimate.
const MAX_MESSAGES: usize = 200_000;
const MAX_BYTES: usize = 32 << 20;

pub struct Sample {
    /// The newest last.
    messages: Vec<Message>,
    pub traffic: Traffic,
    /// Of the records behind `traffic`: their sums, and the flows with one end.
    pub counts: Counts,
}

pub struct Message {
    partition: Partition,
    offset: Offset,
    timestamp: Millis,
    pub value: Option<Vec<u8>>,
}

impl Sample {
    pub fn take(config: &Config, admin: &Admin, inputs: &[Description]) -> Result<Self, Error> {
        let partitions: Vec<_> = inputs.iter().flat_map(Description::partitions).collect();
        let (oldest, ends) = (admin.offsets(&partitions, Mark::Oldest)?, admin.offsets(&partitions, Mark::End)?);
        let filled: Vec<_> = partitions.into_iter().filter(|partition| oldest[partition] < ends[partition]).collect();
        let newest = |count: usize, each: &mut dyn FnMut(usize, Input)| {
            // A transaction's marker takes an offset too.
            let each_gives = count.div_ceil(filled.len().max(1)).max(2) as Offset;
            let range = |p: &Partition| (p.clone(), oldest[p].max(ends[p] - each_gives)..ends[p]);
            let ranges: Vec<_> = filled.iter().map(range).collect();
            let each = |index, input: Input| {
                each(index, input);
                Ok::<_, Error>(())
            };
            admin.scan(&ranges, each, || Ok(()))
        };

        let mut messages = Vec::new();
        newest(JUDGED, &mut |index, Input { offset, timestamp, value, .. }| {
            messages.push(Message { partition: filled[index].clone(), offset, timestamp, value: value.map(Vec::from) });
        })?;
        messages.sort_by_key(|message| (message.timestamp, message.offset));

        let bytes: usize = messages.iter().flat_map(|message| &message.value).map(Vec::len).sum();
        let (mut traffic, mut parser) = (Traffic::default(), Parser::new(&config.input.mapping));
        let mut counts = Counts::default();
        newest(MAX_MESSAGES.min(MAX_BYTES * messages.len() / bytes.max(1)), &mut |index, input| {
            let mut found = Collected::default();
            parser.message(input.value, input.timestamp, &mut found);
            counts.one_ended += found.one_ended;
            found.records.iter().for_each(|record| counts.traffic.add(&record.usage));
            found.records.into_iter().for_each(|record| traffic.add(index, record.time, record.subscriber));
        })?;
        Ok(Self { messages, traffic, counts })
    }

    /// Fails if more are rejected than not.
    pub fn judge(&self, config: &Config) -> anyhow::Result<String> {
        if self.messages.is_empty() {
            return Ok("there are none yet, so the layout is untried".into());
        }
        let mapping = &config.input.mapping;
        let all = read(mapping, &self.messages);
        let (counted, skipped, rejected) = (all.records.len(), all.skips.len(), all.rejects.len());
        let mut text = format!("of the newest, {counted} would be counted, {skipped} skipped and {rejected} rejected");
        let (earlier, last) = self.messages.split_at(self.messages.len().saturating_sub(SHOWN));
        let is_rejected = |message: &&Message| !read(mapping, [*message]).rejects.is_empty();
        let a_reject = earlier.iter().rfind(is_rejected).filter(|_| !last.iter().any(|message| is_rejected(&message)));
        for message in a_reject.into_iter().chain(last) {
            let Message { partition, offset, .. } = message;
            _ = write!(text, "\n{partition} offset {offset}: {}", outcome(&read(mapping, [message])));
        }
        if !fits(&all) {
            bail!("{text}\n{}", suggest::settings(config.input.mapping.spec(), &self.messages));
        }
        if mapping.retention().is_some_and(|kept| kept.sessions.is_some()) {
            text += "\nthese are the sessions' counters so far; only their growth is counted";
        }
        if let Some(advice) = self.traffic.case_advice() {
            _ = write!(text, "\n{advice}");
        }
        if counted == 0 {
            text += "\nif that is not meant, check `skip`, `keep` and `[input.flows] networks`";
        }
        Ok(text)
    }
}

pub fn read<'a>(mapping: &Mapping, messages: impl IntoIterator<Item = &'a Message>) -> Collected {
    let (mut parser, mut found) = (Parser::new(mapping), Found::default());
    messages.into_iter().for_each(|message| parser.message(message.value.as_deref(), message.timestamp, &mut found));
    found.0
}

/// Shows a RADIUS report with its counters. What it adds depends on the reports before it.
#[derive(Default)]
struct Found(Collected);

impl Sink for Found {
    fn record(&mut self, record: Record) {
        self.0.record(record);
    }

    fn skip(&mut self, why: Skip) {
        self.0.skip(why);
    }

    fn reject(&mut self, rejected: Rejected<'_>) {
        self.0.reject(rejected);
    }

    fn reading(&mut self, Reading { mut record, report, .. }: Reading) {
        if let Some([up, down, ..]) = report.map(|report| report.counters) {
            (record.usage.up_bytes, record.usage.down_bytes) = (up, down);
        }
        self.0.record(record);
    }
}

pub fn fits(found: &Collected) -> bool {
    found.records.len() + found.skips.len() >= found.rejects.len()
}

/// Of a message with several records, a rejected one or else the first.
fn outcome(found: &Collected) -> String {
    if let Some((_, reason, message)) = found.rejects.first() {
        format!("rejected ({}): {}", reason.label(), printable(message))
    } else if let Some(record) = found.records.first() {
        let subscriber = record.subscriber.with_str(|text| printable(text).to_string());
        let (time, up, down) = (timestamp(record.time), record.usage.up_bytes, record.usage.down_bytes);
        format!("subscriber {subscriber} at {time}, {up} bytes up and {down} down")
    } else {
        format!("skipped ({})", found.skips.first().map_or("empty", |why| why.label()))
    }
}
