//! A changed config loses nothing.

use std::collections::BTreeSet;

use super::{brief, five_minutes, record};
use crate::support::naive::{Window, totals};
use crate::support::*;

/// Counts one half of the records under each config, and publishes all. The change comes at 10:02:30.
fn across(before: &str, after: &str) -> (Vec<Record>, Vec<Record>, Vec<Row>) {
    let job = Job::new(2).with(before);
    let mut early = five_minutes(2000);
    let late = early.split_off(1000);
    job.produce(&early);
    job.catch_up();
    job.configure(after);
    job.produce(&late);
    job.finish();
    assert_eq!(job.totals(), totals(&[&early[..], &late].concat()));
    (early, late, job.rows())
}

const HOURLY: Window = Window::tumbling("1h", HOUR);

fn summary<'a>(rows: &'a [Row], window: &str) -> &'a Row {
    rows.iter().find(|row| row.kind == "summary" && row.window == window).unwrap()
}

#[test]
fn a_removed_window_counts_on_until_its_open_windows_end() {
    let (early, late, rows) = across("window = [{ size = '1m' }, { size = '1h' }]", "");
    let all = [early, late].concat();
    HOURLY.check(&rows, &all);
    Window::DEFAULT.check(&rows, &all);
}

#[test]
fn an_added_window_counts_from_then_on_and_is_marked_partial() {
    let (early, late, rows) = across("", "window = [{ size = '1m' }, { size = '1h' }]");
    HOURLY.check(&rows, &late);
    assert!(summary(&rows, "1h").is_partial());
    Window::DEFAULT.check(&rows, &[early, late].concat());
}

#[test]
fn a_redefined_window_finishes_in_its_old_size_and_goes_on_in_its_new_one() {
    let (early, late, rows) =
        across("window = [{ name = 'w', size = '1h' }]", "window = [{ name = 'w', size = '2m' }]");
    let (old, new): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.end - row.start == HOUR);
    Window::tumbling("w", HOUR).check(&old, &[&early[..], &late].concat());
    Window::tumbling("w", 2 * MINUTE).check(&new, &late);
}

#[test]
fn a_start_with_the_wrong_config_costs_a_month_neither_bytes_nor_its_alert() {
    let right = "window = [{ name = 'm', size = 'month' }]\nalert = [{ name = 'cap', window = 'm', above = 320 }]";
    let job = Job::new(1);
    for (config, bytes) in [(right, 1), ("", 20), (right, 300)] {
        job.configure(config);
        job.produce(&[record("A", "10:00:10", bytes)]);
        job.catch_up();
    }
    job.finish();
    let month: Vec<_> = job.rows().into_iter().filter(|row| row.window == "m").collect();
    assert_eq!(Vec::from_iter(brief(&month, "usage").iter().map(|row| row.2)), [321]);
    assert_eq!(brief(&month, "correction"), []);
    assert_eq!(month.iter().filter(|row| row.kind == "alert").count(), 1);
}

#[test]
fn a_new_top_length_grace_or_set_of_groups_leaves_an_open_window_whole() {
    let before = "groups.old = ['135']\n[[window]]\nsize = '1h'\ntop = 3";
    let (early, late, rows) =
        across(before, "time.grace = '1m'\ngroups.new = ['136']\n[[window]]\nsize = '1h'\ntop = 150");
    Window { top: 150, ..HOURLY }.check(&rows, &[early, late].concat());
    assert_eq!(brief(&rows, "correction"), []);
    let groups: BTreeSet<_> = rows.iter().filter_map(|row| row.json["group"].as_str()).collect();
    assert_eq!(groups, ["new", "other"].into());
}

#[test]
fn a_topic_that_is_added_removed_and_put_back_is_counted_once() {
    let job = Job::new(1);
    let extra = unique("extra");
    job.kafka.create_topic(&extra, 2, &[]);
    let both = format!("input.topics = ['{}', '{extra}']", job.input);
    let records = five_minutes(800);
    for (config, part) in ["", &both, "", &both].into_iter().zip(records.chunks(200)) {
        job.configure(config);
        job.produce(&part[..100]);
        job.kafka.produce(&extra, part[100..].iter().map(Record::json));
        job.catch_up();
    }
    job.finish_and_check(&records);
}

#[test]
fn a_changed_mapping_applies_from_the_next_record() {
    let job = Job::new(2);
    let records = five_minutes(200);
    job.produce(&records[..100]);
    job.catch_up();
    job.configure("input.fields.subscriber = 'msisdn'");
    job.kafka.produce(&job.input, records[100..].iter().map(|record| record.json().replace("phone", "msisdn")));
    job.finish_and_check(&records);
    assert_eq!(job.rejects(), []);
}
