//! Version 2's messages between shares.

use serde::{Deserialize, Serialize};

use super::{Closing, Gap, Parcel, Part, Partition, Recall, Sightings, Span, TimeSample, Usage, Window, WindowSet};

#[derive(Serialize, Deserialize)]
pub enum Message {
    Sums { parcels: Vec<Parcel>, windows: Vec<Window>, latest: i64 },
    Progress(Progress),
    Close(Closing),
    Pause(Vec<Partition>),
    Parts { window: Window, parts: Vec<Part> },
    Readings(Vec<(u8, Recall)>),
    Remind(Recall),
    TakeBack { parcels: Vec<Parcel>, windows: Vec<Window> },
    Sighted { nases: Vec<(u64, Sightings)>, newest: i64, folds_case: bool },
    OneEnded,
    Pooled(Pooled),
    Until { window: Window, until: i64 },
}

#[derive(Serialize, Deserialize)]
pub struct Pooled {
    pub total: Usage,
    pub windows: Vec<(Window, Vec<(Span, Usage)>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub reads: Vec<Read>,
    pub times: Vec<TimeSample>,
    pub touched: Vec<(Window, WindowSet)>,
    pub is_full: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Read {
    pub partition: Partition,
    pub from: i64,
    pub to: i64,
    pub first: Vec<i64>,
    pub last: Vec<i64>,
    pub gap: Option<Gap>,
}
