//! The input topic, for `send` and `generate` to write to.

use std::ops::Range;

use anyhow::Result;

use crate::cli::WrongCall;
use crate::config::Config;
use crate::engine::{Input, Offset, Partition};
use crate::kafka::{Admin, Cluster, Error, Mark, Outbox};
use crate::record::Subscriber;
use crate::report::counted;

/// Messages, each with a line feed after it.
#[derive(Default)]
pub struct Batch {
    text: Vec<u8>,
    keys: Vec<u8>,
    /// Each message's place in those. An empty key is none.
    places: Vec<(Range<usize>, Range<usize>)>,
}

#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
}

impl Batch {
    pub fn push(&mut self, key: Option<&Subscriber>, write: impl FnOnce(&mut Vec<u8>)) {
        let (key_start, start) = (self.keys.len(), self.text.len());
        if let Some(key) = key {
            key.with_bytes(|key| self.keys.extend(key));
        }
        write(&mut self.text);
        self.places.push((key_start..self.keys.len(), start..self.text.len()));
        self.text.push(b'\n');
    }

    pub fn messages(&self) -> Vec<Message<'_>> {
        let message = |(key, value): (Range<usize>, Range<usize>)| Message {
            key: (!key.is_empty()).then(|| &self.keys[key]),
            value: &self.text[value],
        };
        self.places.iter().cloned().map(message).collect()
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.keys.clear();
        self.places.clear();
    }
}

pub struct Topic {
    name: String,
    admin: Admin,
    outbox: Outbox,
    partitions: Vec<Partition>,
    turn: usize,
    sent: u64,
}

impl Topic {
    /// Creates it if need be.
    pub fn open(config: &Config, partitions: Option<i32>) -> Result<Self> {
        let [name] = &*config.input.topics else {
            return Err(WrongCall("there are several input topics; name the one to write to with -t".into()).into());
        };
        let admin = Admin::connect(Cluster::new(config))?;
        let found = match admin.describe(&[name])?.pop().flatten() {
            Some(found) => found,
            None => admin.create(name, partitions, &[]).inspect(|_| tracing::info!("created topic {name:?}"))?,
        };
        let (outbox, partitions) = (Outbox::new(&admin.cluster, name)?, found.partitions().collect());
        Ok(Self { name: name.clone(), admin, outbox, partitions, turn: fastrand::usize(..1 << 16), sent: 0 })
    }

    /// A message with a key goes to that key's partition. Calls without any take turns at the partitions.
    pub fn send(&mut self, messages: &[Message]) -> Result<()> {
        if !messages.is_empty() {
            self.turn = (self.turn + 1) % self.partitions.len().max(1);
            let partition = messages.iter().all(|message| message.key.is_none()).then_some(self.turn as i32);
            self.outbox.send(&self.name, partition, messages.iter().map(|message| (message.key, message.value)))?;
            self.sent += messages.len() as u64;
        }
        Ok(())
    }

    /// Waits for the broker to confirm every message.
    pub fn flush(&self) -> Result<(), Error> {
        self.outbox.flush()
    }

    /// Flushes, and says how many messages there were.
    pub fn finish(self) -> Result<()> {
        self.flush()?;
        tracing::info!("sent {} to topic {:?}", counted(self.sent, "record"), self.name);
        Ok(())
    }

    /// Each partition's end.
    pub fn ends(&self) -> Result<Vec<Offset>, Error> {
        let ends = self.admin.offsets(&self.partitions, Mark::End)?;
        Ok(self.partitions.iter().map(|partition| ends[partition]).collect())
    }

    /// Shows each value that was written after the partitions had these ends.
    pub fn read_since(&self, starts: &[Offset], mut each: impl FnMut(&[u8])) -> Result<(), Error> {
        let starts = starts.iter().copied().chain(std::iter::repeat(0));
        let ranges = starts.zip(self.ends()?).map(|(start, end)| start..end);
        let ranges: Vec<_> = self.partitions.iter().cloned().zip(ranges).filter(|(_, it)| !it.is_empty()).collect();
        let each = |_, input: Input| {
            each(input.value.unwrap_or_default());
            Ok::<_, Error>(())
        };
        self.admin.scan(&ranges, each, || Ok(()))
    }
}
