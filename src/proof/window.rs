//! The sums of windows: the open ones from the checkpoint, and any one from its rows and what is still open of it.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use memchr::memmem::Finder;
use tracing::{info, warn};

use super::Snapshot;
use super::rows::{Body, RowReader};
use super::snapshot::Stage;
use crate::engine::{
    BUCKETS, BucketId, Input, Lane, Offset, Offsets, ShareId, Span, Sums, Table, Tally, bucket_of, timestamp,
};
use crate::kafka::{Admin, Mark};
use crate::record::Millis;

/// No row is written this long before its window starts, unless producers' clocks are that far ahead.
pub(super) const AHEAD: Millis = 2 * 3_600_000;

/// One window of a snapshot.
pub(super) struct Window<'a> {
    snapshot: &'a Snapshot,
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
        let awaits = |id| first.state.coordinator.as_ref().is_some_and(|all| all.awaits(id, self.span));
        let mut lanes = first.index.lanes.iter().enumerate();
        self.stages[0].published == BUCKETS && !lanes.any(|(id, lane)| lane.window.name == self.name && awaits(id))
    }

    /// The lanes, of all shares, that have such a window.
    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        let is_ours =
            |lane: &&Lane| lane.window.name == self.name && lane.window.shape.at(self.span.start) == self.span;
        self.snapshot.lanes().filter(is_ours)
    }

    /// Whether records may have been counted while this window was not in the config.
    pub fn is_cut(&self) -> bool {
        self.lanes().any(|lane| self.span.start < lane.since)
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

/// What the output topic has of one window's published buckets.
#[derive(Default)]
struct Published {
    sums: Table,
    usage_rows: Tally,
    summaries: Vec<Tally>,
    is_partial: bool,
    /// When its first row was written.
    first: Option<Millis>,
}

impl Published {
    fn find(admin: &Admin, window: &Window) -> anyhow::Result<Self> {
        let (output, start) = (&window.snapshot.output, window.span.start);
        let partitions = || output.iter().map(|stretch| &stretch.partition);
        let topic = &output[0].partition.topic;
        let mut published = Self::default();
        if window.is_summed_up() {
            published = Self::read(admin, window, &admin.offsets(partitions(), Mark::At(start - AHEAD))?)?;
        }
        if !published.is_summed_up() {
            published = Self::read(admin, window, &Offsets::new())?;
        }
        let is_trimmed = output.iter().any(|stretch| stretch.offsets.start > 0);
        let may_lack_summary = !window.is_summed_up()
            || (published.summaries.is_empty() && window.lanes().any(|lane| lane.trail.merged.holds(start)));
        if published.is_summed_up() {
            if !window.lanes().any(|lane| lane.trail.corrected.holds(start)) {
                return Ok(published);
            }
        } else if window.lanes().any(|lane| lane.trail.bare.holds(start)) {
            bail!(
                "{window} was published with `usage_rows = false`, so its sums by subscriber were not kept. \
                 `flowtally explain` lists a subscriber's records"
            );
        } else if window.lanes().any(|lane| lane.trail.imported.holds(start)) {
            bail!("{window} was published before the import, on another topic. Ask with the old config");
        } else if !may_lack_summary && is_trimmed {
            bail!("rows of {window} have expired from topic {topic:?}. Raise its `retention.ms` to keep later ones");
        } else if !may_lack_summary {
            bail!("the rows of {window} on topic {topic:?} do not add up to one summary. `flowtally audit` says more");
        }
        // No summary vouches for corrections, so each partition must reach back to the window's first row.
        if is_trimmed && expired_until(admin, window.snapshot)? > published.first {
            bail!(
                "rows of {window} may have expired from topic {topic:?}. Raise its `retention.ms` to keep later ones"
            );
        }
        Ok(published)
    }

    fn is_summed_up(&self) -> bool {
        self.summaries == [self.usage_rows]
    }

    /// Rows that are newer than the snapshot do no harm here: they are committed, and only add to published buckets.
    fn read(admin: &Admin, window: &Window, from: &Offsets) -> anyhow::Result<Self> {
        let Snapshot { output, owed, shares, .. } = window.snapshot;
        let start = |at| from.get(at).copied().unwrap_or(0);
        let ranges: Vec<_> = output
            .iter()
            .map(|it| (it.partition.clone(), it.offsets.start.max(start(&it.partition))..it.offsets.end))
            .collect();
        let stamp = timestamp(window.span.start).to_string();
        let stamp = Finder::new(&stamp);
        let mut rows = RowReader::default();
        let mut ours = |value: &[u8]| {
            let row = stamp.find(value).and_then(|_| rows.read(value).ok())?;
            (row.window == window.name && row.span == window.span).then_some(row.body)
        };
        let share_of = |subscriber: &_| usize::from(ShareId::of_bucket(bucket_of(subscriber), shares.len() as u16));
        let (mut published, mut has_moved_on) = (Self::default(), vec![false; shares.len()]);
        let take = |index: usize, input: Input| {
            match input.value.and_then(&mut ours) {
                Some(Body::Usage(subscriber, usage)) => {
                    published.usage_rows.subscribers += 1;
                    published.usage_rows.usage.add(&usage);
                    if window.is_published(bucket_of(&subscriber)) {
                        published.sums.add(&subscriber, &usage);
                    }
                }
                Some(Body::Correction(subscriber, usage)) if window.is_published(bucket_of(&subscriber)) => {
                    has_moved_on[share_of(&subscriber)] |= input.offset >= output[index].doubtful;
                    published.sums.add(&subscriber, &usage);
                }
                Some(Body::Summary { tally, partial }) => {
                    published.summaries.push(tally);
                    published.is_partial |= partial;
                }
                _ => return anyhow::Ok(()),
            }
            published.first = Some(published.first.map_or(input.timestamp, |first| first.min(input.timestamp)));
            Ok(())
        };
        admin.scan(&ranges, take, || Ok(()))?;
        // A share that has published corrections since may have read its letters, and then its rows say it all.
        for body in owed.iter().flat_map(|rows| rows.iter()).filter_map(|(_, value)| ours(value)) {
            if let Body::Correction(subscriber, usage) = body
                && !has_moved_on[share_of(&subscriber)]
            {
                published.sums.add(&subscriber, &usage);
            }
        }
        Ok(published)
    }
}

/// A time after which no row was written that has since been deleted. `None` if none was deleted.
pub(super) fn expired_until(admin: &Admin, snapshot: &Snapshot) -> anyhow::Result<Option<Millis>> {
    let trimmed = snapshot.output.iter().filter(|stretch| stretch.offsets.start > 0);
    let ranges: Vec<(_, std::ops::Range<Offset>)> =
        trimmed.map(|it| (it.partition.clone(), it.offsets.clone())).collect();
    Ok(admin.first_timestamps(&ranges)?.into_iter().map(|first| first.unwrap_or(Millis::MAX)).max())
}
