//! Settles readings in the order of the files, while threads parse their blocks side by side.
//!
//! The window that a RADIUS increment lands in depends on the reports before it, and must not depend on a race.

use std::sync::{Condvar, Mutex};

use crate::engine::{Settled, Settler};
use crate::record::{Millis, Reading, Retention};

pub struct Turns {
    /// The next block's number, over all inputs.
    tickets: Mutex<u64>,
    desk: Mutex<Desk>,
    moved: Condvar,
}

struct Desk {
    turn: u64,
    settler: Settler,
    /// The earliest of the inputs' first record times, and the last input that gave one.
    origin: Option<(Millis, usize)>,
}

/// What a block needs settled.
#[derive(Default)]
pub struct Unsettled {
    pub readings: Vec<Reading>,
    /// The time of its first reading or marker.
    pub first: Option<Millis>,
}

impl Turns {
    pub fn new(retention: Retention) -> Self {
        let desk = Desk { turn: 0, settler: Settler::new(retention), origin: None };
        Self { tickets: Mutex::new(0), desk: Mutex::new(desk), moved: Condvar::new() }
    }

    /// Runs `choose` while no block is being taken.
    pub fn alone<T>(&self, choose: impl FnOnce() -> T) -> T {
        let _tickets = self.tickets.lock().expect("no thread panics");
        choose()
    }

    /// Takes a block with its ticket, which must be brought to [`Self::settle`].
    pub fn take<T, E>(&self, next: impl FnOnce() -> Result<Option<T>, E>) -> Result<Option<(u64, T)>, E> {
        let mut tickets = self.tickets.lock().expect("no thread panics");
        Ok(next()?.map(|block| {
            *tickets += 1;
            (*tickets - 1, block)
        }))
    }

    pub fn settle(&self, ticket: u64, input: usize, block: &mut Unsettled, settled: &mut Settled) {
        let desk = self.desk.lock().expect("no thread panics");
        let mut desk = self.moved.wait_while(desk, |desk| desk.turn != ticket).expect("no thread panics");
        if let Some(first) = block.first.take().filter(|_| desk.origin.is_none_or(|(_, last)| last != input)) {
            desk.origin = Some((desk.origin.map_or(first, |(origin, _)| origin.min(first)), input));
        }
        block.readings.iter().for_each(|reading| desk.settler.settle(reading, settled));
        desk.turn += 1;
        drop(desk);
        self.moved.notify_all();
        block.readings.clear();
    }

    /// Gives what could not be counted until every input's first record was known.
    pub fn finish(self, settled: &mut Settled) {
        let mut desk = self.desk.into_inner().expect("no thread panics");
        if let Some((origin, _)) = desk.origin {
            desk.settler.set_origin(origin, settled);
        }
    }
}
