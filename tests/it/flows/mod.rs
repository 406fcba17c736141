//! Flow feeds and their times, on real Kafka.

mod timestamps;

use crate::support::*;

/// Waits until the health is a warning with this phrase.
#[track_caller]
fn warns(service: &Service, phrase: &str) {
    service.wait_until(phrase, || {
        let health = &service.json("/api/v1/status")["health"];
        health["level"] == "warning" && health["text"].as_str().unwrap().contains(phrase)
    });
}
