//! Version 2's manifest and the head of its exports: all of a share that is outside its buckets.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Clock, Gathering, Grace, Heard, Inbox, Index, Inputs, Labelled, Origin, Partition, Rolling, ShareId, Span, Summary,
    Usage, WindowSet,
};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub written: i64,
    pub state: State,
    pub index: Index,
    pub rolling: Rolling,
}

#[derive(Serialize, Deserialize)]
pub struct ExportHead {
    pub origin: Origin,
    pub state: State,
    pub index: Index,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    pub id: ShareId,
    pub inputs: Inputs,
    pub ties: Ties,
    pub counts: Counts,
    pub has_begun: bool,
    pub inbox: Inbox,
    pub sent: Vec<(u16, u64)>,
    pub paused: Vec<Partition>,
    pub coordinator: Option<Coordinator>,
    pub is_importing: bool,
    pub ids_of_version_1: Option<Heard>,
    pub table_rows: usize,
    pub flaws: Flaws,
    pub bookmarks: Vec<(Partition, Bookmark)>,
}

#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    pub offset: i64,
    pub line: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Ties {
    pub output: Option<(Arc<str>, u128)>,
    pub witnesses: Vec<(Arc<str>, Witness)>,
}

#[derive(Serialize, Deserialize)]
pub struct Witness {
    pub partition: i32,
    pub time: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Flaws {
    pub stretches: Vec<(Flaw, Vec<(Span, u64)>)>,
    pub delay: i64,
    pub rejected_in_a_row: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Flaw {
    Rejected,
    RejectedAmong,
    Redated,
    StaleTable,
    AmbiguousReports,
    LeftOutBytes,
}

#[derive(Serialize, Deserialize)]
pub struct Counts {
    pub counted: u64,
    pub rejected: Labelled,
    pub skipped: Labelled,
    pub late: u64,
    pub future_dated: u64,
    pub default_sampled: u64,
    pub input_bytes: u64,
    pub traffic: Usage,
    pub alerts: Labelled,
    pub taken_back: Usage,
    pub ambiguous_reports: u64,
    pub left_out_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Coordinator {
    pub time: Timekeeper,
    pub pacer: Pacer,
    pub open: Vec<(usize, WindowSet)>,
    pub closing: Vec<((usize, i64), Gathering)>,
    pub newest: Vec<(usize, (Span, Summary))>,
    pub paused: Vec<Partition>,
    pub full: Vec<u16>,
}

#[derive(Serialize, Deserialize)]
pub struct Pacer {
    pub waiting: Vec<Batch>,
    pub newest: Option<i64>,
    pub folds_case: bool,
    pub swept: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub read: i64,
    pub newest: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Timekeeper {
    pub clocks: Vec<(Partition, Clock)>,
    pub grace: Grace,
    pub gaps: Vec<Span>,
    pub feed_start: FeedStart,
    pub backfill: Backfill,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Backfill {
    pub reached: Option<i64>,
    pub reaching: Vec<(i64, i64)>,
    pub fills: Vec<Fill>,
}

#[derive(Serialize, Deserialize)]
pub struct Fill {
    pub touch: Touch,
    pub heard: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Touch {
    pub lane: usize,
    pub first: Span,
    pub last: Span,
}

#[derive(Serialize, Deserialize)]
pub struct FeedStart {
    pub openings: Vec<(Partition, Opening)>,
    pub reached: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub times: Vec<i64>,
    pub is_cut: bool,
}
