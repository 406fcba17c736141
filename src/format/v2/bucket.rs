//! Version 2's journal frames: a bucket's image, and the changes to it.

use serde::{Deserialize, Serialize};

use super::{Marks, Memory, Recall, Slices, Span, Sums};
use crate::record::Subscriber;

#[derive(Serialize, Deserialize)]
pub struct Bucket {
    pub totals: Sums,
    pub slices: Slices,
    pub marks: Marks,
    pub memory: Memory,
}

#[derive(Serialize, Deserialize)]
pub enum Change {
    Add { slices: Vec<(usize, i64)>, sums: Sums },
    Free { lane: usize, slices: Span, window: i64 },
    Mark { lane: usize, start: i64, alert: String, subscriber: Subscriber, threshold: u64 },
    Recall(Recall),
    TakeBack { slices: Vec<(usize, i64)>, sums: Sums },
}
