//! Flow feeds and their times, on real Kafka.

mod directions;
mod strays;
mod timestamps;
mod unused;

use crate::support::*;

const NETWORKS: &str = "input.flows.networks = ['100.64.0.0/10', '2001:db8::/32']\n";
const OUTSIDE: &str = "2001:db9::1";

fn flow(src: &str, dst: &str, time: i64, bytes: u64) -> String {
    format!(r#"{{"ts":{time},"src":"{src}","dst":"{dst}","bytes":{bytes},"packets":1}}"#)
}

/// Waits until the health has this level and phrase.
#[track_caller]
fn wait_for_health(service: &Service, level: &str, phrase: &str) {
    service.wait_until(phrase, || {
        let health = &service.json("/api/v1/status")["health"];
        health["level"] == level && health["text"].as_str().unwrap().contains(phrase)
    });
}
