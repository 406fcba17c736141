//! `alert` rows come while the window is open, and once.

use super::{BRISK, brief, record};
use crate::support::*;

const GB: u64 = 1_000_000_000;

fn monthly(above: &str) -> String {
    format!("{BRISK}[[window]]\nsize = 'month'\n[[alert]]\nname = 'heavy'\nwindow = 'month'\nabove = '{above}'\n")
}

/// Subscriber, threshold and value of each alert, sorted.
fn alerts(job: &Job) -> Vec<(String, u64, u64)> {
    let number = |row: &Row, field: &str| row.json[field].as_u64().unwrap();
    let rows = job.rows_of("alert");
    let mut alerts: Vec<_> =
        rows.iter().map(|r| (r.subscriber.clone(), number(r, "threshold"), number(r, "value"))).collect();
    alerts.sort();
    alerts
}

#[test]
fn a_threshold_crossed_over_a_kill_fires_once() {
    let job = Job::new(2).with(&monthly("10 GB"));
    let mut service = job.start(&[]);
    for (bytes, expected) in [(9 * GB, 0), (2 * GB, 1), (GB, 1)] {
        job.produce(&[record("A", "10:00:00", bytes)]);
        job.wait_committed(&service);
        assert_eq!(alerts(&job).len(), expected);
        service.kill();
        service = job.start(&[]);
    }
    service.kill();
    assert_eq!(job.rows_of("usage"), [], "the month is still open");
    job.finish();
    assert_eq!(alerts(&job), [("A".into(), 10 * GB, 11 * GB)]);
}

#[test]
fn a_changed_threshold_fires_for_those_over_it_and_for_nobody_twice() {
    let job = Job::new(1).with(&monthly("10 GB"));
    job.produce(&[record("A", "10:00:00", 12 * GB), record("B", "10:00:00", 7 * GB), record("C", "10:00:00", GB)]);
    for above in ["10 GB", "5 GB", "10 GB", "5 GB"] {
        job.configure(&monthly(above));
        job.catch_up();
    }
    let alerts = alerts(&job);
    assert!(alerts.contains(&("A".into(), 10 * GB, 12 * GB)) && alerts.contains(&("B".into(), 5 * GB, 7 * GB)));
    assert!(alerts.windows(2).all(|pair| pair[0] != pair[1]), "{alerts:?}");
    assert!(alerts.iter().all(|(_, threshold, value)| value >= threshold), "{alerts:?}");
}

#[test]
fn an_added_alert_sweeps_the_open_window() {
    let job = Job::new(1).with("[[window]]\nsize = 'month'");
    job.produce(&[record("A", "10:00:00", 12 * GB), record("B", "10:00:00", GB)]);
    job.catch_up();
    job.configure(&monthly("10 GB"));
    job.catch_up();
    job.catch_up();
    assert_eq!(alerts(&job), [("A".into(), 10 * GB, 12 * GB)]);
}

#[test]
fn each_window_has_its_own_alert_on_the_chosen_sum() {
    let job = Job::new(1).with("[[alert]]\nname = 'upload'\nwindow = '1m'\nabove = '1 KiB'\nof = 'up_bytes'");
    let mut download = record("B", "10:00:10", 1023);
    download.usage.down_bytes = GB;
    job.produce(&[record("A", "10:00:10", 1024), download, record("A", "10:01:10", 2000)]);
    job.finish();
    assert_eq!(brief(&job.rows(), "alert"), [(at("10:00:00"), "A", 0), (at("10:01:00"), "A", 0)]);
}

#[test]
fn a_hopping_alert_does_not_repeat_while_the_sum_stays_over() {
    let alert = "[[alert]]\nname = 'heavy'\nwindow = 'hop'\nabove = '100 B'";
    let job = Job::new(1).with(&format!("{BRISK}[[window]]\nname = 'hop'\nsize = '3m'\nevery = '1m'\n{alert}"));
    let service = job.start(&[]);
    // B moves the clock. A is over in the first minutes, falls silent, and comes back.
    for minute in 0..16 {
        let time = at("10:00:30") + minute * MINUTE;
        let mut records = vec![Record::new("B", time, 0); 31];
        records.extend(matches!(minute, 0..4 | 10..12).then(|| Record::new("A", time, 100)));
        job.produce(&records);
        job.wait_for_rows(&service, "summary", minute as usize);
    }
    service.stop();
    assert_eq!(alerts(&job).len(), 2, "{:?}", job.rows_of("alert"));
}
