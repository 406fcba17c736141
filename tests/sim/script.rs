//! Plays written scenarios: a healthy service that reads and commits once a second.

use std::ops::{Deref, DerefMut};

use flowtally::engine::view::TimeView;
use flowtally::engine::{Ending, Offset, Rules, Shape, Span};
use flowtally::record::{Millis, Subscriber, Usage};

use crate::judge::judge;
use crate::model::{Cluster, Kind, Message, Row};

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const DAY: Millis = 1440 * MINUTE;
/// 2026-03-01T10:00:00Z, when each scenario begins.
pub const TEN: Millis = 1_772_359_200_000;

pub struct Script {
    cluster: Cluster,
    /// How many offsets of each partition are fetched in a second.
    pub speeds: Vec<Offset>,
}

/// Plays a scenario with one share and with three, then closes all windows and calls the judge.
pub fn play(partitions: usize, rules: Rules, scenario: impl Fn(&mut Script)) {
    for shares in [1, 3] {
        println!("with {shares} shares");
        let mut script = Script::new(shares, partitions, rules.clone());
        scenario(&mut script);
        script.close_all();
        judge(&script, &[]);
    }
}

pub fn with_shape(shape: Shape) -> Rules {
    let mut rules = Rules::default();
    rules.windows[0].shape = shape;
    rules
}

pub fn minute(start: Millis) -> Span {
    Span { start, end: start + MINUTE }
}

pub fn bytes(up_bytes: u64) -> Usage {
    Usage { up_bytes, ..Usage::default() }
}

impl Script {
    pub fn new(shares: u16, partitions: usize, rules: Rules) -> Self {
        let cluster = Cluster::new(shares, partitions, rules, TEN);
        let mut script = Self { cluster, speeds: vec![Offset::MAX; partitions] };
        script.restart();
        script
    }

    pub fn restart(&mut self) {
        self.shares().for_each(|share| self.start(share));
    }

    pub fn put(&mut self, partition: usize, subscriber: &str, time: Millis, up_bytes: u64) {
        let message = Message::at(self.now).record(&Subscriber::new(subscriber), time, bytes(up_bytes));
        self.inputs[partition].append(message);
    }

    /// One byte from each of ten subscribers, spread over the second before `time`.
    pub fn traffic(&mut self, partition: usize, time: Millis) {
        (0..10).for_each(|n| self.put(partition, &format!("1380000000{n}"), time - 900 + n * 100, 1));
    }

    /// Lets time pass. Each second, `produce` comes before the reading and the commits.
    pub fn run(&mut self, time: Millis, mut produce: impl FnMut(&mut Self, Millis)) {
        for _ in 0..time / SECOND {
            self.now += SECOND;
            produce(self, self.now);
            for (partition, &speed) in self.speeds.iter().enumerate() {
                self.cluster.fetch(partition, speed, 0);
            }
            self.commit_all();
        }
    }

    pub fn wait(&mut self, time: Millis) {
        self.run(time, |_, _| ());
    }

    pub fn close_all(&mut self) {
        [Ending::NotYet, Ending::CloseWindows].into_iter().for_each(|ending| self.settle(ending));
    }

    pub fn time(&self) -> TimeView {
        self.share(0).view().0.time.unwrap()
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Row> {
        self.rows().map(|(_, row)| row).filter(move |row| row.kind == Some(kind))
    }

    /// The window and the bytes of each row of this kind.
    pub fn sums(&self, kind: Kind) -> Vec<(Span, u64)> {
        self.of_kind(kind).map(|row| (row.span(), row.usage().up_bytes)).collect()
    }

    /// Of the records in windows from this time on, how many in a thousand came as corrections.
    pub fn late_per_mille(&self, from: Millis) -> u64 {
        let records = |kind| -> u64 {
            self.of_kind(kind).filter(|row| row.span().start >= from).map(|row| row.usage().records).sum()
        };
        (records(Kind::Correction) * 1000).div_ceil(records(Kind::Correction) + records(Kind::Usage))
    }

    /// How long after its end the window's `summary` was committed.
    #[track_caller]
    pub fn delay(&self, span: Span) -> Millis {
        let summary = self.rows().find(|(_, row)| row.kind == Some(Kind::Summary) && row.span() == span);
        summary.unwrap_or_else(|| panic!("{span:?} is not published")).0 - span.end
    }

    /// These minutes came out after the default grace, and at most two seconds later. Several shares take one
    /// commit more, in which the others' parts of the summary reach share 0.
    #[track_caller]
    pub fn assert_on_time(&self, minutes: std::ops::Range<Millis>) {
        let most = if self.seats.len() == 1 { 7 * SECOND } else { 8 * SECOND };
        let delays: Vec<_> = minutes.map(|n| self.delay(minute(TEN + n * MINUTE))).collect();
        assert!(delays.iter().all(|delay| (5 * SECOND..=most).contains(delay)), "delays of {delays:?} ms");
    }
}

impl Deref for Script {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl DerefMut for Script {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.cluster
    }
}
