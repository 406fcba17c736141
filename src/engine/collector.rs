//! Gathers what one reader saw since it last handed over into a delta that is consistent by itself.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::overflow::Overflow;
use super::time::{Sampler, TimeSample, WINDOW_OF_TIMES};
use super::{
    BUCKETS, Bookmark, BucketId, Counts, DeltaBuilder, FlawsSeen, Offset, Parcel, Partition, Quotas, Read, Shape,
    Sightings, bucket_of,
};
use crate::record::{Millis, NasId, Parser, Reading, Record, Rejected, Sink, Skip};

#[derive(Debug, Default)]
pub struct Delta {
    pub parcels: Vec<Parcel>,
    /// Not yet in `counts`: their buckets decide whether they are counted.
    pub readings: BTreeMap<BucketId, Vec<Reading>>,
    /// What each RADIUS NAS has sent.
    pub nases: BTreeMap<NasId, Sightings>,
    pub reads: Vec<Read>,
    pub rejects: Vec<Reject>,
    /// The bookmarks that were set, moved or removed.
    pub bookmarks: Vec<(Partition, Option<Bookmark>)>,
    pub counts: Counts,
    pub times: TimeSample,
    pub flaws: FlawsSeen,
    /// The time of the newest record.
    pub latest: Millis,
}

#[derive(Debug)]
pub struct Reject {
    pub partition: Partition,
    pub offset: Offset,
    pub timestamp: Millis,
    /// Which line, of a message with several.
    pub line: Option<usize>,
    pub reason: &'static str,
    pub message: String,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

impl Reject {
    pub(super) fn new(partition: Partition, input: &Input, rejected: Rejected) -> Self {
        let value = if rejected.line.is_some() { Some(rejected.text) } else { input.value };
        // A long key, repeated for each bad line of its message, would multiply the message's size.
        let key = input.key.filter(|key| rejected.line.is_none() || key.len() <= 256);
        Self {
            partition,
            offset: input.offset,
            timestamp: input.timestamp,
            line: rejected.line,
            reason: rejected.reason.label(),
            message: rejected.message,
            key: key.map(<[u8]>::to_vec),
            value: value.map(<[u8]>::to_vec),
        }
    }

    /// Roughly its bytes, with the headers that it is sent with.
    pub(super) fn weight(&self) -> usize {
        512 + self.value.as_ref().map_or(0, Vec::len) + self.key.as_ref().map_or(0, Vec::len)
    }
}

/// One message of an input partition.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub offset: Offset,
    pub timestamp: Millis,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

pub struct Collector {
    builder: DeltaBuilder,
    cursors: Vec<Cursor>,
    sampler: Sampler,
    delta: Delta,
    readings: Vec<Vec<Reading>>,
    /// Of rejects and readings.
    raw_bytes: usize,
    limit: usize,
    /// With its partition's position.
    overflow: Option<(usize, Overflow)>,
}

struct Cursor {
    read: Read,
    times: VecDeque<Millis>,
    bookmark: Option<Bookmark>,
    /// As the share knows it.
    last_bookmark: Option<Bookmark>,
}

impl Collector {
    /// Partitions are known by their position in `starts`.
    pub fn new(shapes: &[Shape], starts: impl IntoIterator<Item = (Partition, Offset)>) -> Self {
        let cursor = |(partition, offset)| Cursor {
            read: Read::at(partition, offset),
            times: VecDeque::new(),
            bookmark: None,
            last_bookmark: None,
        };
        let cursors = starts.into_iter().map(cursor).collect();
        let (sampler, delta, raw_bytes) = Default::default();
        Self {
            builder: DeltaBuilder::new(shapes),
            cursors,
            sampler,
            delta,
            readings: vec![Vec::new(); BUCKETS],
            raw_bytes,
            limit: DeltaBuilder::FULL,
            overflow: None,
        }
    }

    /// See [`DeltaBuilder::cut_by`].
    #[must_use]
    pub fn cut_by(self, quotas: Option<Arc<dyn Quotas>>) -> Self {
        Self { builder: self.builder.cut_by(quotas), ..self }
    }

    /// Goes on with the rejects that a checkpoint has left unsent.
    #[must_use]
    pub fn resuming(mut self, bookmarks: &BTreeMap<Partition, Bookmark>) -> Self {
        for cursor in &mut self.cursors {
            cursor.bookmark = bookmarks.get(&cursor.read.partition).copied();
            cursor.last_bookmark = cursor.bookmark;
        }
        self
    }

    /// The offset from which it needs a partition's messages.
    pub fn needs_from(&self, partition: usize) -> Offset {
        let Cursor { read, bookmark, .. } = &self.cursors[partition];
        bookmark.map_or(read.to, |bookmark| bookmark.offset)
    }

    /// Sets the [size](Self::size) past which it wants to hand over.
    pub fn limit(&mut self, size: usize) {
        self.limit = size;
    }

    /// Whether it takes another message. If not, it needs [`Self::catch_up`] and [`Self::take`] until it does.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.overflow.is_none() && self.size() <= self.limit
    }

    /// A message that was delivered before is passed over, but for its unsent rejects.
    #[inline]
    pub fn read(&mut self, parser: &mut Parser, partition: usize, input: &Input) {
        debug_assert!(self.overflow.is_none(), "the last message's rejects come first");
        let Cursor { read, bookmark, .. } = &mut self.cursors[partition];
        if input.offset >= read.to {
            // If a bookmark is still here, Kafka no longer has its message.
            (read.to, *bookmark) = (input.offset + 1, None);
            self.delta.counts.input_bytes += input.value.map_or(0, |value| value.len() as u64);
            parser.message(input.value, input.timestamp, &mut Visit { collector: self, partition, input });
        } else if let Some(Bookmark { offset, line }) = *bookmark
            && offset == input.offset
        {
            self.overflow(partition, input, line);
        }
    }

    #[cold]
    fn overflow(&mut self, partition: usize, input: &Input, line: usize) {
        let cursor = &mut self.cursors[partition];
        let overflow = Overflow::new(cursor.read.partition.clone(), input, line);
        cursor.bookmark = Some(overflow.bookmark);
        self.overflow = Some((partition, overflow));
    }

    /// Adds as many of the last message's remaining rejects as fit.
    pub fn catch_up(&mut self, parser: &mut Parser) {
        while self.size() <= self.limit
            && let Some((partition, overflow)) = &mut self.overflow
        {
            let bookmark = &mut self.cursors[*partition].bookmark;
            if let Some(reject) = overflow.next(parser) {
                *bookmark = Some(overflow.bookmark);
                self.add_reject(reject);
            } else {
                (*bookmark, self.overflow) = (None, None);
            }
        }
    }

    fn add_reject(&mut self, reject: Reject) {
        self.raw_bytes += reject.weight();
        self.delta.rejects.push(reject);
    }

    /// Moves on to an offset before which there is nothing more to deliver, such as past a transaction's marker.
    pub fn pass(&mut self, partition: usize, offset: Offset) {
        debug_assert!(self.overflow.is_none(), "the last message's rejects come first");
        let Cursor { read, bookmark, .. } = &mut self.cursors[partition];
        read.to = read.to.max(offset);
        bookmark.take_if(|bookmark| bookmark.offset < offset);
    }

    /// Roughly what it holds, counted in sums.
    #[inline]
    pub fn size(&self) -> usize {
        self.builder.entries() + self.raw_bytes / 64
    }

    pub fn take(&mut self) -> Option<Delta> {
        for Cursor { read, times, .. } in self.cursors.iter_mut().filter(|cursor| cursor.read.to > cursor.read.from) {
            let done = std::mem::replace(read, Read::at(read.partition.clone(), read.to));
            self.delta.reads.push(Read { last: times.drain(..).collect(), ..done });
        }
        for cursor in self.cursors.iter_mut().filter(|cursor| cursor.bookmark != cursor.last_bookmark) {
            cursor.last_bookmark = cursor.bookmark;
            self.delta.bookmarks.push((cursor.read.partition.clone(), cursor.bookmark));
        }
        self.raw_bytes = 0;
        let readings = (0..=BucketId::MAX).zip(&mut self.readings).filter(|(_, readings)| !readings.is_empty());
        self.delta.readings = readings.map(|(bucket, readings)| (bucket, std::mem::take(readings))).collect();
        let (parcels, times) = (self.builder.take(), self.sampler.take());
        let delta = Delta { parcels, times, ..std::mem::take(&mut self.delta) };
        (!delta.reads.is_empty() || !delta.bookmarks.is_empty()).then_some(delta)
    }
}

struct Visit<'a> {
    collector: &'a mut Collector,
    partition: usize,
    input: &'a Input<'a>,
}

impl Visit<'_> {
    #[inline(always)]
    fn note_time(&mut self, record: &Record) {
        let Collector { cursors, sampler, delta, .. } = self.collector;
        let Cursor { read, times, .. } = &mut cursors[self.partition];
        if read.first.len() < WINDOW_OF_TIMES {
            read.first.push(record.time);
        }
        if times.len() == WINDOW_OF_TIMES {
            times.pop_front();
        }
        times.push_back(record.time);
        sampler.offer(record.time);
        delta.flaws.good(record, self.input.timestamp);
        delta.latest = delta.latest.max(record.time);
    }
}

impl Sink for Visit<'_> {
    #[inline(always)]
    fn record(&mut self, record: Record) {
        self.note_time(&record);
        let Collector { builder, delta, .. } = self.collector;
        delta.counts.counted += 1;
        delta.counts.future_dated += u64::from(record.future_dated);
        builder.add(record);
    }

    fn other_end(&mut self, record: Record) {
        self.collector.builder.add(record);
    }

    fn reading(&mut self, reading: Reading) {
        self.note_time(&reading.record);
        self.collector.raw_bytes += size_of::<Reading>() + reading.report.as_deref().map_or(0, size_of_val);
        if let Some(report) = &reading.report {
            self.collector.delta.nases.entry(report.nas).or_default().note(reading.record.time, Some(report.status));
        }
        self.collector.readings[usize::from(bucket_of(reading.home()))].push(reading);
    }

    fn nas_marker(&mut self, nas: NasId, time: Millis) {
        self.collector.delta.nases.entry(nas).or_default().note(time, None);
    }

    fn default_sampling(&mut self) {
        self.collector.delta.counts.default_sampled += 1;
    }

    fn one_ended(&mut self) {
        self.collector.delta.counts.one_ended += 1;
    }

    fn skip(&mut self, why: Skip) {
        self.collector.delta.counts.skip(why, 1);
    }

    fn reject(&mut self, rejected: Rejected<'_>) {
        let Self { collector, partition, input } = self;
        collector.delta.counts.reject(rejected.reason);
        collector.delta.flaws.reject(input.timestamp);
        if collector.overflow.is_some() {
            return;
        }
        let own = &collector.cursors[*partition].read.partition;
        // A message's first reject always goes with its counts, as the example for a wrong layout.
        let previous = collector.delta.rejects.last().filter(|it| it.offset == input.offset && it.partition == *own);
        match previous.and_then(|previous| previous.line) {
            Some(line) if !collector.has_room() => collector.overflow(*partition, input, line),
            _ => collector.add_reject(Reject::new(own.clone(), input, rejected)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{InputSpec, Mapping};

    const RECORD: &str = r#"{"phone":"1","up_bytes":1,"down_bytes":1}"#;

    fn collect(timestamp: Millis, key: &[u8], value: &str) -> Collector {
        let mut collector =
            Collector::new(&[Shape::tumbling(60_000)], [(Partition { topic: "t".into(), number: 0 }, 0)]);
        let input = Input { offset: 0, timestamp, key: Some(key), value: Some(value.as_bytes()) };
        collector.read(&mut Parser::new(&Mapping::new(&InputSpec::default()).unwrap()), 0, &input);
        collector
    }

    #[test]
    fn a_kafka_timestamp_that_is_no_time_rejects_the_record_that_needs_it() {
        let delta = collect(Millis::MAX, b"", RECORD).take().unwrap();
        assert_eq!((delta.counts.counted, delta.rejects[0].reason), (0, "bad_time"));
    }

    #[test]
    fn a_long_key_is_not_repeated_for_each_bad_line() {
        let collector = collect(0, &[b'k'; 100_000], &"x\n".repeat(1000));
        assert!(collector.size() < 15_000);
    }
}
