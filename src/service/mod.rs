//! The running service: readers, the committer, and the one recovery path that ties them to Kafka.
//!
//! Start-up and every failed or doubtful commit are alike: drop producers, readers and ledgers; confirm with the
//! group that the shares are still ours; fence; restore; commit once; read on.

mod blockage;
mod exchange;
mod footprint;
mod holding;
mod pace;
mod reader;
mod rejects;
mod restore;
mod session;
mod show;
mod status;
mod stop;
mod table;
pub mod ties;
mod topics;
mod witness;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use crossbeam_channel::select;
use tracing::{info, warn};

use self::holding::Holding;
use self::pace::Pace;
pub use self::pace::Slowdown;
pub use self::restore::{restore, restore_all};
use self::session::Session;
pub use self::status::{Board, Lookup, Phase, Status};
pub use self::stop::Stop;
use self::stop::Stopped;
pub use self::table::TableProblem;
use self::table::TableWatch;
pub use self::topics::{Need, Topics};
use crate::config::Config;
use crate::engine::committer::{Budget, Outcome};
use crate::engine::{Offsets, Quotas, Rules};
use crate::kafka::{self, Admin, Cluster, Membership, Transactions};
use crate::record::{Mapping, Millis, SubscriberTable};

/// How long a run that is meant to end waits for a broker or for its shares.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Read to the end offsets seen at the start, and end.
    pub until_end: bool,
    /// With `until_end`, publish every open window first.
    pub close_windows: bool,
    /// Topics in which to go on past missing records, once.
    pub accept_gaps: Vec<String>,
    /// Go on, once, with an empty output topic in place of the checkpoint's.
    pub new_output: bool,
    /// Reader threads; by default one for every two cores.
    pub threads: Option<NonZeroUsize>,
    /// The broker is librdkafka's mock, which has no admin calls. The topics must exist.
    pub embedded: bool,
}

/// Runs until it is stopped, has reached the end, or cannot go on without a person.
pub fn run(config: &Config, options: Options, board: &Board, stop: &Stop) -> anyhow::Result<()> {
    board.update(|status| (status.shares, status.time) = (config.shares, now()));
    let admin = Admin::new(Cluster::new(config))?;
    let rules = Arc::new(config.rules.clone());
    let (mapping, table) = (config.input.mapping.clone(), TableWatch::start(config));
    let mut service = Service {
        config,
        mapping,
        table,
        rules,
        options,
        board,
        stop,
        admin,
        membership: None,
        last_offsets: None,
        left_behind: Default::default(),
        budget: Budget::new(Transactions::lifetime(config)),
        pace: Pace::default(),
        is_vetted: false,
    };
    let mut trouble: Option<Trouble> = None;
    loop {
        let (before, started) = (board.status(), now());
        let error = match service.work(trouble.is_some()) {
            Err(error) if error.is::<Stopped>() => break,
            Err(error) if error.downcast_ref().is_some_and(kafka::Error::is_passing) => error,
            Ok(()) if !service.left_behind.is_empty() => {
                bail!("{}. All before it is counted, and its windows are still open", service.left_behind)
            }
            result => return result,
        };
        // A try that commits once and fails on the first records, again and again, is one stretch of trouble.
        let after = board.status();
        let has_worked = after.committed != before.committed || after.up_to_date > Some(started + 5000);
        let trouble = trouble.insert(trouble.clone().filter(|_| !has_worked).unwrap_or_else(Trouble::new));
        if service.options.until_end && trouble.since.elapsed() > PATIENCE - Duration::from_secs(2) {
            return Err(error.context("gave up after 30 s"));
        }
        trouble.tell(&error);
        // Clients that outlive a broker keep sending some requests to it, while others already reach the rest.
        if !matches!(error.downcast_ref(), Some(kafka::Error::Unreachable { .. })) {
            service.admin = Admin::new(Cluster::new(config))?;
        }
        service.enter(Phase::Waiting(error.to_string()));
        board.update(|status| status.recoveries += u64::from(after.commits > before.commits));
        if stop.wait(Duration::from_millis(if has_worked { 0 } else { 250 })) {
            break;
        }
    }
    // A script that bills after this run must not go on.
    ensure!(!service.options.until_end, "stopped before the end. Nothing is lost: run it again to go on from here");
    Ok(())
}

/// A stretch of failures, which is told once and not with every try.
#[derive(Clone)]
struct Trouble {
    since: Instant,
    told: Option<(Instant, bool)>,
}

impl Trouble {
    fn new() -> Self {
        Self { since: Instant::now(), told: None }
    }

    fn tell(&mut self, error: &anyhow::Error) {
        let is_unreachable = matches!(error.downcast_ref(), Some(kafka::Error::Unreachable { .. }));
        if self.told.is_none_or(|(when, was)| when.elapsed() > Duration::from_secs(60) || (is_unreachable && !was)) {
            warn!("{error}. {}", if is_unreachable { "Waiting for it" } else { "Going on from the last checkpoint" });
            self.told = Some((Instant::now(), is_unreachable));
        }
    }
}

/// What outlives a recovery.
struct Service<'a> {
    config: &'a Config,
    /// The config's, with the newest good subscriber table.
    mapping: Mapping,
    table: TableWatch,
    rules: Arc<Rules>,
    options: Options,
    board: &'a Board,
    stop: &'a Stop,
    admin: Admin,
    membership: Option<Arc<Membership>>,
    /// Where `--until-end` stops.
    last_offsets: Option<Offsets>,
    /// What keeps those short of the input's end.
    left_behind: kafka::OpenTransactions,
    budget: Budget,
    pace: Pace,
    /// The config has been held against share 0's checkpoint.
    is_vetted: bool,
}

impl Service<'_> {
    /// Everything made in here is dropped when it fails.
    fn work(&mut self, is_recovery: bool) -> anyhow::Result<()> {
        // Before the group is joined, so that an instance without a table leaves the shares to those that have one.
        self.wait_for_table()?;
        self.admin.reach()?;
        let inputs = self.admin.require(&self.config.input.topics)?;
        if self.options.until_end && self.last_offsets.is_none() {
            self.find_last_offsets(&inputs)?;
        }
        let topics = if self.options.embedded { Topics::default() } else { self.prepare(&inputs, is_recovery)? };
        let membership = self.join(is_recovery)?;
        let mut held = BTreeMap::<u16, Holding>::new();
        let mut idle_since = Instant::now();
        loop {
            self.wait_for_table()?;
            _ = membership.changed.try_recv();
            let assignment = membership.assignment()?;
            let assigned = assignment.clone().unwrap_or_default();
            held.retain(|share, holding| assigned.get(share) == Some(&holding.term));
            // Whoever holds all shares checks them as it opens them. A wrong config must not wait to be found until then.
            self.is_vetted |= assigned.len() == usize::from(self.config.shares);
            if assignment.is_some() && !self.is_vetted {
                let options = Options { new_output: false, ..self.options.clone() };
                self.is_vetted = ties::rehearse(&self.admin, self.config, &options, || Ok(true))?;
            }
            let needed = if self.options.until_end { usize::from(self.config.shares) } else { 1 };
            if assigned.len() < needed {
                held.clear();
                self.stand_by(&membership, assignment.is_some(), idle_since)?;
                continue;
            }
            // Before a share is taken, or it would alert by the quotas that a standby started with.
            if let Some(table) = self.new_table() {
                self.mapping = self.mapping.with_table(table);
                held.values_mut().for_each(|holding| holding.share.ledger.set_quotas(self.quotas(), now()));
            }
            if let Some((&share, &term)) = assigned.iter().find(|(share, _)| !held.contains_key(share)) {
                self.enter(Phase::Restoring);
                let holding = Holding::take(self, &topics, share, term)?;
                self.table.compare(holding.share.state.table_rows, holding.share.state.inputs.mapping);
                held.insert(share, holding);
                continue;
            }
            match Session::start(self, &topics, &mut held)?.run(&membership)? {
                Outcome::Finished => return Ok(()),
                Outcome::Stopped => return Err(Stopped.into()),
                Outcome::Changed => idle_since = Instant::now(),
            }
        }
    }

    /// Creates the topics that are missing, unless that would be a slip.
    fn prepare(&self, inputs: &[kafka::Description], is_recovery: bool) -> anyhow::Result<Topics> {
        let Self { admin, config, options, .. } = self;
        for input in inputs {
            if let Some(doubt) = Topics::check_input(admin, config, &input.topic)?.filter(|_| !is_recovery) {
                warn!("{doubt}");
            }
        }
        ties::refuse_second_first_start(admin, config, inputs)?;
        if !options.new_output && admin.describe(&[&config.output.topic])? == [None] {
            ties::rehearse(admin, config, options, || Ok(false))?;
        }
        Topics::prepare(admin, config)
    }

    /// Must come before each commit, and after the hand-over of what it commits.
    fn follow_topics(&self, inputs: &[kafka::Description], held: &mut BTreeMap<u16, Holding>) -> anyhow::Result<()> {
        let shares = held.values_mut().map(|holding| (&mut holding.share.state, &mut holding.share.ledger.index));
        ties::follow(&self.admin, self.config, &self.options, inputs, shares)
    }

    /// Returns at once if there is a good subscriber table, or if the config names none.
    fn wait_for_table(&self) -> anyhow::Result<()> {
        let mut told = None;
        while self.config.subscribers_file.is_some() && self.table.table().is_none() {
            match self.table.problem() {
                Some(bad @ TableProblem::Bad(_)) if self.options.until_end => return Err(bad.into()),
                Some(problem) if told.as_ref() != Some(&problem) => {
                    warn!("{problem}. Waiting for a good subscriber table, and counting nothing until then");
                    self.enter(Phase::Waiting(format!("waiting for a good subscriber table: {problem}")));
                    told = Some(problem);
                }
                _ => {}
            }
            select! {
                recv(self.stop.signal()) -> _ => return Err(Stopped.into()),
                recv(self.table.changed) -> _ => {}
            }
        }
        if told.is_some() {
            self.enter(Phase::Starting);
        }
        Ok(())
    }

    /// The newest good subscriber table, unless it is in use.
    fn new_table(&self) -> Option<Arc<SubscriberTable>> {
        self.table.table().filter(|table| self.mapping.table().is_none_or(|in_use| !Arc::ptr_eq(in_use, table)))
    }

    fn join(&mut self, is_recovery: bool) -> Result<Arc<Membership>, kafka::Error> {
        let membership = match &self.membership {
            Some(membership) => membership.clone(),
            None => Arc::new(Membership::join(
                &self.admin.cluster,
                &self.config.shares_group(),
                &self.config.state_topic(),
            )?),
        };
        self.membership = Some(membership.clone());
        // An instance that was frozen may not know yet that it was replaced, and must not fence its successor.
        if let Some((&share, _)) =
            membership.assignment()?.unwrap_or_default().first_key_value().filter(|_| is_recovery)
        {
            let partition = self.config.state_partition(share);
            membership.confirm(&partition, self.admin.extent(&partition)?.end)?;
        }
        Ok(membership)
    }

    fn stand_by(&self, membership: &Membership, has_joined: bool, since: Instant) -> anyhow::Result<()> {
        if self.options.until_end && since.elapsed() > PATIENCE {
            bail!(
                "`--until-end` needs every share, and after 30 s another instance of {:?} still holds some. Stop that one \
                 first, or leave out `--until-end`",
                self.config.name
            );
        }
        if has_joined && self.board.status().phase != Phase::Standby {
            info!("standing by: other instances hold the work, and this one takes over when one of them stops");
        }
        self.enter(if has_joined { Phase::Standby } else { Phase::Starting });
        select! {
            recv(self.stop.signal()) -> _ => Err(Stopped.into()),
            recv(membership.changed) -> _ => Ok(()),
            default(Duration::from_secs(2)) => Ok(self.admin.reach()?),
        }
    }

    fn quotas(&self) -> Option<Arc<dyn Quotas>> {
        self.mapping.table().map(|table| table.clone() as _)
    }

    /// Any phase in which there are no figures to show.
    fn enter(&self, phase: Phase) {
        self.board.update(|status| {
            status.lag.retain(|_, _| phase != Phase::Standby);
            status.slowdown.take_if(|_| phase == Phase::Standby);
            (status.phase, status.time, status.view) = (phase, now(), None);
            (status.held, status.lookouts) = Default::default();
            status.table_problem = self.table.problem();
        });
    }
}

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}
