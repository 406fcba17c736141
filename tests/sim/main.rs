//! The real parser, engine and checkpoint against a model of Kafka, in virtual time. See `docs/testing.md`.

mod judge;
mod model;
mod plan;
mod seeds;
