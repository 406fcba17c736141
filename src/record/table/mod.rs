//! The subscriber table: whose an id or an address is at a given time, and each subscriber's plan and quota.

mod header;
mod owners;
mod parse;
mod terms;
#[cfg(test)]
mod tests;
mod values;

use std::fmt;
use std::net::IpAddr;

use foldhash::HashMap;
use ipnet::IpNet;

use self::owners::Owners;
pub use self::parse::TableError;
use self::terms::History;
pub use self::terms::Terms;
use super::{Millis, Subscriber, flows};

#[derive(Default)]
pub struct SubscriberTable {
    ids: HashMap<Subscriber, Owners>,
    networks: HashMap<IpNet, Owners>,
    /// The prefix lengths in `networks`, longest first: for IPv4, and for IPv6. Tables have few.
    lengths: [Vec<u8>; 2],
    terms: HashMap<Subscriber, History>,
    changes: Vec<(Millis, Subscriber)>,
    plans: Vec<String>,
    has_dates: bool,
    rows: usize,
    fingerprint: u64,
    /// Of the file's bytes.
    checksum: u64,
    ends_in_mid_line: bool,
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

    /// The subscriber's plan and quota at that time.
    #[inline]
    pub fn terms(&self, subscriber: &Subscriber, time: Millis) -> Terms<'_> {
        self.terms.get(subscriber).map_or(Terms::NONE, |history| history.at(time, &self.plans))
    }

    /// Each time at which a subscriber's terms change, oldest first.
    pub fn changes(&self) -> &[(Millis, Subscriber)] {
        &self.changes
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

    /// Whether its last line has no line break, as when a copy has been cut off.
    pub fn ends_in_mid_line(&self) -> bool {
        self.ends_in_mid_line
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
