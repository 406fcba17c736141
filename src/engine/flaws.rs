//! When records were rejected, moved or in doubt, so that a bill can say what it may lack.

use std::collections::BTreeMap;

use super::{Delta, Span};
use crate::format::storable;
use crate::record::{Millis, Record, is_kafka_time};

/// Bounds the manifest. Past it, the two stretches of a flaw that lie closest together become one.
const MOST_STRETCHES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// Rejected records, by their Kafka timestamps.
    Rejected,
    /// The same records, by the times of the good records before them. The two differ in a backfill.
    RejectedAmong,
    /// Records that were booked at their Kafka timestamps.
    Redated,
    /// Records that were read while the subscriber table's file was not in use.
    StaleTable,
    AmbiguousReports,
    LeftOutBytes,
}

#[derive(Clone, Debug, Default)]
pub struct Flaws {
    /// Stretches of event time, in order and apart, each with its amount.
    stretches: BTreeMap<Flaw, Vec<(Span, u64)>>,
    /// How long after its own time the last good record was written to Kafka.
    delay: Millis,
    /// How many records have been rejected since that one.
    pub rejected_in_a_row: u64,
}

storable! { enum Flaw { Rejected, RejectedAmong, Redated, StaleTable, AmbiguousReports, LeftOutBytes } }
storable!(Flaws { stretches, delay, rejected_in_a_row });

impl Flaws {
    /// Takes in what a reader saw.
    pub fn follow(&mut self, seen: &FlawsSeen, now: Millis) {
        self.add(&seen.flaws);
        if let Some((time, timestamp)) = seen.last_good {
            self.delay = if is_kafka_time(timestamp) { timestamp } else { now } - time;
            self.rejected_in_a_row = 0;
        }
        self.rejected_in_a_row += seen.rejects;
        let written = seen.written.unwrap_or(Span::at(now));
        self.note(Flaw::Rejected, written, seen.rejects);
        // With no good record after them, nothing tells how far a backfill has come since.
        self.note(Flaw::RejectedAmong, written.hull(Span::at(written.start - self.delay)), seen.rejects);
    }

    pub fn note(&mut self, flaw: Flaw, mut span: Span, mut amount: u64) {
        if amount == 0 {
            return;
        }
        let stretches = self.stretches.entry(flaw).or_default();
        let at = stretches.partition_point(|(other, _)| other.end <= span.start);
        while stretches.get(at).is_some_and(|(other, _)| other.overlaps(&span)) {
            let (other, more) = stretches.remove(at);
            (span, amount) = (span.hull(other), amount.saturating_add(more));
        }
        stretches.insert(at, (span, amount));
        if stretches.len() > MOST_STRETCHES {
            let distance = |at: &usize| stretches[*at].0.start - stretches[at - 1].0.end;
            let closest = (1..stretches.len()).min_by_key(distance).expect("there are several");
            let (later, more) = stretches.remove(closest);
            let (earlier, amount) = &mut stretches[closest - 1];
            (*earlier, *amount) = (earlier.hull(later), amount.saturating_add(more));
        }
    }

    /// Takes in the stretches of another share, or of a delta.
    pub fn add(&mut self, other: &Self) {
        for (&flaw, stretches) in &other.stretches {
            stretches.iter().for_each(|&(span, amount)| self.note(flaw, span, amount));
        }
    }

    /// The amount in all stretches that reach into one of the spans, so at least the spans' own.
    pub fn within(&self, flaw: Flaw, spans: &[Span]) -> u64 {
        let stretches = self.stretches.get(&flaw).into_iter().flatten();
        let touching = stretches.filter(|(stretch, _)| spans.iter().any(|span| span.overlaps(stretch)));
        touching.fold(0, |sum, (_, amount)| amount.saturating_add(sum))
    }
}

/// The flaws of one delta.
#[derive(Debug, Default)]
pub struct FlawsSeen {
    flaws: Flaws,
    /// The time and the Kafka timestamp of the last good record.
    last_good: Option<(Millis, Millis)>,
    /// How many were rejected after it, and their Kafka timestamps.
    rejects: u64,
    written: Option<Span>,
}

impl FlawsSeen {
    #[inline(always)]
    pub fn good(&mut self, record: &Record, timestamp: Millis) {
        if self.rejects > 0 || record.future_dated {
            self.note_before(record);
        }
        self.last_good = Some((record.time, timestamp));
    }

    #[cold]
    fn note_before(&mut self, record: &Record) {
        self.flaws.note(Flaw::Redated, Span::at(record.time), record.future_dated.into());
        let rejects = std::mem::take(&mut self.rejects);
        self.flaws.note(Flaw::RejectedAmong, Span::at(self.last_good.map_or(record.time, |(time, _)| time)), rejects);
        if let Some(written) = self.written.take() {
            self.flaws.note(Flaw::Rejected, written, rejects);
        }
    }

    pub fn reject(&mut self, timestamp: Millis) {
        self.rejects += 1;
        if is_kafka_time(timestamp) {
            self.written = Some(Span::at(timestamp).hull(self.written.unwrap_or(Span::at(timestamp))));
        }
    }
}

impl Delta {
    /// Notes that its records were given to their subscribers by a table that is out of date.
    pub fn note_stale_table(&mut self) {
        let times = self.reads.iter().flat_map(|read| read.first.iter().chain(&read.last));
        if let Some(span) = times.map(|&time| Span::at(time)).reduce(Span::hull) {
            let readings: usize = self.readings.values().map(Vec::len).sum();
            self.flaws.flaws.note(Flaw::StaleTable, span, self.counts.counted + readings as u64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_record_stays_small_forgets_nothing_and_keeps_distant_times_apart() {
        let (mut flaws, at) = (Flaws::default(), Span::at);
        (0..10_000).for_each(|n| flaws.note(Flaw::Rejected, at(n * 7 % 10_000 * 1000), 1));
        flaws.note(Flaw::Rejected, at(900_000_000), 5);
        assert_eq!(flaws.stretches[&Flaw::Rejected].len(), MOST_STRETCHES);
        let within = |start, end| flaws.within(Flaw::Rejected, &[Span { start, end }]);
        assert_eq!(
            [within(0, 10_000_000), within(10_000_000, 900_000_000), within(0, 900_000_001)],
            [10_000, 0, 10_005]
        );
        assert!((0..10_000).all(|n| within(n * 1000, n * 1000 + 1) > 0));
    }
}
