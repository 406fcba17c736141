//! Changes and whole buckets as bytes, framed so that a restore can sort them by bucket before decoding any.

use serde::Serialize;

use super::{Bucket, BucketId, Change};
use crate::format::{Storable, encode};

/// A run of frames: one byte that is 1 for an image, the bucket, a little-endian 32-bit length, and postcard.
#[derive(Debug, Default)]
pub struct Journal(Vec<u8>);

pub struct Frame<'a> {
    pub is_image: bool,
    pub bucket: BucketId,
    pub body: &'a [u8],
}

impl Journal {
    pub fn change(&mut self, bucket: BucketId, change: Change) {
        self.push(false, bucket, &change.store());
    }

    pub fn image(&mut self, id: BucketId, bucket: &Bucket) {
        self.push(true, id, &bucket.image());
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn push(&mut self, is_image: bool, bucket: BucketId, body: &impl Serialize) {
        self.0.extend([u8::from(is_image), bucket, 0, 0, 0, 0]);
        let start = self.0.len();
        encode(body, &mut self.0);
        let length = u32::try_from(self.0.len() - start).expect("the limit on entries keeps a bucket under 4 GB");
        self.0[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }
}

impl<'a> Frame<'a> {
    /// Splits the first frame off `bytes`.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (&[kind @ (0 | 1), bucket, a, b, c, d], rest) = bytes.split_first_chunk()? else { return None };
        let (body, rest) = rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)?;
        *bytes = rest;
        Some(Self { is_image: kind == 1, bucket, body })
    }
}
