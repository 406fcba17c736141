//! What shares tell each other, and how it is cut into the records of the exchange topic.
//!
//! All that one transaction has for one share is a letter. Its records may be interleaved with other senders', so
//! each carries its sender, and the receiver keeps unfinished letters in its checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use super::time::TimeSample;
use super::{
    BucketId, Closing, Halt, Offset, Parcel, Part, Partition, Pooled, Read, Recall, Sightings, Window, WindowSet,
};
use crate::format::{Storable, Version, storable};
use crate::record::{Millis, NasId};

/// Windows travel as their definitions, because shares number their lanes each for itself.
#[derive(Debug)]
pub enum Message {
    /// Sums for the receiver's buckets.
    Sums { parcels: Vec<Parcel>, windows: Vec<Window>, latest: Millis },
    /// To share 0. It is committed with or after the sums of the records that it reports, so a close that follows
    /// from it lies behind those sums in every share's partition.
    Progress(Progress),
    /// From share 0, which alone decides.
    Close(Closing),
    /// From share 0: the partitions not to read for now.
    Pause(BTreeSet<Partition>),
    /// To share 0, once the sender's `usage` rows are out.
    Parts { window: Window, parts: Vec<Part> },
    /// Like `Sums`, for records that the receiver's buckets must settle first. It also counts them.
    Readings(Vec<(BucketId, Recall)>),
    /// From share 0, for every bucket. Like a close, it lies behind the readings that led to it.
    Remind(Recall),
    /// From share 0: sets [`Lane::until`](super::Lane::until).
    Until { window: Window, until: Millis },
    /// Like `Sums`, for sums that an earlier message of the same sender has added.
    TakeBack { parcels: Vec<Parcel>, windows: Vec<Window> },
    /// To share 0, with or after the RADIUS reports that it describes. `newest` is the time of the newest of them.
    Sighted { nases: BTreeMap<NasId, Sightings>, newest: Millis, folds_case: bool },
    /// To all, ahead of the sums of flows that name only one end.
    OneEnded,
    /// To the share that has the pool of unused prefixes.
    Pooled(Pooled),
}

storable! { enum Message {
    Sums { parcels, windows, latest },
    Progress(value),
    Close(value),
    Pause(value),
    Parts { window, parts },
    Readings(value),
    Remind(value),
    Until { window, until },
    TakeBack { parcels, windows },
    Sighted { nases, newest, folds_case },
    OneEnded,
    Pooled(value)
} }

#[derive(Debug, Default)]
pub struct Progress {
    pub reads: Vec<Read>,
    pub times: Vec<TimeSample>,
    /// The open windows that got records in this commit.
    pub touched: Vec<(Window, WindowSet)>,
    /// The sender holds more in open windows than a replay should.
    pub is_full: bool,
}

storable!(Progress { reads, times, touched, is_full });

/// Cuts a letter into records of about `size` bytes: the version, 1 on the last, the sender, and a piece.
pub fn records(sender: u16, letter: &[u8], size: usize) -> impl Iterator<Item = Vec<u8>> {
    let pieces = letter.len().div_ceil(size);
    let record = move |(n, piece)| {
        [&[Version::CURRENT.number(), u8::from(n + 1 == pieces)][..], &sender.to_le_bytes(), piece].concat()
    };
    letter.chunks(size).enumerate().map(record)
}

/// A share's place in its partition of the exchange topic.
#[derive(Clone, Debug, Default)]
pub struct Inbox {
    pub next: Offset,
    unfinished: BTreeMap<u16, Vec<u8>>,
    /// How many whole letters each share has sent.
    received: BTreeMap<u16, u64>,
}

storable!(Inbox { next, unfinished, received });

impl Inbox {
    pub fn letters_from(&self, sender: u16) -> u64 {
        self.received.get(&sender).copied().unwrap_or(0)
    }

    /// Returns the sender and the messages of the letter that this record completes.
    pub fn receive(&mut self, offset: Offset, record: &[u8]) -> Result<Option<(u16, Vec<Message>)>, Halt> {
        if offset < self.next {
            return Ok(None);
        }
        let Some((&[version, is_last, low, high], piece)) = record.split_first_chunk() else {
            return Err(Halt::BadExchange { offset });
        };
        let version = Version::from_number(version).ok_or(Halt::BadExchange { offset })?;
        self.next = offset + 1;
        let sender = u16::from_le_bytes([low, high]);
        self.unfinished.entry(sender).or_default().extend_from_slice(piece);
        let Some(letter) = (is_last == 1).then(|| self.unfinished.remove(&sender)).flatten() else { return Ok(None) };
        // A letter is written in one transaction, so all its records have one version.
        let messages = Vec::restore(version.messages(&letter).map_err(|_| Halt::BadExchange { offset })?);
        *self.received.entry(sender).or_default() += 1;
        Ok(Some((sender, messages)))
    }
}
