//! Version 2's lanes: which windows of each definition are open or closed.

use serde::{Deserialize, Serialize};

use super::{Closing, Hull, Summary, Trail, Window};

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
    pub until: i64,
    pub since: i64,
    pub missed: Hull,
    pub trail: Trail,
    pub closed: WindowSet,
    pub open: WindowSet,
    pub closing: WindowSet,
    pub publishing: Option<(i64, usize)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct WindowSet(pub Vec<(i64, i64)>);
