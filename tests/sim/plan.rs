//! Random configs and traffic. Each seed leaves some troubles out, so that the others are not drowned.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use flowtally::engine::{Alert, Groups, Limits, Period, Rules, Shape, Threshold, Timing, Window, bucket_of};
use flowtally::record::{MAX_COUNTER, Measure, Millis, Subscriber, Usage};
use jiff::tz::TimeZone;

use crate::model::{Broker, Feed, Knobs, Message, Tariffs};

/// 2026-03-28T23:00:00Z: midnight in Berlin, before a day of 23 hours.
pub const MIDNIGHT: Millis = 1_774_738_800_000;
const DAY: Millis = 86_400_000;

/// Awkward texts, and numbers of which several share a bucket.
static NAMES: LazyLock<Vec<Subscriber>> = LazyLock::new(|| {
    let number = |n: u64| Subscriber::new(&format!("13{}{n:08}", 5 + n % 4));
    let crowded = (100..).map(number).filter(|subscriber| bucket_of(subscriber) % 128 == 7).take(12);
    let odd = ["a\"\\b", "é", "136", "a-user-name-of-more-than-16-bytes"].map(Subscriber::new);
    (0..8).map(number).chain(crowded).chain(odd).collect()
});

static BERLIN: LazyLock<TimeZone> = LazyLock::new(|| TimeZone::get("Europe/Berlin").unwrap());

pub fn pick<T: Clone>(random: &mut Rng, from: &[T]) -> T {
    from[random.usize(..from.len())].clone()
}

pub fn one_in(random: &mut Rng, n: u32) -> bool {
    random.u32(..n) == 0
}

#[derive(Debug)]
pub struct Plan {
    pub feed: Feed,
    pub shares: u16,
    pub partitions: usize,
    pub steps: u32,
    pub knobs: Knobs,
    pub subscribers: Vec<Subscriber>,
    /// The most records in one message.
    pub lines: usize,
    /// Every record is dated when it is produced.
    pub is_ordered: bool,
    pub is_one_process: bool,
    pub crashes: bool,
    /// The broker sets limits now and then.
    pub throttles: bool,
    pub reconfigures: bool,
    pub expires: bool,
    pub saturates: bool,
    /// How far each partition's clock is off.
    skews: Vec<Millis>,
}

impl Plan {
    pub fn new(random: &mut Rng) -> Self {
        let feed = if one_in(random, 3) { pick(random, &[Feed::Dedup, Feed::Radius]) } else { Feed::Plain };
        let (is_ordered, saturates) = (one_in(random, 4), feed == Feed::Plain && one_in(random, 50));
        let skew = |random: &mut Rng| pick(random, &[0, 0, 0, 0, 0, -20_000, 30_000, -DAY]);
        Self {
            feed,
            shares: pick(random, &[1, 1, 1, 1, 2, 2, 3, 5]),
            partitions: random.usize(1..=3),
            steps: pick(random, &[20, 20, 20, 30, 30, 30, 30, 40, 60, 110]),
            knobs: Knobs {
                record_bytes: pick(random, &[24, 200, 200, 500_000]),
                rows_per_commit: pick(random, &[1, 8, 8, 64, 200_000, 200_000]),
                least_image_bytes: pick(random, &[Some(1), Some(16), None]),
                lookback: if is_ordered { 0 } else { pick(random, &[0, 4000]) },
            },
            subscribers: (0..pick(random, &[1, 3, 5, 10])).map(|_| pick(random, &NAMES)).collect(),
            lines: 3,
            is_ordered,
            is_one_process: one_in(random, 3),
            crashes: !one_in(random, 4),
            throttles: one_in(random, 4),
            reconfigures: !saturates && one_in(random, 3),
            expires: feed == Feed::Plain && one_in(random, 6),
            saturates,
            skews: (0..8).map(|_| skew(random)).collect(),
        }
    }

    /// Limits that let some transactions through, or none, or all.
    pub fn broker(&self, random: &mut Rng) -> Broker {
        if !self.throttles {
            return Broker::default();
        }
        let bytes_per_second = pick(random, &[None, Some(100), Some(1000), Some(10_000)]);
        Broker { bytes_per_second, timeout: 3000, largest_transaction: pick(random, &[2000, usize::MAX, usize::MAX]) }
    }

    pub fn rules(&self, random: &mut Rng) -> Rules {
        let windows: Vec<_> = (0..pick(random, &[1, 1, 1, 2, 2, 3])).map(|n| self.window(random, n)).collect();
        let alerts = (0..random.usize(..3)).map(|n| alert(random, n, &windows)).collect();
        let grace = pick(random, &[0, 2000, 5000]);
        let timing = Timing { grace, max_grace: pick(random, &[5000, 30_000, 900_000]), idle: random.i64(1..10_000) };
        let limits = Limits { entries: 1 << 30, replay_entries: pick(random, &[0, 5, 1 << 20]) };
        Rules { windows, alerts, groups: groups(random), timing, limits }
    }

    /// A new table. Where terms change with time, all of a run's tables change them at the same times: only then
    /// does every share know what was used before each change, so that the judge can be exact.
    pub fn quotas(&self, random: &mut Rng) -> Option<Arc<Tariffs>> {
        let is_dated = !self.reconfigures && !self.saturates && self.steps.is_multiple_of(20);
        if !is_dated && one_in(random, 6) {
            return None;
        }
        let steps = |subscriber: &Subscriber| {
            let times = &mut Rng::with_seed(subscriber.fixed_hash() ^ u64::from(self.steps));
            let count = if is_dated { times.usize(..4) } else { 0 };
            let time = |_| MIDNIGHT + times.i64(-12..20) * 5000 + pick(times, &[0, 0, 1234]);
            let froms: BTreeSet<_> = (0..count).map(time).chain([Millis::MIN]).collect();
            let step = |from| {
                (
                    from,
                    pick(random, &[None, Some("basic"), Some("gold")]),
                    pick(random, &[None, Some(25), Some(61), Some(100)]),
                )
            };
            (subscriber.clone(), froms.into_iter().map(step).collect())
        };
        Some(Arc::new(Tariffs::new(self.subscribers.iter().map(steps).collect())))
    }

    /// The same rules with one edit.
    pub fn edit(&self, random: &mut Rng, mut rules: Rules) -> Rules {
        let at = random.usize(..rules.windows.len());
        match random.u8(..7) {
            0 if rules.windows.len() > 1 => _ = rules.windows.remove(at),
            0..=2 => {
                let number = random.usize(..3);
                let window = self.window(random, number);
                rules.windows.retain(|old| old.name != window.name);
                rules.windows.push(window);
            }
            3 => (rules.windows[at].top, rules.windows[at].usage_rows) = (random.usize(..5), random.bool()),
            4 => rules.groups = groups(random),
            _ => rules.alerts = (0..random.usize(1..3)).map(|n| alert(random, n, &rules.windows)).collect(),
        }
        rules.alerts.retain(|alert| rules.windows.iter().any(|window| window.name == alert.window));
        rules
    }

    fn window(&self, random: &mut Rng, number: usize) -> Window {
        let fixed = |size: Millis, every: Millis| Shape::Fixed { size: size * 1000, every: every * 1000 };
        let calendar = |period| Shape::Calendar { period, zone: BERLIN.clone() };
        let kind = random.u8(..12);
        let shape = match kind {
            0..=2 => fixed(10, 10),
            3 => fixed(7, 7),
            4 | 5 => fixed(60, 60),
            6 => fixed(10, 5),
            7 => fixed(16, 7),
            8 => fixed(30, 10),
            9 => calendar(Period::Day),
            10 => calendar(Period::Week),
            _ => calendar(Period::Month { starts_on: 29 }),
        };
        // Only a single share lets a name change its meaning.
        let name = if self.shares == 1 { format!("w{number}") } else { format!("w{number}-{kind}") };
        Window { name, shape, top: random.usize(..5), usage_rows: self.saturates || !one_in(random, 6) }
    }

    pub fn message(&self, random: &mut Rng, partition: usize, now: Millis) -> Message {
        let mut message = Message::at(now);
        if self.saturates && one_in(random, 5) {
            let (who, time) = (pick(random, &self.subscribers), self.time(random, partition, now));
            let huge = Usage { up_bytes: MAX_COUNTER - 1, down_bytes: MAX_COUNTER / 2, ..Usage::default() };
            return (0..140).fold(message, |message, _| message.record(&who, time, huge));
        }
        for _ in 0..random.usize(1..=self.lines) {
            // Few distinct values make ties, and sums that land exactly on a threshold.
            let [up_bytes, down_bytes, up_packets, down_packets] = [5, 3, 2, 4].map(|most| random.u64(..most) * 10);
            let usage = Usage { up_bytes, down_bytes, up_packets, down_packets, records: 1 };
            message = match random.u8(..24) {
                0 => (0..random.usize(1..5)).fold(message, |message, _| message.reject()),
                1 => message.skip(),
                _ => message
                    .record(&pick(random, &self.subscribers), self.time(random, partition, now), usage)
                    .with_id((self.feed == Feed::Dedup).then(|| random.u64(..1 << 50))),
            };
        }
        message
    }

    fn time(&self, random: &mut Rng, partition: usize, now: Millis) -> Millis {
        if self.is_ordered {
            return now;
        }
        let clock = now + self.skews[partition % self.skews.len()];
        match random.u8(..40) {
            0 => random.i64(1..30_000),
            1 => now + pick(random, &[3_600_000, 3_600_001, 400 * DAY]),
            2..=4 => clock / 10_000 * 10_000 - random.i64(0..=1),
            5..=14 => clock - random.i64(0..40_000),
            _ => clock - random.i64(0..1000),
        }
    }
}

/// An alert's name fixes its window and its measure.
fn alert(random: &mut Rng, number: usize, windows: &[Window]) -> Alert {
    let window = pick(random, windows).name;
    let fixed = Threshold::Fixed(pick(random, &[20, 40, 60, 100]));
    Alert {
        name: format!("a{number}"),
        window,
        of: [Measure::TotalBytes, Measure::UpBytes][number],
        above: pick(random, &[fixed, fixed, Threshold::OfQuota(800_000)]),
        plans: Vec::from_iter(one_in(random, 8).then(|| "basic".into())),
    }
}

fn groups(random: &mut Rng) -> Groups {
    let names = pick(random, &[&[][..], &[], &["13", "136+137"], &["135+a"]]);
    Groups::new(names.iter().map(|name| (name.to_string(), name.split('+').map(String::from).collect()))).unwrap()
}
