//! Reads the checkpoint for users: sums, one window's bill, the audit, the records behind a total, and backups.
//!
//! All of it starts from a [`Snapshot`], which fences nobody and so works beside a running service.

pub mod rows;
mod snapshot;
pub mod window;

pub use snapshot::{Scope, Snapshot};

use crate::kafka;

/// Runs a job again when Kafka has deleted what it was reading.
pub fn persist<T>(mut job: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    for _ in 0..10 {
        match job() {
            Err(error) if matches!(error.downcast_ref(), Some(kafka::Error::OutOfRange(_))) => {}
            result => return result,
        }
    }
    job()
}
