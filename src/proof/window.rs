//! The sums of windows: the open ones from the checkpoint, and any one from its rows and what is still open of it.

use std::collections::BTreeSet;

use anyhow::ensure;
use tracing::{info, warn};

use super::Snapshot;
use super::published::Published;
use super::snapshot::Stage;
use crate::engine::{BUCKETS, BucketId, Lane, ShareId, Span, Sums, Table, timestamp};
use crate::kafka::Admin;
use crate::record::Millis;

/// One window of a snapshot.
pub(super) struct Window<'a> {
    pub snapshot: &'a Snapshot,
    pub name: &'a str,
    pub span: Span,
    /// By share.
    stages: Vec<Stage>,
}

impl<'a> Window<'a> {
    pub fn new(snapshot: &'a Snapshot, name: &'a str, span: Span) -> Self {
        Self {
            snapshot,
            name,
            span,
            stages: snapshot.shares.iter().map(|share| Stage::of(share, name, span)).collect(),
        }
    }

    fn stage(&self, bucket: BucketId) -> Stage {
        self.stages[usize::from(ShareId::of_bucket(bucket, self.stages.len() as u16))]
    }

    /// Whether this bucket's sums are in rows, and no longer in the checkpoint.
    pub fn is_published(&self, bucket: BucketId) -> bool {
        usize::from(bucket) < self.stage(bucket).published
    }

    pub fn is_all_published(&self) -> bool {
        self.stages.iter().all(|stage| stage.published == BUCKETS)
    }

    pub fn is_closed(&self) -> bool {
        self.stages.iter().any(|stage| stage.is_closed)
    }

    /// Whether its `top`, `group` and `summary` rows have been committed.
    pub fn is_summed_up(&self) -> bool {
        let first = &self.snapshot.shares[0];
        let coordinator = first.state.coordinator.as_ref();
        let mut lanes = first.index.lanes.iter().enumerate().filter(|(_, lane)| lane.window.name == self.name);
        let is_awaited =
            lanes.any(|(id, lane)| coordinator.is_some_and(|all| all.awaits(id, &lane.window.shape, self.span)));
        self.stages[0].published == BUCKETS && !is_awaited
    }

    /// The lanes, of all shares, that have such a window.
    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        let is_ours =
            |lane: &&Lane| lane.window.name == self.name && lane.window.shape.at(self.span.start) == self.span;
        self.snapshot.lanes().filter(is_ours)
    }

    /// Whether records may have been counted while this window was not in the config.
    pub fn is_cut(&self) -> bool {
        self.lanes().any(|lane| lane.is_cut(self.span))
    }

    /// Calls `each` with the sums that are still in the checkpoint, bucket by bucket.
    pub fn open_sums(&self, mut each: impl FnMut(&Table)) {
        for id in (0..=BucketId::MAX).filter(|&id| !self.is_published(id)) {
            if let Some(lane) = self.stage(id).open_in {
                each(&self.snapshot.owner(id).buckets.read(id).window(lane, self.span));
            }
        }
    }
}

impl std::fmt::Display for Window<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "window {:?} from {}", self.name, timestamp(self.span.start))
    }
}

/// The names of all windows that the checkpoint knows, those that have left the config too.
pub fn names(snapshot: &Snapshot) -> BTreeSet<&str> {
    snapshot.lanes().map(|lane| lane.window.name.as_str()).collect()
}

/// The windows of this name that still take records.
pub fn open(snapshot: &Snapshot, name: &str) -> Vec<(Span, Sums)> {
    let lanes = snapshot.lanes().filter(|lane| lane.window.name == name);
    let spans: BTreeSet<_> = lanes.flat_map(Lane::open).map(|open| open.span).collect();
    let sums = |window: Window| {
        let mut sums = Sums::new();
        window.open_sums(|table| sums.extend(table.entries().cloned()));
        (window.span, sums)
    };
    spans.into_iter().map(|span| Window::new(snapshot, name, span)).filter(|it| !it.is_closed()).map(sums).collect()
}

/// The window that holds `time`, with its corrections. `name` must be among [`names`].
pub fn at(admin: &Admin, snapshot: &Snapshot, name: &str, time: Millis) -> anyhow::Result<(Span, Sums)> {
    // A name that was redefined has several lanes, and the one that counted at that time is wanted.
    let fit = |lane: &&Lane| {
        let span = lane.window.shape.at(time);
        (lane.opened(span).is_some() || lane.has_closed(span), !lane.retired)
    };
    let lane = snapshot.lanes().filter(|lane| lane.window.name == name).max_by_key(fit).expect("the name is known");
    let window = Window::new(snapshot, name, lane.window.shape.at(time));
    let (mut sums, mut is_partial) = (Sums::new(), window.is_cut());
    if window.stages.iter().any(|stage| stage.published > 0) {
        let published = Published::find(admin, &window)?;
        is_partial |= published.is_partial;
        sums = published.sums.to_vec();
    }
    window.open_sums(|table| sums.extend(table.entries().cloned()));
    ensure!(
        !(is_partial && sums.is_empty() && !window.is_closed()) || window.span.end > lane.since,
        "{window} was not counted: it was not in the config then. `flowtally explain` lists a subscriber's records"
    );
    if is_partial {
        warn!("{window} may be partial: it began before counting did, was closed early, or lies across a gap");
    } else if !window.is_closed() {
        info!("{window} is not closed, so its sums may still grow");
    }
    Ok((window.span, sums))
}
