//! RADIUS reports and copies of records through the parser and a memory.

use super::*;
use crate::record::{InputSpec, Mapping, Parser, Rejected, Sink, Usage};

const T0: Millis = 1_772_323_200_000;
const WEEK: i64 = 7 * 86_400;
const GIB4: u64 = 1 << 32;

struct Feed {
    parser: Parser,
    retention: Retention,
    memory: Memory,
    counts: Counts,
    records: Vec<Record>,
}

impl Sink for Vec<Reading> {
    fn record(&mut self, _: Record) {
        panic!("a record that needs no memory");
    }
    fn skip(&mut self, _: Skip) {}
    fn reject(&mut self, rejected: Rejected<'_>) {
        panic!("{rejected:?}");
    }
    fn reading(&mut self, reading: Reading) {
        self.push(reading);
    }
}

impl Feed {
    fn new(input: &str) -> Self {
        let mapping = Mapping::new(&toml::from_str::<InputSpec>(input).unwrap()).unwrap();
        let (memory, counts, records) = Default::default();
        Self { parser: Parser::new(&mapping), retention: mapping.retention().unwrap(), memory, counts, records }
    }

    /// With its origin at second 0.
    fn radius() -> Self {
        let mut feed = Self::new("layout = 'freeradius'\ntimezone = 'UTC'\nradius.reversed = ['192.0.2.9']");
        feed.apply(Recall::Origin(T0));
        feed
    }

    /// Goes through a stored image each time, as if there were a restart between any two records.
    fn apply(&mut self, recall: Recall) {
        let mut settled = Settled::default();
        self.memory = postcard::from_bytes(&postcard::to_stdvec(&self.memory).unwrap()).unwrap();
        self.memory.apply(&postcard::from_bytes(&postcard::to_stdvec(&recall).unwrap()).unwrap(), &mut settled);
        self.records.extend(settled.drain(&mut self.counts));
    }

    fn read(&mut self, lines: &[impl AsRef<str>]) -> &mut Self {
        for line in lines {
            let mut readings = Vec::new();
            self.parser.message(Some(line.as_ref().as_bytes()), T0 + 1000 * WEEK * 100, &mut readings);
            self.apply(Recall::Settle { readings, retention: self.retention });
        }
        self
    }

    fn forget(&mut self, second: i64) -> &mut Self {
        self.apply(Recall::Forget { watermark: T0 + second * 1000, retention: self.retention });
        self
    }

    fn sum(&self) -> Usage {
        self.records.iter().fold(Usage::default(), |mut sum, record| (sum.add(&record.usage), sum).1)
    }
}

fn request(status: &str, second: i64, more: &str) -> String {
    let time = T0 / 1000 + second;
    format!(r#"{{"User-Name":"A","Acct-Session-Id":"X","Acct-Status-Type":"{status}","Event-Timestamp":{time}{more}}}"#)
}

fn start(second: i64) -> String {
    request("Start", second, "")
}

fn update(second: i64, age: i64, up: u64) -> String {
    request("Alive", second, &format!(r#","Acct-Session-Time":{age},"Acct-Input-Octets":{up}"#))
}

fn stop(second: i64, age: i64, more: &str) -> String {
    request("Stop", second, &format!(r#","Acct-Session-Time":{age}{more}"#))
}

/// In the order given, and then shuffled and with resends.
#[track_caller]
fn counts_in_any_order(lines: &[String], up_bytes: u64) {
    let (mut random, mut lines) = (fastrand::Rng::with_seed(1), lines.to_vec());
    for round in 0..60 {
        let sum = Feed::radius().read(&lines).sum();
        assert_eq!((sum.up_bytes, sum.records), (up_bytes, lines.len() as u64), "{lines:#?}");
        if round % 20 == 19 {
            lines.push(random.choice(&lines).unwrap().clone());
        }
        random.shuffle(&mut lines);
    }
}

#[test]
fn a_stop_without_counters_or_with_zeros_adds_nothing() {
    for counters in ["", r#","Acct-Input-Octets":0"#] {
        counts_in_any_order(&[start(0), update(300, 300, 900_000_000), stop(400, 400, counters)], 900_000_000);
    }
}

#[test]
fn a_reused_id_is_a_new_session_with_or_without_its_start() {
    counts_in_any_order(&[start(0), update(300, 300, 700), start(400), update(700, 300, 50)], 750);
    counts_in_any_order(&[start(0), update(300, 300, 700), update(900, 600, 800)], 1500);
    let quick = [start(0), update(1, 1, 700), start(2), update(3, 1, 50)];
    assert_eq!(Feed::radius().read(&quick).sum().up_bytes, 750);
    let ageless = |second, up| request("Interim-Update", second, &format!(r#","Acct-Input-Octets":{up}"#));
    assert_eq!(Feed::radius().read(&[start(0), ageless(300, 700), start(400), ageless(700, 50)]).sum().up_bytes, 750);
}

#[test]
fn a_clock_that_drifts_or_a_start_sent_again_makes_no_new_session() {
    let lines = [start(10), start(15), update(311, 300, 100), update(609, 600, 200), update(970, 900, 300)];
    counts_in_any_order(&lines, 300);
}

#[test]
fn wraps_are_undone_where_there_are_no_gigawords() {
    let totals = [3_000_000_000, 4_800_000_000, 7_800_000_000, 9_000_000_000];
    let lines: Vec<_> = (1..).zip(totals).map(|(n, total)| update(n * 300, n * 300, total % GIB4)).collect();
    counts_in_any_order(&lines, 9_000_000_000);
    counts_in_any_order(&[update(300, 300, 900), update(600, 600, 850)], 900);
}

#[test]
fn a_long_session_keeps_its_wraps_and_little_else() {
    let mut lines: Vec<_> = (1..=500).map(|n| update(n * 300, n * 300, n as u64 * 700_000_001 % GIB4)).collect();
    lines.chunks_mut(10).for_each(|near| fastrand::Rng::with_seed(2).shuffle(near));
    let mut feed = Feed::radius();
    assert_eq!(feed.read(&lines).read(&lines).sum().up_bytes, 500 * 700_000_001);
    assert!(postcard::to_stdvec(&feed.memory).unwrap().len() < 1000);
}

#[test]
fn gigawords_may_be_left_out_while_they_are_zero() {
    let last = stop(900, 900, r#","Acct-Input-Octets":5,"Acct-Input-Gigawords":2"#);
    counts_in_any_order(&[start(0), update(300, 300, 3_000_000_000), last], 2 * GIB4 + 5);
}

#[test]
fn increments_are_booked_at_report_time() {
    let mut feed = Feed::radius();
    let booked = feed.read(&[start(0), update(300, 300, 10), update(900, 900, 12)]).records.iter();
    let booked: Vec<_> = booked.map(|record| (record.time - T0, record.usage.up_bytes)).collect();
    assert_eq!(booked, [(0, 0), (300_000, 10), (900_000, 2)]);
}

#[test]
fn a_reversed_nas_swaps_input_and_output() {
    let counters =
        r#","NAS-IP-Address":"192.0.2.9","Acct-Input-Octets":900,"Acct-Output-Octets":100,"Acct-Input-Packets":9"#;
    let expected = Usage { up_bytes: 100, down_bytes: 900, up_packets: 0, down_packets: 9, records: 1 };
    assert_eq!(Feed::radius().read(&[stop(60, 60, counters)]).sum(), expected);
}

#[test]
fn an_old_session_without_a_start_counts_from_its_first_reading() {
    counts_in_any_order(&[update(0, 60, 5000), update(300, 360, 5100), update(600, 660, 5300)], 300);
    counts_in_any_order(&[update(0, 60, 0), update(300, 360, 100)], 100);
    counts_in_any_order(&[update(2 * WEEK, WEEK + 1, 5000), update(2 * WEEK + 9, WEEK + 10, 5100)], 100);
    counts_in_any_order(&[update(300, 300, 5000)], 5000);
}

#[test]
fn an_origin_that_is_learned_late_gives_the_same_sums() {
    let mut feed = Feed::new("layout = 'freeradius'\ntimezone = 'UTC'");
    assert_eq!(feed.read(&[update(300, 200, 5000), update(600, 500, 5100)]).sum().up_bytes, 100);
    feed.apply(Recall::Origin(T0));
    assert_eq!((feed.sum().up_bytes, feed.sum().records, feed.records[2].time), (5100, 2, T0 + 300_000));
}

#[test]
fn a_forgotten_session_is_not_counted_again() {
    let mut feed = Feed::radius();
    feed.read(&[start(0), update(300, 300, 700)]).forget(300).forget(WEEK + 300);
    assert_eq!(feed.memory.entries(), 1);
    assert_eq!(feed.forget(WEEK + 301).memory.entries(), 0);
    assert_eq!(feed.read(&[update(300, 300, 700)]).sum().up_bytes, 700);
}

#[test]
fn a_copy_is_skipped_for_as_long_as_it_is_remembered() {
    let line = |phone, id| format!(r#"{{"ts":{T0},"phone":"{phone}","id":{id},"up_bytes":1,"down_bytes":0}}"#);
    let mut feed = Feed::new("dedup = { by = ['id'], within = '10m' }");
    feed.read(&[line("A", 1), line("A", 2), line("B", 1), line("A", 1)]);
    assert_eq!((feed.counts.counted, feed.counts.skipped(), feed.memory.entries()), (3, 1, 3));
    // The records were an hour late, and are remembered from when they came.
    assert_eq!(feed.forget(3600).forget(4200).read(&[line("B", 1)]).sum().up_bytes, 3);
    assert_eq!(feed.forget(4201).memory.entries(), 0);
}

#[test]
fn a_flow_between_two_subscribers_is_one_record_and_so_is_its_copy() {
    let mut feed = Feed::new("columns = 'src dst bytes'\nflows.networks = ['10.0.0.0/8']\ndedup.by = []");
    feed.read(&["10.0.0.1 10.0.0.2 5", "10.0.0.1 10.0.0.2 5"]);
    assert_eq!((feed.counts.counted, feed.counts.skipped(), feed.sum().total_bytes()), (1, 1, 10));
}
