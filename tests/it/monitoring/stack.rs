//! Real Prometheus and Alertmanager on the shipped configs, with local addresses and a faster beat, and a webhook.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Json;
use serde_json::Value;
use tempfile::TempDir;

use super::shipped;
use crate::support::*;

pub struct Stack {
    prometheus: Service,
    _alertmanager: Service,
    notified: Arc<Mutex<Vec<Value>>>,
    _webhook: tokio::sync::oneshot::Sender<()>,
    _folder: TempDir,
}

impl Stack {
    pub fn start(instances: &[Service], rules: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let [webhook_port, alertmanager_port, prometheus_port] = [(); 3].map(|()| free_port());
        let targets: Vec<_> = instances.iter().map(|instance| format!("127.0.0.1:{}", instance.port)).collect();
        let prometheus = edited(
            shipped("prometheus/prometheus.yml"),
            &[
                (r#"["flowtally:9712"]"#, &format!("{targets:?}")),
                ("alertmanager:9093", &format!("127.0.0.1:{alertmanager_port}")),
                ("15s", "1s"),
            ],
        );
        let alertmanager = edited(
            shipped("alertmanager.yml"),
            &[
                ("# webhook_configs", "webhook_configs"),
                ("#   - url: https://example.com/flowtally", &format!("  - url: http://127.0.0.1:{webhook_port}/")),
                ("group_interval: 1m", "group_interval: 1s"),
            ],
        );
        for (name, text) in
            [("prometheus.yml", &*prometheus), ("alertmanager.yml", &alertmanager), ("rules.yml", rules)]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let start = |program, flags: &[&str], port| {
            let mut command = Command::new(program);
            command.args(flags).arg(format!("--web.listen-address=127.0.0.1:{port}")).current_dir(&folder);
            let server = Service::spawn(&mut command, port);
            server.wait_until("readiness", || server.get("/-/ready").0 == 200);
            server
        };
        let notified = Arc::default();
        let flags = ["--config.file=alertmanager.yml", "--storage.path=silences", "--cluster.listen-address="];
        Self {
            _webhook: webhook(webhook_port, Arc::clone(&notified)),
            _alertmanager: start("prometheus-alertmanager", &flags, alertmanager_port),
            prometheus: start(
                "prometheus",
                &["--config.file=prometheus.yml", "--storage.tsdb.path=data"],
                prometheus_port,
            ),
            notified,
            _folder: folder,
        }
    }

    /// The labels and value of each series that the expression gives now.
    pub fn query(&self, expression: &str) -> Vec<(Value, f64)> {
        let path =
            expression.bytes().fold("/api/v1/query?query=".to_owned(), |path, byte| format!("{path}%{byte:02X}"));
        let answer = self.prometheus.json(&path);
        let sample = |series: &Value| (series["metric"].clone(), series["value"][1].as_str().unwrap().parse().unwrap());
        answer["data"]["result"].as_array().unwrap().iter().map(sample).collect()
    }

    /// The alerts of this name that the webhook has heard of.
    pub fn notified(&self, name: &str) -> Vec<Value> {
        self.notified.lock().unwrap().iter().filter(|alert| alert["labels"]["alertname"] == name).cloned().collect()
    }
}

#[track_caller]
pub fn edited(text: String, changes: &[(&str, &str)]) -> String {
    changes.iter().fold(text, |text, (old, new)| {
        assert!(text.contains(old), "no {old:?} in:\n{text}");
        text.replace(old, new)
    })
}

/// Listens until the result is dropped.
fn webhook(port: u16, notified: Arc<Mutex<Vec<Value>>>) -> tokio::sync::oneshot::Sender<()> {
    let (keep, dropped) = tokio::sync::oneshot::channel();
    let note = move |Json(message): Json<Value>| async move {
        notified.lock().unwrap().extend_from_slice(message["alerts"].as_array().unwrap());
    };
    let serve = async move {
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        tokio::spawn(axum::serve(listener, axum::Router::new().route("/", axum::routing::post(note))).into_future());
        dropped.await
    };
    std::thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve));
    keep
}
