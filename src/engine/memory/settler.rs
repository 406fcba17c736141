//! Settles readings outside the service, for a command that goes over its input once and so forgets nothing.

use super::{Memory, Recall, Settled};
use crate::record::{Millis, Reading, Retention};

pub struct Settler {
    memory: Memory,
    retention: Retention,
}

impl Settler {
    pub fn new(retention: Retention) -> Self {
        Self { memory: Memory::default(), retention }
    }

    #[inline]
    pub fn settle(&mut self, reading: &Reading, settled: &mut Settled) {
        self.memory.settle(reading, self.retention, settled);
    }

    /// Faster than one by one.
    pub fn settle_all(&mut self, readings: &[Reading], settled: &mut Settled) {
        self.memory.settle_all(readings, self.retention, settled);
    }

    /// The sums are the same whether this comes before the readings or after them.
    pub fn set_origin(&mut self, origin: Millis, settled: &mut Settled) {
        self.memory.apply(&Recall::Origin(origin), settled);
    }
}
