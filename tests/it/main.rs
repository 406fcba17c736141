//! Tests of the `flowtally` binary as users run it, one module a topic. `scripts/test` gives them a real broker.

mod check;
mod config;
mod generate;
mod http;
mod send;
mod service;
mod sum;
pub mod support;
