//! What a scrape holds.

use std::fs::{self, File};
use std::process::Command;

use super::{AWKWARD_NAMES, LONG_WINDOW, counting, wait_counted};
use crate::support::*;

fn series(service: &Service, name: &str) -> Vec<String> {
    service.get("/metrics").1.lines().filter(|line| line.starts_with(name)).map(String::from).collect()
}

#[test]
fn metrics_are_exact_clean_under_promtool_and_all_in_the_docs() {
    let job = Job::new(1).with(&format!(
        "groups.china = ['+86']\n{LONG_WINDOW}\n[[alert]]\nname = 'heavy'\nwindow = 'long'\nabove = '5 B'"
    ));
    let records = AWKWARD_NAMES.map(|name| Record::new(name, now(), 5));
    let service = counting(&job, &records);
    job.kafka.produce(&job.input, ["{bad"]);
    service.wait_until("the reject", || service.metric("flowtally_rejected_records_total", &[]) == 1.0);
    service.wait_until("no lag", || service.metric("flowtally_lag_records", &[]) == 0.0);

    let (_, page) = service.get("/metrics");
    for line in [
        r#"flowtally_records_total{outcome="rejected"} 1"#,
        r#"flowtally_records_total{outcome="skipped"} 0"#,
        r#"flowtally_traffic_bytes_total{direction="up"} 30"#,
        r#"flowtally_subscribers 6"#,
        r#"flowtally_window_bytes{window="long",state="open",direction="up"} 30"#,
        r#"flowtally_window_bytes{window="long",state="closed",direction="up"} 0"#,
        r#"flowtally_group_bytes{window="long",state="open",group="china"} 5"#,
        r#"flowtally_top_bytes{window="long",state="open",subscriber="a\"\\b"} 5"#,
        r#"flowtally_alert_subscribers{alert="heavy"} 6"#,
        r#"flowtally_alerts_total{alert="heavy"} 6"#,
        r#"flowtally_alert_value{alert="heavy",subscriber="=1+1"} 5"#,
        &format!(r#"flowtally_lag_records{{topic="{}",partition="0"}} 0"#, job.input),
    ] {
        assert!(page.lines().any(|ours| ours == line), "no {line} in:\n{page}");
    }
    assert!(service.metric("process_resident_memory_bytes", &[]) > 0.0);

    let file = job.folder.path().join("metrics");
    fs::write(&file, &page).unwrap();
    run(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(file).unwrap())).succeeds();
    let docs = include_str!("../../../docs/monitoring.md");
    for name in page.lines().filter_map(|line| line.strip_prefix("# TYPE flowtally_")?.split(' ').next()) {
        assert!(docs.contains(&format!("| `flowtally_{name}`")), "docs/monitoring.md lacks flowtally_{name}");
    }
}

#[test]
fn a_new_leader_replaces_the_old_one_in_the_next_scrape() {
    let job = Job::new(1).with(&format!("{LONG_WINDOW}\ntop = 1"));
    let service = counting(&job, &[Record::new("A", now(), 10), Record::new("B", now(), 6)]);
    assert_eq!(
        series(&service, "flowtally_top_bytes"),
        [r#"flowtally_top_bytes{window="long",state="open",subscriber="A"} 10"#]
    );
    job.produce(&[Record::new("B", now(), 6)]);
    wait_counted(&service, 3);
    assert_eq!(
        series(&service, "flowtally_top_bytes"),
        [r#"flowtally_top_bytes{window="long",state="open",subscriber="B"} 12"#]
    );
}

#[test]
fn counters_start_again_with_the_process_and_gauges_do_not() {
    let job = Job::new(1).with(LONG_WINDOW);
    counting(&job, &[Record::new("A", now(), 10)]).stop();
    let service = job.start(&[]);
    service.wait_ready();
    assert_eq!(service.metric("flowtally_traffic_bytes_total", &[]), 0.0);
    assert_eq!(service.metric("flowtally_window_bytes", &[]), 10.0);
}

#[test]
fn when_traffic_stops_the_window_gauges_fall_to_zero_and_a_heavy_user_is_still_named() {
    let job = Job::new(1).with(
        "time = { grace = '1s', idle = '1s' }\n[[window]]\nsize = '4s'\n[[alert]]\nname = 'heavy'\nwindow = '4s'\nabove = '9 B'",
    );
    let service = job.start(&[]);
    service.wait_ready();
    job.produce(&[Record::new("A", now(), 90)]);
    let closed = || service.metric("flowtally_window_bytes", &[r#"state="closed""#]);
    service.wait_until("the window to close", || closed() == 90.0);
    service.wait_until("an empty window to follow", || closed() == 0.0);
    assert_eq!(service.metric("flowtally_window_bytes", &[]), 0.0);
    assert_eq!(series(&service, "flowtally_top_bytes"), [""; 0]);
    assert_eq!(service.metric("flowtally_alert_subscribers", &[]), 0.0);
    assert_eq!(
        series(&service, "flowtally_alert_value"),
        [r#"flowtally_alert_value{alert="heavy",subscriber="A"} 90"#]
    );
}

#[test]
fn a_million_subscribers_and_ever_new_leaders_stay_within_the_stated_number_of_series() {
    let job = Job::new(4).with(&format!("{LONG_WINDOW}\n[[alert]]\nname = 'heavy'\nwindow = 'long'\nabove = '1 kB'"));
    let service = job.start(&[]);
    let (shares, partitions, windows, places, alerts) = (1, 4, 1, 10, 1);
    let bound = 52 + shares + partitions + windows * (9 + 2 * places) + alerts * 103;
    for round in 0..4 {
        let bytes = |n: u64| if n.is_multiple_of(1000) { 1000 + n } else { 1 };
        let numbers = round * 250_000..(round + 1) * 250_000;
        job.produce(&numbers.map(|n| Record::new(&format!("137{n:08}"), now(), bytes(n))).collect::<Vec<_>>());
        wait_counted(&service, (round as usize + 1) * 250_000);
        let leaders = series(&service, "flowtally_top_bytes");
        assert!(leaders.len() == 10 && leaders[0].contains(&format!("137{:08}", round * 250_000 + 249_000)));
        assert_eq!(series(&service, "flowtally_alert_value").len(), 100);
        assert_eq!(service.metric("flowtally_alert_unnamed_subscribers", &[]), (round * 250 + 150) as f64);
        assert!(series(&service, "flowtally_").len() + series(&service, "process_").len() <= bound);
    }
}
