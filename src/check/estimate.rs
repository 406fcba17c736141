//! How many rows a day the windows will publish, if traffic goes on like the sample.

use std::collections::BTreeMap;

use foldhash::HashMap;
use indicatif::HumanCount;

use crate::engine::{Rules, Window};
use crate::record::{Millis, Subscriber, case_advice};

const DAY: f64 = 86_400_000.0;

#[derive(Default)]
pub struct Traffic {
    times_by_partition: BTreeMap<usize, Vec<Millis>>,
    records_by_subscriber: HashMap<Subscriber, u32>,
}

impl Traffic {
    pub fn add(&mut self, partition: usize, time: Millis, subscriber: Subscriber) {
        self.times_by_partition.entry(partition).or_default().push(time);
        *self.records_by_subscriber.entry(subscriber).or_default() += 1;
    }

    pub fn case_advice(&self) -> Option<String> {
        case_advice(self.records_by_subscriber.keys(), |name| self.records_by_subscriber.contains_key(name))
    }

    /// Records a millisecond. Each partition's first and last twentieth are left out, as they may be bad clocks.
    fn rate(&self) -> f64 {
        let rate = |times: &Vec<Millis>| {
            let mut times = times.clone();
            times.sort_unstable();
            let middle = &times[times.len() / 20..times.len() - times.len() / 20];
            let length = middle[middle.len() - 1] - middle[0];
            if length > 0 { (middle.len() - 1) as f64 / length as f64 } else { 0.0 }
        };
        self.times_by_partition.values().map(rate).sum()
    }

    /// The different subscribers to expect among so many records. Beyond the sample this is Chao's estimate from those
    /// seen once and twice, which errs low.
    fn subscribers_among(&self, records: f64) -> f64 {
        let counts = || self.records_by_subscriber.values().copied();
        let sampled = counts().map(f64::from).sum::<f64>();
        if records <= sampled {
            return counts().map(|count| 1.0 - (1.0 - records / sampled).powf(count.into())).sum();
        }
        let seen = |times| counts().filter(|&count| count == times).count() as f64;
        let (once, twice) = (seen(1), seen(2));
        let unseen = once * (once - 1.0) / (2.0 * (twice + 1.0));
        let stays_unseen = (1.0 - once / (sampled * unseen + once).max(1.0)).powf(records - sampled);
        counts().count() as f64 + unseen * (1.0 - stays_unseen)
    }

    fn rows_a_day(&self, window: &Window, groups: usize, rate: f64) -> f64 {
        let span = window.shape.at(0);
        let records = rate * (span.end - span.start) as f64;
        let usage = if window.usage_rows { self.subscribers_among(records) } else { 0.0 };
        // Windows without a record publish nothing. The others add a `top` and a `summary` row.
        let others = (2 + groups) as f64 * (1.0 - (-records).exp());
        (usage + others) * DAY / window.shape.step(span) as f64
    }
}

pub fn rows_a_day(rules: &Rules, traffic: &Traffic) -> String {
    let rate = traffic.rate();
    if rate == 0.0 {
        return "too few records, or too close in time, to estimate the rows a day".into();
    }
    let rows = |window| traffic.rows_a_day(window, rules.groups.names().len(), rate);
    let total = rounded(rules.windows.iter().map(rows).sum());
    let mut text = format!("about {total} rows a day, from about {} records a day", rounded(rate * DAY));
    if rules.windows.len() > 1 {
        text.extend(rules.windows.iter().map(|window| format!("\nwindow {}: {}", window.name, rounded(rows(window)))));
    }
    text
}

/// To two digits, which is all that a sample can tell.
fn rounded(count: f64) -> HumanCount {
    let unit = 10f64.powf((count.log10().floor() - 1.0).max(0.0));
    HumanCount(((count / unit).round() * unit) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Shape;

    #[test]
    fn the_estimate_is_near_the_truth_for_windows_shorter_and_longer_than_the_sample() {
        let (mut rng, mut traffic) = (fastrand::Rng::with_seed(1), Traffic::default());
        // Ten seconds of one record a millisecond from 50,000 equally busy subscribers, and one bad clock.
        for time in (0..10_000).chain([-1 << 40]) {
            traffic.add(time as usize % 4, time, Subscriber::new(&rng.u32(..50_000).to_string()));
        }
        for size in [1000, 60_000, 3_600_000] {
            let window = Window { name: String::new(), shape: Shape::tumbling(size), top: 1, usage_rows: true };
            let truth = (50_000.0 * (1.0 - (-size as f64 / 50_000.0).exp()) + 2.0) * DAY / size as f64;
            let ratio = traffic.rows_a_day(&window, 0, traffic.rate()) / truth;
            assert!((0.9..1.1).contains(&ratio), "{size}: {ratio}");
        }
    }
}
