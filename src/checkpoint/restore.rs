//! Rebuilds a share from the records of its state log, and notices any that are missing, altered or out of place.

use std::sync::Arc;

use rayon::prelude::*;

use super::record::{Header, Kind, Unreadable};
use super::write::{Boundary, Rolling};
use super::{Manifest, Writer};
use crate::engine::{BUCKETS, BucketId, Buckets, FORMAT_VERSION, Frame, Offset, Stored};
use crate::record::Millis;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the record at offset {0} is not flowtally's")]
    Foreign(Offset),
    #[error("it has format version {0}, and this flowtally reads version {FORMAT_VERSION}")]
    Newer(u8),
    #[error("records are missing or out of order at offset {0}")]
    Sequence(Offset),
    #[error("the commit that ends at offset {0} does not match its checksum")]
    Checksum(Offset),
    #[error("its last commit is cut short")]
    Torn,
    #[error("its start was deleted, and what is left lacks bucket {0}")]
    Trimmed(BucketId),
    #[error("a commit cannot be decoded")]
    Undecodable,
}

pub struct Restored {
    pub stored: Stored,
    /// Goes on where the log ends.
    pub writer: Writer,
    /// The wall time of the last commit.
    pub written: Millis,
}

#[derive(Default)]
pub struct Restorer {
    buckets: Arc<Buckets>,
    /// The buckets to decode, if not all.
    only: Option<Vec<BucketId>>,
    /// For each bucket, whether the log has its whole past: from the first commit, or from an image.
    is_whole: Vec<bool>,
    /// The sequence number and index that the next record must have.
    expected: Option<(u64, u32)>,
    /// The log was cut in the middle of the commit that is being read.
    is_headless: bool,
    checksum: crc32fast::Hasher,
    journal: Vec<u8>,
    manifest: Vec<u8>,
    /// Journals of sealed commits that are still to be replayed, and the last such commit's manifest.
    sealed: Vec<Vec<u8>>,
    sealed_manifest: Vec<u8>,
    /// The offset after each commit, and the images in the log up to it.
    boundaries: Vec<Boundary>,
    images: u64,
}

impl Restorer {
    /// Journals are replayed this many bytes at a time, so that each bucket gets many changes while it is in the cache.
    const WAVE: usize = 64 << 20;

    /// Checks the whole log, and leaves all but these buckets empty.
    pub fn only(buckets: Option<Vec<BucketId>>) -> Self {
        Self { only: buckets, ..Self::default() }
    }

    pub fn push(&mut self, offset: Offset, record: &[u8]) -> Result<(), Damage> {
        let (header, body) = Header::split(record).map_err(|unreadable| match unreadable {
            Unreadable::Foreign => Damage::Foreign(offset),
            Unreadable::Version(version) => Damage::Newer(version),
        })?;
        let place = (header.sequence, header.index);
        if self.expected.is_none() {
            self.is_whole = vec![place == (1, 0); BUCKETS];
            self.is_headless = header.index > 0;
        } else if self.expected != Some(place) {
            return Err(Damage::Sequence(offset));
        }
        self.expected = Some((header.sequence, header.index.wrapping_add(1)));
        match header.kind {
            Kind::Journal => self.journal.extend_from_slice(body),
            Kind::Manifest => self.manifest.extend_from_slice(body),
            Kind::Seal => {
                self.expected = Some((header.sequence.wrapping_add(1), 0));
                return self.seal(offset, body);
            }
        }
        self.checksum.update(record);
        Ok(())
    }

    fn seal(&mut self, offset: Offset, stated: &[u8]) -> Result<(), Damage> {
        let checksum = std::mem::take(&mut self.checksum).finalize();
        let (journal, manifest) = (std::mem::take(&mut self.journal), std::mem::take(&mut self.manifest));
        if std::mem::take(&mut self.is_headless) {
            return Ok(());
        }
        if stated != checksum.to_le_bytes() {
            return Err(Damage::Checksum(offset));
        }
        self.images += frames(&journal).filter(|frame| frame.as_ref().is_ok_and(|frame| frame.is_image)).count() as u64;
        self.boundaries.push(Boundary { offset: offset + 1, images: self.images });
        self.sealed_manifest = manifest;
        self.sealed.push(journal);
        if self.sealed.iter().map(|journal| journal.len() + 4096).sum::<usize>() > Self::WAVE {
            self.replay()?;
        }
        Ok(())
    }

    fn replay(&mut self) -> Result<(), Damage> {
        let sealed = std::mem::take(&mut self.sealed);
        let mut by_bucket: Vec<Vec<Frame>> = (0..BUCKETS).map(|_| Vec::new()).collect();
        for frame in sealed.iter().flat_map(|journal| frames(journal)) {
            let frame = frame?;
            let id = usize::from(frame.bucket);
            if frame.is_image {
                self.is_whole[id] = true;
                by_bucket[id].clear();
            }
            by_bucket[id].extend(self.is_whole[id].then_some(frame));
        }
        let replay = |frames: &Vec<Frame>| {
            let mut bucket = self.buckets.write(frames[0].bucket);
            frames.iter().try_for_each(|frame| frame.replay(&mut bucket)).map_err(|_| Damage::Undecodable)
        };
        let is_wanted = |frame: &Frame| self.only.as_ref().is_none_or(|only| only.contains(&frame.bucket));
        by_bucket.retain(|frames| frames.first().is_some_and(is_wanted));
        if sealed.iter().map(Vec::len).sum::<usize>() < 1 << 20 {
            return by_bucket.iter().try_for_each(replay);
        }
        by_bucket.par_iter().try_for_each(replay)
    }

    /// `None` if the log had no record.
    pub fn finish(mut self) -> Result<Option<Restored>, Damage> {
        let Some((next_sequence, index)) = self.expected else { return Ok(None) };
        if index > 0 || self.boundaries.is_empty() {
            return Err(Damage::Torn);
        }
        self.replay()?;
        let Manifest { written, state, index, rolling } =
            postcard::from_bytes(&self.sealed_manifest).map_err(|_| Damage::Undecodable)?;
        if let Some(bucket) = state.id.buckets().find(|&bucket| !self.is_whole[usize::from(bucket)]) {
            return Err(Damage::Trimmed(bucket));
        }
        let writer = self.writer(Writer::new(state.id), next_sequence - 1, rolling);
        let stored = Stored { state: state.into_owned(), index: index.into_owned(), buckets: self.buckets };
        Ok(Some(Restored { stored, writer, written }))
    }

    fn writer(&self, mut writer: Writer, sequence: u64, rolling: Rolling) -> Writer {
        let deleted = rolling.images.saturating_sub(self.images);
        writer.boundaries = self.boundaries.iter().map(|at| Boundary { images: at.images + deleted, ..*at }).collect();
        (writer.sequence, writer.rolling) = (sequence, rolling);
        writer
    }
}

fn frames(mut journal: &[u8]) -> impl Iterator<Item = Result<Frame<'_>, Damage>> {
    std::iter::from_fn(move || {
        (!journal.is_empty()).then(|| {
            Frame::take(&mut journal).ok_or_else(|| {
                journal = &[];
                Damage::Undecodable
            })
        })
    })
}
