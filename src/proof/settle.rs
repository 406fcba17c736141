//! Turns replayed readings into records, in about the order in which a live service would have seen them.

use super::replay::Outcome;
use crate::engine::{Offset, Settled, Settler};
use crate::record::{Millis, Reading, Record, Retention};

pub struct Raw {
    /// Which of the replay's partitions.
    pub range: usize,
    pub offset: Offset,
    pub timestamp: Millis,
    pub reading: Reading,
}

pub struct Settling {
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

impl Settling {
    pub fn new(retention: Retention, origin: Option<Millis>, partitions: usize) -> Self {
        let mut settler = Settler::new(retention);
        origin.into_iter().for_each(|origin| settler.set_origin(origin, &mut Settled::default()));
        Self { settler, retention, clocks: vec![Clock::default(); partitions] }
    }

    /// Each partition's readings must be in order. They stay so, and partitions take turns by time.
    pub fn settle(&mut self, readings: Vec<Raw>, outcome: &mut Outcome, mut each: impl FnMut(&Raw, Record)) {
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
            if settled.records.is_empty()
                && self.retention.ids.is_some_and(|within| raw.timestamp + lead - time > within)
            {
                outcome.late_copies.insert(time);
            }
            settled.drain(&mut outcome.counts).for_each(|record| each(raw, record));
        }
    }
}
