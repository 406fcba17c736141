//! The real parser, engine and checkpoint against a model of Kafka, in virtual time. See `docs/testing.md`.

mod checkpoint;
mod floods;
mod judge;
mod model;
mod plan;
mod progress;
mod radius;
mod run;
mod script;
mod seeds;
mod slips;
mod stops;
mod terms;
mod time_rules;
mod time_scenarios;
mod time_slips;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
