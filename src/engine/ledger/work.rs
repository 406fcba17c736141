//! Runs a job on many buckets, in parallel when that pays, and collects what the jobs give off.

use rayon::prelude::*;

use super::{Bucket, BucketId, Buckets, Change};
use crate::engine::view::Over;
use crate::engine::{Counts, Journal, Rows};

/// What must go into the next transaction because of work on some buckets.
#[derive(Debug, Default)]
pub struct Output {
    pub journal: Journal,
    pub rows: Rows,
    pub counts: Counts,
    /// What the alert rows say, by alert.
    pub fired: Vec<(String, Over)>,
    /// A running sum has reached `u64::MAX`.
    pub saturated: bool,
}

/// One locked bucket. Every change to it goes through the journal.
pub struct Work<'a> {
    pub id: BucketId,
    pub bucket: &'a mut Bucket,
    pub output: &'a mut Output,
}

impl Work<'_> {
    pub fn change(&mut self, change: Change) {
        self.bucket.apply(&change);
        self.output.journal.change(self.id, change);
    }
}

/// Below this many sums, waking other threads costs more than they save.
const PARALLEL_FROM: u64 = 20_000;

/// Each thread has a state of its own, made by `start`. States and outputs come in the order of the jobs.
pub fn each_bucket<Job: Send, State: Send>(
    buckets: &Buckets,
    jobs: Vec<(BucketId, Job)>,
    sums: u64,
    outputs: &mut Vec<Output>,
    start: impl Fn() -> State + Sync,
    run: impl Fn(&mut Work, &mut State, Job) + Sync,
) -> Vec<State> {
    let step = |(mut output, mut state): (Output, State), (id, job)| {
        run(&mut Work { id, bucket: &mut buckets.write(id), output: &mut output }, &mut state, job);
        (output, state)
    };
    let done: Vec<_> = if sums < PARALLEL_FROM {
        vec![jobs.into_iter().fold((outputs.pop().unwrap_or_default(), start()), step)]
    } else {
        jobs.into_par_iter().with_min_len(4).with_max_len(32).fold(|| (Output::default(), start()), step).collect()
    };
    let (new, states): (Vec<_>, _) = done.into_iter().unzip();
    outputs.extend(new);
    states
}
