//! Rebuilds a share from the records of its state log, and notices any that are missing, altered or out of place.

use std::sync::Arc;

use rayon::prelude::*;

use super::record::{Header, Kind, Unreadable};
use super::replay::Replayer;
use super::write::{Boundary, Rolling};
use super::{Writer, patch};
use crate::engine::{BUCKETS, BucketId, Buckets, Frame, Index, Offset, State, Stored};
use crate::format::current::Manifest;
use crate::format::{Storable, Version};
use crate::record::Millis;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the record at offset {0} is not flowtally's")]
    Foreign(Offset),
    #[error("it has format version {0}, and this flowtally reads up to version {newest}", newest = Version::CURRENT.number())]
    Newer(u8),
    #[error("records are missing or out of order at offset {0}")]
    Sequence(Offset),
    #[error("the commit that ends at offset {0} does not match its checksum")]
    Checksum(Offset),
    #[error("its last commit is cut short")]
    Torn,
    #[error("its start was deleted, and what is left lacks bucket {0}")]
    Trimmed(BucketId),
    #[error("its start was deleted, and what is left has no whole manifest")]
    NoManifest,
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
    /// One for each bucket.
    replayers: Vec<Replayer>,
    /// The sequence number and index that the next record must have.
    expected: Option<(u64, u32)>,
    /// The log was cut in the middle of the commit that is being read.
    is_headless: bool,
    checksum: crc32fast::Hasher,
    journal: Vec<u8>,
    manifest: Vec<u8>,
    patch: Vec<u8>,
    /// Journals of sealed commits that are still to be replayed, the last whole manifest, and the last patch after it.
    sealed: Vec<(Version, Vec<u8>)>,
    sealed_manifest: (Version, Vec<u8>),
    sealed_patch: Vec<u8>,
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
            self.replayers.resize_with(BUCKETS, Replayer::default);
            self.is_headless = header.index > 0;
        } else if self.expected != Some(place) {
            return Err(Damage::Sequence(offset));
        }
        self.expected = Some((header.sequence, header.index.wrapping_add(1)));
        match header.kind {
            Kind::Journal => self.journal.extend_from_slice(body),
            Kind::Manifest => self.manifest.extend_from_slice(body),
            Kind::Patch => self.patch.extend_from_slice(body),
            Kind::Seal => {
                self.expected = Some((header.sequence.wrapping_add(1), 0));
                return self.seal(offset, header, body);
            }
        }
        self.checksum.update(record);
        Ok(())
    }

    fn seal(&mut self, offset: Offset, Header { version, sequence, .. }: Header, stated: &[u8]) -> Result<(), Damage> {
        let checksum = std::mem::take(&mut self.checksum).finalize();
        let (journal, manifest) = (std::mem::take(&mut self.journal), std::mem::take(&mut self.manifest));
        let patch = std::mem::take(&mut self.patch);
        if std::mem::take(&mut self.is_headless) {
            return Ok(());
        }
        if stated != checksum.to_le_bytes() {
            return Err(Damage::Checksum(offset));
        }
        self.images += frames(&journal).filter(|frame| frame.as_ref().is_ok_and(|frame| frame.is_image)).count() as u64;
        self.boundaries.push(Boundary { offset: offset + 1, commits: sequence, images: self.images });
        if patch.is_empty() {
            self.sealed_manifest = (version, manifest);
        }
        self.sealed_patch = patch;
        self.sealed.push((version, journal));
        if self.sealed.iter().map(|(_, journal)| journal.len() + 4096).sum::<usize>() > Self::WAVE {
            self.replay()?;
        }
        Ok(())
    }

    fn replay(&mut self) -> Result<(), Damage> {
        let sealed = std::mem::take(&mut self.sealed);
        let mut by_bucket: Vec<Vec<(Version, Frame)>> = (0..BUCKETS).map(|_| Vec::new()).collect();
        for (version, journal) in &sealed {
            for frame in frames(journal) {
                let frame = frame?;
                let id = usize::from(frame.bucket);
                if frame.is_image {
                    self.is_whole[id] = true;
                    by_bucket[id].clear();
                }
                if self.is_whole[id] && self.only.as_ref().is_none_or(|only| only.contains(&frame.bucket)) {
                    by_bucket[id].push((*version, frame));
                }
            }
        }
        let replay = |(frames, replayer): (Vec<(Version, Frame)>, &mut Replayer)| {
            let mut bucket = self.buckets.write(frames[0].1.bucket);
            let replayed = frames.iter().try_for_each(|(version, frame)| replayer.replay(*version, frame, &mut bucket));
            replayed.map_err(|_| Damage::Undecodable)
        };
        let jobs: Vec<_> = by_bucket.into_iter().zip(&mut self.replayers).filter(|job| !job.0.is_empty()).collect();
        if sealed.iter().map(|(_, journal)| journal.len()).sum::<usize>() < 1 << 20 {
            return jobs.into_iter().try_for_each(replay);
        }
        jobs.into_par_iter().try_for_each(replay)
    }

    /// `None` if the log had no record.
    pub fn finish(mut self) -> Result<Option<Restored>, Damage> {
        let Some((next_sequence, index)) = self.expected else { return Ok(None) };
        if index > 0 || self.boundaries.is_empty() {
            return Err(Damage::Torn);
        }
        self.replay()?;
        for (id, replayer) in (0..=BucketId::MAX).zip(&mut self.replayers) {
            replayer.finish(&mut self.buckets.write(id));
        }
        let (version, mut manifest) = std::mem::take(&mut self.sealed_manifest);
        if manifest.is_empty() {
            return Err(Damage::NoManifest);
        } else if !self.sealed_patch.is_empty() {
            manifest = patch::apply(&manifest, &self.sealed_patch).map_err(|_| Damage::Undecodable)?;
        }
        let Manifest { written, state, index, rolling } =
            version.manifest(&manifest).map_err(|_| Damage::Undecodable)?;
        let (state, index, rolling) = (State::restore(state), Index::restore(index), Rolling::restore(rolling));
        if let Some(bucket) = state.id.buckets().find(|&bucket| !self.is_whole[usize::from(bucket)]) {
            return Err(Damage::Trimmed(bucket));
        }
        let writer = self.writer(Writer::new(state.id), next_sequence - 1, rolling);
        let stored = Stored { state, index, buckets: self.buckets };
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
