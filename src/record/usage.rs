//! The sums kept for a subscriber.

use serde::{Deserialize, Serialize};

/// Exact sums. One that reaches `u64::MAX` stays there, so adding commutes even then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub up_bytes: u64,
    pub down_bytes: u64,
    pub up_packets: u64,
    pub down_packets: u64,
    pub records: u64,
}

impl Usage {
    #[inline]
    pub fn total_bytes(&self) -> u64 {
        self.up_bytes.saturating_add(self.down_bytes)
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.combine(other, u64::saturating_add);
    }

    /// Takes back what was added. Exact unless the sum [is saturated](Self::is_saturated).
    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, u64::saturating_sub);
    }

    /// Not the same as having no records: a RADIUS Start that comes late adds bytes to an earlier report's window.
    #[inline]
    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    #[inline]
    pub fn is_saturated(&self) -> bool {
        self.total_bytes().max(self.up_packets).max(self.down_packets) == u64::MAX
    }

    #[inline]
    fn combine(&mut self, other: &Self, with: impl Fn(u64, u64) -> u64) {
        self.up_bytes = with(self.up_bytes, other.up_bytes);
        self.down_bytes = with(self.down_bytes, other.down_bytes);
        self.up_packets = with(self.up_packets, other.up_packets);
        self.down_packets = with(self.down_packets, other.down_packets);
        self.records = with(self.records, other.records);
    }
}

/// One of the sums, as users name it in rows, alerts and sorts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    UpBytes,
    DownBytes,
    #[default]
    TotalBytes,
    UpPackets,
    DownPackets,
    Records,
}

impl Measure {
    /// In the order in which rows list them.
    pub const ALL: [Self; 6] =
        [Self::UpBytes, Self::DownBytes, Self::TotalBytes, Self::UpPackets, Self::DownPackets, Self::Records];

    pub const fn name(self) -> &'static str {
        match self {
            Self::UpBytes => "up_bytes",
            Self::DownBytes => "down_bytes",
            Self::TotalBytes => "total_bytes",
            Self::UpPackets => "up_packets",
            Self::DownPackets => "down_packets",
            Self::Records => "records",
        }
    }

    #[inline]
    pub fn of(self, usage: &Usage) -> u64 {
        match self {
            Self::UpBytes => usage.up_bytes,
            Self::DownBytes => usage.down_bytes,
            Self::TotalBytes => usage.total_bytes(),
            Self::UpPackets => usage.up_packets,
            Self::DownPackets => usage.down_packets,
            Self::Records => usage.records,
        }
    }
}
