//! The last minutes of throughput, for the page's chart and for judging health.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::engine::Counts;
use crate::record::Millis;
use crate::service::{Board, now};

/// At most one a second.
const SAMPLES: usize = 600;

#[derive(Default)]
pub struct History(Mutex<VecDeque<(Millis, Counts)>>);

/// Amounts a second, over a stretch that ends at `time`.
#[derive(Debug, PartialEq)]
pub struct Rate {
    pub time: Millis,
    pub up_bytes: f64,
    pub down_bytes: f64,
    pub records: f64,
}

impl History {
    pub async fn follow(&self, board: &Board, commit_every: Duration) {
        loop {
            let status = board.status();
            let overdue = 2 * commit_every.as_millis() as Millis;
            self.note(&status.committed, status.last_commit, now(), overdue);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Counts are dated by their commit. Dated by this clock, which drifts against the committer's, steady traffic would
    /// show dips and spikes. Standing still is noted only once a commit is overdue.
    fn note(&self, counts: &Counts, last_commit: Option<Millis>, now: Millis, overdue: Millis) {
        let mut samples = self.samples();
        // The wall clock has been set back.
        samples.retain(|(time, _)| *time <= now + overdue);
        let time = match samples.back() {
            None => now,
            Some((before, last)) if last.read() != counts.read() => last_commit.unwrap_or(now).max(before + 1),
            Some((before, _)) if now > *before && last_commit.is_none_or(|commit| now - commit > overdue) => now,
            Some(_) => return,
        };
        if samples.len() == SAMPLES {
            samples.pop_front();
        }
        samples.push_back((time, counts.clone()));
    }

    /// The rate at each sample, oldest first, each averaged over the `over` before it or all that is known.
    pub fn rates(&self, over: Millis) -> Vec<Rate> {
        let samples = self.samples();
        let rate = |(time, to): &(Millis, Counts)| {
            let (start, from) = &samples[samples.partition_point(|(start, _)| time - start >= over).saturating_sub(1)];
            let per_second = |of: fn(&Counts) -> u64| (of(to) - of(from)) as f64 * 1000.0 / (time - start) as f64;
            Rate {
                time: *time,
                up_bytes: per_second(|counts| counts.traffic.up_bytes),
                down_bytes: per_second(|counts| counts.traffic.down_bytes),
                records: per_second(Counts::read),
            }
        };
        samples.iter().skip(1).map(rate).collect()
    }

    /// What this process had committed at that time, or as long ago as is known.
    pub fn counts_at(&self, time: Millis) -> Counts {
        let samples = self.samples();
        match samples.partition_point(|(noted, _)| *noted <= time) {
            0 if samples.len() < SAMPLES => Counts::default(),
            after => samples[after.saturating_sub(1)].1.clone(),
        }
    }

    fn samples(&self) -> MutexGuard<'_, VecDeque<(Millis, Counts)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples once a second a service that commits 1,000 records a second, `every` so often, until `stop`.
    fn record_rates(every: Millis, stop: Millis, seconds: Millis) -> Vec<f64> {
        let history = History::default();
        for now in (0..seconds).map(|second| second * 1000) {
            let commit = now.min(stop) / every * every;
            history.note(&Counts { counted: commit as u64, ..Counts::default() }, Some(commit), now, 2 * every);
        }
        history.rates(5000).iter().map(|rate| rate.records).collect()
    }

    #[test]
    fn steady_traffic_is_a_flat_line_whatever_the_commit_interval() {
        for every in [100, 1000, 1070, 30_000] {
            let rates = record_rates(every, Millis::MAX, 120);
            assert!(rates.len() >= 3 && rates.iter().all(|&rate| rate == 1000.0), "{every}: {rates:?}");
        }
    }

    #[test]
    fn before_the_first_sample_nothing_was_committed() {
        let history = History::default();
        let note = |second: Millis| {
            history.note(&Counts { counted: second as u64, ..Counts::default() }, None, second * 1000, 0)
        };
        (5..10).for_each(note);
        assert_eq!([0, 7500].map(|time| history.counts_at(time).counted), [0, 7]);
        (10..1000).for_each(note);
        assert_eq!(history.counts_at(0).counted, 400);
    }

    #[test]
    fn the_rate_falls_to_zero_when_traffic_stops_and_the_history_stays_bounded() {
        assert_eq!(record_rates(1000, 10_000, 20).last(), Some(&0.0));
        assert_eq!(record_rates(1000, 10_000, 5000).len(), SAMPLES - 1);
    }
}
