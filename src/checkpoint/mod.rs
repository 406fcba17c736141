//! A share's state as a log of commits, and back. Knows no Kafka: records go out and come in as bytes.
//!
//! A commit is the journal of changes since the last one, then whole images of a few buckets, then the manifest.
//! Images roll through the buckets, so the log before the oldest newest image can be deleted, and a restore takes
//! as long as the state is large, however old it is. `docs/formats.md` has the bytes.

mod archive;
mod patch;
mod record;
mod replay;
mod restore;
mod write;

pub use self::archive::{Archive, BadArchive, Origin};
pub use self::restore::{Damage, Restored, Restorer};
pub use self::write::Writer;
