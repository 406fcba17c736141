//! The subscriber table: whose an id or an address is at a given time, and each subscriber's plan and quota.

mod header;
mod parse;
#[cfg(test)]
mod tests;
mod values;

use std::fmt;
use std::net::IpAddr;

use foldhash::HashMap;
use ipnet::IpNet;

pub use self::parse::TableError;
use super::{Millis, Subscriber, flows};

#[derive(Default)]
pub struct SubscriberTable {
    ids: HashMap<Subscriber, Owners>,
    networks: HashMap<IpNet, Owners>,
    /// The prefix lengths in `networks`, longest first: for IPv4, and for IPv6. Tables have few.
    lengths: [Vec<u8>; 2],
    terms: HashMap<Subscriber, Terms>,
    plans: Vec<String>,
    has_dates: bool,
    rows: usize,
    fingerprint: u64,
    /// Of the file's bytes.
    checksum: u64,
}

/// Who has held one id or network, and from when.
enum Owners {
    Always(Subscriber),
    /// Oldest first.
    Dated(Vec<(Millis, Subscriber)>),
}

impl Owners {
    fn at(&self, time: Millis) -> Option<&Subscriber> {
        match self {
            Self::Always(owner) => Some(owner),
            Self::Dated(owners) => {
                owners[..owners.partition_point(|(from, _)| *from <= time)].last().map(|(_, who)| who)
            }
        }
    }
}

/// From the subscriber's newest row that gives any.
#[derive(Clone, Copy)]
struct Terms {
    from: Millis,
    /// A position in `plans`.
    plan: Option<u32>,
    quota: Option<u64>,
}

impl SubscriberTable {
    /// The owner of a record's key, which may be an id, or an address or prefix written as text.
    pub(super) fn owner_of_key(&self, key: &Subscriber, time: Millis) -> Option<&Subscriber> {
        if let Some(owner) = self.ids.get(key).and_then(|owners| owners.at(time)) {
            return Some(owner);
        }
        if self.networks.is_empty() {
            return None;
        }
        self.owner_of_network(key.with_str(flows::network)?, time)
    }

    pub(super) fn owner_of_address(&self, address: IpAddr, time: Millis) -> Option<&Subscriber> {
        self.owner_of_network(address.into(), time)
    }

    fn owner_of_network(&self, network: IpNet, time: Millis) -> Option<&Subscriber> {
        let lengths = self.lengths[usize::from(network.addr().is_ipv6())].iter();
        lengths
            .filter(|&&length| length <= network.prefix_len())
            .find_map(|&length| self.networks.get(&IpNet::new_assert(network.addr(), length).trunc())?.at(time))
    }

    /// The subscriber's plan and quota.
    pub fn terms(&self, subscriber: &Subscriber) -> (Option<&str>, Option<u64>) {
        let Some(terms) = self.terms.get(subscriber) else { return (None, None) };
        (terms.plan.map(|plan| self.plans[plan as usize].as_str()), terms.quota)
    }

    /// Every plan that a row names.
    pub fn plans(&self) -> &[String] {
        &self.plans
    }

    /// Whether it was read from exactly these bytes.
    pub fn is_from(&self, file: &[u8]) -> bool {
        self.checksum == xxhash_rust::xxh3::xxh3_64(file)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether an owner depends on the record's time.
    pub(super) fn has_dates(&self) -> bool {
        self.has_dates
    }

    /// Of who owns what. Plans, quotas and the order of rows do not change it.
    pub(super) fn fingerprint(&self) -> u64 {
        self.fingerprint
    }
}

/// Leaves out the rows, which are personal data.
impl fmt::Debug for SubscriberTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubscriberTable").field("rows", &self.rows).finish_non_exhaustive()
    }
}
