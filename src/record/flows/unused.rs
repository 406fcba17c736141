//! The keys that an outsider can make up, by sending to IPv6 addresses that nobody uses.

use super::network;
use crate::record::{Mapping, Millis, Subscriber};

/// The subscriber under which the service pools what such keys have received.
pub fn pool() -> Subscriber {
    Subscriber::new("unused-ipv6")
}

impl Mapping {
    pub fn has_flows(&self) -> bool {
        self.flows.is_some()
    }

    /// Whether this is a flow's IPv6 prefix or address, of which the subscriber table knows nothing at that time.
    pub fn is_unclaimed(&self, key: &Subscriber, time: Millis) -> bool {
        let is_ipv6 = key.with_str(|text| text.contains(':') && network(text).is_some());
        let is_claimed = self.table.as_ref().is_some_and(|table| {
            let terms = table.terms(key, time);
            table.owner_of_key(key, time).is_some() || terms.plan.is_some() || terms.quota.is_some()
        });
        self.has_flows() && is_ipv6 && !is_claimed
    }
}
