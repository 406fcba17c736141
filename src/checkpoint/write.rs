//! Turns commits into state records, adds images at the right pace, and says how much of the log can go.

use std::collections::VecDeque;

use super::patch;
use super::record::{Header, Kind};
use crate::engine::{BUCKETS, BucketId, Buckets, Index, Journal, Offset, Output, ShareId, State};
use crate::format::current::Manifest;
use crate::format::{Storable, Version, encode, storable};
use crate::record::Millis;

/// Where the images stand.
#[derive(Clone, Debug, Default)]
pub struct Rolling {
    /// Images written so far. They go round the share's buckets in order.
    pub images: u64,
    /// Bytes of images that are owed, or when negative, were written ahead.
    credit: i64,
}

storable!(Rolling { images, credit });

/// A place where the log can be cut: every commit from `offset` on is whole, and `images` and `commits` came before it.
#[derive(Clone, Copy, Debug)]
pub struct Boundary {
    pub offset: Offset,
    pub commits: u64,
    pub images: u64,
}

/// The last manifest that was written whole. The log must keep it.
#[derive(Debug, Default)]
struct Base {
    manifest: Vec<u8>,
    /// Its commit, and how many images had been written by then.
    sequence: u64,
    images: u64,
    /// The bytes of the patches against it.
    patched: usize,
}

#[derive(Debug)]
pub struct Writer {
    /// The least that an image counts for, so that a small state is not rewritten with every commit.
    pub least_image_bytes: i64,
    /// A smaller manifest is always written whole.
    pub least_patched_bytes: usize,
    pub(super) sequence: u64,
    pub(super) rolling: Rolling,
    pub(super) boundaries: VecDeque<Boundary>,
    own: Vec<BucketId>,
    base: Base,
}

impl Writer {
    /// Journal bytes for each byte of images. Higher writes less, and makes a restore read more.
    const JOURNAL_PER_IMAGE: i64 = 2;

    /// For an empty log.
    pub fn new(share: ShareId) -> Self {
        let own: Vec<_> = share.buckets().collect();
        let least_image_bytes = (1024 * BUCKETS / own.len()) as i64;
        let (sequence, rolling, boundaries, base) = Default::default();
        Self { least_image_bytes, least_patched_bytes: 4096, sequence, rolling, boundaries, own, base }
    }

    /// The records of the next commit, each with a body of at most `size` bytes.
    pub fn records(
        &mut self,
        outputs: &[Output],
        (state, index, buckets): (&State, &Index, &Buckets),
        size: usize,
        now: Millis,
    ) -> Vec<Vec<u8>> {
        let journals = outputs.iter().map(|output| output.journal.bytes());
        self.owe(journals.clone().map(<[u8]>::len).sum());
        let images = self.images(buckets);
        let mut manifest = Vec::new();
        let (state, index) = (state.clone().store(), index.clone().store());
        encode(&Manifest { written: now, state, index, rolling: self.rolling.clone().store() }, &mut manifest);
        self.sequence += 1;
        let (kind, manifest) = self.whole_or_patch(manifest);

        let journal = journals.chain([images.bytes()]).flat_map(|bytes| bytes.chunks(size));
        let pieces = journal.map(|piece| (Kind::Journal, piece)).chain(manifest.chunks(size).map(|p| (kind, p)));
        let header = |kind, index: usize| Header {
            version: Version::CURRENT,
            kind,
            sequence: self.sequence,
            index: index as u32,
        };
        let mut records: Vec<_> =
            pieces.enumerate().map(|(index, (kind, piece))| header(kind, index).record(piece)).collect();
        let mut checksum = crc32fast::Hasher::new();
        records.iter().for_each(|record| checksum.update(record));
        records.push(header(Kind::Seal, records.len()).record(&checksum.finalize().to_le_bytes()));
        records
    }

    /// A manifest is written whole once a round, so that the log can be cut, or when patches have cost as much.
    fn whole_or_patch(&mut self, manifest: Vec<u8>) -> (Kind, Vec<u8>) {
        let Base { manifest: base, images, patched, .. } = &mut self.base;
        let is_large = manifest.len() >= self.least_patched_bytes;
        let is_recent = self.rolling.images < *images + self.own.len() as u64;
        if is_large && is_recent && *patched < base.len() && manifest.len() < 2 * base.len() {
            let patch = patch::make(base, &manifest);
            *patched += patch.len();
            self.owe(patch.len());
            return (Kind::Patch, patch);
        }
        // A large one owes no images, or each round would bring on the next.
        self.owe(manifest.len().min(self.least_patched_bytes));
        self.base =
            Base { manifest: manifest.clone(), sequence: self.sequence, images: self.rolling.images, patched: 0 };
        (Kind::Manifest, manifest)
    }

    /// Makes the next commit hold about this many bytes of images.
    pub fn hasten(&mut self, bytes: usize) {
        self.rolling.credit = bytes as i64;
    }

    /// Images written so far. They go round the share's buckets in order.
    pub fn images_written(&self) -> u64 {
        self.rolling.images
    }

    fn owe(&mut self, bytes: usize) {
        self.rolling.credit += bytes as i64 / Self::JOURNAL_PER_IMAGE;
    }

    fn images(&mut self, buckets: &Buckets) -> Journal {
        let mut images = Journal::default();
        for _ in 0..self.own.len() {
            if self.rolling.credit <= 0 {
                break;
            }
            let (id, before) = (self.own[self.rolling.images as usize % self.own.len()], images.bytes().len());
            images.image(id, &buckets.read(id));
            self.rolling.credit -= self.least_image_bytes.max((images.bytes().len() - before) as i64);
            self.rolling.images += 1;
        }
        self.rolling.credit = self.rolling.credit.min(0);
        images
    }

    /// Whether it is worth looking up the log's end after a commit, for [`Writer::trim`].
    pub fn wants_boundary(&self) -> bool {
        let last = self.boundaries.back().map_or(0, |boundary| boundary.images);
        self.rolling.images >= last + self.own.len().div_ceil(8) as u64
    }

    /// Takes an offset between the commit that was just confirmed and the next. Returns the offset below which the log
    /// can be deleted, if that has moved.
    pub fn trim(&mut self, end: Offset) -> Option<Offset> {
        self.boundaries.push_back(Boundary { offset: end, commits: self.sequence, images: self.rolling.images });
        let a_cycle_behind = |boundary: &Boundary| {
            boundary.images + self.own.len() as u64 <= self.rolling.images && boundary.commits < self.base.sequence
        };
        let passed = self.boundaries.partition_point(a_cycle_behind);
        self.boundaries.drain(..passed).next_back().map(|boundary| boundary.offset)
    }
}
