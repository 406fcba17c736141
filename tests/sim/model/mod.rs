//! Kafka's topics and transactions, and the steps by which the service drives a share. Any order of steps is legal.

mod commit;
mod feed;
mod history;
mod log;
mod terms;

use std::collections::BTreeSet;
use std::sync::Arc;

use flowtally::checkpoint::{Damage, Restored, Restorer, Writer};
use flowtally::engine::{
    Bounds, Collector, Halt, Input, Offset, Offsets, Partition, Quotas, Request, Rules, Share, ShareId, Source, Start,
    Stored, bucket_of,
};
use flowtally::record::{Millis, Parser};

pub use self::commit::Fate;
use self::commit::Transaction;
pub use self::feed::{Fact, Feed, Message};
pub use self::history::{Committed, Kind, Row};
pub use self::log::Log;
pub use self::terms::Tariffs;

const TOPIC: &str = "traffic";

/// The sizes that production keeps too large for a small test to reach.
#[derive(Clone, Copy, Debug)]
pub struct Knobs {
    pub record_bytes: usize,
    pub rows_per_commit: u64,
    pub least_image_bytes: Option<i64>,
    pub lookback: Millis,
}

impl Default for Knobs {
    fn default() -> Self {
        Self { record_bytes: 500_000, rows_per_commit: 200_000, least_image_bytes: None, lookback: 4000 }
    }
}

pub struct Cluster {
    pub now: Millis,
    pub knobs: Knobs,
    /// What the next share to start reads as its config.
    pub rules: Arc<Rules>,
    pub quotas: Option<Arc<Tariffs>>,
    pub feed: Feed,
    pub start: Start,
    pub accepts_gaps: bool,
    /// Where the readers stop, as with `--until-end`.
    pub stops: Option<Vec<Offset>>,
    /// Whether commits keep the share's live figures.
    pub is_watched: bool,
    pub inputs: Vec<Log<Message>>,
    /// For each input partition, the offset below which records are committed or given up.
    pub committed: Vec<Offset>,
    pub seats: Vec<Seat>,
    pub history: Vec<Committed>,
    partitions: Vec<Partition>,
}

/// A share's partitions, and the process that holds it.
#[derive(Default)]
pub struct Seat {
    pub state: Log<Vec<u8>>,
    pub exchange: Log<Vec<u8>>,
    pub node: Option<Node>,
    /// Records on their way here, each with the offset at which its letter ends.
    on_the_way: Vec<(Offset, Fact, Arc<Rules>)>,
    /// The ids of those that have arrived.
    ids: BTreeSet<u64>,
}

pub struct Node {
    pub share: Share,
    pub rules: Arc<Rules>,
    writer: Writer,
    quotas: Vec<Option<Arc<Tariffs>>>,
    parser: Parser,
    collector: Collector,
    cursors: Vec<Cursor>,
    next_mail: Offset,
    transaction: Option<Transaction>,
}

struct Cursor {
    partition: usize,
    fetched: Offset,
    handed_over: Offset,
}

impl Cluster {
    pub fn new(shares: u16, partitions: usize, rules: Rules, now: Millis) -> Self {
        let mut cluster = Self {
            now,
            knobs: Knobs::default(),
            rules: Arc::new(rules),
            quotas: None,
            feed: Feed::Plain,
            start: Start::Earliest,
            accepts_gaps: false,
            stops: None,
            is_watched: false,
            inputs: Vec::new(),
            committed: Vec::new(),
            seats: (0..shares).map(|_| Seat::default()).collect(),
            history: Vec::new(),
            partitions: Vec::new(),
        };
        (0..partitions).for_each(|_| cluster.add_partition());
        cluster
    }

    /// Its share reads it from its next start.
    pub fn add_partition(&mut self) {
        self.partitions.push(Partition { topic: TOPIC.into(), number: self.inputs.len() as i32 });
        self.inputs.push(Log::default());
        self.committed.push(0);
    }

    pub fn shares(&self) -> std::ops::Range<usize> {
        0..self.seats.len()
    }

    pub fn reader_of(&self, partition: usize) -> usize {
        ShareId::of_partition(&self.partitions[partition], self.seats.len() as u16).into()
    }

    pub fn owner_of(&self, fact: &Fact) -> usize {
        ShareId::of_bucket(bucket_of(&fact.subscriber), self.seats.len() as u16).into()
    }

    pub fn share(&self, share: usize) -> &Share {
        &self.seats[share].node.as_ref().expect("the share is running").share
    }

    /// A process takes the share over, which aborts the last one's open transaction.
    pub fn try_start(&mut self, share: usize) -> Result<(), Halt> {
        self.end_commit(share, Fate::Aborted);
        self.seats[share].node = None;
        let id = ShareId { number: share as u16, count: self.seats.len() as u16 };
        let (stored, mut writer) = match restore(self.seats[share].state.all()).expect("the log is sound") {
            Some(Restored { stored, writer, .. }) => (stored, writer),
            None => (Stored::new(id), Writer::new(id)),
        };
        writer.least_image_bytes = self.knobs.least_image_bytes.unwrap_or(writer.least_image_bytes);
        let next_mail = stored.state.inbox.next;
        let mut running = Share::new(stored, id, self.rules.clone(), as_quotas(&self.quotas))?;
        running.rows_per_commit = self.knobs.rows_per_commit;
        running.retention = self.feed.mapping().retention();

        let bounds = |log: &Log<Message>| {
            let start = if self.start == Start::Latest { log.end() } else { log.oldest };
            Bounds { oldest: log.oldest, start, end: log.end() }
        };
        let sources = [Source { topic: TOPIC.into(), id: 1, partitions: self.inputs.iter().map(bounds).collect() }];
        let accept_gaps = Vec::from_iter(self.accepts_gaps.then(|| TOPIC.to_owned()));
        let (start, now) = (self.start, self.now);
        let starts = running.open(&Request { sources: &sources, start, mapping: 0, accept_gaps: &accept_gaps, now })?;
        let cursor = |(partition, &offset): (&Partition, &Offset)| {
            let partition = partition.number as usize;
            if self.start == Start::Earliest {
                assert_eq!(offset, self.committed[partition].max(self.inputs[partition].oldest), "p{partition}");
            }
            self.committed[partition] = offset;
            Cursor { partition, fetched: offset, handed_over: offset }
        };
        self.seats[share].node = Some(Node {
            share: running,
            rules: self.rules.clone(),
            writer,
            quotas: vec![self.quotas.clone()],
            parser: Parser::new(self.feed.mapping()),
            cursors: starts.iter().map(cursor).collect(),
            collector: Collector::new(&self.rules.shapes(), starts)
                .cut_by(self.rules.dated(as_quotas(&self.quotas).as_ref())),
            next_mail,
            transaction: None,
        });
        Ok(())
    }

    pub fn start(&mut self, share: usize) {
        self.try_start(share).unwrap();
    }

    /// The reader gets up to `most` offsets of a partition that is not paused, after `again` that it has had before.
    pub fn fetch(&mut self, partition: usize, most: Offset, again: Offset) {
        let (share, log) = (self.reader_of(partition), &self.inputs[partition]);
        let Some(Node { share, parser, collector, cursors, .. }) = &mut self.seats[share].node else { return };
        let Some(at) = cursors.iter().position(|cursor| cursor.partition == partition) else { return };
        if share.state.paused.contains(&self.partitions[partition]) {
            return;
        }
        let end = self.stops.as_ref().map_or(log.end(), |stops| stops[partition]);
        let (from, to) = (cursors[at].fetched, cursors[at].fetched.saturating_add(most).min(end));
        for (offset, message) in log.read((from - again).max(log.oldest), to) {
            let value = Some(message.text.as_bytes());
            collector.read(parser, at, &Input { offset, timestamp: message.timestamp, key: None, value });
        }
        collector.pass(at, to);
        cursors[at].fetched = to;
    }

    pub fn hand_over(&mut self, share: usize) {
        let Some(node) = self.seats[share].node.as_mut().filter(|node| node.transaction.is_none()) else { return };
        if let Some(delta) = node.collector.take() {
            node.share.read(delta, self.now).unwrap();
        }
        node.cursors.iter_mut().for_each(|cursor| cursor.handed_over = cursor.fetched);
    }

    /// As [`Cluster::fetch`], for the share's partition of the exchange topic.
    pub fn deliver(&mut self, share: usize, most: Offset, again: Offset) {
        let Seat { exchange, node, .. } = &mut self.seats[share];
        let Some(node) = node.as_mut().filter(|node| node.transaction.is_none()) else { return };
        let to = node.next_mail.saturating_add(most).min(exchange.end());
        for (offset, record) in exchange.read((node.next_mail - again).max(exchange.oldest), to) {
            node.share.receive(offset, record, self.now).unwrap();
        }
        node.next_mail = to;
    }

    /// The share reads the table of quotas again.
    pub fn reload_quotas(&mut self, share: usize) {
        let Some(node) = self.seats[share].node.as_mut().filter(|node| node.transaction.is_none()) else { return };
        node.share.ledger.set_quotas(as_quotas(&self.quotas), self.now);
        node.quotas.push(self.quotas.clone());
    }

    fn ends(&self) -> Offsets {
        self.partitions.iter().cloned().zip(self.inputs.iter().map(Log::end)).collect()
    }

    pub fn rows(&self) -> impl Iterator<Item = (Millis, &Row)> {
        self.history.iter().flat_map(|commit| commit.rows.iter().map(|row| (commit.now, row)))
    }
}

fn as_quotas(tariffs: &Option<Arc<Tariffs>>) -> Option<Arc<dyn Quotas>> {
    tariffs.clone().map(|tariffs| tariffs as _)
}

pub fn restore<'a>(records: impl IntoIterator<Item = (Offset, &'a Vec<u8>)>) -> Result<Option<Restored>, Damage> {
    let mut restorer = Restorer::default();
    records.into_iter().try_for_each(|(offset, record)| restorer.push(offset, record))?;
    restorer.finish()
}
