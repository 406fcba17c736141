//! `docker-compose.yml`, as far as it can be checked without a container engine.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Debian 12's Compose cannot print JSON, so it only checks the file.
fn services() -> Value {
    run(Command::new("docker-compose").args(["config", "--quiet"]).current_dir(ROOT)).succeeds();
    let file = std::fs::read_to_string(format!("{ROOT}/docker-compose.yml")).unwrap();
    serde_saphyr::from_str::<Value>(&file).unwrap()["services"].take()
}

/// The files and folders that a service mounts, each with its path in the container.
fn mounts(service: &Value) -> impl Iterator<Item = (PathBuf, &str)> {
    list(&service["volumes"]).filter_map(|volume| {
        let mut parts = volume.as_str().unwrap().strip_prefix("./")?.split(':');
        Some((Path::new(ROOT).join(parts.next()?), parts.next()?))
    })
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[test]
fn every_server_is_on_loopback_has_a_health_check_and_mounts_files_that_exist() {
    let services = services();
    for name in ["kafka", "flowtally", "prometheus", "alertmanager", "grafana"] {
        assert!(services[name]["ports"].is_array() && services[name]["healthcheck"]["test"].is_array(), "{name}");
    }
    for (name, service) in services.as_object().unwrap() {
        assert!(list(&service["ports"]).all(|port| port.as_str().unwrap().starts_with("127.0.0.1:")), "{name}");
        mounts(service).for_each(|(source, _)| assert!(source.exists(), "{name}: {source:?}"));
    }
    let brokers = services["flowtally"]["environment"]["FLOWTALLY_BROKERS"].as_str().unwrap();
    let listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].as_str().unwrap();
    assert!(listeners.contains(&format!("://{brokers}")));
}

#[test]
fn its_flowtally_commands_config_and_health_check_work_together() {
    // The commands use fixed topic names, so they get a broker of their own.
    let (services, broker) = (services(), Broker::start(&[]));
    let container = |name: &str| {
        let on_host = |argument: &Value| {
            let mount = mounts(&services[name]).find(|(_, target)| argument == target);
            mount.map_or(argument.as_str().unwrap().into(), |(source, _)| source)
        };
        let mut command = flowtally();
        command.args(list(&services[name]["command"]).map(on_host)).env("FLOWTALLY_BROKERS", broker.kafka().brokers);
        command
    };
    run(&mut container("topic")).succeeds();
    let _generator = Service::spawn(&mut container("generator"), 0);
    let service = Service::start(&mut container("flowtally"));
    let script =
        services["flowtally"]["healthcheck"]["test"][3].as_str().unwrap().replace("9712", &service.port.to_string());
    let is_healthy = || run(Command::new("bash").args(["-c", &script])).code == Some(0);
    service.wait_until("the health check to pass", is_healthy);
    service.wait_until("a heavy user", || service.metric("flowtally_alert_value", &[]) > 0.0);
    assert_eq!(service.metric("flowtally_rejected_records_total", &[]), 0.0);
    for group in ["mobile-a", "mobile-b", "other"] {
        assert!(service.metric("flowtally_group_bytes", &[&format!("group={group:?}")]) > 0.0, "{group}");
    }
    broker.kill(1);
    service.wait_until("the health check to fail", || !is_healthy());
}
