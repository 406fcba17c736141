//! One share as a state machine: deltas, exchange records and the time go in, and transactions come out.
//!
//! Whatever changes its state also goes into the next [`Commit`]. If that commit fails, the share must be dropped and
//! restored from the checkpoint.

mod moving;
mod pooling;
mod post;
mod show;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::stored::{State, Stored};
use super::exchange::{Message, Progress};
use super::view::TimeView;
use super::{
    Closing, Counts, Delta, Halt, Ledger, Offset, Offsets, Output, Pooler, Quotas, Reject, Request, Rules, Shape,
    ShareId, Size, Survey, Window,
};
use crate::record::{Millis, Retention};

/// What one transaction publishes.
#[derive(Debug, Default)]
pub struct Commit {
    /// Rows and journal entries, in order.
    pub outputs: Vec<Output>,
    pub rejects: Vec<Reject>,
    /// For other shares, by number.
    pub letters: BTreeMap<u16, Vec<u8>>,
    pub counts: Counts,
}

pub struct Share {
    pub state: State,
    pub ledger: Ledger,
    /// About how many rows a commit publishes of closed windows, when it has little else to do.
    pub rows_per_commit: u64,
    /// The mapping's, if its records need remembering.
    pub retention: Option<Retention>,
    /// If the mapping reads flows.
    pub pooler: Option<Pooler>,
    /// In this run.
    has_one_ended_flows: bool,
    rules: Arc<Rules>,
    /// Those of the config, and those that have left it and still count. Panes are cut for these.
    windows: Vec<Window>,
    commit: Commit,
    progress: Progress,
    /// Whether the last progress named windows, and whether it said that the ledger was full.
    reported: Option<(bool, bool)>,
    has_changed: bool,
    /// Sums applied since the last commit.
    applied: u64,
    size: Size,
    /// While every record since the first start was rejected: why the first in this run was.
    on_trial: Option<Option<String>>,
}

impl Share {
    pub fn new(stored: Stored, id: ShareId, rules: Arc<Rules>, quotas: Option<Arc<dyn Quotas>>) -> Result<Self, Halt> {
        let Stored { state, index, buckets } = stored;
        if state.is_importing {
            return Err(Halt::HalfImported);
        }
        if state.id != id {
            return Err(Halt::ShareCount { stored: state.id.count, configured: id.count });
        }
        // Shares take up a new config one by one, and could each publish a window that both definitions have.
        for old in index.lanes.iter().filter(|lane| id.count > 1 && lane.is_counting()).map(|lane| &lane.window) {
            if rules.windows.iter().any(|new| new.name == old.name && new.shape != old.shape) {
                return Err(Halt::Redefined { name: old.name.clone() });
            }
        }
        let (size, ledger) = (buckets.size(), Ledger::new(index, buckets, rules.clone(), quotas));
        Ok(Self {
            on_trial: (state.counts.counted + state.counts.skipped() == 0).then_some(None),
            state,
            size,
            windows: ledger.index.counting(),
            ledger,
            rows_per_commit: 200_000,
            retention: None,
            pooler: None,
            has_one_ended_flows: false,
            rules,
            commit: Commit::default(),
            progress: Progress::default(),
            reported: None,
            has_changed: true,
            applied: 0,
        })
    }

    /// What its readers must cut their panes for.
    pub fn shapes(&self) -> Vec<Shape> {
        self.windows.iter().map(|window| window.shape.clone()).collect()
    }

    /// Checks the stored offsets against the topics, and returns where readers must start.
    pub fn open(&mut self, request: &Request) -> Result<Offsets, Halt> {
        self.ledger.advance(request.now);
        self.ledger.sweep(0);
        let has_read = self.state.counts.read() + self.commit.counts.read() > 0 || self.state.has_begun;
        let (inputs, reads) = self.state.inputs.reconcile(self.state.id, request, has_read)?;
        self.has_changed |= inputs != self.state.inputs;
        // The message must still be there, and still be the last that was read.
        self.state.bookmarks.retain(|partition, bookmark| {
            let source = request.sources.iter().find(|source| source.topic == partition.topic);
            let bounds = source.and_then(|source| source.partitions.get(partition.number as usize));
            bounds.is_none_or(|bounds| bounds.oldest <= bookmark.offset)
                && inputs.positions.get(partition).is_some_and(|position| position.next == bookmark.offset + 1)
        });
        self.state.inputs = inputs;
        let starts = reads.iter().map(|read| (read.partition.clone(), read.to)).collect();
        self.progress.reads.extend(reads);
        Ok(starts)
    }

    pub fn note_table_rows(&mut self, rows: usize) {
        self.has_changed |= rows != self.state.table_rows;
        self.state.table_rows = rows;
    }

    /// Takes a delta from one of this share's readers.
    pub fn read(&mut self, delta: Delta, now: Millis) -> Result<(), Halt> {
        self.state.inputs.advance(&delta.reads)?;
        if let (Some(example @ None), Some(first)) = (&mut self.on_trial, delta.rejects.first()) {
            *example = Some(format!("{} at offset {} in {}", first.reason, first.offset, first.partition));
        }
        self.state.flaws.follow(&delta.flaws, now);
        self.commit.counts.add(&delta.counts);
        self.commit.rejects.extend(delta.rejects);
        for (partition, bookmark) in delta.bookmarks {
            self.has_changed = true;
            match bookmark {
                Some(bookmark) => self.state.bookmarks.insert(partition, bookmark),
                None => self.state.bookmarks.remove(&partition),
            };
        }
        if delta.counts.one_ended > 0 {
            (0..self.state.id.count).for_each(|share| self.send(share, Message::OneEnded, now));
        }
        self.send_sums(delta.parcels, delta.latest, now);
        if !delta.readings.is_empty() {
            self.on_trial = None;
        }
        self.send_readings(delta.readings, now);
        if !delta.nases.is_empty() {
            let folds_case = self.retention.and_then(|it| it.sessions).is_some_and(|rules| rules.folds_case);
            self.send(0, Message::Sighted { nases: delta.nases, newest: delta.latest, folds_case }, now);
        }
        self.progress.reads.extend(delta.reads);
        self.progress.times.push(delta.times);
        Ok(())
    }

    /// Takes the next record of this share's partition of the exchange topic.
    pub fn receive(&mut self, offset: Offset, record: &[u8], now: Millis) -> Result<(), Halt> {
        if let Some((sender, messages)) = self.state.inbox.receive(offset, record)? {
            self.has_changed = true;
            messages.into_iter().for_each(|message| self.handle(sender, message, now));
        }
        Ok(())
    }

    /// Closes and publishes what is due, and returns the transaction unless nothing is new.
    ///
    /// Pass a survey only when every reader has just handed over. Without one, no window is closed.
    pub fn commit(&mut self, survey: Option<&Survey>, now: Millis) -> Result<Option<Commit>, Halt> {
        if self.applied > 0 || self.progress.reads.iter().any(|read| !read.first.is_empty()) {
            self.size = self.ledger.buckets.size();
        }
        self.pool_unused(now);
        self.check()?;
        let touched = self.ledger.touched.clone();
        self.report(now);
        if let Some(survey) = survey
            && let Some(time) = self.survey(survey, now)
        {
            // The RADIUS reports that were just booked have touched windows too, and no later commit may come.
            if !self.ledger.touched.is_empty() {
                touched.iter().for_each(|(lane, set)| self.ledger.touched.entry(*lane).or_default().join(set));
                self.report(now);
            }
            self.decide(time, survey, now);
        }
        self.ledger.advance(now);
        self.ledger.sweep(self.rows_per_commit);
        // Publishing must keep up with reading, or a replay's closed windows would pile up.
        self.has_changed |= self.ledger.is_publishing();
        let parts = self.ledger.publish(self.rows_per_commit.max(std::mem::take(&mut self.applied)));
        for parts in parts.chunk_by(|a, b| a.0 == b.0) {
            self.send_parts(parts[0].0, parts.iter().map(|(_, part)| part.clone()).collect(), now);
        }
        self.ledger.refresh(now);

        let outputs = std::mem::take(&mut self.ledger.outputs);
        let has_journal = outputs.iter().any(|output| !output.journal.bytes().is_empty());
        if !std::mem::take(&mut self.has_changed) && !has_journal {
            return Ok(None);
        }
        let mut commit = Commit { outputs, ..std::mem::take(&mut self.commit) };
        for output in &commit.outputs {
            commit.counts.add(&output.counts);
            self.ledger.index.saturated |= output.saturated;
        }
        commit.counts.net();
        self.state.counts.add(&commit.counts);
        commit.letters.keys().for_each(|&to| *self.state.sent.entry(to).or_default() += 1);
        if has_journal {
            self.size = self.ledger.buckets.size();
        }
        Ok(Some(commit))
    }

    fn check(&mut self) -> Result<(), Halt> {
        let (entries, limit) = (self.size.entries(), self.rules.limits.entries);
        if entries > limit {
            return Err(Halt::TooLarge { entries, limit });
        }
        let kept = self.state.counts.rejected();
        let count = kept + self.commit.counts.rejected();
        // Only share 0 knows whether the other shares have read good records.
        let is_feed_good = self.state.coordinator.as_ref().is_none_or(|coordinator| coordinator.time.has_begun());
        self.on_trial.take_if(|_| is_feed_good || self.commit.counts.counted + self.commit.counts.skipped() > 0);
        match &self.on_trial {
            Some(Some(example)) if count >= 100 => Err(Halt::WrongLayout { count, kept, example: example.clone() }),
            _ => Ok(()),
        }
    }

    fn report(&mut self, now: Millis) {
        let mut touched = std::mem::take(&mut self.ledger.touched);
        touched.retain(|_, windows| !windows.is_empty());
        // Share 0 goes by the last report, so one that named windows needs another to end that.
        let (reported, is_full) = (self.reported.replace((!touched.is_empty(), self.is_full())), self.is_full());
        if touched.is_empty() && self.progress.reads.is_empty() && reported == Some((false, is_full)) {
            return;
        }
        let lanes = &self.ledger.index.lanes;
        let touched = touched.into_iter().map(|(lane, windows)| (lanes[lane].window.clone(), windows)).collect();
        let progress = Progress { touched, is_full, ..std::mem::take(&mut self.progress) };
        self.send(0, Message::Progress(progress), now);
    }

    /// `None` in all shares but share 0.
    fn survey(&mut self, survey: &Survey, now: Millis) -> Option<TimeView> {
        let (time, recalls) = self.state.coordinator.as_mut()?.survey(survey, &self.rules.timing, self.retention, now);
        recalls.iter().for_each(|recall| self.remind_all(recall, now));
        Some(time)
    }

    fn decide(&mut self, time: TimeView, survey: &Survey, now: Millis) {
        let (Some(coordinator), shares) = (&mut self.state.coordinator, self.state.id.count) else { return };
        let decision = coordinator.decide(time, survey, &self.ledger.index.lanes, shares, &self.rules.timing);
        for share in 0..shares {
            for &(lane, until) in &decision.until {
                self.send(share, Message::Until { window: self.ledger.index.lanes[lane].window.clone(), until }, now);
            }
            for (&lane, spans) in &decision.close {
                let window = self.ledger.index.lanes[lane].window.clone();
                let (groups, spans) = (self.rules.groups.clone(), spans.clone().into());
                self.send(share, Message::Close(Closing { window, groups, spans }), now);
            }
            if let Some(partitions) = &decision.pause {
                self.send(share, Message::Pause(partitions.clone()), now);
            }
        }
    }

    fn is_full(&self) -> bool {
        // Held RADIUS reports may all be booked in one commit, so there must not be more of them than suit one.
        self.size.windowed > self.rules.limits.replay_entries || self.size.waiting > self.rows_per_commit.max(10_000)
    }

    /// As of the last commit.
    pub fn entries(&self) -> u64 {
        self.size.entries()
    }

    /// Whether readers should wait while closed windows are published.
    pub fn is_congested(&self) -> bool {
        (self.is_full() && self.ledger.has_backlog()) || self.size.owed > self.rules.limits.replay_entries
    }

    /// Roughly the bytes that the next transaction has gathered so far.
    pub fn pending_bytes(&self) -> usize {
        let outputs = self.ledger.outputs.iter().map(|output| output.journal.bytes().len() + output.rows.len() * 64);
        let rejects = self.commit.rejects.iter().map(Reject::weight);
        outputs.chain(rejects).chain(self.commit.letters.values().map(Vec::len)).sum()
    }
}
