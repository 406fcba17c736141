//! Exact per-subscriber traffic sums, top lists and alerts from Kafka. `docs/design.md` has a map of the code.

// Not in Cargo.toml's lints: those hold for tests and examples too, each of which uses only some dependencies.
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod check;
pub mod checkpoint;
pub mod cli;
pub mod config;
pub mod engine;
pub mod files;
pub mod format;
pub mod http;
pub mod kafka;
pub mod proof;
pub mod record;
pub mod report;
pub mod service;
pub mod traffic;

// Only `main` calls it.
use openssl_probe as _;
