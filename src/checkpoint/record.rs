//! The header that ties each record of the state topic to its commit.

use crate::engine::FORMAT_VERSION;

const MAGIC: [u8; 4] = *b"FTLY";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A piece of the commit's journal.
    Journal,
    /// A piece of its manifest.
    Manifest,
    /// Its last record. The body is the CRC-32 of all the earlier ones, and its index is their count.
    Seal,
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: Kind,
    /// The commit's number, from 1.
    pub sequence: u64,
    /// The record's number within the commit, from 0.
    pub index: u32,
}

pub enum Unreadable {
    Foreign,
    Version(u8),
}

impl Header {
    pub fn record(&self, body: &[u8]) -> Vec<u8> {
        let kind = [FORMAT_VERSION, self.kind as u8];
        [&MAGIC[..], &kind, &self.sequence.to_le_bytes(), &self.index.to_le_bytes(), body].concat()
    }

    pub fn split(record: &[u8]) -> Result<(Self, &[u8]), Unreadable> {
        match record.strip_prefix(&MAGIC) {
            Some([FORMAT_VERSION, kind, rest @ ..]) => Self::split_rest(*kind, rest).ok_or(Unreadable::Foreign),
            Some(&[version, ..]) if version > FORMAT_VERSION => Err(Unreadable::Version(version)),
            _ => Err(Unreadable::Foreign),
        }
    }

    fn split_rest(kind: u8, rest: &[u8]) -> Option<(Self, &[u8])> {
        let kind = *[Kind::Journal, Kind::Manifest, Kind::Seal].get(usize::from(kind))?;
        let (sequence, rest) = rest.split_first_chunk()?;
        let (index, body) = rest.split_first_chunk()?;
        Some((Self { kind, sequence: u64::from_le_bytes(*sequence), index: u32::from_le_bytes(*index) }, body))
    }
}
