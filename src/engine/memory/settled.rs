//! What readings came to, on its way from a memory to the sums.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Doubts;
use crate::engine::{BucketId, Counts, DeltaBuilder, Flaw, Flaws, Parcel, Quotas, Shape, Span, bucket_of};
use crate::record::{Id, Millis, Reading, Record, Skip, Status, Subscriber, Usage};

#[derive(Debug, Default)]
pub struct Settled {
    pub records: Vec<Record>,
    pub bookings: Vec<Booking>,
    /// Readings that another bucket must see too.
    pub(super) forwarded: Vec<Reading>,
    pub(super) counted: u64,
    pub(super) future_dated: u64,
    pub(super) duplicates: u64,
    pub(super) doubts: Doubts,
}

/// A change in what one RADIUS report adds to the sums.
#[derive(Debug)]
pub struct Booking {
    pub session: Id,
    pub status: Status,
    pub time: Millis,
    pub subscriber: Subscriber,
    /// With `records` at 1 when the report is booked for the first time.
    pub added: Usage,
    /// What an earlier booking of this report had added, and belongs elsewhere.
    pub taken_back: Usage,
}

impl Booking {
    pub fn sum_into(self, added: &mut DeltaBuilder, taken_back: &mut DeltaBuilder) {
        let Self { time, subscriber, .. } = self;
        if !self.taken_back.is_zero() {
            taken_back.add(Record {
                time,
                subscriber: subscriber.clone(),
                usage: self.taken_back,
                future_dated: false,
            });
        }
        if !self.added.is_zero() {
            added.add(Record { time, subscriber, usage: self.added, future_dated: false });
        }
    }
}

/// What the readings of many buckets came to, ready for the shares that own the sums.
#[derive(Default)]
pub struct Summed {
    pub added: Vec<Parcel>,
    pub taken_back: Vec<Parcel>,
    /// The time of the newest record.
    pub latest: Millis,
    pub forwarded: BTreeMap<BucketId, Vec<Reading>>,
}

impl Settled {
    pub fn has_duplicates(&self) -> bool {
        self.duplicates > 0
    }

    /// Dates its doubts by the reports that it has booked or, without any, by the time of the `latest` record.
    pub fn note_doubts(&self, flaws: &mut Flaws, latest: Millis) {
        let Doubts { ambiguous, left_out } = self.doubts;
        if ambiguous > 0 || left_out > 0 {
            let booked = self.bookings.iter().map(|booking| Span::at(booking.time)).reduce(Span::hull);
            let span = booked.unwrap_or(Span::at(latest));
            flaws.note(Flaw::AmbiguousReports, span, ambiguous);
            flaws.note(Flaw::LeftOutBytes, span, left_out);
        }
    }

    /// Moves the readings' outcomes to `counts`.
    pub fn count(&mut self, counts: &mut Counts) {
        counts.counted += std::mem::take(&mut self.counted);
        counts.future_dated += std::mem::take(&mut self.future_dated);
        if self.duplicates > 0 {
            counts.skip(Skip::Duplicate, std::mem::take(&mut self.duplicates));
        }
        let Doubts { ambiguous, left_out } = std::mem::take(&mut self.doubts);
        counts.ambiguous_reports += ambiguous;
        counts.left_out_bytes = counts.left_out_bytes.saturating_add(left_out);
    }

    pub fn sum(all: Vec<Self>, shapes: &[Shape], quotas: Option<Arc<dyn Quotas>>, counts: &mut Counts) -> Summed {
        let builder = || DeltaBuilder::new(shapes).cut_by(quotas.clone());
        let (mut added, mut taken_back) = (builder(), builder());
        let (mut latest, mut forwarded) = (Millis::MIN, BTreeMap::<_, Vec<_>>::new());
        for mut settled in all {
            settled.count(counts);
            for record in settled.records {
                latest = latest.max(record.time);
                added.add(record);
            }
            for booking in settled.bookings {
                latest = latest.max(booking.time);
                booking.sum_into(&mut added, &mut taken_back);
            }
            for reading in settled.forwarded {
                forwarded.entry(bucket_of(reading.home())).or_default().push(reading);
            }
        }
        Summed { added: added.take(), taken_back: taken_back.take(), latest, forwarded }
    }
}
