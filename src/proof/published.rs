//! Reads one window's rows back from the output topic, and makes sure that none is missing.

use std::collections::BTreeSet;

use anyhow::bail;
use memchr::memmem::Finder;

use super::Snapshot;
use super::rows::{Body, RowReader, Signed};
use super::window::Window;
use crate::engine::{Input, Offset, Offsets, Sums, Table, Tally, bucket_of, timestamp};
use crate::kafka::{Admin, Mark};
use crate::record::{Millis, Subscriber};

/// No row is written this long before its window starts, unless producers' clocks are that far ahead.
pub(super) const AHEAD: Millis = 2 * 3_600_000;

/// What the output topic has of one window's published buckets.
#[derive(Default)]
pub(super) struct Published {
    pub sums: Table,
    /// Kept apart until all rows are read, since added partitions can put a subscriber's rows out of order.
    taken_back: Sums,
    usage_rows: Tally,
    summaries: Vec<Tally>,
    pub is_partial: bool,
    /// When its first row was written.
    first: Option<Millis>,
}

impl Published {
    pub fn find(admin: &Admin, window: &Window) -> anyhow::Result<Self> {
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
            bail!(
                "{window} was published before the import or `--new-output`, so topic {topic:?} has only its later \
                 corrections. Add those to its rows on the old topic; `flowtally explain` lists a subscriber's records"
            );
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

    fn correct(&mut self, subscriber: Subscriber, correction: Signed) {
        match correction {
            Signed::Added(usage) => _ = self.sums.add(&subscriber, &usage),
            Signed::TakenBack(usage) => self.taken_back.push((subscriber, usage)),
        }
    }

    fn is_summed_up(&self) -> bool {
        self.summaries == [self.usage_rows]
    }

    /// Rows that are newer than the snapshot do no harm here: they are committed, and only add to published buckets.
    fn read(admin: &Admin, window: &Window, from: &Offsets) -> anyhow::Result<Self> {
        let Snapshot { output, owed, .. } = window.snapshot;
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
        let (mut published, mut has_moved_on) = (Self::default(), BTreeSet::new());
        let take = |index: usize, input: Input| {
            match input.value.and_then(&mut ours) {
                Some(Body::Usage(subscriber, usage)) => {
                    published.usage_rows.subscribers += 1;
                    published.usage_rows.usage.add(&usage);
                    if window.is_published(bucket_of(&subscriber)) {
                        published.sums.add(&subscriber, &usage);
                    }
                }
                Some(Body::Correction(subscriber, correction)) if window.is_published(bucket_of(&subscriber)) => {
                    if input.offset >= output[index].doubtful {
                        has_moved_on.insert(subscriber.clone());
                    }
                    published.correct(subscriber, correction);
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
        // A subscriber who has had corrections since may have had these too, and then their rows say it all.
        for body in owed.iter().flat_map(|rows| rows.iter()).filter_map(|(_, value)| ours(value)) {
            if let Body::Correction(subscriber, correction) = body
                && !has_moved_on.contains(&subscriber)
            {
                published.correct(subscriber, correction);
            }
        }
        window.snapshot.each_debt(Some((window.name, window.span)), |_, _, subscriber, correction| {
            if !has_moved_on.contains(subscriber) {
                published.correct(subscriber.clone(), correction);
            }
        });
        for (subscriber, usage) in std::mem::take(&mut published.taken_back) {
            published.sums.take_back(&subscriber, &usage);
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
