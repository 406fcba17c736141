//! Reads again the input that a snapshot has counted, as far as Kafka still has it.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::ensure;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Snapshot;
use super::published::AHEAD;
use super::settle::{Raw, Settling};
use crate::config::Config;
use crate::engine::{Booking, Counts, Input, Inputs, Offset, Partition, Recall, ids_differ};
use crate::kafka::{Admin, Mark};
use crate::record::{Millis, Parser, Reading, Record, Rejected, Report, Sink, Skip, is_kafka_time};

/// Readings wait in memory to be put in order, so a feed that has them is read about this many messages at a time.
const ROUND: u64 = 500_000;

/// Why some counted records cannot be read again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Loss {
    #[error("input records have expired")]
    Expired,
    #[error("earlier records were read with another layout or subscriber table")]
    Remapped,
    #[error("earlier records lie before a gap, or in a topic that was replaced")]
    Replaced,
}

/// Takes the records that are in the snapshot's sums. Each thread has its own.
pub trait Visitor: Send {
    fn visit(&mut self, partition: &Partition, offset: Offset, record: Record);

    /// A RADIUS report comes here instead, without its bytes.
    fn report(&mut self, _partition: &Partition, _offset: Offset, _record: &Record, _report: &Report) {}

    /// What reports add follows later. All bookings go to one visitor, in order.
    fn book(&mut self, booking: Booking);
}

pub struct Replay<'a> {
    admin: &'a Admin,
    config: &'a Config,
    ranges: Vec<(Partition, Range<Offset>)>,
    /// Where the service began to count each NAS's sessions.
    origins: Vec<Recall>,
    pub losses: BTreeSet<Loss>,
    /// Records that cannot be read again are all dated before this.
    pub horizon: Millis,
}

/// What became of the records.
#[derive(Default)]
pub struct Outcome {
    pub counts: Counts,
    /// The times of copies that came so late that the service may rightly have counted them again.
    pub late_copies: BTreeSet<Millis>,
}

impl<'a> Replay<'a> {
    /// With `same_mapping`, it leaves out what was read under other settings than today's.
    pub fn new(admin: &'a Admin, config: &'a Config, snapshot: &Snapshot, same_mapping: bool) -> anyhow::Result<Self> {
        let first = snapshot.shares[0].buckets.read(0);
        let mut origins = vec![Recall::Origins(first.memory().all_origins())];
        origins.extend(first.memory().origin_of_version_1().map(Recall::OriginOfVersion1));
        let (ranges, losses) = Default::default();
        let mut replay = Self { admin, config, ranges, origins, losses, horizon: Millis::MIN };
        let mut cut_short = Vec::new();
        for inputs in snapshot.shares.iter().map(|share| &share.state.inputs).filter(|it| !it.positions.is_empty()) {
            ensure!(
                inputs.mapping == config.input.mapping.fingerprint(),
                "the service reads records with another layout, fields or subscriber table than this call has. Give the \
                 config and flags that it runs with; after a change, start it once first"
            );
            cut_short.extend(replay.add(inputs, same_mapping)?);
        }
        for first in admin.first_timestamps(&cut_short)? {
            let first = first.filter(|&time| is_kafka_time(time));
            replay.horizon = replay.horizon.max(first.map_or(Millis::MAX, |time| time + AHEAD));
        }
        Ok(replay)
    }

    /// Takes in one share's partitions. Returns what is left of those that have lost their start.
    fn add(&mut self, inputs: &Inputs, same_mapping: bool) -> anyhow::Result<Vec<(Partition, Range<Offset>)>> {
        if let Some(time) = inputs.forgotten {
            self.losses.insert(Loss::Replaced);
            self.horizon = self.horizon.max(time + AHEAD);
        }
        let topics = self.admin.describe(&inputs.topic_ids.keys().collect::<Vec<_>>())?;
        let topics: Vec<_> =
            topics.iter().flatten().filter(|it| !ids_differ(inputs.topic_ids[&it.topic], it.id)).collect();
        let there = || inputs.positions.keys().filter(|at| topics.iter().any(|it| it.topic == at.topic));
        let (oldest, ends) = (self.admin.offsets(there(), Mark::Oldest)?, self.admin.offsets(there(), Mark::End)?);
        let mut cut_short = Vec::new();
        for (partition, position) in inputs.positions.iter().filter(|(_, position)| position.first < position.next) {
            // A partition that is gone, or shorter than what was read, has other records under those offsets.
            let Some(&oldest) = oldest.get(partition).filter(|_| ends[partition] >= position.next) else {
                self.losses.insert(Loss::Replaced);
                self.horizon = Millis::MAX;
                continue;
            };
            let wanted = if same_mapping { position.mapped_from } else { position.first };
            let start = wanted.max(oldest);
            if start > position.first {
                self.losses.insert(if oldest > wanted { Loss::Expired } else { Loss::Remapped });
                cut_short.push((partition.clone(), start..ends[partition]));
            }
            self.ranges.push((partition.clone(), start.min(position.next)..position.next));
        }
        Ok(cut_short)
    }

    /// The Kafka timestamp of the first record that was ever counted, if all of them are still there.
    pub fn first_timestamp(&self) -> anyhow::Result<Option<Millis>> {
        let firsts = if self.losses.is_empty() { self.admin.first_timestamps(&self.ranges)? } else { Vec::new() };
        Ok(firsts.into_iter().flatten().min().filter(|&time| is_kafka_time(time)))
    }

    pub fn run<V: Visitor>(&self, visitor: impl Fn() -> V + Sync) -> anyhow::Result<(Vec<V>, Outcome)> {
        let style =
            ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left").expect("the template is valid");
        let length = self.ranges.iter().map(|(_, range)| (range.end - range.start) as u64).sum();
        let bar = ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear);
        let retention = self.config.input.mapping.retention();
        let mut settling =
            retention.map(|retention| Settling::new(retention, &self.config.rules, &self.origins, &self.ranges));
        let rounds = if retention.is_some() { length.div_ceil(ROUND) as i64 } else { 1 };
        let (mut visitors, mut outcome) = (vec![visitor()], Outcome::default());
        for round in 0..rounds {
            let mut readings = Vec::new();
            for reader in self.round(round, rounds, &visitor, &bar)? {
                outcome.counts.add(&reader.counts);
                readings.extend(reader.readings);
                visitors.push(reader.visitor);
            }
            if let Some(settling) = &mut settling {
                settling.settle(readings, &mut outcome, &mut visitors[0]);
            }
        }
        if let Some(settling) = settling {
            settling.finish(&mut visitors[0]);
        }
        Ok((visitors, outcome))
    }

    /// Reads the same fraction of every partition, on all cores.
    fn round<V: Visitor>(
        &self,
        round: i64,
        rounds: i64,
        visitor: &(impl Fn() -> V + Sync),
        bar: &ProgressBar,
    ) -> anyhow::Result<Vec<Reader<'_, V>>> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(self.ranges.len());
        let read = |thread: usize| {
            let cut = |range: &Range<Offset>, round| range.start + (range.end - range.start) * round / rounds;
            let own = self.ranges.iter().skip(thread).step_by(threads);
            let own: Vec<_> = own.map(|(at, range)| (at.clone(), cut(range, round)..cut(range, round + 1))).collect();
            let mut parser = Parser::new(&self.config.input.mapping);
            let (counts, readings, message) = Default::default();
            let mut reader = Reader { ranges: &self.ranges, visitor: visitor(), counts, readings, message };
            let each = |index: usize, Input { offset, timestamp, value, .. }: Input| {
                reader.message = (thread + index * threads, offset, timestamp);
                parser.message(value, timestamp, &mut reader);
                if offset % 4096 == 0 {
                    bar.inc(4096);
                }
                anyhow::Ok(())
            };
            self.admin.scan(&own, each, || Ok(()))?;
            Ok(reader)
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..threads).map(|thread| scope.spawn(move || read(thread))).collect();
            threads.into_iter().map(|thread| thread.join().expect("readers do not panic")).collect()
        })
    }
}

struct Reader<'a, V> {
    ranges: &'a [(Partition, Range<Offset>)],
    visitor: V,
    counts: Counts,
    readings: Vec<Raw>,
    /// The range, offset and timestamp of the message being parsed.
    message: (usize, Offset, Millis),
}

impl<V: Visitor> Sink for Reader<'_, V> {
    #[inline]
    fn record(&mut self, record: Record) {
        self.counts.counted += 1;
        self.other_end(record);
    }

    #[inline]
    fn other_end(&mut self, record: Record) {
        let (range, offset, _) = self.message;
        self.visitor.visit(&self.ranges[range].0, offset, record);
    }

    fn reading(&mut self, reading: Reading) {
        let (range, offset, timestamp) = self.message;
        let timestamp = if is_kafka_time(timestamp) { timestamp } else { reading.record.time };
        self.readings.push(Raw { range, offset, timestamp, reading });
    }

    fn skip(&mut self, why: Skip) {
        self.counts.skip(why, 1);
    }

    fn reject(&mut self, Rejected { reason, .. }: Rejected<'_>) {
        self.counts.reject(reason);
    }
}
