//! Every share's last commit, with the sums that are still on their way between shares.
//!
//! The ends of the topics are looked up in an order that makes them fit together while the service commits:
//! the output, the state, the exchange, and the output again. So the exchange holds every letter of the commits that
//! are read, and so does the output their rows. Only rows between its two ends may be from later commits.

use std::ops::Range;

use anyhow::ensure;

use super::letters::Post;
use super::rows::Signed;
use crate::checkpoint::Restorer;
use crate::config::Config;
use crate::engine::{
    BUCKETS, BucketId, Correction, Counts, Halt, Lane, LaneId, Messages, Offset, Partition, Position, ShareId, Span,
    Stored, Table, Window, bucket_of, windows,
};
use crate::kafka::{Admin, Mark};
use crate::record::{Subscriber, Usage};
use crate::service::{restore_all, ties};

/// What to read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope<'a> {
    /// Only the buckets of these subscribers, unless there are none.
    pub subscribers: &'a [Subscriber],
    /// All shares' input offsets too.
    pub with_offsets: bool,
    /// All shares, and where the rows of these commits end.
    pub with_rows: bool,
}

pub struct Snapshot {
    /// By number. A share that the scope does not need is empty.
    pub shares: Vec<Stored>,
    /// Corrections that unread letters will lead to.
    pub(super) owed: Vec<Messages>,
    /// Or RADIUS reports that wait to be booked, or corrections that are owed.
    pub(super) has_unread_letters: bool,
    pub(super) output: Vec<Stretch>,
    /// The state topic as it was read.
    pub(super) logs: Vec<(Partition, Range<Offset>)>,
}

/// One partition of the output topic.
pub(super) struct Stretch {
    pub partition: Partition,
    pub offsets: Range<Offset>,
    /// Rows from here on may be newer than the snapshot.
    pub doubtful: Offset,
}

impl Snapshot {
    pub fn read(admin: &Admin, config: &Config, scope: Scope) -> anyhow::Result<Self> {
        let no_checkpoint = || {
            anyhow::anyhow!(
                "there is no checkpoint in topic {:?} at {}. Give the `--name` or config that the service runs with, or \
                 start it with `flowtally run`",
                config.state_topic(),
                config.kafka.brokers
            )
        };
        let partitions_of = |topic: String| -> anyhow::Result<Vec<_>> {
            Ok(admin.describe(&[topic])?.iter().flatten().flat_map(|topic| topic.partitions()).collect())
        };
        let mut logs = partitions_of(config.state_topic())?;
        let count = logs.len() as u16;
        ensure!(count > 0, no_checkpoint());
        let mapping = &config.input.mapping;
        // A table can give a key's sums to a subscriber in another bucket than the one that remembers the key.
        let is_local = mapping.table().is_none() || mapping.retention().is_none();
        // Bucket 0 knows where counting began for each NAS.
        let buckets = scope.subscribers.iter().map(bucket_of).chain(mapping.has_sessions().then_some(0));
        let only = (is_local && !scope.subscribers.is_empty()).then(|| buckets.collect::<Vec<_>>());
        let is_needed = |log: &Partition| {
            let owns = |&bucket: &BucketId| i32::from(ShareId::of_bucket(bucket, count)) == log.number;
            scope.with_rows || scope.with_offsets || only.as_ref().is_none_or(|only| only.iter().any(owns))
        };
        logs.retain(is_needed);
        let exchange = |log: &Partition| config.exchange_partition(log.number as u16);
        let inboxes: Vec<_> = logs.iter().filter(|_| count > 1).map(exchange).collect();
        let output = if scope.with_rows { partitions_of(config.output.topic.clone())? } else { Vec::new() };

        let certain = admin.offsets(&output, Mark::End)?;
        let oldest_letters = admin.offsets(&inboxes, Mark::Oldest)?;
        let logs = admin.settled(&logs)?;
        let mut inboxes = admin.settled(&inboxes)?;
        inboxes.iter_mut().for_each(|(partition, range)| range.start = oldest_letters[partition]);
        let stretch = |(partition, offsets)| Stretch { doubtful: certain[&partition], partition, offsets };
        let output: Vec<_> = admin.settled(&output)?.into_iter().map(stretch).collect();

        // Letters come first, because a running service deletes them within seconds.
        let mut letters = vec![Vec::new(); logs.len()];
        let keep = |index: usize, letter: crate::engine::Input| {
            letters[index].push((letter.offset, letter.value.unwrap_or_default().to_vec()));
            anyhow::Ok(())
        };
        admin.scan(&inboxes, keep, || Ok(()))?;
        let restored = restore_all(admin, &logs, || Restorer::only(only.clone()), || Ok(()))?;
        ensure!(restored.iter().any(Option::is_some) || logs.len() < count.into(), no_checkpoint());

        let mut shares: Vec<_> = (0..count).map(|number| Stored::new(ShareId { number, count })).collect();
        for (stored, (log, _)) in restored.into_iter().zip(&logs).filter_map(|(it, log)| Some((it?.stored, log))) {
            ensure!(!stored.state.is_importing, Halt::HalfImported);
            ensure!(
                stored.state.id.count == count,
                Halt::ShareCount { stored: stored.state.id.count, configured: count }
            );
            ties::verify(admin, config, &stored.state, &stored.index, scope.with_rows)?;
            shares[log.number as usize] = stored;
        }
        ensure!(
            !scope.with_rows || !output.is_empty(),
            "topic {:?} does not exist. Give the config that the service runs with",
            config.output.topic
        );
        let mut has_unread_letters = false;
        for ((partition, range), letters) in inboxes.iter().zip(&letters) {
            let next = shares[partition.number as usize].state.inbox.next;
            ensure!(
                range.start <= next,
                "{partition} no longer has offset {next}, so sums on their way between shares are lost"
            );
            has_unread_letters |= letters.last().is_some_and(|(offset, _)| *offset >= next);
        }
        let mut post = Post::new(shares, only.as_deref(), logs.len() == usize::from(count));
        inboxes.iter().zip(letters).try_for_each(|((at, _), letters)| post.deliver(at.number as u16, letters))?;
        has_unread_letters |= post.release();
        let (shares, owed) = post.finish();
        has_unread_letters |= shares.iter().any(|share| share.buckets.size().owed > 0);
        Ok(Self { shares, owed, has_unread_letters, output, logs })
    }

    pub(super) fn owner(&self, bucket: BucketId) -> &Stored {
        &self.shares[usize::from(ShareId::of_bucket(bucket, self.shares.len() as u16))]
    }

    /// Gives the corrections that the checkpoint owes, with their windows: of one window, or else of all.
    pub(super) fn each_debt(&self, only: Option<(&str, Span)>, mut each: impl FnMut(&str, Span, &Subscriber, Signed)) {
        for id in 0..=BucketId::MAX {
            let Stored { index, buckets, .. } = self.owner(id);
            for debt in buckets.read(id).debts() {
                let Window { name, shape, .. } = &index.lanes[debt.lane].window;
                let range = match only {
                    None => debt.range,
                    Some((ours, span))
                        if ours == name && debt.range.contains(span.start) && shape.at(span.start) == span =>
                    {
                        shape.range(span)
                    }
                    Some(_) => continue,
                };
                let signed = if matches!(debt.reason, Correction::Moved) { Signed::TakenBack } else { Signed::Added };
                for span in windows(shape, range) {
                    debt.sums.iter().for_each(|(subscriber, usage)| each(name, span, subscriber, signed(*usage)));
                }
            }
        }
    }

    /// The running sums, bucket by bucket.
    pub fn into_totals(self) -> Vec<Table> {
        (0..=BucketId::MAX).map(|id| std::mem::take(&mut *self.owner(id).buckets.write(id)).into_totals()).collect()
    }

    pub(super) fn has_forgotten_sessions(&self) -> bool {
        (0..=BucketId::MAX).any(|id| self.owner(id).buckets.read(id).memory().has_forgotten_sessions())
    }

    pub(super) fn has_thinned_sessions(&self) -> bool {
        (0..=BucketId::MAX).any(|id| self.owner(id).buckets.read(id).memory().has_thinned_sessions())
    }

    /// A subscriber's running sum. Their bucket must be in the scope.
    pub(super) fn running(&self, subscriber: &Subscriber) -> Option<Usage> {
        let bucket = bucket_of(subscriber);
        self.owner(bucket).buckets.read(bucket).totals().get(subscriber).copied()
    }

    pub(super) fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        self.shares.iter().for_each(|share| counts.add(&share.state.counts));
        counts
    }

    pub(super) fn positions(&self) -> impl Iterator<Item = (&Partition, &Position)> {
        self.shares.iter().flat_map(|share| &share.state.inputs.positions)
    }

    /// Every share's lanes.
    pub(super) fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.shares.iter().flat_map(|share| &share.index.lanes)
    }
}

/// How far one share is with a window.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stage {
    /// The rows of the buckets below this one are published.
    pub published: usize,
    /// The lane that holds the sums of the others.
    pub open_in: Option<LaneId>,
    pub is_closed: bool,
}

impl Stage {
    pub fn of(share: &Stored, name: &str, span: Span) -> Self {
        let mut lanes = share.index.lanes.iter().enumerate().filter(|(_, lane)| lane.window.name == name);
        match lanes.clone().find_map(|(id, lane)| Some((id, lane.opened(span)?))) {
            Some((id, open)) => Self { published: open.published, open_in: Some(id), is_closed: open.closing },
            None if lanes.any(|(_, lane)| lane.has_closed(span)) => {
                Self { published: BUCKETS, open_in: None, is_closed: true }
            }
            None => Self::default(),
        }
    }
}
