//! Tests of the `flowtally` binary as users run it, one module a topic. `scripts/test` gives them a real broker.

mod check;
mod compose;
mod config;
mod demo;
mod feeds;
mod generate;
mod http;
mod monitoring;
mod page;
mod send;
mod service;
mod sum;
pub mod support;
