//! Windows other than the default one, and groups.

use std::collections::BTreeMap;

use super::{BRISK, brief, five_minutes, record};
use crate::support::naive::{Window, add_up};
use crate::support::*;

/// The start, end and bytes of each `usage` row, for records of one subscriber.
fn spans(config: &str, records: &[(&str, u64)]) -> Vec<(i64, i64, u64)> {
    let job = Job::new(1).with(config);
    job.produce(&records.iter().map(|&(time, bytes)| record("A", time, bytes)).collect::<Vec<_>>());
    job.finish();
    let mut spans: Vec<_> = job.rows_of("usage").iter().map(|row| (row.start, row.end, row.usage.total())).collect();
    spans.sort_unstable();
    spans
}

#[test]
fn a_record_is_in_each_hopping_window_that_covers_it() {
    let base = at("10:00:00") / 7000 * 7000;
    let job = Job::new(1).with("[[window]]\nsize = '16s'\nevery = '7s'");
    job.produce(&[Record::new("A", base + 15 * SECOND, 1)]);
    job.finish();
    let rows = job.rows();
    assert_eq!(brief(&rows, "usage"), [0, 7, 14].map(|second| (base + second * SECOND, "A", 1)));
    assert!(rows.iter().all(|row| row.end - row.start == 16 * SECOND));
}

#[test]
fn tumbling_and_hopping_windows_are_all_exact_through_kills_and_late_records() {
    let windows = "window = [{ size = '1m' }, { size = '5m' }, { name = 'hop', size = '160s', every = '70s' }]";
    let job = Job::new(3).with(&format!("{BRISK}{windows}"));
    let feed = Feed::racing(&job, 1);
    for closed in [3, 10, 20] {
        let service = job.start(&[]);
        job.wait_for_rows(&service, "summary", closed);
        service.kill();
    }
    let mut records = feed.stop();
    records.push(record("late", "10:00:01", 1));
    job.produce(&records[records.len() - 1..]);
    let rows = job.finish_and_check(&records);
    Window::tumbling("5m", 5 * MINUTE).check(&rows, &records);
    Window::hopping("hop", 160 * SECOND, 70 * SECOND).check(&rows, &records);
}

#[test]
fn days_turn_at_midnight_in_their_zone() {
    assert_eq!(
        spans("[[window]]\nsize = 'day'\ntimezone = 'Asia/Shanghai'", &[("15:59:59", 1), ("16:00:00", 2)]),
        [(at("16:00:00") - DAY, at("16:00:00"), 1), (at("16:00:00"), at("16:00:00") + DAY, 2)]
    );
}

#[test]
fn the_day_that_clocks_go_back_has_25_hours() {
    let records = [("2024-10-26T22:00:00Z", 1), ("2024-10-27T22:59:59Z", 2)];
    assert_eq!(
        spans("input.timezone = 'Europe/Berlin'\n[[window]]\nsize = 'day'", &records),
        [(at(records[0].0), at(records[0].0) + 25 * HOUR, 3)]
    );
}

#[test]
fn weeks_begin_on_monday() {
    let monday = at("00:00:00");
    assert_eq!(
        spans("[[window]]\nsize = 'week'", &[("2024-05-05T23:59:59Z", 1), ("00:00:00", 2)]),
        [(monday - 7 * DAY, monday, 1), (monday, monday + 7 * DAY, 2)]
    );
}

#[test]
fn a_month_from_the_31st_begins_on_the_last_day_of_february() {
    let [january, february, march] = ["01-31", "02-29", "03-31"].map(|day| at(&format!("2024-{day}T00:00:00Z")));
    let records = [("2024-02-28T23:59:59Z", 1), ("2024-02-29T00:00:00Z", 2)];
    assert_eq!(
        spans("[[window]]\nsize = 'month'\nstarts_on = 31", &records),
        [(january, february, 1), (february, march, 2)]
    );
}

#[test]
fn groups_go_by_the_longest_prefix() {
    let job = Job::new(2).with("[groups]\nwide = ['135', '136']\nnarrow = ['136000000']");
    let records = five_minutes(3000);
    job.produce(&records);
    let rows = job.finish_and_check(&records);
    let group = |phone: &str| match (&phone[..3], &phone[..9]) {
        (_, "136000000") => "narrow",
        ("135" | "136", _) => "wide",
        _ => "other",
    };
    let groups = rows.iter().filter(|row| row.kind == "group" && row.usage.records > 0);
    let got: BTreeMap<_, _> = groups.map(|row| ((row.start, row.json["group"].as_str().unwrap()), row.usage)).collect();
    assert_eq!(got, add_up(records.iter().map(|r| ((r.time / MINUTE * MINUTE, group(&r.subscriber)), r.usage))));
}

#[test]
fn usage_rows_can_be_left_out_and_nothing_else_is() {
    let rows = [true, false].map(|usage_rows| {
        let job = Job::new(1).with(&format!("[[window]]\nsize = '1m'\nusage_rows = {usage_rows}"));
        job.produce(&five_minutes(1000));
        job.finish();
        job.produce(&[record("late", "10:00:01", 1)]);
        job.finish();
        let mut rows = job.rows();
        assert_eq!(rows.iter().any(|row| row.kind == "usage"), usage_rows);
        rows.retain(|row| row.kind != "usage");
        rows.sort_by_key(|row| (row.start, row.kind.clone()));
        rows.into_iter().map(|row| (row.kind, row.usage, row.json["top"].clone())).collect::<Vec<_>>()
    });
    assert_eq!(rows[0], rows[1]);
    assert_eq!(rows[1].len(), 11, "five top lists, five summaries and a correction");
}
