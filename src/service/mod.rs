//! The running service: readers, the committer, and the recovery that ties them to Kafka.

mod status;

pub use status::{Board, Lookup, Phase, Status};
