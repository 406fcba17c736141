//! The Kafka clients, with librdkafka's traps kept inside. No call waits long for a broker that does not answer.

mod admin;
mod cluster;
mod create;
mod describe;
mod embedded;
mod error;
mod fetcher;
mod group;
mod membership;
mod open_transactions;
mod outbox;
mod rights;
mod scan;
mod settle;
mod transaction;
mod trial;

pub use admin::{Admin, Mark};
pub use cluster::Cluster;
pub use describe::Description;
pub use embedded::Embedded;
pub use error::Error;
pub use fetcher::{Fetched, Fetcher, Waker};
pub use membership::{Assignment, Membership};
pub use open_transactions::OpenTransactions;
pub use outbox::Outbox;
pub use rights::{Operation, Resource};
pub use transaction::Transactions;

/// Closing a client can block for as long as its broker is away, so nobody waits for it.
fn drop_in_background(client: impl Send + 'static) {
    std::thread::spawn(move || drop(client));
}
