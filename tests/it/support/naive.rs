//! The right answers, worked out in the plainest way from the records that a test wrote.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::ops::{AddAssign, Range};

use serde_json::Value;

use super::Row;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usage {
    pub up_bytes: u64,
    pub down_bytes: u64,
    pub up_packets: u64,
    pub down_packets: u64,
    pub records: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.up_bytes.wrapping_add(self.down_bytes)
    }

    /// A negative correction is kept in two's complement, so that adding it takes its sums back.
    pub fn from_json(json: &Value) -> Self {
        let negative = |name: &str| json[name].as_i64().filter(|_| json["reason"] == "moved").map(i64::cast_unsigned);
        let field =
            |name: &str| json[name].as_u64().or(negative(name)).unwrap_or_else(|| panic!("no whole {name} in {json}"));
        let usage = Self {
            up_bytes: field("up_bytes"),
            down_bytes: field("down_bytes"),
            up_packets: field("up_packets"),
            down_packets: field("down_packets"),
            records: field("records"),
        };
        assert_eq!(field("total_bytes"), usage.total(), "total_bytes in {json}");
        usage
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.up_bytes = self.up_bytes.wrapping_add(other.up_bytes);
        self.down_bytes = self.down_bytes.wrapping_add(other.down_bytes);
        self.up_packets = self.up_packets.wrapping_add(other.up_packets);
        self.down_packets = self.down_packets.wrapping_add(other.down_packets);
        self.records = self.records.wrapping_add(other.records);
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub subscriber: String,
    pub time: i64,
    pub usage: Usage,
}

impl Record {
    /// A record with only upload bytes.
    pub fn new(subscriber: &str, time: i64, bytes: u64) -> Self {
        Self { subscriber: subscriber.into(), time, usage: Usage { up_bytes: bytes, records: 1, ..Usage::default() } }
    }

    /// A record of one of `subscribers` phones, of which the lower numbers are the busier.
    pub fn random(rng: &mut fastrand::Rng, subscribers: u64, time: i64) -> Self {
        let busiest = rng.u64(1..=subscribers);
        let phone = rng.u64(..busiest);
        let usage = Usage {
            up_bytes: rng.u64(..10_000),
            down_bytes: rng.u64(..1_000_000),
            up_packets: rng.u64(..100),
            down_packets: rng.u64(..1000),
            records: 1,
        };
        Self { subscriber: format!("13{}{:08}", 5 + phone % 4, phone), time, usage }
    }

    pub fn json(&self) -> String {
        let Usage { up_bytes, down_bytes, up_packets, down_packets, .. } = self.usage;
        let (ts, phone) = (self.time, Value::from(self.subscriber.as_str()));
        let packets = format!(r#""up_packets":{up_packets},"down_packets":{down_packets}"#);
        format!(r#"{{"ts":{ts},"phone":{phone},{packets},"up_bytes":{up_bytes},"down_bytes":{down_bytes}}}"#)
    }
}

/// Seeded records in order of time, spread evenly over `times`.
pub fn traffic(seed: u64, count: i64, subscribers: u64, times: Range<i64>) -> Vec<Record> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let time = |n| times.start + (times.end - times.start) * n / count;
    (0..count).map(|n| Record::random(&mut rng, subscribers, time(n))).collect()
}

pub fn totals(records: &[Record]) -> BTreeMap<String, Usage> {
    add_up(records.iter().map(|record| (record.subscriber.clone(), record.usage)))
}

pub fn add_up<K: Ord>(entries: impl IntoIterator<Item = (K, Usage)>) -> BTreeMap<K, Usage> {
    let mut sums = BTreeMap::new();
    for (key, usage) in entries {
        *sums.entry(key).or_default() += usage;
    }
    sums
}

/// A configured window of fixed length.
#[derive(Clone, Copy)]
pub struct Window {
    pub name: &'static str,
    pub size: i64,
    pub every: i64,
    pub top: usize,
}

impl Window {
    /// The window of a config that names none.
    pub const DEFAULT: Self = Self::tumbling("1m", super::MINUTE);

    pub const fn tumbling(name: &'static str, size: i64) -> Self {
        Self::hopping(name, size, size)
    }

    pub const fn hopping(name: &'static str, size: i64, every: i64) -> Self {
        Self { name, size, every, top: 10 }
    }

    /// The sums by start and subscriber.
    pub fn sums(&self, records: &[Record]) -> BTreeMap<(i64, String), Usage> {
        add_up(records.iter().flat_map(|record| {
            let starts = (0..).map(move |back| (record.time.div_euclid(self.every) - back) * self.every);
            let holding = starts.take_while(move |start| record.time < start + self.size);
            holding.map(move |start| ((start, record.subscriber.clone()), record.usage))
        }))
    }

    /// Asserts that the rows, with every window closed, are exactly what the records add up to, and each came once.
    #[track_caller]
    pub fn check(&self, rows: &[Row], records: &[Record]) {
        let rows: Vec<&Row> = rows.iter().filter(|row| row.window == self.name).collect();
        let billed = rows.iter().filter(|row| row.kind == "usage" || row.kind == "correction");
        let billed = add_up(billed.map(|row| ((row.start, row.subscriber.clone()), row.usage)));
        assert_same(&format!("window {}", self.name), &billed, &self.sums(records));

        let mut by_start = BTreeMap::<i64, Vec<&Row>>::new();
        for row in rows {
            assert_eq!(row.end - row.start, self.size, "the length of {}", row.json);
            by_start.entry(row.start).or_default().push(row);
        }
        by_start.values().for_each(|rows| check_closed(rows, self.top));
    }
}

/// One closed window's `summary`, `top` and `group` rows must come once, and state what its `usage` rows hold.
#[track_caller]
fn check_closed(rows: &[&Row], top: usize) {
    let of = |kind: &str| rows.iter().copied().filter(|row| row.kind == kind).collect::<Vec<_>>();
    let place = format!("window {} at {}", rows[0].window, rows[0].json["start"]);
    let sum = |rows: &[&Row]| add_up(rows.iter().map(|row| ((), row.usage))).remove(&()).unwrap_or_default();
    let (usage, summary, tops, groups) = (of("usage"), of("summary"), of("top"), of("group"));

    let subscribers: BTreeSet<_> = usage.iter().map(|row| &row.subscriber).collect();
    assert_eq!(subscribers.len(), usage.len(), "{place} has a repeated usage row");
    assert_eq!((summary.len(), tops.len()), (1, 1), "summary and top rows of {place}");
    assert_eq!(summary[0].usage, sum(&usage), "the summary of {place}");
    assert_eq!(summary[0].json["subscribers"], usage.len(), "the subscribers of {place}");

    let mut ranked: Vec<_> = usage.iter().map(|row| (row.subscriber.clone(), row.usage)).collect();
    ranked.sort_by_key(|(subscriber, usage)| (Reverse(usage.total()), subscriber.clone()));
    ranked.truncate(top);
    assert_eq!(tops[0].top(), ranked, "the top list of {place}");

    let names: BTreeSet<_> = groups.iter().map(|row| row.json["group"].as_str()).collect();
    assert_eq!(names.len(), groups.len(), "{place} has a repeated group row");
    assert!(groups.is_empty() || sum(&groups) == sum(&usage), "the groups of {place} do not add up");
}

/// Asserts that exactly those whose `usage` row reaches the threshold had an alert in that window, and one each.
#[track_caller]
pub fn check_alerts(rows: &[Row], threshold: u64) {
    let count = |chosen: &dyn Fn(&Row) -> bool| {
        let mut counts = BTreeMap::new();
        for row in rows.iter().filter(|row| chosen(row)) {
            *counts.entry((row.start, row.subscriber.clone())).or_insert(0) += 1;
        }
        counts
    };
    let heavy = count(&|row| row.kind == "usage" && row.usage.total() >= threshold);
    assert!(!heavy.is_empty(), "nobody reached the threshold, so this shows nothing");
    assert_same("alerts", &count(&|row| row.kind == "alert"), &heavy);
}

/// Like `assert_eq!` for large maps: it prints only the first differences.
#[track_caller]
pub fn assert_same<K: Ord + Debug, V: PartialEq + Debug>(what: &str, got: &BTreeMap<K, V>, right: &BTreeMap<K, V>) {
    let keys: BTreeSet<&K> = got.keys().chain(right.keys()).filter(|key| got.get(key) != right.get(key)).collect();
    let show = |key: &&K| format!("\n{key:?}: got {:?}, expected {:?}", got.get(key), right.get(key));
    let first: String = keys.iter().take(5).map(show).collect();
    assert!(keys.is_empty(), "{what}: {} of {} entries differ{first}", keys.len(), right.len());
}
