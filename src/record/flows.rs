//! Whose traffic a flow is: the operator's networks, and the key of an address in them.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv6Net};

use super::Subscriber;
use super::spec::{FlowsSpec, MappingError};

#[derive(Clone, Debug)]
pub(super) struct Flows {
    /// The first and last address of each network, in order and without overlaps.
    ranges: Vec<(IpAddr, IpAddr)>,
    ipv6_prefix: u8,
    pub default_sampling: u64,
}

impl Flows {
    pub fn new(spec: &FlowsSpec) -> Result<Self, MappingError> {
        let example = "such as networks = [\"100.64.0.0/10\"]";
        if spec.networks.is_empty() {
            let message = format!("flows need your subscribers' networks under [input.flows], {example}");
            return Err(MappingError::new("flows.networks", message));
        }
        let unusable = |text| MappingError::new("flows.networks", format!("`{text}` is not a network, {example}"));
        let networks = spec.networks.iter().map(|text| network(text.trim()).ok_or_else(|| unusable(text)));
        let networks = IpNet::aggregate(&networks.collect::<Result<_, _>>()?);
        let mut ranges: Vec<_> = networks.iter().map(|network| (network.network(), network.broadcast())).collect();
        ranges.sort();
        let (ipv6_prefix, default_sampling) = (spec.ipv6_prefix.unwrap_or(64), spec.default_sampling.unwrap_or(1));
        if !(1..=128).contains(&ipv6_prefix) {
            return Err(MappingError::new("flows.ipv6_prefix", format!("{ipv6_prefix} is not from 1 to 128")));
        }
        if default_sampling == 0 {
            return Err(MappingError::new("flows.default_sampling", "0 would count nothing: 1 means not sampled"));
        }
        Ok(Self { ranges, ipv6_prefix, default_sampling })
    }

    #[inline]
    pub fn is_ours(&self, address: IpAddr) -> bool {
        let after = self.ranges.partition_point(|(first, _)| *first <= address);
        after > 0 && address <= self.ranges[after - 1].1
    }

    /// The subscriber for an address that was written as `text`.
    pub fn key(&self, address: IpAddr, text: &[u8]) -> Subscriber {
        match address {
            IpAddr::V6(address) if self.ipv6_prefix < 128 => {
                Subscriber::new(&Ipv6Net::new_assert(address, self.ipv6_prefix).trunc().to_string())
            }
            // There is one way to write IPv4, but for the form that is mapped into IPv6.
            IpAddr::V4(_) if !text.contains(&b':') => Subscriber::from_utf8(text).expect("an address is ASCII"),
            _ => Subscriber::new(&address.to_string()),
        }
    }
}

#[inline]
pub(super) fn address(text: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(text).ok()?;
    text.parse::<Ipv4Addr>().map(IpAddr::V4).or_else(|_| text.parse().map(IpAddr::V6)).ok().map(|ip| ip.to_canonical())
}

/// A prefix, or one address.
pub(super) fn network(text: &str) -> Option<IpNet> {
    if text.contains('/') {
        text.parse().ok().map(|net: IpNet| net.trunc())
    } else {
        address(text.as_bytes()).map(IpNet::from)
    }
}
