//! What the service shows of itself: finished snapshots that readers can keep without holding it up.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::{Slowdown, TableProblem};
use crate::engine::view::{Lookout, Over, SubscriberView, View};
use crate::engine::{Counts, Partition, ShareId, bucket_of};
use crate::kafka::OpenTransactions;
use crate::record::{Millis, Subscriber};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Starting,
    /// Kafka does not answer, or a commit failed. The text says why in plain words, and holds no secret.
    Waiting(String),
    /// In the group, while other instances hold every share.
    Standby,
    Restoring,
    Running,
}

#[derive(Clone, Default)]
pub struct Status {
    pub phase: Phase,
    /// The wall time at which this was made.
    pub time: Millis,
    /// The shares that this instance works on, out of `shares`.
    pub held: Vec<u16>,
    pub shares: u16,
    /// The held shares' figures, merged. `None` unless the phase is `Running`.
    pub view: Option<View>,
    /// What this process has committed. A take-over adds nothing to it, so it suits Prometheus counters.
    pub committed: Counts,
    pub commits: u64,
    pub commit_time: Duration,
    /// Written to the state topic and to the exchange topic.
    pub state_bytes: u64,
    pub exchange_bytes: u64,
    /// The wall time of the last commit. With nothing new there is none.
    pub last_commit: Option<Millis>,
    /// The last wall time at which all that had been read was known to be committed.
    pub up_to_date: Option<Millis>,
    /// How often state was dropped and restored after a failure.
    pub recoveries: u64,
    /// Why Kafka takes writes more slowly than they come.
    pub slowdown: Option<Slowdown>,
    /// Why the subscriber table's file is not in use. The last good table is, if there has been one.
    pub table_problem: Option<TableProblem>,
    /// Records past the committed offsets, in the held shares' partitions. It keeps its last value while waiting.
    pub lag: BTreeMap<Partition, u64>,
    /// The transactions on the input that have been open for unusually long.
    pub blocking: OpenTransactions,
    /// Each alert's last [`Over::LISTED`] rows and their wall times. Their windows may be in no view.
    pub fired: BTreeMap<String, VecDeque<(Millis, Over)>>,
    pub(super) lookouts: BTreeMap<u16, Lookout>,
    pub(super) committed_at_view: Counts,
}

impl Status {
    /// `committed`, but never ahead of the view: a record that is shown as counted is in the figures beside it.
    pub fn counts(&self) -> &Counts {
        if self.view.is_some() { &self.committed_at_view } else { &self.committed }
    }

    pub(super) fn note_fired<'a>(&mut self, fired: impl Iterator<Item = &'a (String, Over)>, now: Millis) {
        for (alert, over) in fired {
            let latest = self.fired.entry(alert.clone()).or_default();
            latest.truncate(Over::LISTED - 1);
            latest.push_front((now, over.clone()));
        }
    }
}

pub enum Lookup {
    Found(SubscriberView),
    NeverSeen,
    /// The subscriber belongs to this share, which this instance does not hold now.
    OtherShare(u16),
}

/// Where the service posts its status.
#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<Arc<Status>>>);

impl Board {
    pub fn status(&self) -> Arc<Status> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Waits only for one bucket's lock. The figures may run one commit ahead of Kafka.
    pub fn subscriber(&self, subscriber: &Subscriber) -> Lookup {
        let status = self.status();
        let share = ShareId::of_bucket(bucket_of(subscriber), status.shares.max(1));
        match status.lookouts.get(&share) {
            Some(lookout) => lookout.subscriber(subscriber).map_or(Lookup::NeverSeen, Lookup::Found),
            None => Lookup::OtherShare(share),
        }
    }

    /// There is one writer, so nothing can come between reading the status and replacing it.
    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        let mut status = Status::clone(&self.status());
        change(&mut status);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(status);
    }
}
