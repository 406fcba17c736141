//! RADIUS accounting (RFC 2866 and 2869): from a request's attributes to a report on its session.

use std::net::IpAddr;

use super::meaning::Line;
use super::outcome::Fault;
use super::role::Role;
use super::spec::{MappingError, RadiusSpec};
use super::{Id, MAX_COUNTER, Reason, Report, Status, Subscriber, flows};

#[derive(Clone, Debug)]
pub(super) struct Radius {
    /// In order.
    reversed: Vec<IpAddr>,
}

impl Radius {
    pub fn new(spec: &RadiusSpec) -> Result<Self, MappingError> {
        let unusable = |text| MappingError::new("radius.reversed", format!("`{text}` is not a NAS's IP address"));
        let address = |text: &String| flows::address(text.trim().as_bytes()).ok_or_else(|| unusable(text.clone()));
        let mut reversed = spec.reversed.iter().map(address).collect::<Result<Vec<_>, _>>()?;
        reversed.sort();
        Ok(Self { reversed })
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

    /// FreeRADIUS 3.2 escapes its strings twice, so that `CORP\bob` arrives as `CORP\\bob`. A name that cannot have
    /// come about in that way is kept as it is.
    pub fn user(line: Line<'_>) -> Result<Subscriber, Fault> {
        let user = line.subscriber()?;
        if !line.text(Role::Subscriber).contains(&b'\\') {
            return Ok(user);
        }
        let unescape = |name: &str| {
            let (mut plain, mut letters) = (String::new(), name.chars());
            while let Some(letter) = letters.next() {
                plain.push(if letter == '\\' {
                    letters.next().filter(|next| "\\/\"".contains(*next))?
                } else {
                    letter
                });
            }
            Some(Subscriber::new(&plain))
        };
        Ok(user.with_str(unescape).unwrap_or(user))
    }

    pub fn report(
        &self,
        line: Line<'_>,
        status: Status,
        user: &Subscriber,
        buffer: &mut Vec<u8>,
    ) -> Result<Report, Fault> {
        if line.text(Role::Session).is_empty() || line.value(Role::Session).is_absent() {
            return Err(line.missing(Role::Session));
        }
        let mut up = bytes(line, Role::UpBytes, Role::UpGigawords)?;
        let mut down = bytes(line, Role::DownBytes, Role::DownGigawords)?;
        let mut packets = [line.counter(Role::UpPackets)?, line.counter(Role::DownPackets)?];
        let is_listed = |nas| self.reversed.binary_search(&nas).is_ok();
        if !self.reversed.is_empty() && flows::address(line.text(Role::Nas)).is_some_and(is_listed) {
            std::mem::swap(&mut up, &mut down);
            packets.reverse();
        }
        let session = Id::of(buffer, |buffer| {
            user.with_bytes(|user| Id::part(buffer, user));
            Id::part(buffer, line.text(Role::Nas));
            Id::part(buffer, line.text(Role::Session));
        });
        Ok(Report {
            session,
            user: None,
            status,
            // Some send 0 for "unknown".
            age: line.counter(Role::SessionTime)?.and_then(|age| u32::try_from(age).ok()).filter(|&age| age > 0),
            counters: [up.0, down.0, packets[0], packets[1]],
            wide: [up.1, down.1, is_wide(packets[0]), is_wide(packets[1])],
        })
    }
}

fn is_wide(count: Option<u64>) -> bool {
    count > Some(u32::MAX.into())
}

/// The count, and whether it has all its bits.
fn bytes(line: Line<'_>, octets: Role, gigawords: Role) -> Result<(Option<u64>, bool), Fault> {
    match (line.counter(octets)?, line.counter(gigawords)?) {
        (count @ Some(low), Some(high)) if !is_wide(count) => {
            let whole = high.checked_mul(1 << 32).map(|high| high + low).filter(|&whole| whole <= MAX_COUNTER);
            let over = || line.fault(Reason::Counter, gigawords, "takes the bytes over the limit of 2^56");
            Ok((Some(whole.ok_or_else(over)?), true))
        }
        (count, _) => Ok((count, is_wide(count))),
    }
}
