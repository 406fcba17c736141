//! The HTTP side of the running service: the API here, metrics and access in the modules below.

mod access;
mod metrics;

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::*;

/// A window that no test run outlasts: it began in 2019 and ends in 2069.
pub const LONG_WINDOW: &str = "[[window]]\nname = 'long'\nsize = '438000h'";

/// Subscribers that would be markup, a formula, the end of a label or part of a URL, if they were not kept as text.
pub const AWKWARD_NAMES: [&str; 6] =
    ["<script>alert(1)</script>", "=1+1", "a\"\\b", "2001:db8::/56", "+86 137?#%41", "用户"];

/// Two instances that hold one share each, in the order of their shares.
pub fn two_instances(job: &Job) -> [Service; 2] {
    let mut instances = [job.start(&[]), job.start(&[])];
    wait_until("each instance to run one share", || {
        instances.sort_by_cached_key(|instance| instance.json("/api/v1/status")["shares"]["held"][0].as_u64());
        let statuses = instances.iter().map(|instance| instance.json("/api/v1/status"));
        statuses
            .zip(0..)
            .all(|(status, share)| status["phase"] == "running" && status["shares"]["held"] == json!([share]))
    });
    instances
}

/// Starts the service and waits until it shows all of `records`.
fn counting(job: &Job, records: &[Record]) -> Service {
    job.produce(records);
    let service = job.start(&[]);
    wait_counted(&service, records.len());
    service
}

fn wait_counted(service: &Service, records: usize) {
    let counted = || service.metric("flowtally_records_total", &[r#"outcome="counted""#]);
    service.wait_until("the records to be counted", || counted() == records as f64);
}

fn subscriber_path(name: &str) -> String {
    name.bytes().fold("/api/v1/subscribers/".into(), |path, byte| format!("{path}%{byte:02X}"))
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn the_api_gives_exact_top_lists_alerts_and_sums() {
    let job = Job::new(2)
        .with(&format!("{LONG_WINDOW}\ntop = 2\n[[alert]]\nname = 'heavy'\nwindow = 'long'\nabove = '12 B'"));
    let large = 9_007_199_254_740_993;
    let records = [("A", 10), ("B", 9), ("C", 6), ("C", 6), ("D", large)];
    let service = counting(&job, &records.map(|(name, bytes)| Record::new(name, now(), bytes)));

    let top = service.json("/api/v1/top");
    assert_eq!(column(&top["top"], "subscriber"), json!(["D", "C"]));
    assert_eq!(column(&top["top"], "total_bytes"), json!([large, 12]));
    assert_eq!((&top["total"]["subscribers"], &top["total"]["up_bytes"]), (&json!(4), &json!(large + 31)));
    assert_eq!(column(&service.json("/api/v1/top?window=long&n=3")["top"], "rank"), json!([1, 2, 3]));
    assert_eq!(service.json("/api/v1/top?state=closed")["top"], json!([]));

    let alerts = service.json("/api/v1/alerts");
    assert_eq!(column(&alerts["alerts"], "subscriber"), json!(["D", "C"]));
    assert_eq!(column(&alerts["alerts"], "threshold"), json!([12, 12]));
    assert_eq!(column(&alerts["rules"], "subscribers"), json!([2]));

    let found = service.json("/api/v1/subscribers/C");
    assert_eq!(Usage::from_json(&found["total"]), Usage { up_bytes: 12, records: 2, ..Usage::default() });
    assert_eq!(column(&found["windows"], "window"), json!(["long"]));
    assert_eq!(column(&found["windows"], "total_bytes"), json!([12]));

    let status = service.json("/api/v1/status");
    assert_eq!((&status["subscribers"], &status["health"]["level"]), (&json!(4), &json!("ok")));
    assert_eq!(column(&status["partitions"], "partition"), json!([0, 1]));
}

#[test]
fn a_wrong_request_is_told_what_is_wrong() {
    let job = Job::new(1);
    let service = counting(&job, &[Record::new("A", now(), 1)]);
    for (path, code, phrase) in [
        ("/api/v1/subscribers/B", 404, "never been seen"),
        ("/api/v1/subscribers/%FF", 400, "UTF-8"),
        ("/api/v1/top?window=5m", 404, "there are: 1m"),
        ("/api/v1/top?n=-1", 400, "n: invalid digit"),
        ("/api/v1/top?state=shut", 400, "`open` or `closed`"),
        ("/api/v1/top?windw=1m", 400, "`window`"),
        ("/api/v1/nothing", 404, "no such path"),
    ] {
        let (status, body) = service.get(path);
        let error = serde_json::from_str::<Value>(&body).unwrap()["error"].to_string();
        assert!(status == code && error.contains(phrase), "{path}: {status} {body}");
    }
}

#[test]
fn any_name_can_be_looked_up() {
    let job = Job::new(1);
    let service = counting(&job, &AWKWARD_NAMES.map(|name| Record::new(name, now(), 1)));
    for name in AWKWARD_NAMES {
        assert_eq!(service.json(&subscriber_path(name))["subscriber"], name);
    }
    assert_eq!(service.json("/api/v1/subscribers/2001:db8::/56")["total"]["records"], 1);
}

#[test]
fn without_a_broker_it_is_healthy_but_not_ready_and_gives_no_figures() {
    let nobody = format!("127.0.0.1:{}", free_port());
    let service = Service::start(flowtally().args(["run", "-b", &nobody, "-t", "traffic"]));
    let status =
        service.wait_for("it to wait", || Some(service.json("/api/v1/status")).filter(|s| s["phase"] == "waiting"));
    assert!(status["health"]["text"].as_str().unwrap().contains(&nobody), "{status}");
    let paths = ["/-/healthy", "/metrics", "/-/ready", "/api/v1/top", "/api/v1/alerts", "/api/v1/subscribers/A"];
    assert_eq!(paths.map(|path| service.get(path).0), [200, 200, 503, 503, 503, 503]);
    assert!(service.get("/metrics").1.contains("flowtally_share_running{share=\"0\"} 0\n"));
}

#[test]
fn a_port_in_use_is_reported_with_the_fix() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    Job::new(1).call(&["run", "--listen", &address]).exits(1).says(&[&address, "is in use", "--listen"]);
}

#[test]
fn each_subscriber_is_served_by_one_instance_and_the_other_names_its_share() {
    let job = Job::new(2).with(&format!("shares = 2\n{LONG_WINDOW}"));
    let instances = two_instances(&job);
    let names: Vec<_> = (0..40).map(|n| format!("137{n:08}")).collect();
    job.produce(&names.iter().map(|name| Record::new(name, now(), 5)).collect::<Vec<_>>());
    let subscribers = || instances.each_ref().map(|instance| instance.metric("flowtally_subscribers", &[]));
    wait_until("all subscribers", || subscribers().iter().sum::<f64>() == 40.0);
    assert!(!subscribers().contains(&0.0));

    for name in &names {
        let answers = instances.each_ref().map(|instance| instance.get(&subscriber_path(name)));
        let owner = answers.iter().position(|(status, _)| *status == 200).unwrap();
        let (status, body) = &answers[1 - owner];
        assert_eq!((*status, &serde_json::from_str::<Value>(body).unwrap()["share"]), (421, &json!(owner)));
    }
}
