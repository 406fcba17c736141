//! Keeps the process's memory close to what the state needs. The service runs for months, unlike `sum`.

/// Huge pages round every thread's and size class's memory up to 2 MB, which doubles that of an idle service.
#[allow(unsafe_code)]
pub fn avoid_huge_pages() {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointers, and only sets a flag of this process.
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1usize, 0usize, 0usize, 0usize);
    }
}

/// Gives back what growing tables have left behind. The allocator would keep it, up to half as much again as the state.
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
