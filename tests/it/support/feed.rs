//! Input that keeps coming while a test does other things.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::{Job, MINUTE, Record, SECOND, at};

pub struct Feed {
    stop: Sender<()>,
    thread: JoinHandle<Vec<Record>>,
}

impl Feed {
    /// Ten times a second, writes what `next` gives: records with their partitions.
    pub fn start(job: &Job, mut next: impl FnMut() -> Vec<(i32, Record)> + Send + 'static) -> Self {
        let (writer, topic) = (job.kafka.writer(&[]), job.input.clone());
        let (stop, stopped) = channel();
        let thread = thread::spawn(move || {
            let mut written = Vec::new();
            loop {
                for (partition, record) in next() {
                    writer.send(&topic, partition, record.json());
                    written.push(record);
                }
                if stopped.recv_timeout(Duration::from_millis(100)) != Err(RecvTimeoutError::Timeout) {
                    writer.flush();
                    return written;
                }
            }
        });
        Self { stop, thread }
    }

    /// 500 records a second over all partitions, whose times race ahead so that a one-minute window closes every two
    /// seconds. They are a little out of order, and a few come minutes late.
    pub fn racing(job: &Job, seed: u64) -> Self {
        let partitions = job.kafka.leaders(&job.input).len() as i32;
        let (mut rng, mut clock) = (fastrand::Rng::with_seed(seed), at("10:00:00"));
        Self::start(job, move || {
            clock += 3 * SECOND;
            let record = |_| {
                let time = clock - if rng.u32(..300) == 0 { rng.i64(0..20 * MINUTE) } else { rng.i64(0..2 * SECOND) };
                (rng.i32(0..partitions), Record::random(&mut rng, 300, time))
            };
            (0..50).map(record).collect()
        })
    }

    /// Gives every record written, once the broker has them all.
    pub fn stop(self) -> Vec<Record> {
        drop(self.stop);
        self.thread.join().unwrap()
    }
}
