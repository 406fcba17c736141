//! Sums records by pane and subscriber, and parcels the sums by bucket.

use std::sync::Arc;

use super::{BUCKETS, BucketId, Key, Quotas, Shape, Span, Table, bucket_of, prefetch};
use crate::format::storable;
use crate::record::{Millis, Record, Subscriber, Terms, Usage};

pub type Sums = Vec<(Subscriber, Usage)>;

/// What a delta holds for one bucket.
#[derive(Clone, Debug)]
pub struct Parcel {
    pub bucket: BucketId,
    /// Oldest first.
    pub runs: Vec<Run>,
}

storable!(Parcel { bucket, runs });

/// Sums that lie in one pane: a stretch of time in which no window starts or ends. A subscriber may have several.
#[derive(Clone, Debug)]
pub struct Run {
    /// The pane's start, or `Millis::MIN` where there are no windows. For records after a change of their subscriber's
    /// terms inside the pane, it is the time of that change.
    pub pane: Millis,
    pub sums: Sums,
}

storable!(Run { pane, sums });

/// A record costs one table update here, however many windows there are.
pub struct DeltaBuilder {
    /// Each shape with its slice around the last record. The pane is what those slices share.
    slices: Vec<(Shape, Span)>,
    pane: Span,
    quotas: Option<Arc<dyn Quotas>>,
    /// Whether anyone's terms change inside the pane.
    has_changes: bool,
    waiting: Vec<((Millis, Subscriber), Usage)>,
    table: Table<(Millis, Subscriber)>,
    /// How many records have gone into the table.
    records: usize,
    /// For this many more deltas, records go round the table, because few of them shared a subscriber.
    bypass: u8,
    sorter: Sorter,
}

impl DeltaBuilder {
    /// Time to hand over. More sums leave the ledger and the journal less to do, until they fall out of the cache.
    pub const FULL: usize = 350_000;
    /// Updates made back to back wait for memory together; between parses each would wait alone.
    const BATCH: usize = 256;

    pub fn new(shapes: &[Shape]) -> Self {
        Self {
            slices: shapes.iter().map(|shape| (shape.clone(), Span::default())).collect(),
            pane: Span::default(),
            quotas: None,
            has_changes: false,
            waiting: Vec::with_capacity(Self::BATCH),
            table: Table::default(),
            records: 0,
            bypass: 0,
            sorter: Sorter::default(),
        }
    }

    /// Keeps a subscriber's records from before and after a change of their terms apart.
    #[must_use]
    pub fn cut_by(self, quotas: Option<Arc<dyn Quotas>>) -> Self {
        Self { quotas, ..self }
    }

    #[inline]
    pub fn add(&mut self, record: Record) {
        if !self.pane.contains(record.time) {
            self.find_pane(record.time);
        }
        if self.has_changes {
            return self.add_under_terms(record);
        }
        self.push(self.pane.start, record);
    }

    #[inline(never)]
    fn add_under_terms(&mut self, record: Record) {
        let terms = self.quotas.as_ref().map_or(Terms::NONE, |quotas| quotas.terms(&record.subscriber, record.time));
        self.push(self.pane.start.max(terms.from), record);
    }

    #[inline(always)]
    fn push(&mut self, pane: Millis, record: Record) {
        self.waiting.push(((pane, record.subscriber), record.usage));
        if self.waiting.len() == Self::BATCH {
            self.add_waiting();
        }
    }

    /// How many sums it holds. The last few hundred records each count as one.
    #[inline]
    pub fn entries(&self) -> usize {
        self.table.len() + self.sorter.sums + self.waiting.len()
    }

    /// Hands over all that was added since the last call, in order of bucket.
    pub fn take(&mut self) -> Vec<Parcel> {
        self.add_waiting();
        let (sums, records) = (self.table.len(), std::mem::take(&mut self.records));
        self.bypass = if sums > (records / 5 * 4).max(Self::FULL / 4) { 15 } else { self.bypass.saturating_sub(1) };
        // Finding the buckets first keeps the copying loop from waiting on the hashes.
        let (mut buckets, mut ahead) = (Vec::with_capacity(sums), self.table.entries().skip(16));
        self.table.entries().for_each(|((_, subscriber), _)| {
            ahead.next().map(|(key, _)| key.prefetch_text());
            buckets.push(bucket_of(subscriber));
        });
        drop(ahead);
        self.sorter.extend(self.table.drain().zip(buckets), sums);
        let mut parcels = std::mem::take(&mut self.sorter).parcels;
        parcels.retain(|parcel| !parcel.runs.is_empty());
        parcels
    }

    fn find_pane(&mut self, time: Millis) {
        self.pane = Span::ALL_TIME;
        for (shape, slice) in &mut self.slices {
            if !slice.contains(time) {
                *slice = shape.slice(time);
            }
            self.pane = Span { start: self.pane.start.max(slice.start), end: self.pane.end.min(slice.end) };
        }
        self.has_changes = self.quotas.as_ref().is_some_and(|quotas| !quotas.changes_inside(self.pane).is_empty());
    }

    fn add_waiting(&mut self) {
        if self.bypass == 0 {
            self.records += self.waiting.len();
            self.table.add_all(&self.waiting, |_| ());
            self.waiting.clear();
        } else {
            let buckets: Vec<_> = self.waiting.iter().map(|((_, subscriber), _)| bucket_of(subscriber)).collect();
            self.sorter.extend(self.waiting.drain(..).zip(buckets), Self::FULL);
        }
    }
}

/// Puts sums into their buckets' parcels.
#[derive(Default)]
struct Sorter {
    /// None, or one for each bucket.
    parcels: Vec<Parcel>,
    sums: usize,
}

impl Sorter {
    /// `expected` is about how many sums it will have in the end.
    fn extend(&mut self, sums: impl Iterator<Item = (((Millis, Subscriber), Usage), BucketId)>, expected: usize) {
        if self.parcels.is_empty() && expected > 0 {
            self.parcels.extend((0..=BucketId::MAX).map(|bucket| Parcel { bucket, runs: Vec::new() }));
        }
        let usual = expected / BUCKETS * 9 / 8;
        sums.for_each(|(((pane, subscriber), usage), bucket)| {
            let runs = &mut self.parcels[usize::from(bucket)].runs;
            let at = runs.binary_search_by_key(&pane, |run| run.pane).unwrap_or_else(|at| {
                runs.insert(at, Run { pane, sums: Vec::with_capacity(if runs.len() < 2 { usual } else { 1 }) });
                at
            });
            let sums = &mut runs[at].sums;
            sums.push((subscriber, usage));
            // The processor cannot follow 256 vectors that grow at once.
            prefetch(sums.as_ptr().wrapping_add(sums.len() + 1));
            self.sums += 1;
        });
    }
}

#[test]
fn every_record_is_handed_over_whether_or_not_summing_pays() {
    let (mut builder, mut sizes) = (DeltaBuilder::new(&[Shape::tumbling(1000)]), Vec::new());
    for subscribers in [100_000].into_iter().chain([10; 16]) {
        for n in 0..100_000 {
            let (subscriber, usage) =
                (Subscriber::new(&(n % subscribers).to_string()), Usage { records: 1, ..Usage::default() });
            builder.add(Record { time: n % 2 * 1000, subscriber, usage, future_dated: false });
        }
        let (mut size, mut records) = (0, [0, 0]);
        for Parcel { bucket, runs } in builder.take() {
            for (pane, (subscriber, usage)) in runs.iter().flat_map(|run| run.sums.iter().map(|sum| (run.pane, sum))) {
                assert_eq!(bucket_of(subscriber), bucket);
                records[pane as usize / 1000] += usage.records;
                size += 1;
            }
        }
        assert_eq!(records, [50_000; 2]);
        sizes.push(size);
    }
    assert_eq!(sizes[15..], [100_000, 10]);
}
