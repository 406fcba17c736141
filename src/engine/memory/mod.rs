//! What some feeds need remembered: the ids of recent records, and RADIUS sessions' counters.
//!
//! A reader cannot settle such a record, since an earlier one may have gone to another thread or share. So its raw
//! [`Reading`] travels to the one bucket that sees all its like, and becomes a record there. The journal holds each
//! [`Recall`], and a restore puts it through the same code.

mod counters;
mod pacer;
mod sessions;
mod settler;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use self::pacer::Pacer;
use self::sessions::Sessions;
pub use self::settler::Settler;
use super::{Counts, DeltaBuilder, Parcel, Shape};
use crate::record::{Id, Millis, Reading, Record, Retention, Skip};

/// A change to a memory. It carries the settings that it is made under.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Recall {
    Settle {
        readings: Vec<Reading>,
        retention: Retention,
    },
    /// The feed is known to go back at least this far, so sessions that began since are counted from zero.
    Origin(Millis),
    /// Forgets what has not been heard of for too long.
    Forget {
        watermark: Millis,
        retention: Retention,
    },
}

impl Recall {
    pub fn readings(&self) -> &[Reading] {
        match self {
            Self::Settle { readings, .. } => readings,
            Self::Origin(_) | Self::Forget { .. } => &[],
        }
    }
}

/// What readings came to.
#[derive(Debug, Default)]
pub struct Settled {
    pub records: Vec<Record>,
    counted: u64,
    future_dated: u64,
    duplicates: u64,
}

impl Settled {
    /// Adds the readings' outcomes to `counts`, and gives up the records to sum.
    pub fn drain(&mut self, counts: &mut Counts) -> impl Iterator<Item = Record> + use<'_> {
        counts.counted += std::mem::take(&mut self.counted);
        counts.future_dated += std::mem::take(&mut self.future_dated);
        if self.duplicates > 0 {
            counts.skip(Skip::Duplicate, std::mem::take(&mut self.duplicates));
        }
        self.records.drain(..)
    }

    /// Drains them all into a delta's parcels, and gives the time of the newest record too.
    pub fn sum(all: Vec<Self>, shapes: &[Shape], counts: &mut Counts) -> (Vec<Parcel>, Millis) {
        let (mut builder, mut latest) = (DeltaBuilder::new(shapes), Millis::MIN);
        for mut settled in all {
            for record in settled.drain(counts) {
                latest = latest.max(record.time);
                builder.add(record);
            }
        }
        (builder.take(), latest)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    ids: HashMap<Id, Heard>,
    sessions: Sessions,
}

impl Memory {
    pub fn apply(&mut self, recall: &Recall, settled: &mut Settled) {
        match recall {
            Recall::Settle { readings, retention } => self.settle_all(readings, *retention, settled),
            Recall::Origin(origin) => self.sessions.set_origin(*origin, &mut settled.records),
            Recall::Forget { watermark, retention } => {
                self.ids.retain(|_, heard| heard.is_recent(*watermark, retention.ids.unwrap_or(0)));
                self.ids.shrink_to(2 * self.ids.len());
                // They outlast a start under another layout, which may be a slip.
                if let Some(expire) = retention.sessions {
                    self.sessions.forget(*watermark, expire);
                }
            }
        }
    }

    fn settle_all(&mut self, readings: &[Reading], retention: Retention, settled: &mut Settled) {
        for readings in readings.chunks(Sessions::AHEAD) {
            self.sessions.prefetch(readings);
            readings.iter().for_each(|reading| self.settle(reading, retention, settled));
        }
    }

    #[inline]
    fn settle(&mut self, reading: &Reading, retention: Retention, settled: &mut Settled) {
        let Reading { record, is_other_end, id, report } = reading;
        let read = u64::from(!is_other_end);
        if let Some(id) = id {
            let Entry::Vacant(new) = self.ids.entry(*id) else { return settled.duplicates += read };
            new.insert(Heard::at(record.time));
        }
        settled.counted += read;
        settled.future_dated += read * u64::from(record.future_dated);
        match report {
            Some(report) => self.sessions.settle(record, report, retention.sessions, &mut settled.records),
            None => settled.records.push(record.clone()),
        }
    }

    pub fn has_forgotten_sessions(&self) -> bool {
        self.sessions.has_forgotten()
    }

    /// How many ids and sessions it holds.
    pub fn entries(&self) -> u64 {
        (self.ids.len() + self.sessions.len()) as u64
    }
}

/// When something was last heard of, in event time. It is negative until the first sweep after that, which moves it up
/// to the watermark: a record that comes late is remembered for as long as any other.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Heard(Millis);

impl Heard {
    fn at(time: Millis) -> Self {
        Self(!time)
    }

    fn is_recent(&mut self, watermark: Millis, keep: Millis) -> bool {
        if self.0 < 0 {
            self.0 = watermark.max(!self.0);
        }
        watermark - self.0 <= keep
    }
}
