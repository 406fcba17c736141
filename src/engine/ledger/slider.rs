//! The sums of one hopping window, kept up by adding the slices that enter it and subtracting those that leave.
//!
//! It is only a cache: it always equals the sum of the slices in its span, and is not in the checkpoint.

use std::collections::BTreeMap;

use super::{LaneId, SliceId};
use crate::engine::{Span, Table};
use crate::record::{Subscriber, Usage};

pub type Slices = BTreeMap<SliceId, Table>;

pub fn within(slices: &Slices, lane: LaneId, span: Span) -> impl Iterator<Item = &Table> {
    slices.range((lane, span.start)..(lane, span.end)).map(|(_, table)| table)
}

#[derive(Debug, Default)]
pub struct Slider {
    pub span: Span,
    pub table: Table,
    /// Some sums have fallen to zero and are still in the table.
    has_zeros: bool,
    /// A saturated sum was subtracted from, so the table must be built anew.
    spoiled: bool,
}

impl Slider {
    pub fn new(slices: &Slices, lane: LaneId, span: Span) -> Self {
        let mut slider = Self { span, ..Self::default() };
        within(slices, lane, span).for_each(|table| slider.add(table));
        slider
    }

    pub fn shows(&self, span: Span) -> bool {
        self.span == span && !self.has_zeros && !self.spoiled
    }

    pub fn move_to(&mut self, slices: &Slices, lane: LaneId, span: Span) {
        let is_near = self.span.overlaps(&span) && self.span.start <= span.start;
        if is_near {
            within(slices, lane, Span { start: self.span.start, end: span.start }).for_each(|t| self.subtract(t));
        }
        if !is_near || self.spoiled {
            *self = Self::new(slices, lane, span);
            return;
        }
        within(slices, lane, Span { start: self.span.end, end: span.end }).for_each(|table| self.add(table));
        self.span = span;
        if std::mem::take(&mut self.has_zeros) {
            self.table = self.table.drain().filter(|(_, usage)| !usage.is_zero()).collect();
        }
    }

    pub fn subtract(&mut self, slice: &Table) {
        slice.entries().for_each(|(subscriber, usage)| self.subtract_one(subscriber, usage));
    }

    pub fn subtract_one(&mut self, subscriber: &Subscriber, usage: &Usage) {
        if let Some(sum) = self.table.get_mut(subscriber) {
            self.spoiled |= sum.is_saturated();
            sum.subtract(usage);
            self.has_zeros |= sum.is_zero();
        }
    }

    fn add(&mut self, slice: &Table) {
        for (subscriber, usage) in slice.entries() {
            self.table.add(subscriber, usage);
        }
    }
}
