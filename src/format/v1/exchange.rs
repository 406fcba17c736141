//! Version 1's messages between shares.

use serde::{Deserialize, Serialize};

use super::{Closing, Partition, Recall, Span, Summary, Sums, Window};

#[derive(Deserialize)]
pub enum Message {
    Sums { parcels: Vec<Parcel>, windows: Vec<Window>, latest: i64 },
    Progress(Progress),
    Close(Closing),
    Pause(Vec<Partition>),
    Parts { window: Window, parts: Vec<Part> },
    Readings(Vec<(u8, Recall)>),
    Remind(Recall),
}

#[derive(Serialize, Deserialize)]
pub struct Parcel {
    pub bucket: u8,
    pub runs: Vec<Run>,
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub pane: i64,
    pub sums: Sums,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub reads: Vec<Read>,
    pub times: Vec<TimeSample>,
    pub touched: Vec<(Window, Vec<Span>)>,
    pub is_full: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Read {
    pub partition: Partition,
    pub from: i64,
    pub to: i64,
    pub first: Option<i64>,
    pub marker: Option<i64>,
    pub last: Vec<i64>,
    pub gap: Option<Gap>,
}

#[derive(Serialize, Deserialize)]
pub enum Gap {
    Before(i64),
    UntilNextRecord,
}

#[derive(Serialize, Deserialize)]
pub struct TimeSample {
    pub times: Vec<i64>,
    pub thinned: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub span: Span,
    pub summary: Summary,
    pub partial: bool,
}
