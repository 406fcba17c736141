//! Bytes in, records out. Knows no Kafka, file or clock.
//!
//! An [`InputSpec`] is checked once and becomes a [`Mapping`]. A [`Parser`] then takes each line through the same
//! steps: open its envelopes, find its fields (`json` or `text`), filter, read each field's `meaning`, and `emit`.

mod case;
mod emit;
mod export;
mod fields;
mod filter;
mod flows;
mod json;
mod layout;
mod mapping;
mod meaning;
mod number;
mod outcome;
mod parser;
mod radius;
mod reading;
mod rewrite;
mod role;
mod spec;
mod subscriber;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod usage;

pub use case::{Case, case_advice};
pub use flows::pool;
pub use layout::Layout;
pub use mapping::Mapping;
pub use outcome::{Collected, Reason, Record, Rejected, Sink, Skip};
pub use parser::{Parser, Times, is_blank};
pub use reading::{Id, NasId, Reading, Report, Retention, SessionRules, Status, Width};
pub use rewrite::Rewriter;
pub use spec::{DedupSpec, Filter, FlowsSpec, InputSpec, MappingError, RadiusSpec};
pub use subscriber::Subscriber;
pub use table::{SubscriberTable, TableError, Terms};
pub use text::{HeaderError, HeaderRow, Separator, Sieve, Weight, guess_roles, is_label};
pub use time::{is_kafka_time, parse_duration, parse_time};
pub use usage::{Measure, Usage};

/// A time in milliseconds since the Unix epoch, or a length of time in milliseconds.
pub type Millis = i64;

/// The longest line that is read, in bytes.
pub const MAX_LINE: usize = 1 << 20;

/// The largest counter that is believed. Collectors print -1 as 2^64-1.
pub const MAX_COUNTER: u64 = 1 << 56;

/// How deep JSON may be nested.
pub const MAX_DEPTH: usize = 128;
