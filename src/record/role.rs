//! The roles that a field can play, and which of them each kind of record has.

/// What a field says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Time,
    Subscriber,
    UpBytes,
    DownBytes,
    UpPackets,
    DownPackets,
    Src,
    Dst,
    Bytes,
    Packets,
    /// What a flow's destination sent back, in the same record.
    ReverseBytes,
    ReversePackets,
    Sampling,
    Status,
    Session,
    SessionTime,
    Nas,
    NasIpv6,
    NasIdentifier,
    UpGigawords,
    DownGigawords,
}

impl Role {
    pub const COUNT: usize = Self::DownGigawords as usize + 1;

    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Subscriber => "subscriber",
            Self::UpBytes => "up_bytes",
            Self::DownBytes => "down_bytes",
            Self::UpPackets => "up_packets",
            Self::DownPackets => "down_packets",
            Self::Src => "src",
            Self::Dst => "dst",
            Self::Bytes => "bytes",
            Self::Packets => "packets",
            Self::ReverseBytes => "reverse_bytes",
            Self::ReversePackets => "reverse_packets",
            Self::Sampling => "sampling",
            Self::Status => "status",
            Self::Session => "session",
            Self::SessionTime => "session_time",
            Self::Nas => "nas",
            Self::NasIpv6 => "nas_ipv6",
            Self::NasIdentifier => "nas_identifier",
            Self::UpGigawords => "up_gigawords",
            Self::DownGigawords => "down_gigawords",
        }
    }
}

/// What a record is a record of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    /// What one subscriber sent and received.
    Usage,
    /// What one address sent to another.
    Flow,
    /// A session's counters so far.
    Session,
}

impl Subject {
    pub fn roles(self) -> &'static [Role] {
        use Role::*;
        match self {
            Self::Usage => &[Time, Subscriber, UpBytes, DownBytes, UpPackets, DownPackets],
            Self::Flow => &[Time, Src, Dst, Bytes, Packets, ReverseBytes, ReversePackets, Sampling],
            Self::Session => &[
                Time,
                Subscriber,
                UpBytes,
                DownBytes,
                UpPackets,
                DownPackets,
                UpGigawords,
                DownGigawords,
                Status,
                Session,
                SessionTime,
                Nas,
                NasIpv6,
                NasIdentifier,
            ],
        }
    }

    /// The role of this name, or a message that lists the roles.
    pub fn role(self, name: &str) -> Result<Role, String> {
        self.roles().iter().copied().find(|role| role.name() == name).ok_or_else(|| {
            let names: Vec<_> = self.roles().iter().map(|role| role.name()).collect();
            let flows = self == Self::Usage && Self::Flow.roles().iter().any(|role| role.name() == name);
            let hint = if flows { "; for flows, add [input.flows] with your networks" } else { "" };
            format!("`{name}` is not a field of these records: use {}{hint}", names.join(", "))
        })
    }
}
