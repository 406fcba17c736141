//! Bytes in, records out. Knows no Kafka, file or clock.

mod subscriber;
mod usage;

pub use subscriber::Subscriber;
pub use usage::{Measure, Usage};

/// A time in milliseconds since the Unix epoch, or a length of time in milliseconds.
pub type Millis = i64;
