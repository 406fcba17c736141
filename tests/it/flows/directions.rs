//! What pmacct leaves open: a direction that it does not report, and whether it has scaled its counters.

use super::{NETWORKS, wait_for_health};
use crate::support::*;

const UP: &str = r#"{"event_type": "purge", "ip_src": "100.64.0.9", "packets": 2, "bytes": 120}"#;
const DOWN: &str = r#"{"event_type": "purge", "ip_dst": "100.64.0.9", "packets": 3, "bytes": 900}"#;

fn pmacct(settings: &str) -> Job {
    Job::new(1).with(&format!("input.layout = 'pmacct'\ninput.timezone = 'UTC'\n{NETWORKS}{settings}"))
}

fn sum(job: &Job, lines: &[&str]) -> Finished {
    let dated = lines.iter().map(|line| line.replace('{', r#"{"stamp_inserted": "1714989600", "#) + "\n");
    std::fs::write(job.folder.path().join("flows.json"), dated.collect::<String>()).unwrap();
    job.call(&["sum", "flows.json"])
}

#[test]
fn check_sum_and_health_name_an_absent_direction_until_it_comes() {
    for (first, second, absent) in [(UP, DOWN, "every download is 0"), (DOWN, UP, "every upload is 0")] {
        let job = pmacct("");
        job.kafka.produce(&job.input, [first; 3]);
        let checked = job.call(&["check"]).succeeds().stdout;
        assert!(checked.contains("! directions") && checked.contains(absent), "{checked}");
        sum(&job, &[first]).succeeds().says(&[absent, "src_host", "dst_host"]);
        let service = job.start(&[]);
        service.wait_ready();
        wait_for_health(&service, "warning", absent);

        job.kafka.produce(&job.input, [second; 200]);
        wait_for_health(&service, "ok", "up to date");
        assert!(!job.call(&["check"]).succeeds().stdout.contains("directions"));
        assert!(!sum(&job, &[first, second]).succeeds().stderr.contains("absent"));
    }
}

#[test]
fn flows_with_both_ends_that_happen_to_go_one_way_are_no_warning() {
    let both = UP.replace('{', r#"{"ip_dst": "192.0.2.1", "#);
    assert!(!sum(&pmacct(""), &[&both]).succeeds().stderr.contains("absent"));
}

#[test]
fn sampled_records_are_counted_only_once_the_config_says_how() {
    let sampled = UP.replace('{', r#"{"sampling_rate": 100, "#);
    let job = pmacct("");
    job.kafka.produce(&job.input, [&sampled; 100]);
    assert!(job.call(&["check"]).exits(1).stdout.contains("`scaled = true`"));
    sum(&job, &[&sampled]).exits(1).says(&["`scaled = true`"]);
    job.start(&["--until-end"]).wait().exits(1).says(&["were all rejected"]);
    for (scaled, bytes) in [(true, 120), (false, 12_000)] {
        let job = pmacct(&format!("input.flows.scaled = {scaled}"));
        job.kafka.produce(&job.input, [&sampled]);
        job.finish();
        assert_eq!(job.totals()["100.64.0.9"].up_bytes, bytes);
    }
}
