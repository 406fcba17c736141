//! Rebuilds one bucket from its journal frames, which may begin in an older format version.

use crate::engine::{Bucket, Change, Frame, Memory};
use crate::format::{BucketMigration, Storable, Version, current};

/// Goes with one bucket from its first frame to its last.
#[derive(Default)]
pub struct Replayer {
    /// It has the bucket's memory for as long as the frames are of version 1.
    migration: Option<BucketMigration>,
}

impl Replayer {
    pub fn replay(&mut self, version: Version, frame: &Frame, bucket: &mut Bucket) -> postcard::Result<()> {
        match version {
            Version::V1 => {
                let migration = self.migration.get_or_insert_default();
                if frame.is_image {
                    *bucket = Bucket::restore(migration.image(frame.body)?);
                } else if let Some(change) = migration.change(frame.body)? {
                    bucket.apply(&Change::restore(change));
                }
            }
            Version::V2 if frame.is_image => {
                self.migration = None;
                *bucket = Bucket::restore(postcard::from_bytes(frame.body)?);
            }
            Version::V2 => {
                self.finish(bucket);
                bucket.apply(&Change::restore(postcard::from_bytes::<current::Change>(frame.body)?));
            }
        }
        Ok(())
    }

    /// The bucket is whole after this.
    pub fn finish(&mut self, bucket: &mut Bucket) {
        if let Some(migration) = self.migration.take() {
            bucket.set_memory(Memory::restore(migration.finish()));
        }
    }
}
