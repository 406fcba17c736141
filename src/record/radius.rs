//! RADIUS accounting (RFC 2866 and 2869): from a request's attributes to a report on its session.

use std::net::IpAddr;

use super::fields::{Fields, Kind};
use super::meaning::Line;
use super::outcome::Fault;
use super::role::{Role, Subject};
use super::spec::{MappingError, RadiusSpec};
use super::{Id, MAX_COUNTER, Mapping, NasId, Reason, Report, Status, Subscriber, Width, flows};

/// Each of these identifies a NAS. The first that a request has is the one that counts.
const NAS_ROLES: [Role; 3] = [Role::Nas, Role::NasIpv6, Role::NasIdentifier];

#[derive(Clone, Debug, Default)]
pub(super) struct Radius {
    /// The NASes of `radius.reversed`, each list in order.
    reversed_addresses: Vec<IpAddr>,
    reversed_identifiers: Vec<Vec<u8>>,
}

impl Radius {
    pub fn new(spec: &RadiusSpec) -> Result<Self, MappingError> {
        let mut radius = Self::default();
        for text in spec.reversed.iter().map(|text| text.trim()) {
            if let Some(address) = flows::address(text.as_bytes()) {
                radius.reversed_addresses.push(address);
            } else if is_meant_as_address(text) {
                let message = format!("`{text}` is not a NAS's IP address: give that, or its NAS-Identifier");
                return Err(MappingError::new("radius.reversed", message));
            } else {
                radius.reversed_identifiers.push(text.into());
            }
        }
        radius.reversed_addresses.sort();
        radius.reversed_identifiers.sort();
        Ok(radius)
    }

    /// `None` for a request that is about no subscriber's session.
    pub fn status(line: Line<'_>) -> Result<Option<Status>, Fault> {
        match line.text(Role::Status) {
            b"Interim-Update" | b"Alive" | b"3" => Ok(Some(Status::Update)),
            b"Start" | b"1" => Ok(Some(Status::Start)),
            b"Stop" | b"2" => Ok(Some(Status::Stop)),
            b"Accounting-On" | b"Accounting-Off" | b"Failed" | b"Subsystem-On" | b"Subsystem-Off" => Ok(None),
            b"" => Err(line.missing(Role::Status)),
            // A tunnel's traffic is reported by the sessions in it too.
            other if other.starts_with(b"Tunnel-") || other.iter().all(u8::is_ascii_digit) => Ok(None),
            _ => Err(line.fault(Reason::Status, Role::Status, "is not Start, Interim-Update or Stop")),
        }
    }

    pub fn nas(line: Line<'_>) -> NasId {
        let mut names = NAS_ROLES.into_iter().filter(|&role| !line.value(role).is_absent()).map(|role| line.text(role));
        // A NAS that does not know its own address sends the unspecified one.
        let name = names.find(|name| !matches!(*name, b"0.0.0.0" | b"::"));
        xxhash_rust::xxh3::xxh3_64(name.unwrap_or_default()).max(1)
    }

    pub fn report(
        &self,
        line: Line<'_>,
        status: Status,
        user: &Subscriber,
        buffer: &mut Vec<u8>,
    ) -> Result<Report, Fault> {
        if line.value(Role::Session).is_absent() {
            return Err(line.missing(Role::Session));
        }
        let mut counters = [
            bytes(line, Role::UpBytes, Role::UpGigawords)?,
            bytes(line, Role::DownBytes, Role::DownGigawords)?,
            with_width(line.counter(Role::UpPackets)?),
            with_width(line.counter(Role::DownPackets)?),
        ];
        if self.is_reversed(line) {
            counters.swap(0, 1);
            counters.swap(2, 3);
        }
        let session = Id::of(buffer, |buffer| {
            user.with_bytes(|user| Id::part(buffer, user));
            Id::part(buffer, line.as_written(Role::Nas));
            Id::part(buffer, line.as_written(Role::Session));
        });
        Ok(Report {
            session,
            nas: Self::nas(line),
            status,
            age: line.counter(Role::SessionTime)?.and_then(|age| u32::try_from(age).ok()),
            counters: counters.map(|(count, _)| count),
            widths: counters.map(|(_, width)| width),
        })
    }

    fn is_reversed(&self, line: Line<'_>) -> bool {
        let Self { reversed_addresses: addresses, reversed_identifiers: identifiers } = self;
        NAS_ROLES.into_iter().filter(|&role| !line.value(role).is_absent()).map(|role| line.text(role)).any(|name| {
            identifiers.binary_search_by(|listed| listed[..].cmp(name)).is_ok()
                || (!addresses.is_empty()
                    && flows::address(name).is_some_and(|it| addresses.binary_search(&it).is_ok()))
        })
    }
}

/// A mistyped address must not pass for a NAS-Identifier that never comes.
fn is_meant_as_address(text: &str) -> bool {
    let is_dotted = text.contains('.') && text.bytes().all(|byte| b"0123456789./".contains(&byte));
    text.is_empty() || is_dotted || text.contains("::")
}

/// Undoes FreeRADIUS's habits before any value is looked at: it escapes every string twice, and a template writes an
/// attribute that the request lacks as an empty string.
pub(super) fn tidy(mapping: &Mapping, fields: &mut Fields) {
    fields.escaped.clear();
    if memchr::memchr(b'\\', &fields.bytes).is_some() {
        for slot in 0..fields.values.len() {
            let value = fields.values[slot];
            if let Some(plain) = unescaped(fields.text(value)) {
                fields.escaped.push((slot, value));
                fields.values[slot] = fields.append(value.kind, |bytes| bytes.extend(plain));
            }
        }
    }
    for &role in Subject::Session.roles() {
        let slot = mapping.slots[role as usize];
        if !fields.values[slot].is_absent() && fields.get(slot).trim_ascii().is_empty() {
            fields.values[slot].kind = Kind::Missing;
        }
    }
}

/// `CORP\bob` for `CORP\\bob`. `None` for a text that has no escapes, or cannot have come about by escaping.
fn unescaped(text: &[u8]) -> Option<Vec<u8>> {
    memchr::memchr(b'\\', text)?;
    let (mut plain, mut bytes) = (Vec::with_capacity(text.len()), text.iter());
    while let Some(&byte) = bytes.next() {
        plain.push(if byte == b'\\' { *bytes.next().filter(|next| br#"\/""#.contains(next))? } else { byte });
    }
    Some(plain)
}

fn with_width(count: Option<u64>) -> (u64, Width) {
    match count {
        None => (0, Width::Absent),
        Some(count) if count > u32::MAX.into() => (count, Width::Wide),
        Some(count) => (count, Width::Narrow),
    }
}

fn bytes(line: Line<'_>, octets: Role, gigawords: Role) -> Result<(u64, Width), Fault> {
    match (with_width(line.counter(octets)?), line.counter(gigawords)?) {
        ((low, Width::Narrow), Some(high)) => {
            let whole = high.checked_mul(1 << 32).map(|high| high + low).filter(|&whole| whole <= MAX_COUNTER);
            let over = || line.fault(Reason::Counter, gigawords, "takes the bytes over the limit of 2^56");
            Ok((whole.ok_or_else(over)?, Width::Wide))
        }
        (count, _) => Ok(count),
    }
}
