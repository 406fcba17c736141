//! Sums records by pane and subscriber, and parcels the sums by bucket.

use serde::{Deserialize, Serialize};

use super::{BUCKETS, BucketId, Shape, Span, Table, bucket_of, prefetch};
use crate::record::{Millis, Record, Subscriber, Usage};

pub type Sums = Vec<(Subscriber, Usage)>;

/// What a delta holds for one bucket.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parcel {
    pub bucket: BucketId,
    /// Oldest first.
    pub runs: Vec<Run>,
}

/// Sums that lie in one pane: a stretch of time in which no window starts or ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// The pane's start, or `Millis::MIN` where there are no windows.
    pub pane: Millis,
    pub sums: Sums,
}

/// A record costs one table update here, however many windows there are.
pub struct DeltaBuilder {
    /// Each shape with its slice around the last record. The pane is what those slices share.
    slices: Vec<(Shape, Span)>,
    pane: Span,
    waiting: Vec<((Millis, Subscriber), Usage)>,
    table: Table<(Millis, Subscriber)>,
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
            waiting: Vec::with_capacity(Self::BATCH),
            table: Table::default(),
        }
    }

    #[inline]
    pub fn add(&mut self, record: Record) {
        if !self.pane.contains(record.time) {
            self.find_pane(record.time);
        }
        self.waiting.push(((self.pane.start, record.subscriber), record.usage));
        if self.waiting.len() == Self::BATCH {
            self.update_table();
        }
    }

    /// How many sums it holds, give or take a few hundred.
    pub fn entries(&self) -> usize {
        self.table.len()
    }

    /// Hands over all that was added since the last call, in order of bucket.
    pub fn take(&mut self) -> Vec<Parcel> {
        self.update_table();
        if self.table.is_empty() {
            return Vec::new();
        }
        let mut parcels: Vec<_> = (0..=BucketId::MAX).map(|bucket| Parcel { bucket, runs: Vec::new() }).collect();
        let usual = self.table.len() / BUCKETS * 5 / 4;
        // Finding the buckets first keeps the copying loop from waiting on the hashes.
        let buckets: Vec<_> = self.table.entries().map(|((_, subscriber), _)| bucket_of(subscriber)).collect();
        for (((pane, subscriber), usage), bucket) in self.table.drain().zip(buckets) {
            let runs = &mut parcels[usize::from(bucket)].runs;
            let at = runs.binary_search_by_key(&pane, |run| run.pane).unwrap_or_else(|at| {
                runs.insert(at, Run { pane, sums: Vec::with_capacity(if runs.len() < 2 { usual } else { 1 }) });
                at
            });
            let sums = &mut runs[at].sums;
            sums.push((subscriber, usage));
            // The processor cannot follow 256 vectors that grow at once.
            prefetch(sums.as_ptr().wrapping_add(sums.len() + 1));
        }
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
    }

    fn update_table(&mut self) {
        self.table.add_all(&self.waiting, |_| ());
        self.waiting.clear();
    }
}
