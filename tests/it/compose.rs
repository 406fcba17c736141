//! `docker-compose.yml`, as far as it can be checked without a container engine.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

fn services() -> Value {
    let mut command = Command::new("docker-compose");
    command.args(["config", "--format", "json"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str::<Value>(&run(&mut command).succeeds().stdout).unwrap()["services"].take()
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
        assert!(list(&service["ports"]).all(|port| port["host_ip"] == "127.0.0.1"), "{name}");
        for mount in list(&service["volumes"]).filter(|volume| volume["type"] == "bind") {
            assert!(Path::new(mount["source"].as_str().unwrap()).exists(), "{name}: {mount}");
        }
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
            let mount = list(&services[name]["volumes"]).find(|volume| volume["target"] == *argument);
            mount.map_or(argument, |mount| &mount["source"]).as_str().unwrap().to_owned()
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
