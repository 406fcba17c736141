//! Format version 1. It is released, so nothing in this folder may change; later versions reuse what still fits.
//!
//! Times are milliseconds since the epoch. A list of pairs is a map.

mod bucket;
mod exchange;
mod manifest;
mod memory;

use std::sync::Arc;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

pub use self::bucket::*;
pub use self::exchange::*;
pub use self::manifest::*;
pub use self::memory::*;
use crate::record::Subscriber;

pub type Sums = Vec<(Subscriber, Usage)>;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub up_bytes: u64,
    pub down_bytes: u64,
    pub up_packets: u64,
    pub down_packets: u64,
    pub records: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Partition {
    pub topic: Arc<str>,
    pub number: i32,
}

#[derive(Serialize, Deserialize)]
pub struct Window {
    pub name: String,
    pub shape: Shape,
    pub top: usize,
    pub usage_rows: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Shape {
    Fixed {
        size: i64,
        every: i64,
    },
    Calendar {
        period: Period,
        #[serde(with = "jiff::fmt::serde::tz::required")]
        zone: TimeZone,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Period {
    Day,
    Week,
    Month { starts_on: i8 },
}

#[derive(Serialize, Deserialize)]
pub struct Groups {
    pub names: Vec<String>,
    pub prefixes: Vec<(Vec<u8>, usize)>,
}

#[derive(Serialize, Deserialize)]
pub struct Closing {
    pub window: Window,
    pub groups: Groups,
    pub spans: Vec<Span>,
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub all: Tally,
    pub groups: Vec<(String, Tally)>,
    pub top: Sums,
}

#[derive(Serialize, Deserialize)]
pub struct Tally {
    pub subscribers: u64,
    pub usage: Usage,
}
