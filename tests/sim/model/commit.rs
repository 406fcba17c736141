//! A share's transaction in three steps, between which other shares go on and anything may crash.

use std::collections::VecDeque;

use flowtally::engine::{Ending, Offset, Survey, exchange};

use super::{Cluster, Committed, Feed, Row, Seat, restore};

pub struct Transaction {
    done: Committed,
    state: Vec<Vec<u8>>,
    /// Exchange records that are still to be sent, and to whom.
    letters: VecDeque<(usize, Vec<u8>)>,
}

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
    /// Returns whether the share had something new. With an ending it may close windows, so readers hand over first.
    pub fn begin_commit(&mut self, share: usize, ending: Option<Ending>) -> bool {
        if ending.is_some() {
            self.hand_over(share);
        }
        let (ends, now, size) = (self.ends(), self.now, self.knobs.record_bytes);
        let stops = self.stops.clone().map(|stops| self.partitions.iter().cloned().zip(stops).collect());
        let Some(node) = self.seats[share].node.as_mut().filter(|node| node.transaction.is_none()) else {
            return false;
        };
        let survey =
            ending.map(|ending| Survey { ends: &ends, stops: stops.as_ref(), lookback: self.knobs.lookback, ending });
        let Some(commit) = node.share.commit(survey.as_ref(), now).unwrap() else { return false };
        let (state, ledger) = (&node.share.state, &node.share.ledger);
        let records = node.writer.records(&commit.outputs, (state, &ledger.index, &ledger.buckets), size, now);
        let letters = commit.letters.iter().flat_map(|(&to, letter)| {
            exchange::records(share as u16, letter, size).map(move |record| (usize::from(to), record))
        });
        let messages = node.cursors.iter().filter(|at| at.handed_over > self.committed[at.partition]).flat_map(|at| {
            self.inputs[at.partition]
                .read(self.committed[at.partition], at.handed_over)
                .map(|(offset, _)| (at.partition, offset))
        });
        let messages: Vec<_> = messages.collect();
        let mut rows = Vec::new();
        for batch in commit.outputs.iter().flat_map(|output| output.rows.batches()) {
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
            rejects: commit.rejects.iter().map(|reject| (reject.partition.number as usize, reject.offset)).collect(),
            counts: commit.counts.clone(),
            lanes: ledger.index.lanes.clone(),
            has_paused: !state.paused.is_empty(),
            view: self.is_watched.then(|| node.share.view().0),
        };
        node.transaction = Some(Transaction { done, state: records, letters: letters.collect() });
        true
    }

    /// Sends some of the open transaction's exchange records, so that they interleave with other senders'.
    pub fn send(&mut self, share: usize, most: usize) {
        for _ in 0..most {
            let transaction = self.seats[share].node.as_mut().and_then(|node| node.transaction.as_mut());
            let Some((to, record)) = transaction.and_then(|open| open.letters.pop_front()) else { return };
            self.seats[to].exchange.append_open(share as u16, record);
        }
    }

    /// A process that has not seen its commit confirmed drops the share.
    pub fn end_commit(&mut self, share: usize, fate: Fate) {
        let commits = matches!(fate, Fate::Confirmed | Fate::Untrimmed | Fate::Unconfirmed);
        self.send(share, if commits { usize::MAX } else { 0 });
        let transaction = self.seats[share].node.as_mut().and_then(|node| node.transaction.take());
        let Some(Transaction { done, state, .. }) = transaction else { return };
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
            self.note(share, done, &letter_ends);
        }
        self.seats[share].node.take_if(|_| !matches!(fate, Fate::Confirmed | Fate::Untrimmed));
    }

    /// Follows each record to the share that sums it, without asking the engine.
    fn note(&mut self, share: usize, mut done: Committed, letter_ends: &[Option<Offset>]) {
        for fact in &done.read {
            let owner = self.owner_of(fact);
            let arrives = if owner == share { -1 } else { letter_ends[owner].expect("a letter for another's sums") };
            self.seats[owner].on_the_way.push((arrives, fact.clone(), done.rules.clone()));
        }
        let Seat { node: Some(node), on_the_way, ids, .. } = &mut self.seats[share] else { unreachable!() };
        node.cursors.iter().for_each(|cursor| self.committed[cursor.partition] = cursor.handed_over);
        let arrived = on_the_way.extract_if(.., |(arrives, ..)| *arrives < node.next_mail);
        let counted = arrived.filter(|(_, fact, _)| fact.id.is_none_or(|id| ids.insert(id)));
        // A reading becomes a record only where it arrives.
        let cut_under = |rules| if self.feed == Feed::Plain { rules } else { node.rules.clone() };
        done.applied = counted.map(|(_, fact, rules)| (fact, cut_under(rules))).collect();
        self.history.push(done);
    }

    /// Each share in turn takes its mail and commits. Returns whether any had something new.
    pub fn commit_all(&mut self, ending: Ending) -> bool {
        let before = self.history.len();
        for share in self.shares() {
            self.deliver(share, Offset::MAX, 0);
            self.begin_commit(share, Some(ending));
            self.end_commit(share, Fate::Confirmed);
        }
        self.history.len() > before
    }

    /// Reads and commits, with the clock standing still, until nothing is new.
    pub fn settle(&mut self, ending: Ending) {
        for _ in 0..10_000 {
            (0..self.inputs.len()).for_each(|partition| self.fetch(partition, Offset::MAX, 0));
            if !self.commit_all(ending) {
                return;
            }
        }
        panic!("the shares commit for ever, although nothing is new");
    }
}
