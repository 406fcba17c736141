//! Version 2's remembered ids and RADIUS sessions, and the readings that change them.

use serde::{Deserialize, Serialize};

use super::{Id, Record, Shape, Status};
use crate::record::Subscriber;

#[derive(Serialize, Deserialize)]
pub enum Recall {
    Settle { readings: Vec<Reading>, retention: Retention },
    Release(i64),
    Sighted(Vec<(u64, Sightings)>),
    Origins(Vec<(u64, NasOrigin)>),
    OriginOfVersion1(i64),
    Thin(Vec<Shape>),
    Renamed(i64),
    Forget { watermark: i64, retention: Retention, is_backlog: bool },
}

#[derive(Serialize, Deserialize)]
pub struct Retention {
    pub ids: Option<i64>,
    pub sessions: Option<SessionRules>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SessionRules {
    pub expire: i64,
    pub from_zero: bool,
    pub folds_case: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub record: Record,
    pub key: Option<Subscriber>,
    pub is_other_end: bool,
    pub id: Option<Id>,
    pub id_of_version_1: Option<Box<Id>>,
    pub report: Option<Box<Report>>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub session: Id,
    pub nas: u64,
    pub status: Status,
    pub age: Option<u32>,
    pub counters: [u64; 4],
    pub widths: [Width; 4],
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Width {
    Absent,
    Narrow,
    Wide,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub ids: Vec<(Id, Heard)>,
    pub sessions: Sessions,
    pub nases: Vec<(u64, Sightings)>,
}

#[derive(Serialize, Deserialize)]
pub struct Heard(pub i64);

#[derive(Default, Serialize, Deserialize)]
pub struct Sessions {
    pub sessions: Vec<((Id, u64), Session)>,
    pub waiting: Vec<((Id, u64), Point)>,
    pub origins: Vec<(u64, NasOrigin)>,
    pub origin_of_version_1: Option<i64>,
    pub forgotten: Option<i64>,
    pub rules: SessionRules,
    pub reports: usize,
    pub reports_when_thinned: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub points: Vec<Point>,
    pub beginning: Beginning,
    pub heard: Heard,
    pub doubts: Doubts,
}

#[derive(Serialize, Deserialize)]
pub enum Beginning {
    Unknown { forgotten: i64 },
    FromZero { forgotten: i64 },
    Dropped,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Doubts {
    pub ambiguous: u64,
    pub left_out: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Point {
    pub time: i64,
    pub status: Status,
    pub age: Option<u32>,
    pub is_young: bool,
    pub counters: [u64; 4],
    pub widths: [Width; 4],
    pub subscriber: Option<Subscriber>,
    pub booked: [u64; 4],
    pub is_merged: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Sightings {
    pub earliest: Vec<i64>,
    pub reports_progress: bool,
}

#[derive(Serialize, Deserialize)]
pub struct NasOrigin {
    pub since: i64,
    pub sends_only_stops: bool,
}
