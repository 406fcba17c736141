//! Reads the checkpoint for users: sums, one window's bill, the audit, the records behind a total, and backups.
//!
//! All of it starts from a [`Snapshot`], which fences nobody and so works beside a running service.

mod audit;
pub mod backup;
mod caveats;
mod explain;
mod letters;
mod published;
mod replay;
mod rows;
mod settle;
mod snapshot;
pub mod window;

pub use audit::{Findings, audit};
pub use caveats::Caveats;
pub use explain::{Evidence, Explanation, explain};
pub use snapshot::{Scope, Snapshot};

use crate::kafka;

#[derive(Debug, thiserror::Error)]
#[error("the shares' checkpoints do not fit together: one has read more than another has sent")]
struct Overtaken;

/// Runs a job again when Kafka has deleted what it was reading, or shares have committed between two look-ups.
pub fn persist<T>(mut job: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    for _ in 0..10 {
        match job() {
            Err(error) if matches!(error.downcast_ref(), Some(kafka::Error::OutOfRange(_))) => {}
            Err(error) if error.is::<Overtaken>() => {}
            result => return result,
        }
    }
    job()
}
