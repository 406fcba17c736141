//! The habits of real NASes, through `sum` and through `run` on real Kafka.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const RADIUS: &str = "input.layout = 'freeradius'\ninput.timezone = 'UTC'\n";
const FIELDS: [&str; 2] = ["--fields", "subscriber,down_bytes"];
const DAY: i64 = 86_400;

/// A report `second` seconds into 1 March 2026, with a packet for each 1,000 bytes. A Start has no age or counters.
fn report(user: &str, status: &str, second: i64, age: i64, down: u64) -> Value {
    let mut report = json!({
        "User-Name": user, "NAS-IP-Address": "192.0.2.1", "Acct-Session-Id": "7", "Acct-Status-Type": status,
        "Event-Timestamp": at("2026-03-01T00:00:00Z") / 1000 + second,
    });
    if status != "Start" {
        report["Acct-Session-Time"] = age.into();
        report["Acct-Output-Octets"] = down.into();
        report["Acct-Output-Packets"] = (down / 1000).into();
    }
    report
}

fn start(user: &str, second: i64) -> Value {
    report(user, "Start", second, 0, 0)
}

fn update(user: &str, second: i64, age: i64, down: u64) -> Value {
    report(user, "Interim-Update", second, age, down)
}

fn stop(user: &str, second: i64, age: i64, down: u64) -> Value {
    report(user, "Stop", second, age, down)
}

/// The same report from a NAS that is known by this attribute alone.
fn from(attribute: &str, name: &str, mut report: Value) -> Value {
    report.as_object_mut().unwrap().remove("NAS-IP-Address");
    report[attribute] = name.into();
    report
}

fn with(attribute: &str, value: &str, mut report: Value) -> Value {
    report[attribute] = value.into();
    report
}

fn lines(reports: &[Value]) -> Vec<String> {
    reports.iter().map(Value::to_string).collect()
}

/// `sum` gives these bills for the reports forwards and backwards, and so does `run` with them spread over partitions
/// and shares. Returns what `sum` said.
#[track_caller]
fn assert_bills(settings: &str, reports: &[Value], bills: &str) -> String {
    let job = Job::new(3).with(&format!("shares = 2\n{RADIUS}{settings}"));
    let (mut lines, mut said) = (lines(reports), String::new());
    let by_name = [&FIELDS[..], &["--sort", "subscriber"]].concat();
    for _ in 0..2 {
        lines.reverse();
        fs::write(job.folder.path().join("input"), lines.join("\n")).unwrap();
        let summed = job.call(&[&["sum", "input"], &by_name[..]].concat()).succeeds();
        assert_eq!(summed.stdout, bills);
        said = summed.stderr;
    }
    let writer = job.kafka.writer(&[]);
    (0..).zip(lines).for_each(|(number, line)| writer.send(&job.input, number % 3, line));
    writer.flush();
    job.finish().says(&[" 0 rejected"]);
    assert_eq!(job.call(&[&["totals"], &by_name[..]].concat()).succeeds().stdout, bills);
    assert!(job.call(&["audit"]).succeeds().stdout.ends_with(": no difference\n"));
    said
}

#[test]
fn start_stop_and_the_counters_decide_and_not_the_clocks() {
    let reports = [
        [start("idle", 0), update("idle", 900, 900, 7_000_000), stop("idle", 1500, 240, 7_000_000)].to_vec(),
        [start("minutes", 0), stop("minutes", 60, 60, 3_000_000), start("minutes", 60)].to_vec(),
        [stop("minutes", 120, 120, 1_000_000), start("minutes", 120), stop("minutes", 180, 180, 4_000_000)].to_vec(),
        [start("reset", 0), update("reset", 300, 300, 60_000_000), update("reset", 600, 600, 2_000_000)].to_vec(),
        [stop("reset", 900, 900, 5_000_000)].to_vec(),
        [start("step", 7200), update("step", 7500, 300, 1_000_000), update("step", 600, 600, 2_000_000)].to_vec(),
        [stop("step", 700, 700, 2_500_000)].to_vec(),
    ];
    let said = assert_bills("", &reports.concat(), "idle\t7000000\nminutes\t8000000\nreset\t65000000\nstep\t2500000\n");
    assert!(!said.contains("ambiguous") && !said.contains("left out"), "{said}");
}

#[test]
fn a_report_that_stays_ambiguous_gets_the_lower_bill_and_is_named() {
    let reports = [start("ann", 0), update("ann", 300, 300, 9_000_000), stop("ann", 400, 400, 8_900_000)];
    let said = assert_bills("", &reports, "ann\t9000000\n");
    assert!(said.contains("1 ambiguous report given the lower bill"), "{said}");
}

#[test]
fn neither_a_stale_report_nor_another_nas_decides_where_counting_begins() {
    let other = |report| from("NAS-Identifier", "cafe", report);
    let mut reports: Vec<_> = (0..5).map(|n| other(start(&format!("guest{n}"), n - 40 * DAY))).collect();
    reports.push(start("stale", -30 * DAY));
    reports.extend([update("home", 0, 2 * DAY, 800_000_000), update("home", 300, 2 * DAY + 300, 805_000_000)]);
    let guests = String::from_iter((0..5).map(|n| format!("guest{n}\t0\n")));
    let said = assert_bills("", &reports, &format!("{guests}home\t5000000\nstale\t0\n"));
    assert!(said.contains("800000000 bytes left out") && said.contains("radius.from_zero"), "{said}");
    let said = assert_bills("input.radius.from_zero = true", &reports, &format!("{guests}home\t805000000\nstale\t0\n"));
    assert!(!said.contains("left out"), "{said}");
}

#[test]
fn a_nas_that_sends_nothing_but_stops_is_billed_whole_and_another_is_not() {
    let only_stops = |report| from("NAS-IPv6-Address", "2001:db8::7", report);
    let reports = [
        only_stops(stop("ann", 0, 5000, 1000)),
        only_stops(stop("ann", 9000, 4000, 2000)),
        only_stops(stop("ben", 60, 30 * DAY, 4000)),
        stop("cat", 0, 5000, 8000),
        start("dan", 60),
    ];
    assert_bills("", &reports, "ann\t3000\nben\t4000\ncat\t0\ndan\t0\n");
}

#[test]
fn each_kind_of_name_tells_nases_apart_and_can_be_reversed() {
    let names = [("NAS-IPv6-Address", "2001:db8::1"), ("NAS-Identifier", "ap1"), ("NAS-Identifier", "ap2")];
    let session = |(number, (attribute, name)): (u64, (&str, &str))| {
        [start("ann", 0), stop("ann", 300, 300, 1000 << number)].map(|report| from(attribute, name, report))
    };
    let reports: Vec<_> = (0..).zip(names).flat_map(session).collect();
    assert_bills("", &reports, "ann\t7000\n");
    assert_bills("input.radius.reversed = ['2001:db8:0::1', 'ap2']", &reports, "ann\t2000\n");
    let unspecified: Vec<_> = reports.into_iter().map(|report| with("NAS-IP-Address", "0.0.0.0", report)).collect();
    assert_bills("", &unspecified, "ann\t7000\n");
}

#[test]
fn empty_values_are_absent_and_filters_see_no_escapes() {
    let empty = ["Acct-Session-Time", "Acct-Output-Octets", "Acct-Output-Gigawords", "NAS-IPv6-Address"];
    let session = |user, port| {
        let start = empty.iter().fold(start(user, 0), |report, attribute| with(attribute, "", report));
        [start, with("Acct-Output-Gigawords", "", stop(user, 300, 300, 5000))].map(|it| with("NAS-Port-Id", port, it))
    };
    let reports = [session(r"CORP\\ann", r"xe-1\/0\/3"), session("ben", r"xe-1\/0\/4")].concat();
    assert_bills("input.keep = [{ NAS-Port-Id = 'xe-1/0/3' }]", &reports, "CORP\\ann\t5000\n");
}

#[test]
fn a_report_that_comes_after_its_day_has_closed_moves_its_bytes_there() {
    for shares in [1, 3] {
        let job = Job::new(1);
        fs::write(job.folder.path().join("subscribers.csv"), "match,subscriber\nann,family\n").unwrap();
        job.configure(&format!(
            "shares = {shares}\n{RADIUS}subscribers.file = 'subscribers.csv'\nwindow = [{{ size = 'day' }}]"
        ));
        job.kafka.produce(&job.input, lines(&[start("ann", DAY - 600), update("ann", DAY + 300, 900, 9000)]));
        job.finish();
        job.kafka.produce(&job.input, lines(&[update("ann", DAY - 300, 300, 4000)]));
        job.finish();

        let corrections = job.rows_of("correction").into_iter().map(|row| row.json);
        let corrections: Vec<_> =
            corrections.map(|row| json!([row["start"], row["reason"], row["total_bytes"], row["records"]])).collect();
        let expected =
            [json!(["2026-03-02T00:00:00Z", "moved", -4000, 0]), json!(["2026-03-01T00:00:00Z", "late", 4000, 1])];
        assert_eq!(corrections, expected);
        let bill =
            |day| job.call(&[&["totals", "--window", "day", "--at", day], &FIELDS[..]].concat()).succeeds().stdout;
        assert_eq!([bill("2026-03-01"), bill("2026-03-02")], ["family\t4000\n", "family\t5000\n"]);
        assert!(
            job.call(&["audit"])
                .succeeds()
                .stdout
                .contains("judged 2 windows and the running sums of 1 subscriber: no difference")
        );
        let explained = job.call(&["explain", "family", "--format", "json"]).succeeds().stdout;
        let explained = explained.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let explained: Vec<_> = explained.map(|line| json!([line["offset"], line["down_bytes"]])).collect();
        assert_eq!(explained, [json!([0, 0]), json!([2, 4000]), json!([1, 5000])]);
    }
}

#[test]
fn a_running_service_shows_held_reports_in_totals_and_books_them_without_another_record() {
    let alert = "window = [{ size = 'day' }]\nalert = [{ name = 'heavy', window = 'day', above = '5 KB' }]";
    let job = Job::new(2).with(&format!("shares = 2\ntime.grace = '2s'\n{RADIUS}{alert}"));
    let service = job.start(&[]);
    job.kafka.produce(&job.input, lines(&[start("ann", 0), update("ann", 300, 300, 9000)]));
    service.wait_until("both reports are read", || job.committed() == 2);
    assert_eq!(job.totals()["ann"].down_bytes, 9000);
    service.wait_until("the alert", || job.rows_of("alert").len() == 1);
}

#[test]
fn folding_letter_case_in_mid_session_bills_nothing_twice() {
    let job = Job::new(1).with(RADIUS);
    job.kafka.produce(&job.input, lines(&[start("Ann", 0), start("ben", 0), update("Ann", 300, 300, 9000)]));
    job.finish();
    job.configure(&format!("{RADIUS}input.case = 'lower'"));
    let later = [update("Ann", 600, 600, 9500), update("ben", 600, 600, 70), update("ANN", 900, 900, 9600)];
    job.kafka.produce(&job.input, lines(&later));
    job.finish();
    assert_eq!(job.call(&[&["totals"], &FIELDS[..]].concat()).succeeds().stdout, "Ann\t9000\nann\t100\nben\t70\n");
}

#[test]
fn ids_go_by_the_raw_key_whoever_owns_it() {
    let (job, config) = (Job::new(2), "shares = 3\ninput.dedup.by = ['seq']\nsubscribers.file = 'subscribers.csv'");
    let record =
        |sim, bytes| json!({ "ts": at("10:00:00"), "phone": sim, "seq": 1, "up_bytes": 0, "down_bytes": bytes });
    let records = lines(&[record("sim1", 30), record("sim2", 400)]);
    for table in ["sim1,family\nsim2,family", "sim1,ann\nsim2,ben"] {
        fs::write(job.folder.path().join("subscribers.csv"), format!("match,subscriber\n{table}\n")).unwrap();
        job.configure(config);
        job.kafka.produce(&job.input, &records);
        job.finish();
        assert_eq!(job.call(&[&["totals", "family"], &FIELDS[..]].concat()).succeeds().stdout, "family\t430\n");
        assert_eq!(job.totals().len(), 1);
    }
}
