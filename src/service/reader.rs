//! The reader threads: each fetches some partitions, and sums what it reads into a delta for each share.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded, unbounded};

use super::holding::Holding;
use super::{Board, Service};
use crate::engine::committer::Orders;
use crate::engine::{Collector, Delta, Input, Offset, Offsets, Partition, ShareId};
use crate::kafka::{Error, Fetched, Fetcher, Waker};
use crate::record::Parser;

type Held = BTreeMap<u16, Holding>;

pub struct Handover {
    /// With their shares.
    pub deltas: Vec<(u16, Delta)>,
    pub was_asked: bool,
}

/// The threads end when this is dropped.
pub struct Readers {
    /// Bounded, so that readers wait for a busy committer.
    pub handovers: Receiver<Result<Handover, Error>>,
    /// Keeps the channel open when there is no partition to read.
    _sender: Sender<Result<Handover, Error>>,
    threads: Vec<(Sender<Orders>, Waker)>,
}

impl Readers {
    pub fn start(service: &Service, starts: &Offsets, shares: &Held) -> Result<Self, Error> {
        // Each reader's client fetches and unpacks on a thread of its own, which is as busy as the reader.
        let usual = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let count = service.options.threads.map_or(usual, usize::from);
        let (sender, handovers) = bounded(1);
        let mut threads = Vec::new();
        for number in 0..count.min(starts.len()) {
            let own = starts.iter().skip(number).step_by(count).map(|(partition, &next)| (partition.clone(), next));
            let reader = Reader::new(service, own.collect(), shares)?;
            let ((ask, requests), sender) = (unbounded(), sender.clone());
            threads.push((ask, reader.fetcher.waker()));
            let read = move || _ = reader.run(&requests, &sender).map_err(|error| sender.send(Err(error)));
            std::thread::Builder::new().name("reader".into()).spawn(read).expect("a thread can be started");
        }
        Ok(Self { handovers, _sender: sender, threads })
    }

    /// Has every reader hand over, and go on under these orders.
    pub fn hand_over(&self, orders: &Orders) -> anyhow::Result<Vec<(u16, Delta)>> {
        for (ask, waker) in &self.threads {
            // A reader that has gone has sent its error instead.
            _ = ask.send(orders.clone());
            waker.wake();
        }
        let (mut deltas, mut missing) = (Vec::new(), self.threads.len());
        while missing > 0 {
            let handover = self.handovers.recv()??;
            missing -= usize::from(handover.was_asked);
            deltas.extend(handover.deltas);
        }
        Ok(deltas)
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        for (ask, waker) in self.threads.drain(..) {
            drop(ask);
            waker.wake();
        }
    }
}

struct Reader {
    fetcher: Fetcher,
    parser: Parser,
    board: Board,
    collectors: Vec<(u16, Collector)>,
    /// In the fetcher's order.
    slots: Vec<Slot>,
    /// For all collectors together.
    delta_size: usize,
}

struct Slot {
    collector: usize,
    /// The partition's position in that collector.
    cursor: usize,
    /// Where `--until-end` stops.
    last: Offset,
}

impl Reader {
    fn new(service: &Service, mut starts: Vec<(Partition, Offset)>, shares: &Held) -> Result<Self, Error> {
        let share_of = |(partition, _): &(Partition, Offset)| ShareId::of_partition(partition, service.config.shares);
        starts.sort_by_key(share_of);
        let last =
            |partition| service.last_offsets.as_ref().map_or(Offset::MAX, |last| *last.get(partition).unwrap_or(&0));
        let (mut collectors, mut slots) = (Vec::new(), Vec::new());
        for (collector, own) in starts.chunk_by(|a, b| share_of(a) == share_of(b)).enumerate() {
            let quotas = service.rules.dated(service.quotas().as_ref());
            let share = &shares[&share_of(&own[0])].share;
            let new =
                Collector::new(&share.shapes(), own.iter().cloned()).cut_by(quotas).resuming(&share.state.bookmarks);
            collectors.push((share_of(&own[0]), new));
            slots.extend(own.iter().enumerate().map(|(cursor, (partition, _))| Slot {
                collector,
                cursor,
                last: last(partition),
            }));
        }
        let needs_from = |slot: &Slot| collectors[slot.collector].1.needs_from(slot.cursor);
        let partitions = starts.into_iter().map(|(partition, _)| partition);
        let fetcher = Fetcher::new(&service.admin.cluster, partitions.zip(slots.iter().map(needs_from)))?;
        let mut reader = Self {
            fetcher,
            parser: Parser::new(&service.mapping),
            board: service.board.clone(),
            collectors,
            slots,
            delta_size: 0,
        };
        reader.limit(service.budget.delta_size());
        Ok(reader)
    }

    fn limit(&mut self, delta_size: usize) {
        self.delta_size = delta_size;
        self.collectors.iter_mut().for_each(|(_, collector)| collector.limit(delta_size));
    }

    fn run(mut self, requests: &Receiver<Orders>, handovers: &Sender<Result<Handover, Error>>) -> Result<(), Error> {
        loop {
            let was_done = self.is_done();
            if self.has_room() {
                self.read(was_done)?;
            }
            self.collectors.iter_mut().for_each(|(_, collector)| collector.catch_up(&mut self.parser));
            let request = match requests.try_recv() {
                Err(TryRecvError::Disconnected) => return Ok(()),
                request => request.ok(),
            };
            let is_full =
                self.collectors.iter().map(|(_, collector)| collector.size()).sum::<usize>() > self.delta_size;
            if request.is_some() || is_full || self.is_done() != was_done {
                let deltas =
                    self.collectors.iter_mut().filter_map(|(share, collector)| Some((*share, collector.take()?)));
                let mut deltas: Vec<_> = deltas.collect();
                if self.board.status().table_problem.is_some() {
                    deltas.iter_mut().for_each(|(_, delta)| delta.note_stale_table());
                }
                if handovers.send(Ok(Handover { deltas, was_asked: request.is_some() })).is_err() {
                    return Ok(());
                }
            }
            if let Some(Orders { paused, delta_size }) = request {
                self.limit(delta_size);
                self.fetcher.fetch_only(|partition| !paused.contains(partition))?;
            }
        }
    }

    /// Reads a batch, or as much of it as fits into the deltas.
    fn read(&mut self, is_done: bool) -> Result<(), Error> {
        // A request wakes the fetch. Only a run that is to end must notice by itself that nothing more comes.
        let is_ending = self.slots[0].last < Offset::MAX && !is_done;
        let timeout = Duration::from_millis(if is_ending { 10 } else { 5000 });
        self.fetcher.fetch_while(timeout, |index, fetched| {
            let Slot { collector, cursor, last } = self.slots[index];
            let collector = &mut self.collectors[collector].1;
            match fetched {
                Fetched::Message(ref input) if input.offset < last => collector.read(&mut self.parser, cursor, input),
                Fetched::Message(Input { offset, .. }) | Fetched::Passed(offset) => {
                    collector.pass(cursor, offset.min(last))
                }
            }
            if collector.has_room() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    }

    fn has_room(&self) -> bool {
        self.collectors.iter().all(|(_, collector)| collector.has_room())
    }

    fn is_done(&self) -> bool {
        self.has_room() && self.slots.iter().enumerate().all(|(index, slot)| self.fetcher.next(index) >= slot.last)
    }
}
