//! Version 1's journal frames: a bucket's image, and the changes to it.

use serde::Deserialize;

use super::{Memory, Recall, Span, Sums};
use crate::record::Subscriber;

/// By lane and start.
pub type Slices = Vec<((usize, i64), Sums)>;

/// By lane, the window's start and the alert's name: each subscriber with the threshold that fired.
pub type Marks = Vec<((usize, i64, String), Vec<(Subscriber, u64)>)>;

#[derive(Deserialize)]
pub struct Bucket {
    pub totals: Sums,
    pub slices: Slices,
    pub marks: Marks,
    pub memory: Memory,
}

#[derive(Deserialize)]
pub enum Change {
    Add { slices: Vec<(usize, i64)>, sums: Sums },
    Free { lane: usize, slices: Span, window: i64 },
    Mark { lane: usize, start: i64, alert: String, subscriber: Subscriber, threshold: u64 },
    Recall(Recall),
}
