//! Reads a flow, and says what it adds to each of its ends that is in the operator's networks.

use std::net::IpAddr;

use super::{Flows, PrefixKeys, Sampling};
use crate::record::meaning::{Dating, LastTime, Line};
use crate::record::outcome::Fault;
use crate::record::role::Role;
use crate::record::{MAX_COUNTER, Millis, Reason, Record, Sink, Subscriber, Usage};

const DOUBT: &str = "shows sampling, and the collector may have scaled the counters for it: under [input.flows], set \
                     `scaled = true` if it has, or `scaled = false` (or `sampling = \"sampling_rate\"` under \
                     [input.fields]) to multiply them by the rate";

/// A flow with at least one end in the operator's networks.
pub(in crate::record) struct Flow {
    src: Option<IpAddr>,
    dst: Option<IpAddr>,
    /// As the source sees it: what it sent is up, and what it got back is down.
    usage: Usage,
    time: Millis,
    future_dated: bool,
    /// The layout has a sampling rate, but this record gave none.
    is_sampled_by_default: bool,
    is_one_ended: bool,
}

/// What a flow adds to one subscriber.
pub(in crate::record) struct End {
    /// The address or prefix, before the subscriber table.
    pub key: Subscriber,
    /// Its subscriber is the key's owner, or else the key.
    pub record: Record,
}

impl Flow {
    /// `None` if neither end is ours.
    #[inline(always)]
    pub fn read(line: Line<'_>, flows: &Flows, dating: Dating, last: &mut LastTime) -> Result<Option<Self>, Fault> {
        // A collector may leave out one end, if it sums by the other.
        if line.value(Role::Src).is_absent() && line.value(Role::Dst).is_absent() {
            return Err(line.missing(Role::Src));
        }
        let ends = [line.address(Role::Src)?, line.address(Role::Dst)?];
        let [src, dst] = ends.map(|end| end.filter(|&address| flows.is_ours(address)));
        if src.is_none() && dst.is_none() {
            return Ok(None);
        }
        let own_rate = optional(line, Role::Sampling)?;
        let rate = flows.sampling.factor(own_rate).ok_or_else(|| line.fault(Reason::Counter, Role::Sampling, DOUBT))?;
        let scale = |role, count: u64| {
            let over = || line.fault(Reason::Counter, role, &format!("times the sampling rate {rate} is over 2^56"));
            count.checked_mul(rate).filter(|&scaled| scaled <= MAX_COUNTER).ok_or_else(over)
        };
        let usage = Usage {
            up_bytes: scale(Role::Bytes, line.required(Role::Bytes)?)?,
            up_packets: scale(Role::Packets, line.counter(Role::Packets)?.unwrap_or(0))?,
            down_bytes: scale(Role::ReverseBytes, optional(line, Role::ReverseBytes)?)?,
            down_packets: scale(Role::ReversePackets, optional(line, Role::ReversePackets)?)?,
            records: 1,
        };
        let (time, future_dated) = line.time(dating, last)?;
        let is_sampled_by_default =
            own_rate == 0 && line.mapping.has(Role::Sampling) && matches!(flows.sampling, Sampling::Unscaled { .. });
        Ok(Some(Self {
            src,
            dst,
            usage,
            time,
            future_dated,
            is_sampled_by_default,
            is_one_ended: ends.contains(&None),
        }))
    }

    /// Tells the sink what the record left out.
    #[inline(always)]
    pub fn tell(&self, sink: &mut impl Sink) {
        if self.is_sampled_by_default {
            sink.default_sampling();
        }
        if self.is_one_ended {
            sink.one_ended();
        }
    }

    /// The first end that is ours, the source before the destination, and the other if it is another subscriber's.
    #[inline(always)]
    pub fn ends(&self, line: Line<'_>, flows: &Flows, keys: &mut PrefixKeys) -> (End, Option<End>) {
        let Self { time, future_dated, usage, .. } = *self;
        let mut end = |role, address, usage| {
            let key = flows.key(address, line.text(role), keys);
            let owner = line.mapping.table.as_ref().and_then(|table| table.owner_of_address(address, time));
            let subscriber = owner.unwrap_or(&key).clone();
            End { key, record: Record { time, subscriber, usage, future_dated } }
        };
        let src = self.src.map(|src| end(Role::Src, src, usage));
        let dst = self.dst.map(|dst| end(Role::Dst, dst, mirrored(usage)));
        match (src, dst) {
            (Some(mut src), Some(dst)) if src.record.subscriber == dst.record.subscriber => {
                src.record.usage.add(&Usage { records: 0, ..dst.record.usage });
                (src, None)
            }
            (Some(src), dst) => (src, dst),
            (None, dst) => (dst.expect("a flow that was read has an end of ours"), None),
        }
    }
}

/// A counter that is 0 where it is absent or empty.
#[inline(always)]
fn optional(line: Line<'_>, role: Role) -> Result<u64, Fault> {
    if line.value(role).is_absent() || line.text(role).is_empty() {
        return Ok(0);
    }
    line.required(role)
}

/// The same traffic, as the other end sees it.
fn mirrored(usage: Usage) -> Usage {
    let Usage { up_bytes, down_bytes, up_packets, down_packets, records } = usage;
    Usage { up_bytes: down_bytes, down_bytes: up_bytes, up_packets: down_packets, down_packets: up_packets, records }
}
