//! Version 2's journal frames: a bucket's image, and the changes to it.

use serde::{Deserialize, Serialize};

use super::{Marks, Memory, Recall, Slices, Span, Sums, Usage};
use crate::record::Subscriber;

/// By lane and the time of a change of terms: the sums before it, in the slice that it falls into.
pub type Earlier = Vec<((usize, i64), Sums)>;

#[derive(Serialize, Deserialize)]
pub struct Bucket {
    pub totals: Sums,
    pub slices: Slices,
    pub marks: Marks,
    pub earlier: Earlier,
    pub memory: Memory,
    pub pooled: Vec<((usize, i64), Usage)>,
    pub debts: Vec<Debt>,
}

#[derive(Serialize, Deserialize)]
pub struct Debt {
    pub lane: usize,
    pub range: Span,
    pub reason: Correction,
    pub sums: Sums,
}

#[derive(Serialize, Deserialize)]
pub enum Correction {
    Late,
    Moved,
}

#[derive(Serialize, Deserialize)]
pub enum Change {
    Add { slices: Vec<(usize, i64)>, sums: Sums },
    Free { lane: usize, slices: Span, window: i64 },
    Mark { lane: usize, start: i64, alert: String, subscriber: Subscriber, threshold: u64 },
    Recall(Recall),
    TakeBack { slices: Vec<(usize, i64)>, sums: Sums },
    Earlier { lane: usize, until: i64, subscriber: Subscriber, usage: Option<Usage> },
    Drop(Vec<Subscriber>),
    Pool { total: Usage, windows: Vec<((usize, i64), Usage)> },
    Owe(Debt),
    Paid { until: i64 },
}
