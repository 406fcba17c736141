//! Whose traffic a flow is: the operator's networks, and the key of an address in them.

mod ends;
mod sampling;
#[cfg(test)]
mod tests;
mod unused;

use std::net::{IpAddr, Ipv6Addr};

use foldhash::HashMap;
use ipnet::{IpNet, Ipv6Net};

use super::Subscriber;
use super::spec::{InputSpec, MappingError};
pub(super) use ends::Flow;
use sampling::Sampling;
pub use unused::pool;

#[derive(Clone, Debug)]
pub(super) struct Flows {
    /// The first and last address of each network, in order and without overlaps.
    ranges: Vec<(IpAddr, IpAddr)>,
    ipv6_prefix: u8,
    sampling: Sampling,
}

impl Flows {
    /// `may_be_scaled` is the layout's.
    pub fn new(input: &InputSpec, may_be_scaled: bool) -> Result<Self, MappingError> {
        let spec = input.flows.clone().unwrap_or_default();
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
        let ipv6_prefix = spec.ipv6_prefix.unwrap_or(64);
        if !(1..=128).contains(&ipv6_prefix) {
            return Err(MappingError::new("flows.ipv6_prefix", format!("{ipv6_prefix} is not from 1 to 128")));
        }
        Ok(Self { ranges, ipv6_prefix, sampling: Sampling::new(input, may_be_scaled)? })
    }

    #[inline]
    pub fn is_ours(&self, address: IpAddr) -> bool {
        let after = self.ranges.partition_point(|(first, _)| *first <= address);
        after > 0 && address <= self.ranges[after - 1].1
    }

    /// The subscriber for an address that was written as `text`.
    pub fn key(&self, address: IpAddr, text: &[u8], known: &mut PrefixKeys) -> Subscriber {
        match address {
            IpAddr::V6(address) if self.ipv6_prefix < 128 => {
                known.get(Ipv6Net::new_assert(address, self.ipv6_prefix).trunc())
            }
            // There is one way to write IPv4, but for the form that is mapped into IPv6.
            IpAddr::V4(_) if !text.contains(&b':') => Subscriber::from_utf8(text).expect("an address is ASCII"),
            _ => Subscriber::new(&address.to_string()),
        }
    }
}

/// Keys of IPv6 prefixes, which are slow to write out.
#[derive(Default)]
pub(super) struct PrefixKeys(HashMap<Ipv6Addr, Subscriber>);

impl PrefixKeys {
    const MOST: usize = 100_000;

    fn get(&mut self, prefix: Ipv6Net) -> Subscriber {
        if self.0.len() == Self::MOST {
            self.0.clear();
        }
        self.0.entry(prefix.addr()).or_insert_with(|| Subscriber::new(&prefix.to_string())).clone()
    }
}

#[inline]
pub(super) fn address(text: &[u8]) -> Option<IpAddr> {
    let address = plain_ipv6(text).map(IpAddr::V6).or_else(|| str::from_utf8(text).ok()?.parse().ok());
    address.map(|address| address.to_canonical())
}

/// Hexadecimal groups only. The standard parser, which takes the rest, tries IPv4 at each group and is slow for it.
#[inline]
fn plain_ipv6(text: &[u8]) -> Option<Ipv6Addr> {
    let (mut groups, mut count, mut digits, mut gap) = ([0u16; 8], 0, 0, None);
    for (at, &byte) in text.iter().enumerate() {
        if byte != b':' {
            let group = groups.get_mut(count).filter(|_| digits < 4)?;
            (*group, digits) = (*group << 4 | char::from(byte).to_digit(16)? as u16, digits + 1);
        } else if digits > 0 {
            (count, digits) = (count + 1, 0);
        } else if at == 0 || gap.replace(count).is_some() {
            return None;
        }
    }
    match gap {
        Some(gap) if digits > 0 && count < 7 => groups[gap..].rotate_right(7 - count),
        None if digits > 0 && count == 7 => {}
        _ => return None,
    }
    Some(groups.into())
}

/// A prefix, or one address.
pub(super) fn network(text: &str) -> Option<IpNet> {
    if text.contains('/') {
        text.parse().ok().map(|net: IpNet| net.trunc())
    } else {
        address(text.as_bytes()).map(IpNet::from)
    }
}
