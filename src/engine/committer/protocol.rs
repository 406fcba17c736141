//! What the committer asks of its driver, and what the driver answers.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::engine::{Commit, Delta, Offset, Offsets, Partition};
use crate::record::Millis;

/// The next thing for the driver to do. A driver that fails at it drops the shares, and recovers.
#[derive(Debug)]
pub enum Effect {
    /// Every share has committed once, so counting has begun. Answer [`Event::Done`].
    Announce,
    /// Wait at most this long for a reader to hand over by itself. Answer [`Event::Deltas`], or [`Event::Done`] when
    /// the time is over or something else needs a round.
    Wait(Millis),
    /// Have every reader hand over and take these orders. Answer [`Event::Deltas`].
    HandOver(Orders),
    /// Note where the shares' partitions of the exchange topic end, and answer as for [`Effect::FetchMail`].
    ///
    /// A commit shows to readers a moment after it is confirmed. With `is_last`, the ends include such commits.
    FindMail {
        is_last: bool,
    },
    /// Answer [`Event::Mail`], [`Event::AllMail`] at those ends, or [`Event::Done`] if nothing came just now.
    FetchMail,
    /// Look at the input's topics and at the group, drop the shares that were taken away, and answer [`Event::Seen`].
    Look,
    /// Write this and the share's checkpoint in one transaction. Answer [`Event::Done`] once it is confirmed.
    Commit {
        share: u16,
        commit: Box<Commit>,
    },
    /// The shares hold nothing that is not committed, so their figures may be shown. Answer [`Event::Done`].
    Show(Report),
    End(Outcome),
}

#[derive(Debug)]
pub enum Event {
    /// Also the first event of all.
    Done,
    /// Each with its share, in the order in which they were handed over.
    Deltas(Vec<(u16, Delta)>),
    Mail {
        share: u16,
        offset: Offset,
        record: Vec<u8>,
    },
    AllMail,
    Seen(Sight),
}

/// How readers are to go on after a hand-over.
#[derive(Clone, Debug)]
pub struct Orders {
    pub paused: Arc<BTreeSet<Partition>>,
    /// See [`Collector::limit`](crate::engine::Collector::limit).
    pub delta_size: usize,
}

#[derive(Debug, Default)]
pub struct Sight {
    /// Of every input partition.
    pub ends: Offsets,
    /// The held shares, the partitions or the subscriber table are not those with which the readers were started.
    pub has_changed: bool,
}

/// How a round went.
#[derive(Debug)]
pub struct Report {
    pub ends: Offsets,
    /// It found nothing new.
    pub is_settled: bool,
    /// It was the last before a stop.
    pub is_stopping: bool,
    /// There was more to write than Kafka took in good time.
    pub was_slow: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A run that is meant to end has counted and published everything.
    Finished,
    /// See [`Sight::has_changed`]. The shares hold nothing that is not committed, and new readers can go on from them.
    Changed,
    Stopped,
}

/// The time by two clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall: Millis,
    /// From any origin. It is never set, so waits and commits are timed by it.
    pub steady: Millis,
}
