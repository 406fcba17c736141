//! Records that mean nothing until they are compared with earlier ones. `engine::memory` does that.

use super::{Millis, Record, Subscriber};

/// A 128-bit XXH3 hash. Checkpoints hold these, so what goes into them must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) [u64; 2]);

/// A 64-bit XXH3 hash of what a NAS calls itself. It is never 0.
pub type NasId = u64;

impl Id {
    /// `write` gives the parts through [`Self::part`]. `buffer` is only room to work in.
    pub(super) fn of(buffer: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        buffer.clear();
        write(buffer);
        let hash = xxhash_rust::xxh3::xxh3_128(buffer);
        Self([(hash >> 64) as u64, hash as u64])
    }

    /// With its length, so that ("ab", "c") differs from ("a", "bc").
    pub(super) fn part(buffer: &mut Vec<u8>, part: &[u8]) {
        buffer.extend_from_slice(&(part.len() as u32).to_le_bytes());
        buffer.extend_from_slice(part);
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// If there is a report, its bytes and packets are zero until the report is settled.
    pub record: Record,
    /// The key as it was read, if the subscriber table replaced it.
    pub key: Option<Subscriber>,
    /// See [`Sink::other_end`](super::Sink::other_end).
    pub is_other_end: bool,
    /// The same for a record and its copies.
    pub id: Option<Id>,
    /// What format version 1 would have remembered in its place, while such ids may be left.
    pub id_of_version_1: Option<Box<Id>>,
    pub report: Option<Box<Report>>,
}

impl Reading {
    /// Whose bucket remembers it. Ids and sessions stay with the raw key, whatever the subscriber table says today.
    pub fn home(&self) -> &Subscriber {
        self.key.as_ref().unwrap_or(&self.record.subscriber)
    }
}

/// What a NAS says of a session so far.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Of the user name, the NAS's IPv4 address and the session's id, which a NAS may use again.
    pub session: Id,
    pub nas: NasId,
    pub status: Status,
    /// Seconds since the session began.
    pub age: Option<u32>,
    /// Up bytes, down bytes, up packets and down packets.
    pub counters: [u64; 4],
    pub widths: [Width; 4],
}

/// How much of a counter a report has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Absent,
    /// 32 bits, so it may have wrapped.
    Narrow,
    Wide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Start,
    Update,
    Stop,
}

/// How long a feed's readings are remembered, in event time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// `dedup.within`.
    pub ids: Option<Millis>,
    pub sessions: Option<SessionRules>,
}

/// The settings under which RADIUS reports are booked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SessionRules {
    pub expire: Millis,
    pub from_zero: bool,
    pub folds_case: bool,
}
