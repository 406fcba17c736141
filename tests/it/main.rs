//! Tests of the `flowtally` binary as users run it, one module a topic. `scripts/test` gives them a real broker.

mod audit;
mod check;
mod compose;
mod config;
mod demo;
mod docs;
mod explain;
mod feeds;
mod flows;
mod formats;
mod generate;
mod health;
mod http;
mod monitoring;
mod page;
mod radius;
mod recipes;
mod secured;
mod send;
mod service;
mod state;
mod sum;
pub mod support;
mod table;
mod totals;
mod tutorial;
mod upgrade;
