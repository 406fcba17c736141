//! Version 1's manifest and the head of its exports: all of a share that is outside its buckets.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Closing, Partition, Span, Summary, Usage, Window};

#[derive(Deserialize)]
pub struct Manifest {
    pub written: i64,
    pub state: State,
    pub index: Index,
    pub rolling: Rolling,
}

#[derive(Deserialize)]
pub struct ExportHead {
    pub origin: Origin,
    pub state: State,
    pub index: Index,
}

#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub name: String,
    pub shares: u16,
    pub written: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Rolling {
    pub images: u64,
    pub credit: i64,
}

#[derive(Deserialize)]
pub struct State {
    pub id: ShareId,
    pub inputs: Inputs,
    pub counts: Counts,
    pub has_begun: bool,
    pub inbox: Inbox,
    pub sent: Vec<(u16, u64)>,
    pub paused: Vec<Partition>,
    pub coordinator: Option<Coordinator>,
    pub is_importing: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ShareId {
    pub number: u16,
    pub count: u16,
}

#[derive(Serialize, Deserialize)]
pub struct Inputs {
    pub start: Start,
    pub mapping: u64,
    pub topic_ids: Vec<(Arc<str>, u128)>,
    pub positions: Vec<(Partition, Position)>,
    pub forgotten: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub enum Start {
    Earliest,
    Latest,
    At(i64),
}

#[derive(Serialize, Deserialize)]
pub struct Position {
    pub first: i64,
    pub mapped_from: i64,
    pub next: i64,
}

pub type Labelled = Vec<(Cow<'static, str>, u64)>;

#[derive(Deserialize)]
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
}

#[derive(Serialize, Deserialize)]
pub struct Inbox {
    pub next: i64,
    pub unfinished: Vec<(u16, Vec<u8>)>,
    pub received: Vec<(u16, u64)>,
}

#[derive(Deserialize)]
pub struct Coordinator {
    pub time: Timekeeper,
    pub pacer: Pacer,
    pub open: Vec<(usize, Span)>,
    pub closing: Vec<((usize, Span), Gathering)>,
    pub newest: Vec<(usize, (Span, Summary))>,
    pub paused: Vec<Partition>,
    pub full: Vec<u16>,
}

#[derive(Serialize, Deserialize)]
pub struct Gathering {
    pub missing: u16,
    pub top: usize,
    pub partial: bool,
    pub summary: Summary,
}

#[derive(Serialize, Deserialize)]
pub struct Timekeeper {
    pub clocks: Vec<(Partition, Clock)>,
    pub grace: Grace,
    pub gaps: Vec<Span>,
}

#[derive(Serialize, Deserialize)]
pub struct Clock {
    pub next: Option<i64>,
    pub times: Vec<(i64, Option<i64>)>,
    pub run_to: i64,
    pub heard: i64,
    pub last: Option<i64>,
    pub in_gap: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Grace {
    pub notes: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Pacer {
    pub origin: Option<i64>,
    pub begun: Vec<Partition>,
    pub is_fixed: bool,
    pub told: Option<i64>,
    pub swept: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Index {
    pub lanes: Vec<Lane>,
    pub latest: Option<i64>,
    pub closing: Vec<(usize, Closing)>,
    pub published: Summary,
    pub saturated: bool,
    pub groups: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Lane {
    pub window: Window,
    pub retired: bool,
    pub since: i64,
    pub trail: Trail,
    pub closed: ClosedSet,
    pub open: Vec<(i64, Open)>,
}

#[derive(Serialize, Deserialize)]
pub struct Trail {
    pub bare: Hull,
    pub corrected: Hull,
    pub restyled: Hull,
    pub imported: Hull,
    pub merged: Hull,
}

#[derive(Serialize, Deserialize)]
pub struct Hull(pub Option<(i64, i64)>);

#[derive(Serialize, Deserialize)]
pub struct ClosedSet(pub Vec<(i64, i64)>);

#[derive(Serialize, Deserialize)]
pub struct Open {
    pub span: Span,
    pub load: Load,
    pub closing: bool,
    pub published: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Load {
    pub buckets: BucketSet,
    pub sums: u64,
}

#[derive(Serialize, Deserialize)]
pub struct BucketSet(pub [u64; 4]);
