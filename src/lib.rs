//! Exact per-subscriber traffic sums, top lists and alerts from Kafka. `docs/design.md` has a map of the code.

pub mod check;
pub mod checkpoint;
pub mod cli;
pub mod config;
pub mod engine;
pub mod files;
pub mod http;
pub mod kafka;
pub mod proof;
pub mod record;
pub mod report;
pub mod service;
pub mod traffic;
