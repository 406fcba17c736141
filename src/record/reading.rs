//! Records that mean nothing until they are compared with earlier ones. `engine::memory` does that.

use serde::{Deserialize, Serialize};

use super::{Millis, Record, Subscriber};

/// A 128-bit XXH3 hash. Checkpoints hold these, so what goes into them must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(u64, u64);

impl Id {
    /// `write` gives the parts through [`Self::part`]. `buffer` is only room to work in.
    pub(super) fn of(buffer: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        buffer.clear();
        write(buffer);
        let hash = xxhash_rust::xxh3::xxh3_128(buffer);
        Self((hash >> 64) as u64, hash as u64)
    }

    /// With its length, so that ("ab", "c") differs from ("a", "bc").
    pub(super) fn part(buffer: &mut Vec<u8>, part: &[u8]) {
        buffer.extend_from_slice(&(part.len() as u32).to_le_bytes());
        buffer.extend_from_slice(part);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// If there is a report, its bytes and packets are zero until the report is settled.
    pub record: Record,
    /// See [`Sink::other_end`](super::Sink::other_end).
    pub is_other_end: bool,
    /// The same for a record and its copies.
    pub id: Option<Id>,
    pub report: Option<Box<Report>>,
}

impl Reading {
    /// Whose bucket remembers it. A session stays with its user name, whatever the subscriber table says today.
    pub fn home(&self) -> &Subscriber {
        self.report.as_ref().and_then(|report| report.user.as_ref()).unwrap_or(&self.record.subscriber)
    }
}

/// What a NAS says of a session so far.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Of the user name, the NAS and the session's id, which a NAS may use again.
    pub session: Id,
    /// The user name, if the subscriber table replaced it.
    pub user: Option<Subscriber>,
    pub status: Status,
    /// Seconds since the session began.
    pub age: Option<u32>,
    /// Up bytes, down bytes, up packets and down packets.
    pub counters: [Option<u64>; 4],
    /// Which of those cannot have wrapped at 2^32.
    pub wide: [bool; 4],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Start,
    Update,
    Stop,
}

/// How long a feed's readings are remembered, in event time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// `dedup.within`.
    pub ids: Option<Millis>,
    /// `radius.expire`.
    pub sessions: Option<Millis>,
}
