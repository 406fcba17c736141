//! What some feeds need remembered: the ids of recent records, and RADIUS sessions' reports.
//!
//! A reader cannot settle such a record, since an earlier one may have gone to another thread or share. So its raw
//! [`Reading`] travels to the one bucket that sees all its like, and becomes a record there. The journal holds each
//! [`Recall`], and a restore puts it through the same code.

mod pacer;
mod radius;
mod settled;
mod settler;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

pub use self::pacer::Pacer;
pub use self::radius::{Doubts, NasOrigin, Sightings};
use self::radius::{Old, Sessions};
pub use self::settled::{Booking, Settled, Summed};
pub use self::settler::Settler;
use super::Shape;
use crate::format::storable;
use crate::record::{Id, Millis, NasId, Reading, Retention};

/// A change to a memory. It carries the settings that it is made under.
#[derive(Clone, Debug)]
pub enum Recall {
    /// RADIUS reports among the readings wait for a `Release`.
    Settle { readings: Vec<Reading>, retention: Retention },
    /// Books the reports that are dated up to this time.
    Release(Millis),
    /// For bucket 0, which alone knows every NAS.
    Sighted(BTreeMap<NasId, Sightings>),
    /// What bucket 0 has made of that.
    Origins(BTreeMap<NasId, NasOrigin>),
    /// Where counting began for all NASes, as an instance with format version 1 found it.
    OriginOfVersion1(Millis),
    /// Drops old reports, and those that no window of these shapes needs.
    Thin(Vec<Shape>),
    /// Sessions up to this time are known under other names, because `case` has changed.
    Renamed(Millis),
    /// Forgets what has not been heard of for too long. In a backlog the watermark says little about a session whose
    /// reports are out of order, so sessions then go only if they take much room.
    Forget { watermark: Millis, retention: Retention, is_backlog: bool },
}

storable! { enum Recall {
    Settle { readings, retention },
    Release(to),
    Sighted(sightings),
    Origins(origins),
    OriginOfVersion1(origin),
    Thin(shapes),
    Renamed(until),
    Forget { watermark, retention, is_backlog }
} }

#[derive(Clone, Debug, Default)]
pub struct Memory {
    ids: HashMap<Id, Heard>,
    sessions: Sessions,
    nases: HashMap<NasId, Sightings>,
}

storable!(Memory { ids, sessions, nases });

impl Memory {
    /// How many reports a bucket keeps whole before it thins them. For all buckets that is about 100 MB.
    const ROOM: usize = 4096;

    pub fn apply(&mut self, recall: &Recall, settled: &mut Settled) {
        match recall {
            Recall::Settle { readings, retention } => {
                readings.iter().for_each(|reading| self.settle(reading, *retention, settled));
            }
            Recall::Release(to) => self.sessions.release(*to, settled),
            Recall::Sighted(nases) => nases.iter().for_each(|(nas, new)| self.nases.entry(*nas).or_default().join(new)),
            Recall::Origins(origins) => self.sessions.set_origins(origins, settled),
            Recall::OriginOfVersion1(origin) => self.sessions.set_origin_of_version_1(*origin, settled),
            Recall::Thin(shapes) => self.sessions.thin(shapes, Old::Dropped),
            Recall::Renamed(until) => self.sessions.mark_forgotten(*until),
            Recall::Forget { watermark, retention, is_backlog } => {
                self.ids.retain(|_, heard| heard.is_recent(*watermark, retention.ids.unwrap_or(0)));
                self.ids.shrink_to(2 * self.ids.len());
                // They outlast a start under another layout, which may be a slip.
                if let Some(rules) = retention.sessions
                    && (!is_backlog || self.sessions.entries() > Self::ROOM)
                {
                    self.sessions.forget(*watermark, rules.expire);
                }
            }
        }
    }

    /// The part of a recall that would change this memory. Only that goes into the journal.
    pub fn concerning(&self, recall: &Recall) -> Option<Recall> {
        match recall {
            Recall::Release(to) if !self.sessions.has_due(*to) => None,
            Recall::Forget { .. } if self.ids.is_empty() && self.sessions.entries() == 0 => None,
            Recall::Origins(origins) => {
                let news = self.sessions.news(origins);
                (!news.is_empty()).then_some(Recall::Origins(news))
            }
            Recall::Sighted(nases) => {
                let mut news = nases.clone();
                news.retain(|nas, new| self.nases.get(nas).is_none_or(|known| !known.includes(new)));
                (!news.is_empty()).then_some(Recall::Sighted(news))
            }
            _ => Some(recall.clone()),
        }
    }

    #[inline]
    fn settle(&mut self, reading: &Reading, retention: Retention, settled: &mut Settled) {
        let Reading { record, key, is_other_end, id, id_of_version_1, report } = reading;
        let read = u64::from(!is_other_end);
        if id_of_version_1.as_ref().is_some_and(|id| self.ids.contains_key(id)) {
            return settled.duplicates += read;
        }
        if let Some(id) = id {
            let Entry::Vacant(new) = self.ids.entry(*id) else { return settled.duplicates += read };
            new.insert(Heard::at(record.time));
        }
        // Format version 1 kept the id of such a record in its owner's bucket, which has to look too.
        if id_of_version_1.is_some() && key.is_some() && report.is_none() {
            return settled.forwarded.push(Reading { key: None, id: None, ..reading.clone() });
        }
        settled.counted += read;
        settled.future_dated += read * u64::from(record.future_dated);
        match report {
            Some(report) => self.sessions.hold(record, report, retention.sessions.unwrap_or_default()),
            None => settled.records.push(record.clone()),
        }
    }

    /// Whether it is time for a [`Recall::Thin`].
    pub fn is_crowded(&self) -> bool {
        self.sessions.is_crowded(Self::ROOM)
    }

    /// Only bucket 0 knows them.
    pub fn origins(&self, nases: impl IntoIterator<Item = NasId>) -> BTreeMap<NasId, NasOrigin> {
        nases.into_iter().filter_map(|nas| Some((nas, self.nases.get(&nas)?.origin()))).collect()
    }

    pub fn all_origins(&self) -> BTreeMap<NasId, NasOrigin> {
        self.origins(self.nases.keys().copied())
    }

    pub fn origin_of_version_1(&self) -> Option<Millis> {
        self.sessions.origin_of_version_1()
    }

    pub fn has_forgotten_sessions(&self) -> bool {
        self.sessions.has_forgotten()
    }

    pub fn has_thinned_sessions(&self) -> bool {
        self.sessions.has_thinned()
    }

    /// How many ids, reports and NASes it holds.
    pub fn entries(&self) -> u64 {
        (self.ids.len() + self.sessions.entries() + self.nases.len()) as u64
    }

    /// How many reports wait for a [`Recall::Release`].
    pub fn waiting(&self) -> u64 {
        self.sessions.waiting() as u64
    }
}

/// When something was last heard of, in event time. It is negative until the first sweep after that, which moves it up
/// to the watermark: a record that comes late is remembered for as long as any other.
#[derive(Clone, Copy, Debug)]
pub struct Heard(Millis);

storable!(Heard(_));

impl Heard {
    fn at(time: Millis) -> Self {
        Self(!time)
    }

    pub fn is_recent(&mut self, watermark: Millis, keep: Millis) -> bool {
        if self.0 < 0 {
            self.0 = watermark.max(!self.0);
        }
        watermark - self.0 <= keep
    }
}
