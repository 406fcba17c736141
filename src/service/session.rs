//! Carries out the [`Committer`]'s effects on Kafka, for as long as the held shares and the input's partitions stay
//! the same.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crossbeam_channel::select;
use tracing::info;

use super::exchange::Exchange;
use super::footprint::Footprint;
use super::holding::Holding;
use super::reader::Readers;
use super::show::Shown;
use super::{Service, Topics, now};
use crate::engine::committer::{Committer, Effect, Event, Now, Outcome, Report, Schedule, Sight};
use crate::engine::{Bounds, Commit, Offsets, Pooler, Request, Source, Start};
use crate::kafka::{Admin, Description, Error, Mark, Membership};
use crate::record::Millis;
use crate::report::counted;

pub struct Session<'a, 'b> {
    service: &'a mut Service<'b>,
    topics: &'a Topics,
    held: &'a mut BTreeMap<u16, Holding>,
    inputs: Vec<Description>,
    /// How many of the inputs' partitions the held shares read.
    partitions: usize,
    readers: Readers,
    exchange: Option<Exchange>,
    shown: Shown,
    footprint: Footprint,
}

impl<'a, 'b> Session<'a, 'b> {
    pub fn start(
        service: &'a mut Service<'b>,
        topics: &'a Topics,
        held: &'a mut BTreeMap<u16, Holding>,
    ) -> anyhow::Result<Self> {
        let Service { config, admin, .. } = &*service;
        let inputs = admin.require(&config.input.topics)?;
        service.follow_topics(&inputs, held)?;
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
        let exchange = (service.config.shares > 1).then(|| Exchange::open(service, held)).transpose()?;
        let readers = Readers::start(service, &starts, held)?;
        let (shown, footprint) = Default::default();
        Ok(Self { service, topics, held, inputs, partitions: starts.len(), readers, exchange, shown, footprint })
    }

    pub fn run(mut self, membership: &Membership) -> anyhow::Result<Outcome> {
        let every = self.service.config.checkpoint_every.as_millis() as Millis;
        let schedule = Schedule {
            every,
            // Another share's reader takes up to two commits to be heard of.
            lookback: 1000 + 3 * every,
            stops: self.service.last_offsets.clone(),
            close_windows: self.service.options.close_windows,
        };
        let mut committer = Committer::new(schedule, self.service.budget);
        let outcome = self.drive(&mut committer, membership);
        self.service.budget = committer.into_budget();
        // Throttling may be why a commit has failed.
        self.note_pace(false);
        outcome
    }

    fn drive(&mut self, committer: &mut Committer, membership: &Membership) -> anyhow::Result<Outcome> {
        let (started, mut event) = (Instant::now(), Event::Done);
        loop {
            if self.service.stop.is_requested() {
                committer.stop();
            }
            let mut shares: Vec<_> = self.held.values_mut().map(|held| &mut held.share).collect();
            let now = Now { wall: now(), steady: started.elapsed().as_millis() as Millis };
            event = match committer.step(event, &mut shares, now)? {
                Effect::Announce => self.announce(),
                Effect::Wait(millis) => self.wait(Duration::from_millis(millis as u64), membership)?,
                Effect::HandOver(orders) => Event::Deltas(self.readers.hand_over(&orders)?),
                Effect::FindMail { is_last } => {
                    if let Some(exchange) = &mut self.exchange {
                        exchange.find_ends(&self.service.admin, is_last)?;
                    }
                    self.fetch_mail()?
                }
                Effect::FetchMail => self.fetch_mail()?,
                Effect::Look => Event::Seen(self.look(membership)?),
                Effect::Commit { share, commit } => self.commit(share, &commit)?,
                Effect::Show(report) => self.show(&report),
                Effect::End(outcome) => return Ok(outcome),
            };
        }
    }

    fn announce(&mut self) -> Event {
        self.service.options.accept_gaps.clear();
        self.service.options.new_output = false;
        let partitions = counted(self.partitions as u64, "partition");
        info!("reading {partitions} of {:?} for shares {:?}", self.service.config.input.topics, self.held.keys());
        Event::Done
    }

    fn wait(&self, timeout: Duration, membership: &Membership) -> anyhow::Result<Event> {
        Ok(select! {
            recv(self.readers.handovers) -> handover => Event::Deltas(handover??.deltas),
            recv(self.service.stop.signal()) -> _ => Event::Done,
            recv(membership.changed) -> _ => Event::Done,
            recv(self.service.table.changed) -> _ => Event::Done,
            default(timeout) => Event::Done,
        })
    }

    fn fetch_mail(&mut self) -> Result<Event, Error> {
        self.exchange.as_mut().map_or(Ok(Event::AllMail), Exchange::fetch)
    }

    fn look(&mut self, membership: &Membership) -> anyhow::Result<Sight> {
        let inputs = self.service.admin.require(&self.service.config.input.topics)?;
        self.service.follow_topics(&inputs, self.held)?;
        let partitions: Vec<_> = inputs.iter().flat_map(Description::partitions).collect();
        let ends = self.service.admin.offsets(&partitions, Mark::Written)?;

        // A share that the group has taken away is not committed: its new owner reads those records again.
        let assigned = membership.assignment()?.unwrap_or_default();
        let before = self.held.len();
        self.held.retain(|share, held| assigned.get(share) == Some(&held.term));
        let has_other_shares = self.held.len() != before || assigned.len() != before;
        let has_changed = has_other_shares || inputs != self.inputs || self.service.new_table().is_some();
        Ok(Sight { ends, has_changed })
    }

    fn commit(&mut self, share: u16, commit: &Commit) -> Result<Event, Error> {
        let (started, holding) = (Instant::now(), self.held.get_mut(&share).expect("only held shares commit"));
        let state_bytes = holding.commit(self.service, self.topics, commit)?;
        self.service.board.update(|status| {
            status.committed.add(&commit.counts);
            status.commits += 1;
            status.state_bytes += state_bytes as u64;
            status.exchange_bytes += commit.letters.values().map(|letter| letter.len() as u64).sum::<u64>();
            status.commit_time += started.elapsed();
            status.last_commit = Some(now());
            status.note_fired(commit.outputs.iter().flat_map(|output| &output.fired), now());
        });
        holding.trim(self.service);
        Ok(Event::Done)
    }

    fn show(&mut self, report: &Report) -> Event {
        self.note_pace(report.was_slow);
        self.shown.refresh(self.service, self.held, &report.ends, report.is_settled || report.is_stopping);
        self.footprint.follow(self.held.values().map(|held| held.share.entries()).sum(), report.is_settled);
        Event::Done
    }

    fn note_pace(&mut self, was_slow: bool) {
        // Every producer is asked, because asking also clears its statistics.
        let throttled = self.held.values().filter(|held| held.was_throttled()).count();
        let slowdown = self.service.pace.note(throttled > 0, was_slow);
        if slowdown != self.service.board.status().slowdown {
            self.service.board.update(|status| status.slowdown = slowdown);
        }
    }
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
