//! A share's transaction in three steps, between which other shares go on and anything may crash.

use std::collections::VecDeque;

use flowtally::engine::committer::Event;
use flowtally::engine::{Commit, Offset, exchange};

use super::{Cluster, Committed, Feed, Row, Seat, Stride, restore};

/// What a record of the state or exchange topic may have on top of its piece.
const HEADER: usize = 32;

pub struct Transaction {
    done: Committed,
    state: Vec<Vec<u8>>,
    /// Exchange records that are still to be sent, and to whom.
    letters: VecDeque<(usize, Vec<u8>)>,
    lines: Vec<Line>,
}

/// A reject's partition, offset and line.
pub type Line = (i32, Offset, Option<usize>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Confirmed,
    /// Confirmed, but the broker refuses to delete records.
    Untrimmed,
    /// Committed, but the process never learns of it.
    Unconfirmed,
    Aborted,
    /// Aborted, after a look at what a restore would make of a part of its records. The number picks the part.
    Torn(u64),
}

impl Cluster {
    pub(super) fn begin_commit(&mut self, share: usize, commit: &Commit) {
        let (now, size) = (self.now, self.knobs.record_bytes);
        let node = self.seats[share].node.as_mut().unwrap();
        let (state, ledger) = (&node.share.state, &node.share.ledger);
        let records = node.writer.records(&commit.outputs, (state, &ledger.index, &ledger.buckets), size, now);
        let letters = commit.letters.iter().flat_map(|(&to, letter)| {
            exchange::records(share as u16, letter, size).map(move |record| (usize::from(to), record))
        });
        let letters: VecDeque<_> = letters.collect();
        let messages = state.inputs.positions.iter().flat_map(|(partition, position)| {
            let (number, log) = (partition.number as usize, &self.inputs[partition.number as usize]);
            log.read(self.committed[number], position.next).map(move |(offset, _)| (number, offset))
        });
        let messages: Vec<_> = messages.collect();
        let pieces = || records.iter().chain(letters.iter().map(|(_, record)| record)).map(Vec::len);
        assert!(pieces().all(|length| length <= size + HEADER), "a record is larger than its topic allows");
        let rejected = commit.rejects.iter().map(|it| it.message.len() + it.value.as_ref().map_or(0, Vec::len));
        let (mut rows, mut bytes) = (Vec::new(), pieces().chain(rejected).sum());
        for batch in commit.outputs.iter().flat_map(|output| output.rows.batches()) {
            bytes += batch.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
            rows.extend(batch.iter().map(|(key, value)| Row::parse(key, value)));
        }
        let newest_quotas = vec![node.quotas.last().unwrap().clone()];
        let done = Committed {
            share: share as u16,
            now,
            rules: node.rules.clone(),
            quotas: std::mem::replace(&mut node.quotas, newest_quotas),
            time: ledger.time(),
            began_after: self.history.len(),
            read: messages.iter().flat_map(|&(p, offset)| self.inputs[p].get(offset).facts.iter().cloned()).collect(),
            messages,
            applied: Vec::new(),
            rows,
            owed: super::history::owed(ledger),
            rejects: commit.rejects.iter().map(|reject| (reject.partition.number as usize, reject.offset)).collect(),
            bytes,
            counts: commit.counts.clone(),
            lanes: ledger.index.lanes.clone(),
            has_paused: !state.paused.is_empty(),
            view: self.is_watched.then(|| node.share.view().0),
        };
        for reject in &commit.rejects {
            let is_new = !self.rejected.contains(&(reject.partition.number, reject.offset, reject.line));
            assert!(is_new, "a reject is sent again: {reject:?}");
        }
        let lines = commit.rejects.iter().map(|it| (it.partition.number, it.offset, it.line)).collect();
        *self.transaction(share).unwrap() = Some(Transaction { done, state: records, letters, lines });
    }

    /// Of the process that holds this share. It may be another share's.
    fn transaction(&mut self, share: usize) -> Option<&mut Option<Transaction>> {
        self.process(share).session.as_mut().map(|session| &mut session.transaction)
    }

    /// Sends some of the open transaction's exchange records, so that they interleave with other senders'.
    pub fn send(&mut self, share: usize, most: usize) {
        for _ in 0..most {
            let Some(Some(open)) = self.transaction(share) else { return };
            let (Some((to, record)), sender) = (open.letters.pop_front(), open.done.share) else { return };
            self.seats[to].exchange.append_open(sender, record);
        }
    }

    /// Ends the process's open transaction, if it has one. Whatever its fate, the broker's limits come first. A process
    /// that has not seen its commit confirmed drops its shares.
    pub fn end_commit(&mut self, share: usize, mut fate: Fate) -> Stride {
        let Some(Some(open)) = self.transaction(share) else { return Stride::InRound };
        let (share, bytes) = (usize::from(open.done.share), open.done.bytes);
        let (took, is_allowed) = self.broker.write(bytes);
        self.now += took;
        if !is_allowed {
            self.refusals += 1;
            fate = Fate::Aborted;
        }
        let commits = matches!(fate, Fate::Confirmed | Fate::Untrimmed | Fate::Unconfirmed);
        self.send(share, if commits { usize::MAX } else { 0 });
        let Transaction { done, state, lines, .. } = self.transaction(share).and_then(Option::take).unwrap();
        let end = |seat: &mut Seat| seat.exchange.end_transaction(share as u16, commits);
        let letter_ends: Vec<_> = self.seats.iter_mut().map(end).collect();
        let Seat { state: log, exchange, node, .. } = &mut self.seats[share];
        if let Fate::Torn(seed) = fate {
            let (mut random, mut part) = (fastrand::Rng::with_seed(seed), Vec::from_iter((log.end()..).zip(&state)));
            let from = random.usize(..part.len());
            part.drain(from..random.usize(from + 1..=part.len() - usize::from(from == 0)));
            assert!(restore(log.all().chain(part)).is_err(), "a torn commit was taken for a whole one");
        }
        state.into_iter().for_each(|record| log.append_open(0, record));
        log.end_transaction(0, commits);
        if let (Fate::Confirmed, Some(node)) = (fate, node) {
            let oldest = node.writer.wants_boundary().then(|| node.writer.trim(log.end())).flatten();
            log.oldest = oldest.unwrap_or(log.oldest);
            exchange.oldest = node.share.state.inbox.next;
        }
        if commits {
            self.rejected.extend(lines);
            self.note(share, done, &letter_ends);
        }
        if matches!(fate, Fate::Confirmed | Fate::Untrimmed) {
            return self.answer(share, Event::Done);
        }
        self.drop_shares(share);
        Stride::Down
    }

    /// Follows each record to the share that sums it, without asking the engine.
    fn note(&mut self, share: usize, mut done: Committed, letter_ends: &[Option<Offset>]) {
        for fact in &done.read {
            let owner = self.owner_of(fact);
            let arrives = if owner == share { -1 } else { letter_ends[owner].expect("a letter for another's sums") };
            self.seats[owner].on_the_way.push((arrives, fact.clone(), done.rules.clone()));
        }
        let Seat { node: Some(node), on_the_way, ids, .. } = &mut self.seats[share] else { unreachable!() };
        for (partition, position) in &node.share.state.inputs.positions {
            self.committed[partition.number as usize] = position.next;
        }
        let arrived =
            on_the_way.extract_if(.., |(arrives, ..)| *arrives < node.next_mail.max(node.share.state.inbox.next));
        let counted = arrived.filter(|(_, fact, _)| fact.id.is_none_or(|id| ids.insert(id)));
        // A reading becomes a record only where it arrives.
        let cut_under = |rules| if self.feed == Feed::Plain { rules } else { node.rules.clone() };
        done.applied = counted.map(|(_, fact, rules)| (fact, cut_under(rules))).collect();
        self.history.push(done);
    }
}
