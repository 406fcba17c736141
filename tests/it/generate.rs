//! `flowtally generate`.

use crate::sum::Desk;
use crate::support::*;

const SPAN: &str = "--records 2000 --start 2026-03-01 --span 10m";

fn generate(flags: &str) -> String {
    Desk::new().sh(&format!("flowtally generate {flags}")).succeeds().stdout
}

fn times(records: &str) -> Vec<i64> {
    records
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["ts"].as_i64().unwrap())
        .collect()
}

#[test]
fn a_seed_gives_the_same_bytes_and_another_gives_others() {
    assert!(generate(SPAN) == generate(SPAN));
    assert!(generate(SPAN) != generate(&format!("{SPAN} --seed 2")));
}

#[test]
fn times_fill_the_span_and_are_out_of_order_by_at_most_the_disorder() {
    let (times, start) = (times(&generate(SPAN)), at("2026-03-01T00:00:00Z"));
    assert_eq!(times.len(), 2000);
    assert!(times.iter().all(|time| (start..start + 10 * MINUTE).contains(time)) && times[1999] > start + 9 * MINUTE);
    let worst = times.windows(2).map(|pair| pair[0] - pair[1]).max().unwrap();
    assert!((1..=2 * SECOND).contains(&worst), "{worst}");
}

#[test]
fn every_plain_layout_is_recognised_and_holds_the_same_traffic() {
    let sums = ["json", "access-log", "phone-data", "counters", "simple"].map(|layout| {
        let call =
            format!("flowtally generate {SPAN} --layout {layout} | flowtally sum --fields subscriber,total_bytes");
        Desk::new().sh(&call).succeeds().says(&[&format!("as {layout}"), "2000 records"]).stdout
    });
    assert!(sums.iter().all(|other| *other == sums[0]));
}

#[test]
fn every_feed_is_read_by_its_layout() {
    let flows = "[input.flows]\nnetworks = ['100.64.0.0/10']";
    for (layout, more) in [("freeradius", ""), ("goflow2", flows), ("pmacct", flows)] {
        let desk = Desk::new().with("c.toml", format!("[input]\nlayout = '{layout}'\ntimezone = 'UTC'\n{more}"));
        let call = format!("flowtally generate {SPAN} --layout {layout} | flowtally sum -c c.toml --window 1h");
        desk.sh(&call).succeeds().says(&["2000 records"]);
    }
}

#[test]
fn a_rate_holds_records_back_and_dates_them_now() {
    let before = now();
    let times = times(&generate("--rate 100 --records 31 --disorder 0s"));
    assert!(times[0] >= before && times[30] >= before + 299 && times[30] <= now(), "{times:?}");
}

#[test]
fn a_topic_gets_the_same_records_on_every_partition() {
    let (kafka, topic) = (Kafka::shared(), unique("generate"));
    generate(&format!("{SPAN} -b {} -t {topic} --partitions 3", kafka.brokers));
    let mut sent: Vec<_> = kafka.read(&topic).iter().map(Message::text).collect();
    let mut printed: Vec<_> = generate(SPAN).lines().map(String::from).collect();
    sent.sort();
    printed.sort();
    assert!(sent == printed);
    assert_eq!(kafka.offsets(&topic).iter().filter(|(_, end)| *end > 0).count(), 3);
}

#[test]
fn the_layouts_of_tables_are_refused_with_one_to_use() {
    for layout in ["radacct", "zeek", "nfdump"] {
        let finished = Desk::new().sh(&format!("flowtally generate -n 1 --layout {layout}")).exits(2);
        assert_eq!(finished.says(&[&format!("cannot write {layout}"), "--layout goflow2"]).stdout, "");
    }
}
