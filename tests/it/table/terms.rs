//! Alerts go by the plan and quota in force at the records' time.

use super::{TABLE, write};
use crate::support::*;

const DAY: i64 = 1440 * MINUTE;
const ALERT: &str = "window = [{ size = 'month' }]\nalert = [{ name = 'quota', above = '100%' }]\n";

/// Subscriber and threshold of each alert, sorted.
fn alerts(job: &Job) -> String {
    let rows = job.rows_of("alert");
    let mut alerts: Vec<_> = rows.iter().map(|row| format!("{} {}", row.subscriber, row.json["threshold"])).collect();
    alerts.sort();
    alerts.join(", ")
}

/// On that day of March 2026.
fn record(subscriber: &str, day: i64, bytes: u64) -> Record {
    Record::new(subscriber, at("2026-03-01T10:00:00Z") + (day - 1) * DAY, bytes)
}

#[test]
fn next_months_terms_do_not_apply_today() {
    let plan = "{ name = 'plan', above = 300, plans = ['basic'] }, { name";
    let job = Job::new(1).with(&format!("{TABLE}{}", ALERT.replace("{ name", plan)));
    let later = now() + 32 * DAY;
    write(
        &job,
        &format!("subscriber,plan,quota,from\nA,,1000,\nA,basic,10,{later}\nB,basic,100,\nB,gold,9000,{later}\n"),
    );
    job.produce(&["A", "B"].map(|subscriber| Record::new(subscriber, now(), 500)));
    job.catch_up();
    job.finish();
    assert_eq!(alerts(&job), "B 100, B 300");
}

#[test]
fn a_replay_is_judged_by_the_terms_of_its_time_in_any_order_and_with_any_shares() {
    let rows = "subscriber,quota,from\n\
                early,10,\nearly,100,2026-03-15\n\
                within,10,\nwithin,100,2026-03-15\n\
                lowered,100,\nlowered,10,2026-03-15\n\
                april,100,\napril,10,2026-04-01\n";
    let before = [record("early", 2, 12), record("within", 2, 8), record("lowered", 2, 50), record("april", 2, 50)];
    let after = [record("early", 20, 30), record("within", 20, 80)];
    for (shares, first, second) in [(1, &before[..], &after[..]), (3, &after, &before), (3, &before, &after)] {
        let job = Job::new(1).with(&format!("shares = {shares}\n{TABLE}{ALERT}"));
        write(&job, rows);
        job.produce(first);
        if shares > 1 {
            job.catch_up();
        }
        job.produce(second);
        job.catch_up();
        job.finish();
        assert_eq!(alerts(&job), "early 10, lowered 10", "with {shares} shares");
    }
}

#[test]
fn who_is_over_follows_event_time() {
    let job = Job::new(1).with(&format!("{TABLE}{ALERT}"));
    write(&job, "subscriber,quota,from\nA,10,\nA,100,2026-03-15\nB,100,\nB,10,2026-03-15\n");
    let service = job.start(&[]);
    let wait_until_over = |subscriber: &str| {
        service.wait_until(subscriber, || {
            let over = &service.json("/api/v1/alerts")["alerts"];
            over.as_array().unwrap().len() == 1 && over[0]["subscriber"] == subscriber
        });
    };
    job.produce(&[record("A", 2, 50), record("B", 2, 50)]);
    job.wait_committed(&service);
    wait_until_over("A");
    assert_eq!(alerts(&job), "A 10");
    job.produce(&[record("C", 15, 1)]);
    wait_until_over("B");
    assert_eq!(alerts(&job), "A 10, B 10");
}
