//! Where the feed begins in event time.
//!
//! An exporter whose uptime has wrapped dates a flow 50 days back. The window that such a stray falls into lacks all
//! other traffic of its time, so it is partial. A backfill has old times too, but it comes first in its partitions or
//! is large enough to move a clock, and the feed then begins with it.

use std::collections::BTreeMap;

use super::WINDOW_OF_TIMES;
use crate::engine::{Gap, Partition, Read};
use crate::format::storable;
use crate::record::Millis;

const DAY: Millis = 86_400_000;

/// A silence up to the first of these is always part of a feed's rhythm, and one over the second never is.
const SHORTEST_SILENCE: Millis = 900_000;
const LONGEST_SILENCE: Millis = 31 * DAY;

/// So many old records at the head of the partitions are a backfill, and fewer are strays.
const LEADING: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct FeedStart {
    openings: BTreeMap<Partition, Opening>,
    /// The furthest back that any run of records has reached, strays apart.
    reached: Option<Millis>,
}

storable!(FeedStart { openings, reached });

#[derive(Clone, Debug, Default)]
struct Opening {
    /// Of the partition's first records, in order.
    times: Vec<Millis>,
    /// Kafka no longer had the records before them.
    is_cut: bool,
}

storable!(Opening { times, is_cut });

impl FeedStart {
    /// No feed begins in the future, so a first record that is dated ahead counts as one of now.
    pub fn note(&mut self, read: &Read, now: Millis) {
        let opening = self.openings.entry(read.partition.clone()).or_default();
        opening.is_cut |= opening.times.is_empty() && read.gap == Some(Gap::UntilNextRecord);
        let room = WINDOW_OF_TIMES - opening.times.len();
        opening.times.extend(read.first.iter().take(room).map(|&time| time.min(now)));
    }

    /// Takes times of records in the order in which they were read: a clock's, or a sample of a delta's.
    pub fn observe(&mut self, times: &[Millis], max_grace: Millis) {
        for &(mut group) in times.as_chunks::<WINDOW_OF_TIMES>().0 {
            group.sort_unstable();
            let reached = reach_back(&group, group[WINDOW_OF_TIMES / 2], max_grace);
            self.reached = Some(self.reached.map_or(reached, |before| before.min(reached)));
        }
    }

    /// A window lacks records if it ends at or before the first time, or starts at or before the second.
    pub fn bounds(&self, max_grace: Millis) -> (Millis, Millis) {
        let Some(start) = self.start(max_grace) else { return (Millis::MIN, Millis::MIN) };
        // A clock takes what Kafka had lost to end with the partition's first record, which fails if that is a stray.
        let cut = self.openings.values().filter(|it| it.is_cut && it.times.first().is_some_and(|&first| first < start));
        let first_kept = cut.filter_map(|opening| opening.times.iter().copied().find(|&time| time >= start));
        (start, first_kept.max().unwrap_or(Millis::MIN))
    }

    /// Records before this time are strays.
    fn start(&self, max_grace: Millis) -> Option<Millis> {
        let (mut times, mut leading) = (Vec::new(), Vec::new());
        for opening in self.openings.values() {
            let mut newest = Millis::MIN;
            for &time in &opening.times {
                // A record that comes behind a newer one leads nothing.
                newest = newest.max(time);
                leading.push(newest);
                times.push(time);
            }
        }
        times.sort_unstable();
        leading.sort_unstable();
        let mut inside = *times.get(times.len().div_ceil(4)).or(times.last())?;
        if let Some(&time) = leading.get(LEADING - 1) {
            inside = inside.min(time);
        }
        let start = reach_back(&times, inside, max_grace).min(self.reached.unwrap_or(Millis::MAX));
        // A thin feed's very first record may be followed by hours of silence.
        let firsts = self.openings.values().filter_map(|opening| opening.times.first().copied());
        Some(firsts.filter(|first| first + DAY >= start).fold(start, Millis::min))
    }
}

/// Goes back through sorted times, from one that is no stray, until a silence that is too long for their spread.
/// Returns the last of them, less that silence.
fn reach_back(sorted: &[Millis], inside: Millis, max_grace: Millis) -> Millis {
    let last = sorted.len() - 1;
    let spread = sorted[last * 3 / 4].saturating_sub(sorted[sorted.len().div_ceil(4).min(last)]);
    let silence = (3 * spread).clamp(SHORTEST_SILENCE, LONGEST_SILENCE).max(max_grace);
    let mut start = inside - silence;
    for &time in sorted.iter().rev() {
        if time >= start {
            start = start.min(time - silence);
        }
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRACE: Millis = 900_000;
    const HOUR: Millis = 3_600_000;
    const NOW: Millis = 1_772_366_400_000;
    const STRAY: Millis = NOW - 50 * DAY;

    /// Reads each partition's times, `step` at a time. With `gap`, that lies before them.
    fn bounds(partitions: &[Vec<Millis>], step: usize, gap: Option<Gap>) -> (Millis, Millis) {
        let mut feed_start = FeedStart::default();
        for (number, times) in (0..).zip(partitions) {
            let start = Read::at(Partition { topic: "t".into(), number }, 0);
            feed_start.note(&Read { gap, ..start.clone() }, Millis::MAX);
            let mut end = 0;
            for chunk in times.chunks(step) {
                end += chunk.len();
                let first = chunk.iter().copied().take(WINDOW_OF_TIMES).collect();
                let clock = times[end.saturating_sub(WINDOW_OF_TIMES)..end].to_vec();
                feed_start.note(&Read { first, ..start.clone() }, Millis::MAX);
                feed_start.observe(&clock, GRACE);
                feed_start.observe(chunk, GRACE);
            }
        }
        feed_start.bounds(GRACE)
    }

    fn every(step: Millis, from: Millis, count: Millis) -> Vec<Millis> {
        (0..count).map(|n| from + n * step).collect()
    }

    #[test]
    fn strays_lie_before_the_beginning_wherever_they_come() {
        let live = |count| every(1000, NOW, count);
        for (stray, partitions) in [
            (STRAY, vec![vec![STRAY, NOW]]),
            (STRAY, vec![vec![NOW, STRAY]]),
            (STRAY, vec![[vec![STRAY, STRAY], live(100)].concat()]),
            (STRAY, vec![vec![STRAY], live(5), live(5)]),
            (STRAY, vec![[live(10), vec![STRAY; 4]].concat()]),
            (STRAY, vec![[live(100), vec![STRAY; 15], live(100)].concat()]),
            (STRAY, vec![live(1000).iter().flat_map(|&time| [time, time, time, time, time - 50 * DAY]).collect()]),
            (STRAY, vec![[vec![STRAY], every(DAY, NOW, 30)].concat()]),
            (NOW - 2 * DAY, vec![[vec![NOW - 2 * DAY], live(100)].concat()]),
            (NOW - HOUR, vec![[live(3), vec![NOW - HOUR], live(100)].concat()]),
        ] {
            for step in [1, 7, 10_000] {
                let (start, _) = bounds(&partitions, step, None);
                assert!(stray + HOUR / 2 < start && start <= NOW, "{partitions:?} by {step}");
            }
        }
    }

    #[test]
    fn a_backfill_or_a_thin_feed_begins_with_its_oldest_record() {
        let mut feeds = vec![
            vec![vec![NOW]],
            vec![vec![NOW, NOW + DAY]],
            vec![every(31 * DAY, NOW, 12)],
            vec![[vec![NOW], every(1000, NOW + 5 * HOUR, 100)].concat()],
            vec![[every(1000, STRAY, 3), every(1000, NOW, 100)].concat()],
            vec![[vec![STRAY], every(1000, NOW, 100)].concat(); 3],
            vec![[every(1000, NOW, 100), every(HOUR, STRAY, 100)].concat()],
        ];
        for seed in 0..100 {
            let mut month = every(60_000, STRAY, 43_200);
            fastrand::Rng::with_seed(seed).shuffle(&mut month);
            feeds.push(vec![month[..100].to_vec()]);
        }
        for partitions in feeds {
            for step in [1, 7, 10_000] {
                let oldest = *partitions.iter().flatten().min().unwrap();
                assert!(bounds(&partitions, step, None).0 <= oldest, "{partitions:?} by {step}");
            }
        }
    }

    #[test]
    fn what_kafka_had_lost_reaches_to_the_first_record_that_is_no_stray() {
        let partitions = [[vec![STRAY], every(1000, NOW, 9)].concat()];
        assert_eq!(bounds(&partitions, 1, Some(Gap::UntilNextRecord)).1, NOW);
        assert_eq!(bounds(&partitions, 1, None).1, Millis::MIN);
    }
}
