//! RADIUS reports and copies of records through the parser and a memory.

use super::*;
use crate::engine::Counts;
use crate::format::{Storable, encode};
use crate::record::{InputSpec, Mapping, Parser, Record, Rejected, Sink, Skip, Usage};

const T0: Millis = 1_772_323_200_000;
const WEEK: i64 = 7 * 86_400;
const GIB4: u64 = 1 << 32;
const RADIUS: &str = "layout = 'freeradius'\ntimezone = 'UTC'\nradius.reversed = ['192.0.2.9', 'ap-7']\n";

struct Feed {
    parser: Parser,
    retention: Retention,
    memory: Memory,
    counts: Counts,
    /// By time.
    booked: BTreeMap<Millis, Usage>,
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
        let (memory, counts, booked) = Default::default();
        Self { parser: Parser::new(&mapping), retention: mapping.retention().unwrap(), memory, counts, booked }
    }

    /// Its NAS, which has no name, was first heard at second 0.
    fn radius() -> Self {
        let mut feed = Self::new(RADIUS);
        feed.set_origin(0);
        feed
    }

    fn set_origin(&mut self, second: i64) {
        let origin = NasOrigin { since: T0 + second * 1000, sends_only_stops: false };
        let nases = ["", "192.0.2.9"].map(|name| (xxhash_rust::xxh3::xxh3_64(name.as_bytes()), origin));
        self.apply(Recall::Origins(nases.into()));
    }

    fn image(&self) -> Vec<u8> {
        let mut image = Vec::new();
        encode(&self.memory.clone().store(), &mut image);
        image
    }

    /// Goes through a stored image each time, as if there were a restart between any two records.
    fn apply(&mut self, recall: Recall) -> &mut Self {
        let mut settled = Settled::default();
        self.memory = Memory::restore(postcard::from_bytes(&self.image()).unwrap());
        self.memory.apply(&recall, &mut settled);
        settled.count(&mut self.counts);
        settled.records.iter().for_each(|record| self.booked.entry(record.time).or_default().add(&record.usage));
        for booking in settled.bookings {
            let sum = self.booked.entry(booking.time).or_default();
            sum.add(&booking.added);
            sum.subtract(&booking.taken_back);
        }
        self
    }

    fn read(&mut self, lines: &[impl AsRef<str>]) -> &mut Self {
        for line in lines {
            let mut readings = Vec::new();
            self.parser.message(Some(line.as_ref().as_bytes()), T0 + 1000 * WEEK * 100, &mut readings);
            self.apply(Recall::Settle { readings, retention: self.retention }).apply(Recall::Release(Millis::MAX));
        }
        self
    }

    fn forget(&mut self, second: i64) -> &mut Self {
        self.apply(Recall::Forget { watermark: T0 + second * 1000, retention: self.retention, is_backlog: false })
    }

    fn sum(&self) -> Usage {
        self.booked.values().fold(Usage::default(), |mut sum, usage| (sum.add(usage), sum).1)
    }

    /// Each second with its up bytes.
    fn by_second(&self) -> Vec<(i64, u64)> {
        self.booked.iter().map(|(time, usage)| ((time - T0) / 1000, usage.up_bytes)).collect()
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

fn up(bytes: u64) -> String {
    format!(r#","Acct-Input-Octets":{bytes}"#)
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
    counts_in_any_order(&[start(0), update(600, 600, 700), update(1000, 300, 50)], 750);
    counts_in_any_order(&[start(0), update(600, 600, 700), update(1000, 300, 800)], 1500);
    counts_in_any_order(&[start(0), stop(300, 300, &up(700)), update(900, 600, 800)], 1500);
    counts_in_any_order(&[start(0), update(1, 1, 700), start(2), update(3, 1, 50)], 750);
    let ageless = |second, up| request("Interim-Update", second, &format!(r#","Acct-Input-Octets":{up}"#));
    counts_in_any_order(&[start(0), ageless(300, 700), start(400), ageless(700, 50)], 750);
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
fn a_fall_is_a_wrap_only_where_packets_gigawords_and_the_last_reading_allow_it() {
    let with = |second, bytes: u64, more: &str| update(second, second, bytes).replace('}', &format!("{more}}}"));
    let packets = |count: u64| format!(r#","Acct-Input-Packets":{count}"#);
    let fall = |from, before: &str, to, after: &str| [start(0), with(300, from, before), with(600, to, after)];
    let (high, low, gigawords) = (4_000_000_000, 50_000_000, r#","Acct-Input-Gigawords":0"#);
    counts_in_any_order(&fall(high, "", 1000, ""), GIB4 + 1000);
    counts_in_any_order(&fall(high, &packets(3_000_000), 1000, &packets(3_200_000)), GIB4 + 1000);
    counts_in_any_order(&fall(low, &packets(50_000), 1000, &packets(3_200_000)), GIB4 + 1000);
    counts_in_any_order(&fall(high, &packets(3_000_000), 1000, &packets(5)), high + 1000);
    counts_in_any_order(&fall(high, gigawords, 1000, gigawords), high + 1000);
    counts_in_any_order(&fall(low, &packets(50_000), 1000, &packets(60_000)), low + 1000);
    counts_in_any_order(&fall(low, "", 1000, ""), low + 1000);
}

#[test]
fn what_stays_ambiguous_gets_the_lower_bill_and_is_counted() {
    let jump = [start(0), update(300, 300, 700), update(900, 600, 800)];
    let second_stop = [start(0), stop(300, 300, &up(700)), stop(305, 305, &up(800))];
    let slip = [start(0), update(300, 300, 800), stop(400, 400, &up(790))];
    for lines in [jump, second_stop, slip] {
        counts_in_any_order(&lines, 800);
        assert_eq!(Feed::radius().read(&lines).counts.ambiguous_reports, 1, "{lines:?}");
    }
    assert_eq!(
        Feed::radius().read(&[start(0), update(300, 300, 7), stop(301, 301, &up(8))]).counts.ambiguous_reports,
        0
    );
}

#[test]
fn updates_in_the_second_of_their_start_belong_to_it() {
    let earlier = [start(-100), stop(0, 100, &up(5000))];
    counts_in_any_order(
        &[&earlier[..], &[start(0), update(0, 0, 70), update(0, 0, 90), update(1, 1, 100)]].concat(),
        5100,
    );
}

#[test]
fn a_hand_over_that_carries_the_counters_along_is_one_run() {
    let again = request("Start", 300, &up(700));
    counts_in_any_order(&[start(0), stop(300, 300, &up(700)), again, update(600, 600, 800)], 800);
}

#[test]
fn an_update_that_is_dated_on_arrival_after_the_stop_adds_nothing() {
    let first = [start(0), update(60, 60, 700), stop(100, 100, &up(800))];
    counts_in_any_order(&[&first[..], &[update(900, 60, 700), stop(950, 100, &up(800))]].concat(), 800);
    counts_in_any_order(&[start(0), stop(100, 100, &up(800)), update(130, 60, 700)], 800);
}

#[test]
fn a_long_session_is_thinned_to_the_edges_of_its_days_and_still_knows_its_reports() {
    let lines: Vec<_> = (1..=1000).map(|n| update(n * 300, n * 300, n as u64 * 1000)).collect();
    let (late, days) = (lines[287].clone(), Recall::Thin(vec![Shape::tumbling(86_400_000)]));
    let mut feed = Feed::radius();
    feed.read(&[start(0)]).read(&lines[..287]).read(&lines[288..]).apply(days);
    assert!(feed.image().len() < 500, "{}", feed.image().len());
    let booked = feed.read(&lines[100..200]).read(&[late]).by_second();
    assert!(booked[1..].iter().all(|(_, bytes)| *bytes == 1000) && booked.len() == 1001);
}

#[test]
fn reports_far_behind_a_thinned_session_are_dropped_without_changing_its_sum() {
    let lines: Vec<_> = (1..=40).map(|n| update(n * 43_200, n * 43_200, n as u64 * 700_000_001 % GIB4)).collect();
    let mut feed = Feed::radius();
    feed.read(&lines[..39]).apply(Recall::Thin(Vec::new()));
    assert!(feed.memory.entries() <= 16);
    assert_eq!(feed.read(&lines).sum().up_bytes, 40 * 700_000_001);
}

#[test]
fn gigawords_may_be_left_out_while_they_are_zero() {
    let last = stop(900, 900, r#","Acct-Input-Octets":5,"Acct-Input-Gigawords":2"#);
    counts_in_any_order(&[start(0), update(300, 300, 3_000_000_000), last], 2 * GIB4 + 5);
}

#[test]
fn increments_are_booked_at_report_time() {
    let lines = [update(900, 900, 12), start(0), update(300, 300, 10)];
    assert_eq!(Feed::radius().read(&lines).by_second(), [(0, 0), (300, 10), (900, 2)]);
}

#[test]
fn a_reversed_nas_swaps_input_and_output() {
    let counters =
        r#","NAS-IP-Address":"192.0.2.9","Acct-Input-Octets":900,"Acct-Output-Octets":100,"Acct-Input-Packets":9"#;
    let expected = Usage { up_bytes: 100, down_bytes: 900, up_packets: 0, down_packets: 9, records: 1 };
    assert_eq!(Feed::radius().read(&[stop(60, 60, counters)]).sum(), expected);
    let by_name = counters.replace(r#""NAS-IP-Address":"192.0.2.9""#, r#""NAS-Identifier":"ap-7""#);
    let start = request("Start", 0, r#","NAS-Identifier":"ap-7""#);
    assert_eq!(Feed::radius().read(&[start, stop(60, 60, &by_name)]).sum(), Usage { records: 2, ..expected });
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
    feed.set_origin(0);
    assert_eq!((feed.by_second(), feed.sum().records), (vec![(300, 5000), (600, 100)], 2));
}

#[test]
fn one_or_two_stale_reports_do_not_decide_where_counting_begins() {
    let since = |times: &[Millis]| {
        let mut sightings = Sightings::default();
        times.iter().rev().for_each(|minute| sightings.note(minute * 60_000, None));
        sightings.origin().since / 60_000
    };
    assert_eq!([&[0, 5, 9, 90][..], &[0, 500, 505, 510], &[0, 5, 500, 505], &[0, 500]].map(since), [0, 500, 500, 500]);
}

#[test]
fn what_was_used_before_counting_began_is_named_or_counted_with_from_zero() {
    let lines = [update(0, 60, 5000), update(300, 360, 5100)];
    assert_eq!(Feed::radius().read(&lines).counts.left_out_bytes, 5000);
    let mut feed = Feed::new(&format!("{RADIUS}radius.from_zero = true"));
    assert_eq!((feed.read(&lines).sum().up_bytes, feed.counts.left_out_bytes), (5100, 0));
    assert_eq!(feed.forget(300).forget(WEEK + 301).read(&[update(2 * WEEK, 2 * WEEK + 60, 6000)]).sum().up_bytes, 5100);
}

#[test]
fn a_start_waits_for_its_stop_for_months() {
    let mut feed = Feed::radius();
    feed.read(&[start(0)]).forget(0).forget(20 * WEEK);
    assert_eq!(feed.read(&[stop(21 * WEEK, 21 * WEEK, &up(700))]).sum().up_bytes, 700);
}

#[test]
fn a_forgotten_session_is_not_counted_again() {
    let mut feed = Feed::radius();
    feed.read(&[start(0), update(300, 300, 700)]).forget(300).forget(WEEK + 300);
    assert_eq!(feed.memory.entries(), 2);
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
