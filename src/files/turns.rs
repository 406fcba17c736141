//! Settles readings in the order of the files, while threads parse their blocks side by side.
//!
//! The window that a RADIUS increment lands in depends on the reports before it, and must not depend on a race. So
//! blocks pass a row of desks in the order of their tickets. Each desk has some of the subscribers, and one block can
//! be at the second while the next is at the first.

use std::sync::{Condvar, Mutex};

use crate::engine::{Settled, Settler, bucket_of};
use crate::record::{Millis, Reading, Retention};

const DESKS: usize = 8;

pub struct Turns {
    /// The next block's number, over all inputs.
    tickets: Mutex<u64>,
    desks: [(Mutex<Desk>, Condvar); DESKS],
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
    readings: [Vec<Reading>; DESKS],
    /// The time of its first reading or marker.
    pub first: Option<Millis>,
}

impl Unsettled {
    #[inline]
    pub fn push(&mut self, reading: Reading) {
        self.readings[usize::from(bucket_of(reading.home())) % DESKS].push(reading);
    }
}

impl Turns {
    pub fn new(retention: Retention) -> Self {
        let desk = |_| (Mutex::new(Desk { turn: 0, settler: Settler::new(retention), origin: None }), Condvar::new());
        Self { tickets: Mutex::new(0), desks: std::array::from_fn(desk) }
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
        let first = block.first.take();
        for ((desk, moved), readings) in self.desks.iter().zip(&mut block.readings) {
            let desk = desk.lock().expect("no thread panics");
            let mut desk = moved.wait_while(desk, |desk| desk.turn != ticket).expect("no thread panics");
            if let Some(first) = first.filter(|_| desk.origin.is_none_or(|(_, last)| last != input)) {
                desk.origin = Some((desk.origin.map_or(first, |(origin, _)| origin.min(first)), input));
            }
            desk.settler.settle_all(readings, settled);
            desk.turn += 1;
            drop(desk);
            moved.notify_all();
            readings.clear();
        }
    }

    /// Gives what could not be counted until every input's first record was known.
    pub fn finish(self, settled: &mut Settled) {
        for (desk, _) in self.desks {
            let mut desk = desk.into_inner().expect("no thread panics");
            if let Some((origin, _)) = desk.origin {
                desk.settler.set_origin(origin, settled);
            }
        }
    }
}
