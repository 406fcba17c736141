//! How far a share has read each input partition, and whether it is safe to go on from there.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::{BucketId, Halt, Start};
use crate::format::storable;
use crate::record::Millis;

pub type Offset = i64;
/// An offset for each of some partitions.
pub type Offsets = BTreeMap<Partition, Offset>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: Arc<str>,
    pub number: i32,
}

storable!(Partition { topic, number });

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {} of topic {:?}", self.number, self.topic)
    }
}

/// One of `count` shares. Who owns what is fixed, because checkpoints depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShareId {
    pub number: u16,
    pub count: u16,
}

storable!(ShareId { number, count });

impl ShareId {
    pub fn of_bucket(bucket: BucketId, count: u16) -> u16 {
        u16::from(bucket) % count
    }

    pub fn of_partition(partition: &Partition, count: u16) -> u16 {
        let turn = u64::from(crc32fast::hash(partition.topic.as_bytes())) + partition.number as u64;
        (turn % u64::from(count)) as u16
    }

    pub fn buckets(self) -> impl Iterator<Item = BucketId> {
        (0..=BucketId::MAX).filter(move |&bucket| Self::of_bucket(bucket, self.count) == self.number)
    }

    pub fn reads(self, partition: &Partition) -> bool {
        Self::of_partition(partition, self.count) == self.number
    }
}

/// An input topic as it is now.
#[derive(Clone, Debug)]
pub struct Source {
    pub topic: Arc<str>,
    /// Changes when the topic is deleted and created again. Zero if the cluster gives topics no ids.
    pub id: u128,
    pub partitions: Vec<Bounds>,
}

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub oldest: Offset,
    /// Where `input.start` points.
    pub start: Offset,
    pub end: Offset,
}

/// Records that were never counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    Before(Millis),
    /// From the partition's last counted record to its next.
    UntilNextRecord,
}

storable! { enum Gap { Before(value), UntilNextRecord } }

/// A stretch of one partition that was read.
#[derive(Clone, Debug)]
pub struct Read {
    pub partition: Partition,
    pub from: Offset,
    pub to: Offset,
    /// The times of the first few counted records.
    pub first: Vec<Millis>,
    /// The times of the last few.
    pub last: Vec<Millis>,
    /// What was left out just before `from`.
    pub gap: Option<Gap>,
}

storable!(Read { partition, from, to, first, last, gap });

impl Read {
    pub fn at(partition: Partition, offset: Offset) -> Self {
        Self { partition, from: offset, to: offset, first: Vec::new(), last: Vec::new(), gap: None }
    }
}

/// What a share is asked to read.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub sources: &'a [Source],
    pub start: Start,
    /// Changes when the meaning of records does.
    pub mapping: u64,
    /// Topics whose missing records may be passed over.
    pub accept_gaps: &'a [String],
    pub now: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// Where counting began, or last went on after a gap.
    pub first: Offset,
    /// From here on, records were read with today's mapping.
    pub mapped_from: Offset,
    pub next: Offset,
}

storable!(Position { first, mapped_from, next });

impl Position {
    /// Where counting begins.
    pub fn at(next: Offset) -> Self {
        Self { first: next, mapped_from: next, next }
    }
}

/// A topic that leaves the config keeps its offsets here.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    pub start: Start,
    pub mapping: u64,
    pub topic_ids: BTreeMap<Arc<str>, u128>,
    pub positions: BTreeMap<Partition, Position>,
    /// When positions were last dropped. The sums then hold records that no position leads to.
    pub forgotten: Option<Millis>,
    /// Topics that were created anew, and that the user wants read from their start when the share is opened.
    pub recreated: BTreeSet<Arc<str>>,
}

storable!(Inputs { start, mapping, topic_ids, positions, forgotten } unstored { recreated });

impl Inputs {
    /// Compares the stored offsets with the topics. Returns the inputs to go on with, and where each partition stands.
    pub(super) fn reconcile(
        &self,
        share: ShareId,
        request: &Request,
        has_read: bool,
    ) -> Result<(Self, Vec<Read>), Halt> {
        let mut inputs = self.clone();
        let same_feed = self.same_feed(request.sources.iter().map(|source| &*source.topic));
        let is_other_feed = same_feed.is_err();
        if has_read {
            same_feed?;
        }
        // Until the first record is read, a wrong topic or start can still be put right.
        if !has_read && (self.start != request.start || is_other_feed) {
            inputs = Self { start: request.start, ..Self::default() };
        }
        inputs.remap(request.mapping);
        let mut reads = Vec::new();
        for source in request.sources {
            let accept_gap = request.accept_gaps.iter().any(|topic| **topic == *source.topic);
            let stored_id = inputs.topic_ids.get(&source.topic).copied();
            let is_recreated = inputs.recreated.remove(&source.topic);
            // A broker that is still to be upgraded may not know the id that another has told.
            if source.id != 0 || stored_id.is_none() || is_recreated {
                inputs.topic_ids.insert(source.topic.clone(), source.id);
            }
            inputs.forgotten = is_recreated.then_some(request.now).or(inputs.forgotten);
            inputs.positions.retain(|partition, _| !is_recreated || partition.topic != source.topic);
            for (number, bounds) in (0..).zip(&source.partitions) {
                let partition = Partition { topic: source.topic.clone(), number };
                if !share.reads(&partition) {
                    continue;
                }
                let lost = Some(Gap::UntilNextRecord);
                let (next, gap) = match (inputs.positions.get(&partition).map(|position| position.next), request.start)
                {
                    (Some(next), _) if (bounds.oldest..=bounds.end).contains(&next) => (next, None),
                    (Some(next), _) if accept_gap => (next.clamp(bounds.oldest, bounds.end), lost),
                    (Some(next), _) if next < bounds.oldest => {
                        return Err(Halt::Expired { partition, next, oldest: bounds.oldest });
                    }
                    (Some(next), _) => return Err(Halt::Truncated { partition, next, end: bounds.end }),
                    (None, Start::Latest) if stored_id.is_none() => (bounds.start, Some(Gap::Before(request.now))),
                    (None, Start::At(time))
                        if stored_id.is_none() && (bounds.start > bounds.oldest || bounds.oldest == 0) =>
                    {
                        (bounds.start, Some(Gap::Before(time)))
                    }
                    // A partition that was added to a known topic, and has already lost records.
                    (None, _) if stored_id.is_some() && bounds.oldest > 0 && !accept_gap => {
                        return Err(Halt::Expired { partition, next: 0, oldest: bounds.oldest });
                    }
                    (None, _) => (bounds.oldest, lost.filter(|_| bounds.oldest > 0 || is_recreated)),
                };
                if inputs.positions.get(&partition).is_none_or(|position| position.next != next) {
                    let old = inputs.positions.insert(partition.clone(), Position::at(next));
                    inputs.forgotten = old.filter(|old| old.first < old.next).map(|_| request.now).or(inputs.forgotten);
                }
                reads.push(Read { gap, ..Read::at(partition, next) });
            }
        }
        Ok((inputs, reads))
    }

    /// Fails if the checkpoint counts other topics than any of these.
    pub fn same_feed<'a>(&self, mut topics: impl Iterator<Item = &'a str>) -> Result<(), Halt> {
        if self.topic_ids.is_empty() || topics.any(|topic| self.topic_ids.contains_key(topic)) {
            return Ok(());
        }
        Err(Halt::OtherTopics { topics: self.topic_ids.keys().map(|topic| topic.to_string()).collect() })
    }

    /// Notes that records from here on are read with this mapping.
    pub fn remap(&mut self, mapping: u64) {
        if std::mem::replace(&mut self.mapping, mapping) != mapping {
            self.positions.values_mut().for_each(|position| position.mapped_from = position.next);
        }
    }

    /// Changes nothing unless every stretch begins exactly where its partition stands.
    pub(super) fn advance(&mut self, reads: &[Read]) -> Result<(), Halt> {
        if let Some(read) =
            reads.iter().find(|read| self.positions.get(&read.partition).map(|p| p.next) != Some(read.from))
        {
            return Err(Halt::OutOfStep { partition: read.partition.clone(), from: read.from });
        }
        for read in reads {
            self.positions.entry(read.partition.clone()).and_modify(|position| position.next = read.to);
        }
        Ok(())
    }
}
