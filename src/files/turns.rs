//! Settles readings in the order of the files, while threads parse their blocks side by side.
//!
//! Which of two copies counts must not depend on a race. So blocks pass a row of desks in the order of their tickets.
//! Each desk has some of the subscribers, and one block can be at the second while the next is at the first.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex};

use rayon::prelude::*;

use crate::engine::{Doubts, Recall, Settled, Settler, Shape, Sightings, bucket_of};
use crate::record::{Millis, NasId, Reading, Retention, Status};

/// How many RADIUS reports a desk keeps whole.
const ROOM: usize = 1 << 16;

const DESKS: usize = 8;

pub struct Turns {
    /// The next block's number, over all inputs.
    tickets: Mutex<u64>,
    desks: [(Mutex<Desk>, Condvar); DESKS],
    nases: Mutex<BTreeMap<NasId, Sightings>>,
}

struct Desk {
    turn: u64,
    settler: Settler,
}

/// What a block needs settled.
#[derive(Default)]
pub struct Unsettled {
    readings: [Vec<Reading>; DESKS],
    nases: BTreeMap<NasId, Sightings>,
}

impl Unsettled {
    #[inline]
    pub fn push(&mut self, reading: Reading) {
        if let Some(report) = &reading.report {
            self.sight(report.nas, reading.record.time, Some(report.status));
        }
        self.readings[usize::from(bucket_of(reading.home())) % DESKS].push(reading);
    }

    pub fn sight(&mut self, nas: NasId, time: Millis, status: Option<Status>) {
        self.nases.entry(nas).or_default().note(time, status);
    }
}

impl Turns {
    pub fn new(retention: Retention, window: Option<&Shape>) -> Self {
        let settler = || Settler::new(retention, window.into_iter().cloned().collect(), ROOM);
        let desk = |_| (Mutex::new(Desk { turn: 0, settler: settler() }), Condvar::new());
        Self { tickets: Mutex::new(0), desks: std::array::from_fn(desk), nases: Mutex::default() }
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

    pub fn settle(&self, ticket: u64, block: &mut Unsettled, settled: &mut Settled) {
        for (nas, sightings) in std::mem::take(&mut block.nases) {
            self.nases.lock().expect("no thread panics").entry(nas).or_default().join(&sightings);
        }
        for ((desk, moved), readings) in self.desks.iter().zip(&mut block.readings) {
            let desk = desk.lock().expect("no thread panics");
            let mut desk = moved.wait_while(desk, |desk| desk.turn != ticket).expect("no thread panics");
            readings.iter().for_each(|reading| desk.settler.settle(reading, settled));
            desk.turn += 1;
            drop(desk);
            moved.notify_all();
            readings.clear();
        }
    }

    /// Books the reports that still wait, now that it is known where each NAS's reports begin.
    pub fn finish(self) -> Vec<(Settled, Doubts)> {
        let nases = self.nases.into_inner().expect("no thread panics");
        let origins = Recall::Origins(nases.iter().map(|(nas, sightings)| (*nas, sightings.origin())).collect());
        let finish = |(desk, _): (Mutex<Desk>, _)| {
            let (mut settler, mut settled) = (desk.into_inner().expect("no thread panics").settler, Settled::default());
            settler.recall(&origins, &mut settled);
            let doubts = settler.finish(&mut settled);
            (settled, doubts)
        };
        self.desks.into_par_iter().map(finish).collect()
    }
}
