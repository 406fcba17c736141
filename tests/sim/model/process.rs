//! A process that holds shares: the real committer decides each step, and the model carries it out.

use std::ops::Range;

use flowtally::engine::committer::{Budget, Committer, Effect, Event, Now, Outcome, Schedule, Sight};
use flowtally::engine::{Bounds, Collector, Ending, Halt, Offset, Offsets, Request, Share, Source, Start};
use flowtally::record::Parser;

use super::commit::Transaction;
use super::reader::Reader;
use super::{Cluster, Fate, Log, Message, TOPIC, as_quotas};

#[derive(Default)]
pub struct Process {
    /// What its last committer has learned. It outlives a recovery, but not a kill.
    pub budget: Option<Budget>,
    pub session: Option<Session>,
}

/// A committer with its readers.
pub struct Session {
    committer: Committer,
    /// What the committer waits for, unless that is the `transaction`.
    effect: Option<Effect>,
    pub transaction: Option<Transaction>,
    /// One for each held share.
    readers: Vec<Reader>,
    partitions: usize,
    /// How far this round reads each held share's mail.
    mail_ends: Vec<Offset>,
    has_new_quotas: bool,
}

/// What a step has led to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    InRound,
    /// A transaction is open, and waits for [`Cluster::end_commit`].
    Committing,
    RoundOver {
        is_settled: bool,
    },
    Finished,
    /// The process has dropped its shares.
    Down,
}

impl Cluster {
    /// The shares that one process holds with this one. The first has the seat of that process.
    pub fn held_with(&self, share: usize) -> Range<usize> {
        if self.is_one_process { self.shares() } else { share..share + 1 }
    }

    pub(super) fn process(&mut self, share: usize) -> &mut Process {
        let first = self.held_with(share).start;
        &mut self.seats[first].process
    }

    /// Starts new readers and a committer on shares that are restored, or have just been committed.
    pub(super) fn open(&mut self, share: usize, ending: Ending) -> Result<(), Halt> {
        let bounds = |log: &Log<Message>| {
            let start = if self.start == Start::Latest { log.end() } else { log.oldest };
            Bounds { oldest: log.oldest, start, end: log.end() }
        };
        let sources = [Source { topic: TOPIC.into(), id: 1, partitions: self.inputs.iter().map(bounds).collect() }];
        let accept_gaps = Vec::from_iter(self.accepts_gaps.then(|| TOPIC.to_owned()));
        let request =
            Request { sources: &sources, start: self.start, mapping: 0, accept_gaps: &accept_gaps, now: self.now };
        let first = Budget::up_to(self.knobs.rows_per_commit as usize * Budget::ROW_BYTES, self.broker.timeout);
        let (budget, mut readers) = (self.process(share).budget.unwrap_or(first), Vec::new());
        for held in self.held_with(share) {
            let node = self.seats[held].node.as_mut().expect("the share is restored");
            let starts = node.share.open(&request)?;
            for (partition, &offset) in &starts {
                let number = partition.number as usize;
                if self.start == Start::Earliest {
                    assert_eq!(offset, self.committed[number].max(self.inputs[number].oldest), "p{number}");
                }
                self.committed[number] = offset;
            }
            let quotas = node.rules.dated(as_quotas(node.quotas.last().unwrap()).as_ref());
            let mut collector = Collector::new(&node.share.shapes(), starts.clone())
                .cut_by(quotas)
                .resuming(&node.share.state.bookmarks);
            collector.limit(budget.delta_size());
            readers.push(Reader::new(Parser::new(self.feed.mapping()), collector, starts.into_keys()));
            node.next_mail = node.share.state.inbox.next;
        }
        let stops = (ending != Ending::NotYet).then(|| self.offsets(|partition| self.stop(partition)));
        let close_windows = ending == Ending::CloseWindows;
        let schedule = Schedule { every: 1000, lookback: self.knobs.lookback, stops, close_windows };
        self.process(share).session = Some(Session {
            committer: Committer::new(schedule, budget),
            effect: None,
            transaction: None,
            readers,
            partitions: self.inputs.len(),
            mail_ends: Vec::new(),
            has_new_quotas: false,
        });
        Ok(())
    }

    /// Ends the process's committer and readers.
    pub(super) fn close(&mut self, share: usize) {
        let process = self.process(share);
        if let Some(session) = process.session.take() {
            process.budget = Some(session.committer.into_budget());
        }
    }

    /// `None` while the process is down.
    fn session(&mut self, share: usize) -> Option<&mut Session> {
        if self.seats[share].node.is_some() && self.process(share).session.is_none() {
            self.open(share, Ending::NotYet).unwrap();
        }
        self.process(share).session.as_mut()
    }

    /// The reader gets up to `most` offsets of a partition, after `again` that it has had before.
    pub fn fetch(&mut self, partition: usize, most: Offset, again: Offset) {
        let (share, end) = (self.reader_of(partition), self.stop(partition));
        if self.session(share).is_some() {
            let first = self.held_with(share).start;
            let reader = &mut self.seats[first].process.session.as_mut().unwrap().readers[share - first];
            reader.fetch(&self.partitions[partition], &self.inputs[partition], end, most, again);
        }
    }

    /// The process notices a new table of quotas.
    pub fn reload_quotas(&mut self, share: usize) {
        if let Some(session) = self.session(share) {
            session.has_new_quotas = true;
        }
    }

    /// Carries out the effect that the share's committer waits for. A wait ends at once, as after a wake-up.
    ///
    /// A round sees only `most_mail` offsets of each share's mail, after `again` that it has had before.
    pub fn step(&mut self, share: usize, most_mail: Offset, again: Offset) -> Stride {
        let held = self.held_with(share);
        let Some(session) = self.session(share) else { return Stride::Down };
        if session.transaction.is_some() {
            return Stride::Committing;
        }
        let numbered = held.clone().map(|share| share as u16).zip(&mut session.readers);
        let event = match session.effect.take() {
            None | Some(Effect::Announce | Effect::Show(_)) => Event::Done,
            Some(Effect::Wait(_)) => {
                let full: Vec<_> = numbered.filter_map(|(share, reader)| Some((share, reader.take_full()?))).collect();
                if full.is_empty() { Event::Done } else { Event::Deltas(full) }
            }
            Some(Effect::HandOver(orders)) => {
                let all =
                    numbered.flat_map(|(share, reader)| reader.hand_over(&orders).map(move |delta| (share, delta)));
                Event::Deltas(all.collect())
            }
            Some(Effect::FindMail { is_last }) => {
                self.find_mail(held, if is_last { Offset::MAX } else { most_mail }, again);
                self.fetch_mail(share)
            }
            Some(Effect::FetchMail) => self.fetch_mail(share),
            Some(Effect::Look) => {
                let has_changed = session.has_new_quotas || session.partitions != self.inputs.len();
                Event::Seen(Sight { ends: self.offsets(|partition| self.inputs[partition].end()), has_changed })
            }
            Some(Effect::Commit { .. } | Effect::End(_)) => unreachable!("these are carried out at once"),
        };
        self.answer(share, event)
    }

    fn find_mail(&mut self, held: Range<usize>, most: Offset, again: Offset) {
        let ends = self.seats[held.clone()].iter_mut().map(|seat| {
            let node = seat.node.as_mut().unwrap();
            let end = node.next_mail.saturating_add(most).min(seat.exchange.end());
            node.next_mail = (node.next_mail - again).max(seat.exchange.oldest);
            end
        });
        let ends = ends.collect();
        self.session(held.start).unwrap().mail_ends = ends;
    }

    fn fetch_mail(&mut self, share: usize) -> Event {
        let held = self.held_with(share);
        for share in held.clone() {
            let end = self.session(share).unwrap().mail_ends[share - held.start];
            let seat = &mut self.seats[share];
            let next = &mut seat.node.as_mut().unwrap().next_mail;
            if let Some((offset, record)) = seat.exchange.read(*next, end.max(*next)).next() {
                *next = offset + 1;
                return Event::Mail { share: share as u16, offset, record: record.clone() };
            }
            *next = end.max(*next);
        }
        Event::AllMail
    }

    pub(super) fn answer(&mut self, share: usize, event: Event) -> Stride {
        let (held, now) = (self.held_with(share), Now { wall: self.now, steady: self.now + self.set_back });
        let (first, others) = self.seats[held.clone()].split_first_mut().unwrap();
        let session = first.process.session.as_mut().unwrap();
        let nodes = [&mut first.node].into_iter().chain(others.iter_mut().map(|seat| &mut seat.node));
        let mut shares: Vec<&mut Share> = nodes.map(|node| &mut node.as_mut().unwrap().share).collect();
        match session.committer.step(event, &mut shares, now).unwrap() {
            Effect::Commit { share, commit } => {
                self.begin_commit(share.into(), &commit);
                Stride::Committing
            }
            Effect::End(Outcome::Changed) => {
                let has_new_quotas = session.has_new_quotas;
                self.close(share);
                for node in self.seats[held].iter_mut().flat_map(|seat| &mut seat.node).filter(|_| has_new_quotas) {
                    node.share.ledger.set_quotas(as_quotas(&self.quotas), self.now);
                    node.quotas.push(self.quotas.clone());
                }
                Stride::InRound
            }
            Effect::End(_) => {
                self.close(share);
                Stride::Finished
            }
            effect => match session.effect.insert(effect) {
                Effect::Show(report) => Stride::RoundOver { is_settled: report.is_settled },
                _ => Stride::InRound,
            },
        }
    }

    /// Takes steps until a transaction is open or a round is over.
    pub fn advance(&mut self, share: usize, most_mail: Offset, again: Offset) -> Stride {
        loop {
            let stride = self.step(share, most_mail, again);
            if stride != Stride::InRound {
                return stride;
            }
        }
    }

    /// Goes on to the end of a round, with no fault but the broker's own limits. A process that is down recovers first.
    pub fn round(&mut self, share: usize) -> Stride {
        if self.seats[share].node.is_none() {
            self.start(share);
        }
        let mut stride = Stride::InRound;
        loop {
            stride = match stride {
                Stride::InRound => self.advance(share, Offset::MAX, 0),
                Stride::Committing => self.end_commit(share, Fate::Confirmed),
                _ => return stride,
            }
        }
    }

    /// Each process in turn does a round. Returns whether any had something new.
    pub fn commit_all(&mut self) -> bool {
        let (before, mut is_settled) = (self.history.len(), true);
        for share in self.shares().take(if self.is_one_process { 1 } else { usize::MAX }) {
            is_settled &= self.round(share) == Stride::RoundOver { is_settled: true };
        }
        !is_settled || self.history.len() > before
    }

    /// Reads and commits until nothing is new. The clock stands still, but for the time that the broker takes.
    ///
    /// With an ending, one process takes every share and runs to its end, as with `--until-end`.
    pub fn settle(&mut self, ending: Ending) {
        if ending == Ending::NotYet {
            let mut quiet = 0;
            // Readers learn in one round that they may go on, and bring their records in the next.
            return self.repeat(|cluster| {
                quiet = if cluster.commit_all() { 0 } else { quiet + 1 };
                quiet == 2
            });
        }
        self.shares().for_each(|share| self.close(share));
        let was_one_process = std::mem::replace(&mut self.is_one_process, true);
        self.open(0, ending).unwrap();
        self.repeat(|cluster| cluster.round(0) == Stride::Finished);
        self.is_one_process = was_one_process;
    }

    fn repeat(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) {
        for _ in 0..10_000 {
            (0..self.inputs.len()).for_each(|partition| self.fetch(partition, Offset::MAX, 0));
            if is_done(self) {
                return;
            }
        }
        panic!("the shares go on for ever, although nothing is new");
    }

    fn stop(&self, partition: usize) -> Offset {
        self.stops.as_ref().map_or(self.inputs[partition].end(), |stops| stops[partition])
    }

    fn offsets(&self, of: impl Fn(usize) -> Offset) -> Offsets {
        self.partitions.iter().cloned().zip((0..self.inputs.len()).map(of)).collect()
    }
}
