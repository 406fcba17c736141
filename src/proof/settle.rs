//! Turns replayed readings into records, in about the order in which a live service would have seen them.

use std::ops::Range;

use super::replay::{Outcome, Visitor};
use crate::engine::{Offset, Partition, Recall, Rules, Settled, Settler, Shape};
use crate::record::{Millis, Reading, Retention};

/// How many RADIUS reports are kept whole. It is more than the service keeps, so that the service thins them first.
const ROOM: usize = 1 << 20;

pub struct Raw {
    /// Which of the replay's partitions.
    pub range: usize,
    pub offset: Offset,
    pub timestamp: Millis,
    pub reading: Reading,
}

pub struct Settling<'a> {
    ranges: &'a [(Partition, Range<Offset>)],
    settler: Settler,
    retention: Retention,
    clocks: Vec<Clock>,
}

/// One partition's time.
#[derive(Clone, Copy, Default)]
struct Clock {
    /// The newest record's.
    newest: Millis,
    /// The most that event time has been ahead of Kafka's timestamps. The service's clocks run on while all is quiet.
    lead: Option<Millis>,
}

impl<'a> Settling<'a> {
    pub fn new(
        retention: Retention,
        rules: &Rules,
        origins: &[Recall],
        ranges: &'a [(Partition, Range<Offset>)],
    ) -> Self {
        let long = rules.shapes().into_iter().filter(Shape::steps_by_days).collect();
        let mut settler = Settler::new(retention, long, ROOM);
        origins.iter().for_each(|origins| settler.recall(origins, &mut Settled::default()));
        Self { ranges, settler, retention, clocks: vec![Clock::default(); ranges.len()] }
    }

    pub fn finish(self, visitor: &mut impl Visitor) {
        let mut settled = Settled::default();
        self.settler.finish(&mut settled);
        settled.bookings.into_iter().for_each(|booking| visitor.book(booking));
    }

    /// Each partition's readings must be in order. They stay so, and partitions take turns by time.
    pub fn settle(&mut self, readings: Vec<Raw>, outcome: &mut Outcome, visitor: &mut impl Visitor) {
        let place = |(index, raw): (usize, &Raw)| {
            let newest = &mut self.clocks[raw.range].newest;
            *newest = raw.reading.record.time.max(*newest);
            (*newest, raw.range, index)
        };
        let mut order: Vec<_> = readings.iter().enumerate().map(place).collect();
        order.sort();
        let mut settled = Settled::default();
        for raw in order.into_iter().map(|(.., index)| &readings[index]) {
            let (time, lead) = (raw.reading.record.time, &mut self.clocks[raw.range].lead);
            let lead = *lead.insert(lead.unwrap_or(Millis::MIN).max(time - raw.timestamp));
            self.settler.settle(&raw.reading, &mut settled);
            let partition = &self.ranges[raw.range].0;
            if settled.has_duplicates() {
                if self.retention.ids.is_some_and(|within| raw.timestamp + lead - time > within) {
                    outcome.late_copies.insert(time);
                }
            } else if let Some(report) = &raw.reading.report {
                visitor.report(partition, raw.offset, &raw.reading.record, report);
            }
            settled.count(&mut outcome.counts);
            settled.records.drain(..).for_each(|record| visitor.visit(partition, raw.offset, record));
            settled.bookings.drain(..).for_each(|booking| visitor.book(booking));
        }
    }
}
