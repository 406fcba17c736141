//! The types that are written to the state topic, the exchange topic and exports: a module for each version.
//!
//! Postcard writes fields in order and without names, so these definitions are the schema, and a released version's
//! module never changes. An older version is migrated to the current one as it is read, and [`Storable`] converts
//! between the current one and the live types. `docs/formats.md` has the bytes around them.

mod migrate;
mod records;
mod storable;
pub mod v1;
pub mod v2;

use serde::Serialize;

pub use self::migrate::BucketMigration;
pub use self::storable::Storable;
pub(crate) use self::storable::storable;
pub use self::v2 as current;

/// The first bytes of each stored record or file name its version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V1 = 1,
    #[default]
    V2 = 2,
}

impl Version {
    /// The only one that is written.
    pub const CURRENT: Self = Self::V2;

    pub fn from_number(number: u8) -> Option<Self> {
        [Self::V1, Self::V2].into_iter().find(|version| version.number() == number)
    }

    pub const fn number(self) -> u8 {
        self as u8
    }

    pub fn manifest(self, bytes: &[u8]) -> postcard::Result<current::Manifest> {
        match self {
            Self::V1 => postcard::from_bytes(bytes).map(migrate::manifest),
            Self::V2 => postcard::from_bytes(bytes),
        }
    }

    /// Returns the bytes that follow the head too.
    pub fn export_head(self, bytes: &[u8]) -> postcard::Result<(current::ExportHead, &[u8])> {
        match self {
            Self::V1 => postcard::take_from_bytes(bytes).map(|(head, rest)| (migrate::export_head(head), rest)),
            Self::V2 => postcard::take_from_bytes(bytes),
        }
    }

    /// The messages of one letter.
    pub fn messages(self, mut bytes: &[u8]) -> postcard::Result<Vec<current::Message>> {
        let mut messages = Vec::new();
        while !bytes.is_empty() {
            bytes = match self {
                Self::V1 => {
                    let (message, rest) = postcard::take_from_bytes(bytes)?;
                    messages.extend(migrate::message(message));
                    rest
                }
                Self::V2 => {
                    let (message, rest) = postcard::take_from_bytes(bytes)?;
                    messages.push(message);
                    rest
                }
            };
        }
        Ok(messages)
    }
}

/// Appends a value of one of the current version's types.
pub fn encode(value: &impl Serialize, to: &mut Vec<u8>) {
    postcard::to_io(value, to).expect("state has known lengths and named zones, and memory takes any write");
}
