//! Bad, missing, cut and changed files.

use super::{TABLE, age, totals, write};
use crate::support::*;

const WHOLE: &str = "match,subscriber\nother,B\nsim,cust123\n";

fn count(job: &Job, service: &Service, bytes: u64) {
    job.produce(&[Record::new("sim", at("10:00:00"), bytes)]);
    job.wait_committed(service);
}

fn wait_for_health(service: &Service, level: &str, phrase: &str) {
    service.wait_until(phrase, || {
        let Some((200, status)) = http_get(&service.url("/api/v1/status")) else { return false };
        let health = &serde_json::from_str::<serde_json::Value>(&status).unwrap()["health"];
        health["level"] == level && health["text"].as_str().unwrap().contains(phrase)
    });
    assert_eq!(service.metric("flowtally_subscriber_table_stale", &[]), f64::from(level != "ok"));
}

#[test]
fn a_stalled_copy_is_not_taken() {
    let job = Job::new(1).with(TABLE);
    write(&job, WHOLE);
    let service = job.start(&[]);
    count(&job, &service, 1);
    for (cut, sign) in [(WHOLE.len() - 2, "no line break"), (17, "no rows"), (25, "has 1 row where it had 2")] {
        write(&job, &WHOLE[..cut]);
        service.wait_for_log(sign);
        wait_for_health(&service, "warning", sign);
        count(&job, &service, 1);
    }
    write(&job, WHOLE);
    wait_for_health(&service, "ok", "up to date");
    assert_eq!(totals(&job), "cust123 4");
}

#[test]
fn a_file_that_looks_cut_is_taken_once_it_has_stood_still() {
    let job = Job::new(1).with(TABLE);
    write(&job, WHOLE);
    let service = job.start(&[]);
    count(&job, &service, 1);
    write(&job, "match,subscriber\nsim,C");
    service.wait_for_log("stood still for a minute");
    age(&job, 57);
    service.wait_until("the new table", || service.log().matches("reading 1 partition").count() > 1);
    count(&job, &service, 20);
    assert_eq!(totals(&job), "C 20, cust123 1");
}

#[test]
fn a_service_that_starts_without_a_good_table_waits_for_one() {
    let job = Job::new(1).with(TABLE);
    job.produce(&[Record::new("sim", at("10:00:00"), 5)]);
    let service = job.start(&[]);
    wait_for_health(&service, "error", "cannot read");
    write(&job, "match,subscriber\nsim,A\nsim,B\n");
    service.wait_for_log("line 3");
    wait_for_health(&service, "error", "line 3");
    assert_eq!((service.get("/-/ready").0, job.committed()), (503, 0));
    write(&job, WHOLE);
    job.wait_committed(&service);
    wait_for_health(&service, "ok", "up to date");
    assert_eq!(totals(&job), "cust123 5");
}

#[test]
fn a_restart_does_not_take_a_file_that_has_just_lost_many_rows() {
    let job = Job::new(1).with(TABLE);
    write(&job, WHOLE);
    job.catch_up();
    job.produce(&[Record::new("sim", at("10:00:00"), 5)]);
    write(&job, "match,subscriber\nother,B\n");
    let service = job.start(&[]);
    wait_for_health(&service, "error", "has 1 row where it had 2");
    write(&job, WHOLE);
    job.wait_committed(&service);
    service.stop();

    write(&job, "match,subscriber\nsim,C\n");
    age(&job, 57);
    job.produce(&[Record::new("sim", at("10:00:00"), 20)]);
    job.catch_up();
    assert_eq!(totals(&job), "C 20, cust123 5");
}

#[test]
fn a_service_that_waits_for_a_table_can_be_stopped() {
    let job = Job::new(1).with(TABLE);
    let service = job.start(&[]);
    service.wait_for_log("Waiting for a good subscriber table");
    service.stop().succeeds();
}

#[test]
fn commands_that_end_refuse_a_bad_table() {
    let job = Job::new(1).with(TABLE);
    write(&job, "match,customer\nsim,A\n");
    for command in [&["run", "--until-end"][..], &["check", "--offline"], &["sum"], &["totals"]] {
        job.call(command).exits(2).says(&["subscribers.csv, line 1", "no column `subscriber`"]);
    }
}

#[test]
fn a_run_that_is_to_end_waits_out_a_file_that_looks_cut() {
    let job = Job::new(1).with(TABLE);
    write(&job, WHOLE);
    job.catch_up();
    job.produce(&[Record::new("sim", at("10:00:00"), 5)]);
    write(&job, &WHOLE[..WHOLE.len() - 2]);
    let run = job.start(&["--until-end"]);
    run.wait_for_log("no line break");
    write(&job, WHOLE.trim_end());
    run.wait_for_log("reading 1 partition");
    run.wait().succeeds();
    assert_eq!(totals(&job), "cust123 5");
}

#[test]
fn a_first_or_unchanged_table_needs_no_last_line_break() {
    let job = Job::new(1).with(TABLE);
    for _ in 0..2 {
        write(&job, WHOLE.trim_end());
        let service = job.start(&[]);
        count(&job, &service, 5);
        assert!(!service.log().contains("no line break"), "{}", service.log());
        service.stop().succeeds();
    }
    assert_eq!(totals(&job), "cust123 10");
}

#[test]
fn a_new_table_does_not_wait_for_the_next_commit() {
    let alert = "window = [{ size = 'month' }]\nalert = [{ name = 'quota', above = '100%' }]";
    let job = Job::new(1).with(&format!("{TABLE}{alert}\ncheckpoint.every = '1h'"));
    write(&job, "match,subscriber,quota\nsim,A,100\n");
    job.produce(&[Record::new("sim", at("10:00:00"), 5)]);
    job.catch_up();
    let service = job.start(&[]);
    service.wait_ready();
    write(&job, "match\n");
    wait_for_health(&service, "warning", "no column `subscriber`");
    write(&job, "match,subscriber,quota\nsim,A,5\n");
    assert_eq!(job.wait_for_rows(&service, "alert", 1)[0].subscriber, "A");
}

#[test]
fn a_lease_that_has_ended_is_not_billed() {
    let job = Job::new(1).with(TABLE);
    write(&job, &format!("match,subscriber,until\nsim,A,{}\n", at("11:00:00")));
    job.produce(&[Record::new("sim", at("11:00:00"), 70), Record::new("sim", at("10:59:59"), 5)]);
    job.catch_up();
    assert_eq!(totals(&job), "A 5, sim 70");
}
