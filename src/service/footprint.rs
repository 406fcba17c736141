//! Keeps the process's memory close to what the state needs. The service runs for months, unlike `sum`.

/// Gives back what deltas, journals and growing indexes have left behind, which the allocator would keep.
#[derive(Default)]
pub struct Footprint {
    /// The size of the state when that was last done.
    entries: u64,
}

impl Footprint {
    /// Memory that is given back must be faulted in again, so a busy service does it only as its state grows.
    pub fn follow(&mut self, entries: u64, is_idle: bool) {
        if entries > self.entries + self.entries / 8 + 1_000_000 || (is_idle && entries != self.entries) {
            mimalloc::collect(true);
            self.entries = entries;
        }
    }
}
