//! The committer's loop as a state machine: an [`Event`] and the time go in, and the next [`Effect`] comes out. The
//! service carries the effects out on Kafka, and the simulation on a model of it.
//!
//! ```text
//! New ─▶ Committing ─▶ Announcing ─▶ Gathering ─▶ HandingOver ─▶ Delivering ─▶ Looking ─▶ Committing ─▶ Showing ─▶ Ended
//!                                        ▲                                                                 │
//!                                        └─────────────────────────────────────────────────────────────────┘
//! ```
//!
//! One turn of that loop is a round. Looking comes after the hand-over, so a record that arrived meanwhile holds its
//! window, and records from a re-created topic are never committed.
//!
//! A round takes only what fits the [`Budget`]. Deltas that do not fit wait here, and the readers are not asked again
//! until they are committed. They are in no checkpoint, so dropping them only means that their records are read again.

mod budget;
mod protocol;

use std::collections::VecDeque;
use std::sync::Arc;

pub use self::budget::Budget;
pub use self::protocol::{Effect, Event, Now, Orders, Outcome, Report, Sight};
use super::{Delta, Ending, Halt, Offsets, Share, Survey};
use crate::record::Millis;

/// How long a round waits for mail that is known to be there.
const MAIL_PATIENCE: Millis = 1000;
/// How soon share 0 looks again while other shares' parts of a summary are on their way.
const PARTS_DUE: Millis = 200;

#[derive(Clone, Debug)]
pub struct Schedule {
    /// From the start of one round to the next, unless there is reason to hurry.
    pub every: Millis,
    /// See [`Survey::lookback`].
    pub lookback: Millis,
    /// Where the readers stop, if this run is to end. It must then hold every share.
    pub stops: Option<Offsets>,
    /// Whether it publishes every open window before it ends.
    pub close_windows: bool,
}

/// Drives the held shares, for as long as they and the input's partitions stay the same.
pub struct Committer {
    schedule: Schedule,
    budget: Budget,
    state: State,
    stage: Stage,
    round: Round,
    waiting: VecDeque<(u16, Delta)>,
    is_asked_to_stop: bool,
}

/// Each state waits for the answer to one effect.
#[derive(Clone, Copy, Debug)]
enum State {
    New,
    Announcing,
    Gathering {
        due: Millis,
    },
    HandingOver,
    Delivering {
        until: Millis,
        full_at: usize,
    },
    Looking,
    /// The share at this index has an open transaction.
    Committing {
        index: usize,
        since: Millis,
        weight: usize,
    },
    Showing {
        is_settled: bool,
    },
    Ended,
}

/// How far the run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// The first commit fixes where counting begins, and proves that this instance may write.
    Opening,
    Reading,
    /// The last records are committed, but may not have reached the shares that own them. To end any sooner would book
    /// one share's RADIUS reports ahead of the others', which could fire a false alert.
    LastMail,
    AllRead,
    ClosingWindows,
}

/// What the present round has found so far.
#[derive(Default)]
struct Round {
    began: Millis,
    is_stopping: bool,
    /// The shares have all that the readers handed over, so windows may close.
    has_all_deltas: bool,
    has_all_mail: bool,
    sight: Sight,
    /// The transactions' number, weight and time. They share one budget, as they share the broker's quota.
    commits: usize,
    weight: usize,
    took: Millis,
}

type Shares<'a, 'b> = &'a mut [&'b mut Share];

impl Committer {
    /// For shares that were just [opened](Share::open), and readers that hand over at the budget's size.
    pub fn new(schedule: Schedule, budget: Budget) -> Self {
        let (round, waiting) = Default::default();
        Self { schedule, budget, state: State::New, stage: Stage::Opening, round, waiting, is_asked_to_stop: false }
    }

    /// Makes the next round that begins the last.
    pub fn stop(&mut self) {
        self.is_asked_to_stop = true;
    }

    /// The budget for the next committer. A transaction that is still open has failed.
    pub fn into_budget(self) -> Budget {
        match self.state {
            State::Committing { weight, .. } => self.budget.after_failure(weight),
            _ => self.budget,
        }
    }

    /// Takes the answer to the last effect, and returns the next. `shares` are the held ones, in order.
    ///
    /// # Panics
    /// If the event is no answer to that effect.
    pub fn step(&mut self, event: Event, shares: Shares, now: Now) -> Result<Effect, Halt> {
        match (self.state, event) {
            (State::New, Event::Done) => self.commit_from(0, shares, now),
            (State::Announcing, Event::Done) => self.begin_round(shares, now),
            (State::Gathering { due }, Event::Deltas(deltas)) => {
                self.waiting.extend(deltas);
                self.take_deltas(shares, now)?;
                self.gather(due, shares, now)
            }
            (State::Gathering { .. }, Event::Done) => self.begin_round(shares, now),
            (State::HandingOver, Event::Deltas(deltas)) => {
                self.waiting.extend(deltas);
                self.fill(shares, now)
            }
            (State::Delivering { until, full_at }, Event::Mail { share, offset, record }) => {
                find(shares, share).receive(offset, &record, now.wall)?;
                let is_over = pending_bytes(shares) > full_at || now.steady > until;
                Ok(if is_over { self.look() } else { Effect::FetchMail })
            }
            (State::Delivering { until, .. }, Event::Done) => {
                Ok(if now.steady > until { self.look() } else { Effect::FetchMail })
            }
            (State::Delivering { .. }, Event::AllMail) => {
                self.round.has_all_mail = true;
                if self.stage == Stage::LastMail {
                    self.stage = Stage::AllRead;
                }
                Ok(self.look())
            }
            (State::Looking, Event::Seen(sight)) => {
                self.round.sight = sight;
                self.commit_from(0, shares, now)
            }
            (State::Committing { index, since, weight }, Event::Done) => {
                self.round.commits += 1;
                self.round.weight += weight;
                self.round.took += now.steady - since;
                self.commit_from(index + 1, shares, now)
            }
            (State::Showing { is_settled }, Event::Done) => self.end_round(is_settled, shares, now),
            (state, _) => panic!("the committer got the wrong kind of answer in state {state:?}"),
        }
    }

    /// Waits for deltas until a round is due, or half of the budget is used. The other half is for the hand-over.
    fn gather(&mut self, due: Millis, shares: Shares, now: Now) -> Result<Effect, Halt> {
        let is_full = !self.waiting.is_empty() || pending_bytes(shares) > self.budget.bytes() / 2;
        if now.steady >= due || is_full || is_congested(shares) || self.has_read_all(shares) {
            return self.begin_round(shares, now);
        }
        Ok(self.enter(State::Gathering { due }, Effect::Wait(due - now.steady)))
    }

    fn begin_round(&mut self, shares: Shares, now: Now) -> Result<Effect, Halt> {
        self.round = Round { began: now.steady, is_stopping: self.is_asked_to_stop, ..Round::default() };
        if is_congested(shares) && !self.round.is_stopping {
            // This round only publishes. Readers and mail would bring more to publish.
            Ok(self.look())
        } else if self.waiting.is_empty() {
            Ok(self.enter(State::HandingOver, Effect::HandOver(self.orders(shares))))
        } else {
            self.fill(shares, now)
        }
    }

    fn orders(&self, shares: Shares) -> Orders {
        let paused = shares.iter().flat_map(|share| {
            let state = &share.state;
            state.paused.iter().filter(|partition| state.id.reads(partition)).cloned()
        });
        Orders { paused: Arc::new(paused.collect()), delta_size: self.budget.delta_size() }
    }

    /// Takes the deltas that fit, and turns to the mail. That always has room, or busy readers would starve it.
    fn fill(&mut self, shares: Shares, now: Now) -> Result<Effect, Halt> {
        self.take_deltas(shares, now)?;
        self.round.has_all_deltas = self.waiting.is_empty();
        let full_at = self.budget.bytes().max(pending_bytes(shares) + self.budget.bytes() / 2);
        let state = State::Delivering { until: now.steady + MAIL_PATIENCE, full_at };
        Ok(self.enter(state, Effect::FindMail { is_last: self.stage != Stage::Reading }))
    }

    fn take_deltas(&mut self, shares: Shares, now: Now) -> Result<(), Halt> {
        while pending_bytes(shares) <= self.budget.bytes()
            && let Some((share, delta)) = self.waiting.pop_front()
        {
            find(shares, share).read(delta, now.wall)?;
        }
        Ok(())
    }

    fn look(&mut self) -> Effect {
        self.enter(State::Looking, Effect::Look)
    }

    /// Commits the first share from this index on that has something new.
    fn commit_from(&mut self, first: usize, shares: Shares, now: Now) -> Result<Effect, Halt> {
        let ending = match self.stage {
            Stage::Opening | Stage::Reading | Stage::LastMail => Ending::NotYet,
            Stage::AllRead => Ending::AllRead,
            Stage::ClosingWindows => Ending::CloseWindows,
        };
        let Schedule { stops, lookback, .. } = &self.schedule;
        let survey = Survey { ends: &self.round.sight.ends, stops: stops.as_ref(), lookback: *lookback, ending };
        let survey = self.round.has_all_deltas.then_some(&survey);
        for (index, share) in shares.iter_mut().enumerate().skip(first) {
            share.rows_per_commit = self.budget.rows();
            if let Some(commit) = share.commit(survey, now.wall)? {
                let state = State::Committing { index, since: now.steady, weight: budget::weight(&commit) };
                return Ok(self.enter(state, Effect::Commit { share: share.state.id.number, commit: Box::new(commit) }));
            }
        }
        if self.stage == Stage::Opening {
            self.stage = Stage::Reading;
            return Ok(self.enter(State::Announcing, Effect::Announce));
        }
        Ok(self.show(shares))
    }

    fn show(&mut self, shares: Shares) -> Effect {
        let Round { is_stopping, has_all_deltas, has_all_mail, commits, weight, took, .. } = self.round;
        let was_full = weight > self.budget.bytes() / 2 || is_publishing(shares);
        self.budget.follow(weight, took, was_full);
        let is_settled = has_all_deltas && has_all_mail && commits == 0;
        let (ends, was_slow) = (std::mem::take(&mut self.round.sight.ends), was_full && self.budget.is_slow(took));
        self.enter(State::Showing { is_settled }, Effect::Show(Report { ends, is_settled, is_stopping, was_slow }))
    }

    fn end_round(&mut self, is_settled: bool, shares: Shares, now: Now) -> Result<Effect, Halt> {
        if self.round.is_stopping {
            return Ok(self.end(Outcome::Stopped));
        } else if self.round.sight.has_changed {
            return Ok(self.end(Outcome::Changed));
        }
        match self.stage {
            Stage::Reading if self.has_read_all(shares) => self.stage = Stage::LastMail,
            Stage::AllRead if is_settled && self.schedule.close_windows => self.stage = Stage::ClosingWindows,
            Stage::AllRead | Stage::ClosingWindows if is_settled => return Ok(self.end(Outcome::Finished)),
            _ => {}
        }
        let mut due = self.round.began + self.schedule.every;
        if !self.round.has_all_deltas || !self.round.has_all_mail || is_publishing(shares) {
            due = now.steady;
        } else if shares.iter().flat_map(|share| &share.state.coordinator).any(|it| it.is_gathering()) {
            due = due.min(now.steady + PARTS_DUE);
        }
        self.gather(due, shares, now)
    }

    fn has_read_all(&self, shares: Shares) -> bool {
        self.schedule.stops.as_ref().is_some_and(|stops| shares.iter().all(|share| share.state.has_reached(stops)))
    }

    fn end(&mut self, outcome: Outcome) -> Effect {
        self.enter(State::Ended, Effect::End(outcome))
    }

    fn enter(&mut self, state: State, effect: Effect) -> Effect {
        self.state = state;
        effect
    }
}

fn find<'a>(shares: Shares<'a, '_>, number: u16) -> &'a mut Share {
    shares.iter_mut().find(|share| share.state.id.number == number).expect("only held shares are read for")
}

fn pending_bytes(shares: Shares) -> usize {
    shares.iter().map(|share| share.pending_bytes()).sum()
}

fn is_congested(shares: Shares) -> bool {
    shares.iter().any(|share| share.is_congested())
}

fn is_publishing(shares: Shares) -> bool {
    shares.iter().any(|share| share.ledger.is_publishing())
}
