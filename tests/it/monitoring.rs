//! The shipped Prometheus, Alertmanager and Grafana files, against the real service.

mod stack;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use stack::{Stack, edited};

use crate::http::{LONG_WINDOW, two_instances};
use crate::support::*;

fn config_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("config").join(name)
}

fn shipped(name: &str) -> String {
    std::fs::read_to_string(config_path(name)).unwrap()
}

/// Each panel's title and each of its queries, with the variables filled in as Grafana would.
fn panel_queries(dashboard: &str, window: &str) -> Vec<(String, String)> {
    let dashboard: Value = serde_json::from_str(&shipped(&format!("grafana/dashboards/{dashboard}.json"))).unwrap();
    let variables = [("$job", "flowtally"), ("$instance", ".+"), ("$window", window), ("$__rate_interval", "1m")];
    let fill =
        |text: &Value| variables.iter().fold(text.as_str().unwrap().to_owned(), |t, (name, v)| t.replace(name, v));
    let mut queries = Vec::new();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            // A range query would rank at every step, and show more than ten.
            assert!(panel["type"] == "timeseries" || target["instant"] == true, "{}", panel["title"]);
            queries.push((fill(&panel["title"]), fill(&target["expr"])));
        }
    }
    for variable in dashboard["templating"]["list"].as_array().unwrap().iter().filter(|v| v["type"] == "query") {
        let query = fill(&variable["query"]);
        let (series, label) = query.strip_prefix("label_values(").unwrap().rsplit_once(", ").unwrap();
        let label = label.trim_end_matches(')');
        queries.push((query.clone(), format!(r#"count by ({label}) ({series}) unless on ({label}) vector(0)"#)));
    }
    queries
}

#[test]
fn the_configs_are_valid_and_each_rule_passes_its_tests() {
    run(Command::new("promtool").args(["check", "config"]).arg(config_path("prometheus/prometheus.yml"))).succeeds();
    run(Command::new("promtool").args(["test", "rules"]).arg(config_path("prometheus/rules.test.yml"))).succeeds();
    run(Command::new("amtool").arg("check-config").arg(config_path("alertmanager.yml"))).succeeds();
    let tests = shipped("prometheus/rules.test.yml");
    for name in shipped("prometheus/rules.yml").lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(tests.contains(&format!("alertname: {name}\n")), "{name} has no test");
    }
}

#[test]
fn a_heavy_user_never_seen_before_arrives_at_the_webhook() {
    // The window is over before the first scrape.
    let job = Job::new(1).with("[[window]]\nsize = '1s'\n[[alert]]\nname = 'heavy'\nwindow = '1s'\nabove = '500 MB'");
    let service = [job.start(&[])];
    service[0].wait_ready();
    job.produce(&[Record::new("13700000001", now(), 5_000_000_000), Record::new("13700000002", now(), 1)]);
    let stack = Stack::start(&service, &shipped("prometheus/rules.yml"));
    let alerts = wait_for("the webhook", || Some(stack.notified("FlowtallyHeavyUser")).filter(|a| !a.is_empty()));
    assert_eq!(alerts.len(), 1);
    assert_eq!(alerts[0]["annotations"]["summary"], "13700000001 is over the threshold of heavy");
    assert_eq!(stack.query(r#"ALERTS{alertstate="firing"}"#).len(), 1, "another rule fires");
}

#[test]
fn silent_input_and_a_lost_owner_arrive_at_the_webhook() {
    let job = Job::new(1);
    let service = [job.start(&[])];
    service[0].wait_ready();
    let quicker = [("records_total[5m]", "records_total[5s]"), ("for: 10m", "for: 1s"), ("for: 2m", "for: 1s")];
    let stack = Stack::start(&service, &edited(shipped("prometheus/rules.yml"), &quicker));
    wait_until("the silence to be told", || !stack.notified("FlowtallyInputSilent").is_empty());
    assert_eq!(stack.notified("FlowtallyNoOwner"), [Value::Null; 0]);
    drop(service);
    wait_until("the loss to be told", || !stack.notified("FlowtallyNoOwner").is_empty());
}

#[test]
fn every_panel_has_data_and_two_instances_merge_into_the_right_figures() {
    let job = Job::new(2).with(&format!(
        "shares = 2\ntime.grace = '1s'\ngroups.mobile = ['137']\n{LONG_WINDOW}\n[[window]]\nsize = '3s'\n\
         [[alert]]\nname = 'heavy'\nwindow = 'long'\nabove = '1 kB'"
    ));
    let instances = two_instances(&job);
    let stack = Stack::start(&instances, &shipped("prometheus/rules.yml"));
    let name = |n| format!("137{n:08}");
    let mut rounds = 0;
    let mut send = || {
        job.produce(&(1..=200).map(|n| Record::new(&name(n), now(), 1000 * n)).collect::<Vec<_>>());
        rounds += 1;
    };
    let queries = [panel_queries("traffic", "3s"), panel_queries("pipeline", "3s")].concat();
    for (title, query) in &queries {
        wait_until(&format!("data in {title:?}: {query}"), || {
            send();
            stack.query(query).iter().any(|(_, value)| value.is_finite())
        });
    }

    let panel = |queries: &[(String, String)], title: &str| {
        let mut rows = stack.query(&queries.iter().find(|(ours, _)| ours == title).unwrap().1);
        rows.sort_by(|a, b| b.1.total_cmp(&a.1));
        rows.iter().map(|(labels, value)| (labels["subscriber"].as_str().map(String::from), *value)).collect::<Vec<_>>()
    };
    wait_until("ten rows in the closed window's table", || {
        send();
        panel(&queries, "Top 10, last closed 3s window").len() == 10
    });
    let long = panel_queries("traffic", "long");
    let leaders: Vec<_> = (191..=200).rev().map(|n| (Some(name(n)), (1000 * n * rounds) as f64)).collect();
    wait_until("the exact top ten", || panel(&long, "Top 10, open long window") == leaders);
    assert_eq!(panel(&long, "Subscribers"), [(None, 200.0)]);
    assert_eq!(panel(&long, "Over a threshold"), [(None, 200.0)]);
    assert_eq!(panel(&queries, "Shares without owner"), [(None, 0.0)]);
    wait_until("each record once", || stack.query("sum(flowtally_records_total)")[0].1 == (200 * rounds) as f64);
}
