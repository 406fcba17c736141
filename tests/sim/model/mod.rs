//! Kafka's topics and transactions, and processes that drive the real committer on them. Any order of steps is legal.

mod broker;
mod commit;
mod feed;
mod history;
mod log;
mod process;
mod reader;
mod terms;

use std::collections::BTreeSet;
use std::sync::Arc;

use flowtally::checkpoint::{Damage, Restored, Restorer, Writer};
use flowtally::engine::{Ending, Halt, Offset, Partition, Quotas, Rules, Share, ShareId, Start, Stored, bucket_of};
use flowtally::record::Millis;

pub use self::broker::Broker;
pub use self::commit::Fate;
use self::commit::Line;
pub use self::feed::{Fact, Feed, Message};
pub use self::history::{Committed, Kind, Row};
pub use self::log::Log;
use self::process::Process;
pub use self::process::Stride;
pub use self::terms::Tariffs;

const TOPIC: &str = "traffic";

/// The sizes that production keeps too large for a small test to reach.
#[derive(Clone, Copy, Debug)]
pub struct Knobs {
    pub record_bytes: usize,
    /// The largest budget.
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
    /// How far the wall clock has been set back in all.
    pub set_back: Millis,
    pub knobs: Knobs,
    pub broker: Broker,
    /// How many transactions the broker's limits have failed.
    pub refusals: usize,
    /// Whether one process holds every share. Otherwise each has its own.
    pub is_one_process: bool,
    /// What the next share to start reads as its config.
    pub rules: Arc<Rules>,
    pub quotas: Option<Arc<Tariffs>>,
    pub feed: Feed,
    pub start: Start,
    pub accepts_gaps: bool,
    /// Where the readers stop, if not at the partitions' ends.
    pub stops: Option<Vec<Offset>>,
    /// Whether commits keep the share's live figures.
    pub is_watched: bool,
    pub inputs: Vec<Log<Message>>,
    /// For each input partition, the offset below which records are committed or given up.
    pub committed: Vec<Offset>,
    pub seats: Vec<Seat>,
    pub history: Vec<Committed>,
    rejected: BTreeSet<Line>,
    partitions: Vec<Partition>,
}

/// A share's partitions, and the process that holds it.
#[derive(Default)]
pub struct Seat {
    pub state: Log<Vec<u8>>,
    pub exchange: Log<Vec<u8>>,
    pub node: Option<Node>,
    process: Process,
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
    next_mail: Offset,
}

impl Cluster {
    pub fn new(shares: u16, partitions: usize, rules: Rules, now: Millis) -> Self {
        let mut cluster = Self {
            now,
            set_back: 0,
            knobs: Knobs::default(),
            broker: Broker::default(),
            refusals: 0,
            is_one_process: false,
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
            rejected: BTreeSet::new(),
            partitions: Vec::new(),
        };
        (0..partitions).for_each(|_| cluster.add_partition());
        cluster
    }

    /// Its share reads it once its committer has seen it.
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

    /// The share's process recovers if it is down. Otherwise a new one takes over, which aborts an open transaction.
    pub fn try_start(&mut self, share: usize) -> Result<(), Halt> {
        if self.seats[share].node.is_some() {
            self.end_commit(share, Fate::Aborted);
            *self.process(share) = Process::default();
        }
        let restored = self.held_with(share).try_for_each(|held| self.take_over(held));
        restored.and_then(|()| self.open(share, Ending::NotYet)).inspect_err(|_| self.drop_shares(share))
    }

    fn drop_shares(&mut self, share: usize) {
        self.close(share);
        self.held_with(share).for_each(|held| self.seats[held].node = None);
    }

    fn take_over(&mut self, share: usize) -> Result<(), Halt> {
        let id = ShareId { number: share as u16, count: self.seats.len() as u16 };
        let (stored, mut writer) = match restore(self.seats[share].state.all()).expect("the log is sound") {
            Some(Restored { stored, writer, .. }) => (stored, writer),
            None => (Stored::new(id), Writer::new(id)),
        };
        writer.least_image_bytes = self.knobs.least_image_bytes.unwrap_or(writer.least_image_bytes);
        let mut running = Share::new(stored, id, self.rules.clone(), as_quotas(&self.quotas))?;
        running.retention = self.feed.mapping().retention();
        let (rules, quotas) = (self.rules.clone(), vec![self.quotas.clone()]);
        self.seats[share].node = Some(Node { share: running, rules, writer, quotas, next_mail: 0 });
        Ok(())
    }

    pub fn start(&mut self, share: usize) {
        self.try_start(share).unwrap();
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
