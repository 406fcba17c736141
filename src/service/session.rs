//! The committer's loop, for as long as the held shares and the input's partitions stay the same.
//!
//! Each round takes in deltas until a commit is due, has every reader hand over, looks at the input's topics, and
//! commits each share. Looking comes after the hand-over, so a record that arrived meanwhile holds its window, and
//! records from a re-created topic are never committed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::select;
use tracing::info;

use super::exchange::Exchange;
use super::footprint::Footprint;
use super::holding::{Holding, positions};
use super::reader::{self, Handover, Readers};
use super::show::Shown;
use super::stop::Stopped;
use super::{Service, Topics, now};
use crate::engine::{Bounds, Ending, Halt, Offsets, Pooler, Request, Source, Start, Survey};
use crate::kafka::{Admin, Description, Error, Mark, Membership};
use crate::report::counted;

/// A commit is due early when it has gathered this many bytes.
pub const LARGE_COMMIT: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Finished,
    /// The shares, the partitions or the subscriber table have changed. All that was read for the shares still held is committed.
    Changed,
}

pub struct Session<'a> {
    service: &'a Service<'a>,
    topics: &'a Topics,
    held: &'a mut BTreeMap<u16, Holding>,
    inputs: Vec<Description>,
    readers: Readers,
    exchange: Option<Exchange>,
    ending: Ending,
}

impl<'a> Session<'a> {
    pub fn start(
        service: &'a mut Service<'_>,
        topics: &'a Topics,
        held: &'a mut BTreeMap<u16, Holding>,
    ) -> anyhow::Result<Self> {
        let Service { config, admin, .. } = &*service;
        let inputs = admin.require(&config.input.topics)?;
        let source = |input: &Description| {
            let is_settled = |holding: &Holding| {
                let stored = &holding.share.state.inputs;
                stored.start == config.input.start && stored.topic_ids.contains_key(&input.topic)
            };
            source(admin, input, config.input.start, held.values().all(is_settled))
        };
        let sources = inputs.iter().map(source).collect::<Result<Vec<_>, _>>()?;
        let (start, mapping) = (config.input.start, service.mapping.fingerprint());
        let request =
            Request { sources: &sources, start, mapping, accept_gaps: &service.options.accept_gaps, now: now() };
        let mut starts = Offsets::new();
        for holding in held.values_mut() {
            starts.extend(holding.share.open(&request)?);
            holding.share.note_table_rows(service.mapping.table().map_or(0, |table| table.rows()));
            holding.share.retention = service.mapping.retention();
            holding.share.pooler = Pooler::new(&service.mapping);
        }
        if held.values().any(|holding| holding.share.state.ids_of_version_1.is_some()) {
            service.mapping = service.mapping.with_ids_of_version_1();
        }
        // The first commit fixes where counting begins, and proves that this instance may write.
        for holding in held.values_mut() {
            commit(service, topics, holding, None)?;
        }
        service.options.accept_gaps.clear();
        let service = &*service;
        let partitions = counted(starts.len() as u64, "partition");
        info!("reading {partitions} of {:?} for shares {:?}", service.config.input.topics, held.keys());
        let exchange = (service.config.shares > 1).then(|| Exchange::open(service, held)).transpose()?;
        let readers = Readers::start(service, starts)?;
        Ok(Self { service, topics, held, inputs, readers, exchange, ending: Ending::NotYet })
    }

    pub fn run(mut self, membership: &Membership) -> anyhow::Result<Outcome> {
        let (mut due, mut footprint, mut shown) = (Instant::now(), Footprint::default(), Shown::default());
        let mut has_committed_all = false;
        loop {
            self.gather(due, membership)?;
            due = Instant::now() + self.service.config.checkpoint_every;
            let is_stopping = self.service.stop.is_requested();
            if self.held.values().any(|held| held.share.is_congested()) && !is_stopping {
                self.commit(None)?;
                due = Instant::now();
                continue;
            }
            self.hand_over()?;
            let is_last = self.has_read_all();
            let has_all_mail =
                self.exchange.as_mut().map_or(Ok(true), |mail| mail.deliver(self.service, self.held, is_last))?;
            // The end comes only once the last records have reached the shares that own them. Any sooner, one share's
            // RADIUS reports would be booked ahead of the others', and could fire a false alert.
            if self.ending == Ending::NotYet && has_all_mail && has_committed_all {
                self.ending = Ending::AllRead;
            }
            let inputs = self.service.admin.require(&self.service.config.input.topics)?;
            if let Some((input, _)) = inputs.iter().zip(&self.inputs).find(|(now, before)| now.id != before.id) {
                return Err(Halt::Recreated { topic: input.topic.to_string() }.into());
            }
            let partitions: Vec<_> = inputs.iter().flat_map(Description::partitions).collect();
            let ends = self.service.admin.offsets(&partitions, Mark::End)?;

            // A share that the group has taken away is not committed: its new owner reads those records again.
            let assigned = membership.assignment()?.unwrap_or_default();
            let before = self.held.len();
            self.held.retain(|share, held| assigned.get(share) == Some(&held.term));
            let has_committed = self.commit(Some(&ends))?;
            has_committed_all = is_last;
            let is_settled = has_all_mail && !has_committed;
            shown.refresh(self.service, self.held, &ends, is_settled || is_stopping);
            footprint.follow(self.held.values().map(|held| held.share.entries()).sum(), is_settled);

            let has_new_table = self.service.new_table().is_some();
            if is_stopping {
                return Err(Stopped.into());
            } else if self.held.len() != before || assigned.len() != before || inputs != self.inputs || has_new_table {
                return Ok(Outcome::Changed);
            } else if is_settled && self.ending == Ending::AllRead && self.service.options.close_windows {
                self.ending = Ending::CloseWindows;
            } else if is_settled && self.ending != Ending::NotYet {
                return Ok(Outcome::Finished);
            }
            if is_last || !has_all_mail || self.held.values().any(|held| held.share.ledger.is_publishing()) {
                due = Instant::now();
            } else if self.held.values().flat_map(|held| &held.share.state.coordinator).any(|c| c.is_gathering()) {
                // The other shares' parts are on their way, and the summary should not wait a whole round for them.
                due = due.min(Instant::now() + Duration::from_millis(200));
            }
        }
    }

    /// Takes in deltas until a commit is due, or something else needs attention.
    fn gather(&mut self, due: Instant, membership: &Membership) -> anyhow::Result<()> {
        while Instant::now() < due && !self.has_read_all() && !self.is_large() {
            select! {
                recv(self.readers.handovers) -> handover => self.take(handover??)?,
                recv(self.service.stop.signal()) -> _ => break,
                recv(membership.changed) -> _ => break,
                recv(self.service.table.changed) -> _ => break,
                default(due.saturating_duration_since(Instant::now())) => break,
            }
        }
        Ok(())
    }

    fn is_large(&self) -> bool {
        self.held.values().map(|held| held.share.pending_bytes()).sum::<usize>() > LARGE_COMMIT
    }

    fn hand_over(&mut self) -> anyhow::Result<()> {
        let paused = self.held.values().flat_map(|held| {
            let state = &held.share.state;
            state.paused.iter().filter(|partition| state.id.reads(partition)).cloned()
        });
        let closed_to = self.held.values().map(|held| held.share.ledger.index.closed_to()).max().unwrap_or_default();
        let mut missing = self.readers.ask(&reader::Request { paused: Arc::new(paused.collect()), closed_to });
        while missing > 0 {
            let handover = self.readers.handovers.recv()??;
            missing -= usize::from(handover.was_asked);
            self.take(handover)?;
        }
        Ok(())
    }

    fn take(&mut self, handover: Handover) -> Result<(), Halt> {
        handover.deltas.into_iter().try_for_each(|(share, delta)| {
            self.held.get_mut(&share).expect("readers read only for held shares").share.read(delta, now())
        })
    }

    fn has_read_all(&self) -> bool {
        self.service.last_offsets.as_ref().is_some_and(|last| {
            let positions = positions(self.held);
            last.iter().all(|(partition, last)| positions.get(partition).is_none_or(|next| next >= last))
        })
    }

    /// Returns whether any share had something new.
    fn commit(&mut self, ends: Option<&Offsets>) -> anyhow::Result<bool> {
        // Another share's reader takes up to two commits to be heard of.
        let lookback = 1000 + 3 * self.service.config.checkpoint_every.as_millis() as i64;
        let survey =
            ends.map(|ends| Survey { ends, stops: self.service.last_offsets.as_ref(), lookback, ending: self.ending });
        let mut has_committed = false;
        for holding in self.held.values_mut() {
            has_committed |= commit(self.service, self.topics, holding, survey.as_ref())?;
        }
        Ok(has_committed)
    }
}

/// Returns whether the share had something new.
fn commit(service: &Service, topics: &Topics, holding: &mut Holding, survey: Option<&Survey>) -> anyhow::Result<bool> {
    let started = Instant::now();
    let Some(commit) = holding.share.commit(survey, now())? else { return Ok(false) };
    let state_bytes = holding.commit(service, topics, &commit)?;
    service.board.update(|status| {
        status.committed.add(&commit.counts);
        status.commits += 1;
        status.state_bytes += state_bytes as u64;
        status.exchange_bytes += commit.letters.values().map(|letter| letter.len() as u64).sum::<u64>();
        status.commit_time += started.elapsed();
        status.last_commit = Some(now());
        status.note_fired(commit.outputs.iter().flat_map(|output| &output.fired), now());
    });
    holding.trim(service);
    Ok(true)
}

/// `is_settled` says that the checkpoint has the offsets at which `start` points.
fn source(admin: &Admin, input: &Description, start: Start, is_settled: bool) -> Result<Source, Error> {
    let partitions: Vec<_> = input.partitions().collect();
    let oldest = admin.offsets(&partitions, Mark::Oldest)?;
    let starts = match start {
        Start::Earliest => oldest.clone(),
        Start::Latest => admin.offsets(&partitions, Mark::End)?,
        Start::At(time) if is_settled => admin.offsets(&partitions, Mark::At(time))?,
        Start::At(time) => admin.offsets_from(&partitions, time)?,
    };
    let ends = admin.offsets(&partitions, Mark::End)?;
    let bounds = |at| Bounds { oldest: oldest[at], start: starts[at], end: ends[at].max(oldest[at]) };
    Ok(Source { topic: input.topic.clone(), id: input.id, partitions: partitions.iter().map(bounds).collect() })
}
