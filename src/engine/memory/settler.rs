//! Settles readings outside the service, for a command that goes over its input once and so forgets nothing.

use super::{Doubts, Memory, Old, Recall, Settled};
use crate::engine::Shape;
use crate::record::{Millis, Reading, Retention};

pub struct Settler {
    memory: Memory,
    retention: Retention,
    /// The windows whose sums must not depend on the order of the reports.
    shapes: Vec<Shape>,
    /// How many reports it keeps whole before it thins them.
    room: usize,
}

impl Settler {
    pub fn new(retention: Retention, shapes: Vec<Shape>, room: usize) -> Self {
        Self { memory: Memory::default(), retention, shapes, room }
    }

    /// The records of RADIUS reports come later, and all have come after [`Self::finish`].
    #[inline]
    pub fn settle(&mut self, reading: &Reading, settled: &mut Settled) {
        self.memory.settle(reading, self.retention, settled);
        // Booking goes over all of a session's reports, so it waits until as many are new as are known.
        let sessions = &mut self.memory.sessions;
        if sessions.waiting() > self.room.max(sessions.entries() / 2) {
            sessions.release(Millis::MAX, settled);
            if sessions.is_crowded(self.room) {
                sessions.thin(&self.shapes, Old::Kept);
            }
        }
    }

    /// Tells it the NASes' origins. The sums are the same whether that comes before the readings or after them.
    pub fn recall(&mut self, recall: &Recall, settled: &mut Settled) {
        self.memory.apply(recall, settled);
    }

    /// Books the reports that still wait, and returns what all sessions' bills may lack.
    pub fn finish(mut self, settled: &mut Settled) -> Doubts {
        self.memory.sessions.release(Millis::MAX, settled);
        self.memory.sessions.doubts().fold(Doubts::default(), |all, one| Doubts {
            ambiguous: all.ambiguous + one.ambiguous,
            left_out: all.left_out.saturating_add(one.left_out),
        })
    }
}
