//! The layouts: presets that say where each role is found.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::role::{Role, Subject};

/// A named preset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    #[default]
    Json,
    AccessLog,
    PhoneData,
    Counters,
    Simple,
    Freeradius,
    Goflow2,
    Pmacct,
    Radacct,
    Zeek,
    Nfdump,
}

/// A layout is only this data; the code that reads records does not know which one it is.
pub(super) struct Preset {
    pub subject: Subject,
    /// `None` for JSON.
    pub columns: Option<&'static str>,
    /// JSON has a role's first path. A header row may have any of them, and the first that it has counts.
    pub paths: &'static [(Role, &'static str)],
    /// Any value may also come as an object that holds it under this key.
    pub wrapper: Option<&'static str>,
    /// Messages with one of these values at this path carry no traffic.
    pub markers: Option<(&'static str, &'static [&'static str])>,
    /// Times are written without an offset, in the writer's zone.
    pub local_times: bool,
    /// The writer can be set to multiply counters by the sampling rate, so the config must say whether it does.
    pub may_be_scaled: bool,
    /// Keys, each with the name that an older version of the writer has for it.
    pub older_names: &'static [(&'static str, &'static str)],
    /// How it spells a missing value, if it may have one. A null counter is 0, and a null time is the role's next path.
    pub nulls: &'static [&'static str],
    /// What its header row has before the first name.
    pub header_prefix: &'static str,
}

const JSON: Preset = Preset {
    subject: Subject::Usage,
    columns: None,
    paths: &[
        (Role::Time, "ts"),
        (Role::Subscriber, "phone"),
        (Role::UpBytes, "up_bytes"),
        (Role::DownBytes, "down_bytes"),
        (Role::UpPackets, "up_packets"),
        (Role::DownPackets, "down_packets"),
        (Role::Src, "src"),
        (Role::Dst, "dst"),
        (Role::Bytes, "bytes"),
        (Role::Packets, "packets"),
        (Role::ReverseBytes, "reverse_bytes"),
        (Role::ReversePackets, "reverse_packets"),
    ],
    wrapper: None,
    markers: None,
    local_times: false,
    may_be_scaled: false,
    older_names: &[],
    nulls: &[],
    header_prefix: "",
};

const FREERADIUS: Preset = Preset {
    subject: Subject::Session,
    paths: &[
        (Role::Time, "Event-Timestamp"),
        (Role::Subscriber, "User-Name"),
        (Role::UpBytes, "Acct-Input-Octets"),
        (Role::DownBytes, "Acct-Output-Octets"),
        (Role::UpPackets, "Acct-Input-Packets"),
        (Role::DownPackets, "Acct-Output-Packets"),
        (Role::UpGigawords, "Acct-Input-Gigawords"),
        (Role::DownGigawords, "Acct-Output-Gigawords"),
        (Role::Status, "Acct-Status-Type"),
        (Role::Session, "Acct-Session-Id"),
        (Role::SessionTime, "Acct-Session-Time"),
        (Role::Nas, "NAS-IP-Address"),
        (Role::NasIpv6, "NAS-IPv6-Address"),
        (Role::NasIdentifier, "NAS-Identifier"),
    ],
    wrapper: Some("value"),
    local_times: true,
    ..JSON
};

const GOFLOW2: Preset = Preset {
    subject: Subject::Flow,
    paths: &[
        (Role::Time, "time_flow_end_ns"),
        (Role::Src, "src_addr"),
        (Role::Dst, "dst_addr"),
        (Role::Bytes, "bytes"),
        (Role::Packets, "packets"),
        (Role::Sampling, "sampling_rate"),
    ],
    older_names: &[
        ("time_flow_end_ns", "TimeFlowEnd"),
        ("src_addr", "SrcAddr"),
        ("dst_addr", "DstAddr"),
        ("bytes", "Bytes"),
        ("packets", "Packets"),
        ("sampling_rate", "SamplingRate"),
        ("sampler_address", "SamplerAddress"),
    ],
    ..JSON
};

const PMACCT: Preset = Preset {
    subject: Subject::Flow,
    paths: &[
        (Role::Time, "stamp_inserted"),
        (Role::Src, "ip_src"),
        (Role::Dst, "ip_dst"),
        (Role::Bytes, "bytes"),
        (Role::Packets, "packets"),
        (Role::Sampling, "sampling_rate"),
    ],
    markers: Some(("event_type", &["purge_init", "purge_close"])),
    local_times: true,
    may_be_scaled: true,
    ..JSON
};

/// A row is a session with all its bytes so far, which are booked at the last time that is known of it.
const RADACCT: Preset = Preset {
    paths: &[
        (Role::Time, "acctstoptime"),
        (Role::Time, "acctupdatetime"),
        (Role::Time, "acctstarttime"),
        (Role::Subscriber, "username"),
        (Role::UpBytes, "acctinputoctets"),
        (Role::DownBytes, "acctoutputoctets"),
    ],
    local_times: true,
    nulls: &["NULL", "null", "\\N", "0000-00-00 00:00:00"],
    ..JSON
};

/// Zeek's `orig_bytes` and `resp_bytes` are payload, estimated from TCP's sequence numbers.
const ZEEK: Preset = Preset {
    subject: Subject::Flow,
    paths: &[
        (Role::Time, "ts"),
        (Role::Src, "id.orig_h"),
        (Role::Dst, "id.resp_h"),
        (Role::Bytes, "orig_ip_bytes"),
        (Role::Packets, "orig_pkts"),
        (Role::ReverseBytes, "resp_ip_bytes"),
        (Role::ReversePackets, "resp_pkts"),
    ],
    nulls: &["-"],
    header_prefix: "#fields\t",
    ..JSON
};

/// Later releases of 1.7 have the longer names, and by default only a flow's start.
const NFDUMP: Preset = Preset {
    subject: Subject::Flow,
    paths: &[
        (Role::Time, "te"),
        (Role::Time, "lastSeen"),
        (Role::Time, "firstSeen"),
        (Role::Src, "sa"),
        (Role::Src, "srcAddr"),
        (Role::Dst, "da"),
        (Role::Dst, "dstAddr"),
        (Role::Bytes, "ibyt"),
        (Role::Bytes, "inBytes"),
        (Role::Packets, "ipkt"),
        (Role::Packets, "inPackets"),
        (Role::ReverseBytes, "obyt"),
        (Role::ReverseBytes, "outBytes"),
        (Role::ReversePackets, "opkt"),
        (Role::ReversePackets, "outPackets"),
    ],
    local_times: true,
    ..JSON
};

impl Layout {
    pub const ALL: [Self; 11] = [
        Self::Json,
        Self::AccessLog,
        Self::PhoneData,
        Self::Counters,
        Self::Simple,
        Self::Freeradius,
        Self::Goflow2,
        Self::Pmacct,
        Self::Radacct,
        Self::Zeek,
        Self::Nfdump,
    ];

    /// Those that need no further settings, in the order in which to try them on an unknown file.
    pub const SNIFFED: [Self; 5] = [Self::Json, Self::AccessLog, Self::Counters, Self::PhoneData, Self::Simple];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::AccessLog => "access-log",
            Self::PhoneData => "phone-data",
            Self::Counters => "counters",
            Self::Simple => "simple",
            Self::Freeradius => "freeradius",
            Self::Goflow2 => "goflow2",
            Self::Pmacct => "pmacct",
            Self::Radacct => "radacct",
            Self::Zeek => "zeek",
            Self::Nfdump => "nfdump",
        }
    }

    /// Whether its tool writes rows below a header. On a topic they are JSON, as `send` makes it.
    pub fn is_a_table(self) -> bool {
        matches!(self, Self::Radacct | Self::Zeek | Self::Nfdump)
    }

    pub fn has_flows(self) -> bool {
        self.preset().subject == Subject::Flow
    }

    /// Whether it needs a `timezone`.
    pub fn has_local_times(self) -> bool {
        self.preset().local_times
    }

    pub(super) fn preset(self) -> Preset {
        let text = |columns| Preset { columns: Some(columns), ..JSON };
        match self {
            Self::Json => JSON,
            Self::AccessLog => text("time subscriber ... up_packets down_packets up_bytes down_bytes _"),
            Self::PhoneData => text("_ subscriber ... up_bytes down_bytes _"),
            Self::Counters => text("subscriber up_packets down_packets up_bytes down_bytes"),
            Self::Simple => text("subscriber up_bytes down_bytes"),
            Self::Freeradius => FREERADIUS,
            Self::Goflow2 => GOFLOW2,
            Self::Pmacct => PMACCT,
            Self::Radacct => RADACCT,
            Self::Zeek => ZEEK,
            Self::Nfdump => NFDUMP,
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase().replace('_', "-");
        Self::ALL
            .into_iter()
            .find(|layout| layout.name() == name)
            .ok_or_else(|| format!("`{text}` is not a layout: use {}", Self::ALL.map(Self::name).join(", ")))
    }
}
