//! The header that ties each record of the state topic to its commit.

use crate::format::Version;

const MAGIC: [u8; 4] = *b"FTLY";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A piece of the commit's journal.
    Journal,
    /// A piece of its manifest.
    Manifest,
    /// Its last record. The body is the CRC-32 of all the earlier ones, and its index is their count.
    Seal,
    /// In place of the manifest: a piece of its difference from the last one that was written whole.
    Patch,
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub version: Version,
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
        let kind = [self.version.number(), self.kind as u8];
        [&MAGIC[..], &kind, &self.sequence.to_le_bytes(), &self.index.to_le_bytes(), body].concat()
    }

    pub fn split(record: &[u8]) -> Result<(Self, &[u8]), Unreadable> {
        let Some([number, rest @ ..]) = record.strip_prefix(&MAGIC) else { return Err(Unreadable::Foreign) };
        if *number > Version::CURRENT.number() {
            return Err(Unreadable::Version(*number));
        }
        Version::from_number(*number).and_then(|version| Self::split_rest(version, rest)).ok_or(Unreadable::Foreign)
    }

    fn split_rest(version: Version, rest: &[u8]) -> Option<(Self, &[u8])> {
        let (&kind, rest) = rest.split_first()?;
        let kind = *[Kind::Journal, Kind::Manifest, Kind::Seal, Kind::Patch].get(usize::from(kind))?;
        let (sequence, rest) = rest.split_first_chunk()?;
        let (index, body) = rest.split_first_chunk()?;
        Some((Self { version, kind, sequence: u64::from_le_bytes(*sequence), index: u32::from_le_bytes(*index) }, body))
    }
}
