//! What a broker lets a transaction write, and how long that takes.

use flowtally::record::Millis;

#[derive(Clone, Copy, Debug)]
pub struct Broker {
    /// The producers' quota. Without one, writing takes no time.
    pub bytes_per_second: Option<usize>,
    /// A transaction that is open for longer is aborted.
    pub timeout: Millis,
    /// A transaction with more bytes fails.
    pub largest_transaction: usize,
}

impl Default for Broker {
    fn default() -> Self {
        Self { bytes_per_second: None, timeout: 30_000, largest_transaction: usize::MAX }
    }
}

impl Broker {
    /// How long a transaction of this size stays open, and whether it may commit then.
    pub fn write(&self, bytes: usize) -> (Millis, bool) {
        let needs = self.bytes_per_second.map_or(0, |rate| (bytes * 1000 / rate) as Millis);
        (needs.min(self.timeout), needs <= self.timeout && bytes <= self.largest_transaction)
    }
}
