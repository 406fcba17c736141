//! An export: all shares' state joined into one, as a file. `docs/formats.md` has the bytes.

use std::io::{self, Write};

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::replay::Replayer;
use crate::engine::{BUCKETS, BucketId, Buckets, Frame, Index, Journal, State, Stored};
use crate::format::current::ExportHead;
use crate::format::{Storable, Version, encode, storable};
use crate::record::Millis;

const MAGIC: [u8; 4] = *b"FTLX";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadArchive {
    #[error("it is not a flowtally export; `flowtally state export FILE` writes one")]
    Foreign,
    #[error("it has format version {0}, and this flowtally reads up to version {newest}. Use a newer flowtally", newest = Version::CURRENT.number())]
    Newer(u8),
    #[error("it does not match its checksum, so it was cut short or altered. Copy it again, or take another export")]
    Checksum,
    #[error("it is whole, but cannot be decoded. Take another export")]
    Undecodable,
}

/// Where an export came from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub name: String,
    pub shares: u16,
    pub written: Millis,
}

storable!(Origin { name, shares, written });

pub struct Archive {
    pub origin: Origin,
    /// From [`Stored::join`].
    pub stored: Stored,
}

impl Archive {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut checksum = Sha256::new();
        let mut write = |bytes: &[u8]| {
            checksum.update(bytes);
            out.write_all(bytes)
        };
        let Stored { state, index, buckets } = &self.stored;
        let mut head = [&MAGIC[..], &[Version::CURRENT.number()]].concat();
        let (origin, state, index) = (self.origin.clone().store(), state.clone().store(), index.clone().store());
        encode(&ExportHead { origin, state, index }, &mut head);
        write(&head)?;
        for id in 0..=BucketId::MAX {
            let mut image = Journal::default();
            image.image(id, &buckets.read(id));
            write(image.bytes())?;
        }
        out.write_all(&checksum.finalize())
    }

    /// Decodes nothing before the checksum has held.
    pub fn read(file: &[u8]) -> Result<Self, BadArchive> {
        match file.strip_prefix(&MAGIC) {
            Some(&[version, ..]) if version > Version::CURRENT.number() => return Err(BadArchive::Newer(version)),
            Some(_) => {}
            None => return Err(BadArchive::Foreign),
        }
        let (body, _) = file
            .split_last_chunk::<32>()
            .filter(|(body, checksum)| Sha256::digest(body)[..] == checksum[..])
            .ok_or(BadArchive::Checksum)?;
        body.get(MAGIC.len()..).and_then(Self::decode).ok_or(BadArchive::Undecodable)
    }

    fn decode(body: &[u8]) -> Option<Self> {
        let (&number, body) = body.split_first()?;
        let version = Version::from_number(number)?;
        let (ExportHead { origin, state, index }, mut rest) = version.export_head(body).ok()?;
        let (origin, state, index) = (Origin::restore(origin), State::restore(state), Index::restore(index));
        let image = |id| Frame::take(&mut rest).filter(|frame| frame.is_image && usize::from(frame.bucket) == id);
        let images: Vec<_> = (0..BUCKETS).map(image).collect::<Option<_>>()?;
        let buckets = Buckets::default();
        let restore = |image: &Frame| {
            let (mut replayer, mut bucket) = (Replayer::default(), buckets.write(image.bucket));
            replayer.replay(version, image, &mut bucket).map(|()| replayer.finish(&mut bucket))
        };
        images.par_iter().try_for_each(restore).ok()?;
        rest.is_empty().then(|| Self { origin, stored: Stored { state, index, buckets: buckets.into() } })
    }
}
