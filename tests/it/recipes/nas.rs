//! Access servers: the accounting that they send, and the traffic that they really carried.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Value, json};

use crate::support::*;

const INTERIM: i64 = 2 * HOUR;

struct Nas {
    /// The one attribute by which it names itself.
    identity: (&'static str, &'static str),
    session_prefix: &'static str,
    has_gigawords: bool,
}

const NASES: [Nas; 4] = [
    Nas { identity: ("NAS-IP-Address", "192.0.2.1"), session_prefix: "ge-0/0/1:", has_gigawords: true },
    Nas { identity: ("NAS-IP-Address", "192.0.2.2"), session_prefix: "81a", has_gigawords: false },
    Nas { identity: ("NAS-IPv6-Address", "2001:db8::3"), session_prefix: "81a", has_gigawords: true },
    Nas { identity: ("NAS-Identifier", "pop/4"), session_prefix: "ppp/", has_gigawords: false },
];

/// An accounting request.
#[derive(Clone)]
pub struct Report {
    pub attributes: Vec<(&'static str, Value)>,
    /// The traffic since the session's previous report, at this one's time.
    pub carried: Record,
}

impl Report {
    /// The same request a little later, as after a lost answer.
    pub fn resent(&self) -> Self {
        let mut copy = self.clone();
        copy.attributes.retain(|(name, _)| *name != "Acct-Delay-Time");
        copy.attributes.push(("Acct-Delay-Time", json!(5)));
        copy.carried.usage = Usage { records: 1, ..Usage::default() };
        copy
    }

    /// As radclient reads it.
    pub fn request(&self) -> String {
        self.attributes.iter().map(|(name, value)| format!("{name} = {value}\n")).collect()
    }
}

/// The users' reports in order of time, a few of them twice. A session lasts up to three days, and may still be open
/// at the end.
pub fn accounting(users: &[String], times: Range<i64>) -> Vec<Report> {
    let (mut rng, mut reports) = (fastrand::Rng::with_seed(1), Vec::new());
    for (index, user) in users.iter().enumerate() {
        let mut began = times.start + rng.i64(0..3600) * SECOND;
        while began < times.end {
            let ended = began + rng.i64(60..3 * DAY / SECOND) * SECOND;
            let session = Session { user, address: index, nas: &NASES[rng.usize(..NASES.len())], id: reports.len() };
            reports.extend(session.reports(began..ended, &mut rng));
            began = ended + rng.i64(1..4 * HOUR / SECOND) * SECOND;
        }
    }
    reports.retain(|report| report.carried.time < times.end);
    reports.sort_by_key(|report| report.carried.time);
    reports
}

pub fn carried(reports: &[Report]) -> Vec<Record> {
    reports.iter().map(|report| report.carried.clone()).collect()
}

/// A report that comes twice is two records, so their number is left out.
pub fn traffic<K: Ord>(sums: BTreeMap<K, Usage>) -> BTreeMap<K, Usage> {
    let traffic = sums.into_iter().map(|(key, usage)| (key, Usage { records: 0, ..usage }));
    traffic.filter(|(_, usage)| *usage != Usage::default()).collect()
}

struct Session<'a> {
    user: &'a str,
    address: usize,
    nas: &'a Nas,
    id: usize,
}

impl Session<'_> {
    fn reports(&self, times: Range<i64>, rng: &mut fastrand::Rng) -> Vec<Report> {
        let interims = times.clone().step_by(INTERIM as usize).skip(1).map(|time| ("Interim-Update", time));
        let mut reports = vec![self.report("Start", times.start, Usage::default())];
        let mut used = Usage::default();
        for (status, time) in interims.chain([("Stop", times.end)]) {
            // Each step stays below the 4 GiB that a 32-bit counter can show.
            let (up_bytes, down_bytes) = (rng.u64(1000..400_000_000), rng.u64(1000..2_000_000_000));
            let (up_packets, down_packets) = (up_bytes / 500, down_bytes / 1000);
            let step = Usage { up_bytes, down_bytes, up_packets, down_packets, records: 1 };
            used += step;
            let mut report = self.report(status, time, step);
            report.attributes.push(("Acct-Session-Time", json!((time - times.start) / SECOND)));
            report.attributes.extend(self.counters(used));
            if rng.u8(..20) == 0 {
                reports.push(report.resent());
            }
            reports.push(report);
        }
        reports
    }

    fn report(&self, status: &str, time: i64, step: Usage) -> Report {
        let attributes = vec![
            ("User-Name", json!(self.user)),
            ("Acct-Status-Type", json!(status)),
            ("Acct-Session-Id", json!(format!("{}{}", self.nas.session_prefix, self.id))),
            ("Event-Timestamp", json!(time / SECOND)),
            ("Acct-Delay-Time", json!(0)),
            ("Framed-IP-Address", json!(format!("100.64.0.{}", self.address + 1))),
            (self.nas.identity.0, json!(self.nas.identity.1)),
        ];
        let usage = Usage { records: 1, ..step };
        Report { attributes, carried: Record { subscriber: self.user.into(), time, usage } }
    }

    fn counters(&self, used: Usage) -> Vec<(&'static str, Value)> {
        let mut counters = vec![
            ("Acct-Input-Octets", json!(used.up_bytes as u32)),
            ("Acct-Output-Octets", json!(used.down_bytes as u32)),
            ("Acct-Input-Packets", json!(used.up_packets)),
            ("Acct-Output-Packets", json!(used.down_packets)),
        ];
        if self.nas.has_gigawords {
            counters.push(("Acct-Input-Gigawords", json!(used.up_bytes >> 32)));
            counters.push(("Acct-Output-Gigawords", json!(used.down_bytes >> 32)));
        }
        counters
    }
}
