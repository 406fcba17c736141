//! `flowtally demo`, which needs no broker.

use crate::support::*;

#[test]
fn the_demo_shows_its_address_a_top_list_and_an_alert_in_its_first_minute() {
    let demo = Service::start(flowtally().arg("demo").env("FLOWTALLY_BROKERS", "never-asked.invalid"));
    demo.wait_until("a top list", || demo.output().lines().any(|line| line.starts_with("10  1")));
    assert!(demo.output().contains(&demo.url("/")), "{}", demo.output());

    // Its own count is the clock, so that a slow machine cannot fail the test: it makes at most 5,000 records a second.
    demo.wait_until("an alert", || demo.metric("flowtally_alerts_total", &[]) > 0.0);
    assert!(demo.metric("flowtally_records_total", &[]) < 60.0 * 5000.0);
    demo.wait_until("the alert in the top list", || demo.output().contains("alert: over"));
    let closed = || demo.json("/api/v1/top?window=10s&state=closed")["top"].as_array().unwrap().len();
    demo.wait_until("a closed window", || closed() == 10);
    assert_eq!(
        demo.metric("flowtally_rejected_records_total", &[]) + demo.metric("flowtally_recoveries_total", &[]),
        0.0
    );
    assert!(!demo.stop().stderr.contains("warning"));
}
