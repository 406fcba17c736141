//! A share's reader: the real parser and collector, on the model's input partitions.

use std::collections::BTreeSet;
use std::sync::Arc;

use flowtally::engine::committer::Orders;
use flowtally::engine::{Collector, Delta, Input, Offset, Partition};
use flowtally::record::Parser;

use super::{Log, Message};

pub struct Reader {
    parser: Parser,
    collector: Collector,
    /// In the collector's order, each with the offset to fetch next.
    cursors: Vec<(Partition, Offset)>,
    paused: Arc<BTreeSet<Partition>>,
    /// A full delta that the committer has not taken yet. With another one, the reader waits.
    handed_over: Option<Delta>,
}

impl Reader {
    pub fn new(parser: Parser, collector: Collector, partitions: impl Iterator<Item = Partition>) -> Self {
        let cursors = partitions.enumerate().map(|(at, partition)| (partition, collector.needs_from(at))).collect();
        Self { parser, collector, cursors, paused: Arc::default(), handed_over: None }
    }

    /// Reads up to `most` offsets before `end`, after `again` that it has had before, while it has room.
    pub fn fetch(&mut self, partition: &Partition, log: &Log<Message>, end: Offset, most: Offset, again: Offset) {
        let Some(at) = self.cursors.iter().position(|(own, _)| own == partition) else { return };
        if !self.make_room() || self.paused.contains(partition) {
            return;
        }
        let from = self.cursors[at].1;
        let to = from.saturating_add(most).min(end).max(from);
        for (offset, message) in log.read((from - again).max(log.oldest), to) {
            let input = Input { offset, timestamp: message.timestamp, key: None, value: Some(message.text.as_bytes()) };
            self.collector.read(&mut self.parser, at, &input);
            self.cursors[at].1 = from.max(offset + 1);
            if !self.make_room() {
                return;
            }
        }
        self.collector.pass(at, to);
        self.cursors[at].1 = to;
    }

    fn make_room(&mut self) -> bool {
        self.collector.catch_up(&mut self.parser);
        if !self.collector.has_room() && self.handed_over.is_none() {
            self.handed_over = self.collector.take();
            self.collector.catch_up(&mut self.parser);
        }
        self.collector.has_room()
    }

    /// What it has handed over by itself.
    pub fn take_full(&mut self) -> Option<Delta> {
        self.handed_over.take()
    }

    pub fn hand_over(&mut self, orders: &Orders) -> impl Iterator<Item = Delta> + use<> {
        let deltas = self.handed_over.take().into_iter().chain(self.collector.take());
        self.collector.limit(orders.delta_size);
        self.paused = orders.paused.clone();
        deltas
    }
}
