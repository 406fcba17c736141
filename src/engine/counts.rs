//! How many records there were, and what became of them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::format::storable;
use crate::record::{Reason, Skip, Usage};

/// Counts by a label that users see.
pub type Labelled = BTreeMap<Cow<'static, str>, u64>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub counted: u64,
    /// By reason.
    pub rejected: Labelled,
    /// By reason.
    pub skipped: Labelled,
    /// Counted, and published as a correction for at least one window.
    pub late: u64,
    /// Counted, and booked at the Kafka timestamp because their own time lay too far ahead.
    pub future_dated: u64,
    /// Flows that had no sampling rate of their own, and were scaled by the default.
    pub default_sampled: u64,
    /// Flows that named only one of their ends. It is not stored.
    pub one_ended: u64,
    /// The size of the messages read.
    pub input_bytes: u64,
    /// The sum of all running sums, and `taken_back` on top.
    pub traffic: Usage,
    /// What was taken out of the running sums again. What only moves to another window or owner is in neither.
    pub taken_back: Usage,
    /// RADIUS reports that could be read in two ways, and were given the lower bill.
    pub ambiguous_reports: u64,
    /// What RADIUS sessions had used before counting began.
    pub left_out_bytes: u64,
    /// Alert rows, by alert.
    pub alerts: Labelled,
}

storable!(Counts {
    counted,
    rejected,
    skipped,
    late,
    future_dated,
    default_sampled,
    input_bytes,
    traffic,
    taken_back,
    ambiguous_reports,
    left_out_bytes,
    alerts
} unstored { one_ended });

impl Counts {
    pub fn skip(&mut self, why: Skip, records: u64) {
        *self.skipped.entry(why.label().into()).or_default() += records;
    }

    pub fn reject(&mut self, why: Reason) {
        *self.rejected.entry(why.label().into()).or_default() += 1;
    }

    pub fn rejected(&self) -> u64 {
        self.rejected.values().sum()
    }

    pub fn skipped(&self) -> u64 {
        self.skipped.values().sum()
    }

    pub fn read(&self) -> u64 {
        self.counted + self.rejected() + self.skipped()
    }

    /// Cancels what was taken back against what was added, so that traffic that has moved is not counted twice.
    pub fn net(&mut self) {
        let traffic = self.traffic;
        self.traffic.subtract(&self.taken_back);
        self.taken_back.subtract(&traffic);
    }

    /// Says which direction the flows since `before` lack, if they name one end and all their traffic goes one way.
    pub fn absent_direction(&self, before: &Self) -> Option<String> {
        let mut traffic = self.traffic;
        traffic.subtract(&before.traffic);
        let (direction, end) = match (traffic.up_bytes, traffic.down_bytes) {
            _ if self.one_ended <= before.one_ended => return None,
            (1.., 0) => ("download", "destination"),
            (0, 1..) => ("upload", "source"),
            _ => return None,
        };
        Some(format!(
            "one direction is absent: the flows name no {end}, so every {direction} is 0. Have the collector report \
             both ends; for pmacct, set `aggregate: src_host, dst_host`"
        ))
    }

    pub fn add(&mut self, other: &Self) {
        self.counted += other.counted;
        self.late += other.late;
        self.future_dated += other.future_dated;
        self.default_sampled += other.default_sampled;
        self.one_ended += other.one_ended;
        self.input_bytes += other.input_bytes;
        self.traffic.add(&other.traffic);
        self.taken_back.add(&other.taken_back);
        self.ambiguous_reports += other.ambiguous_reports;
        self.left_out_bytes = self.left_out_bytes.saturating_add(other.left_out_bytes);
        let labelled = [
            (&mut self.rejected, &other.rejected),
            (&mut self.skipped, &other.skipped),
            (&mut self.alerts, &other.alerts),
        ];
        for (ours, theirs) in labelled {
            for (label, count) in theirs {
                *ours.entry(label.clone()).or_default() += count;
            }
        }
    }
}
