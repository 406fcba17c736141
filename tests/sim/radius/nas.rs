//! NASes with the habits of real ones. Each report comes with the traffic that the NAS really carried for it.

use std::fmt::Write;

use fastrand::Rng;
use flowtally::record::{Millis, Subscriber, Usage};

use crate::model::Fact;
use crate::plan::{one_in, pick};

const WRAP: u64 = 1 << 32;

/// A line of FreeRADIUS's log. A marker has no fact.
#[derive(Clone)]
pub struct Sent {
    pub text: String,
    pub time: Millis,
    pub fact: Option<Fact>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    /// Start, updates and Stop.
    Interim,
    /// The same, but the Stop leaves the idle time out of the session's age.
    IdleStop,
    /// A Stop and a Start at every interval, under one id. Counters begin again, and the age runs on.
    StopStart,
    OnlyStops,
}

struct Nas {
    /// The attribute by which it is known.
    name: String,
    mode: Mode,
    interval: i64,
    has_gigawords: bool,
    has_packets: bool,
    reuses_ids: bool,
    /// The server dates its reports on arrival, so a resend has a later time.
    is_dated_by_server: bool,
}

/// Something that goes wrong in a session. With two at once, no reader could tell what the NAS carried.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trouble {
    None,
    ClockStep(i64),
    Reset,
    LostStart,
    LostStop,
}

/// A report in seconds, with what it adds.
struct Report {
    user: Subscriber,
    time: i64,
    attributes: String,
    added: [u64; 4],
}

/// The accounting of a few NASes, in the order in which it was made. The newest report is dated `end`.
pub fn history(random: &mut Rng, users: &[Subscriber], end: Millis) -> Vec<Sent> {
    let (mut reports, mut markers) = (Vec::new(), Vec::new());
    for number in 0..random.usize(1..=3) {
        let nas = Nas::new(random, number);
        // By these, counting began before any of its sessions did, whatever its clock does later.
        markers.extend((0..3).map(|second| (second - 100_000, nas.name.clone())));
        let mut users = users.to_vec();
        users.sort();
        users.dedup();
        random.shuffle(&mut users);
        for user in users.iter().take(3) {
            let mut time = random.i64(0..600);
            for session in 0..random.usize(1..=3) {
                let id = if nas.reuses_ids { 0 } else { session };
                time = nas.session(random, user, id, time, &mut reports) + pick(random, &[0, 1, 40, 500]);
            }
        }
    }
    let newest = reports.iter().map(|report| report.time).max().unwrap();
    let date = |time: i64| time - newest + end / 1000;
    let line = |time, attributes: &str| format!(r#"{{"Event-Timestamp":{},{attributes}}}"#, date(time));
    let markers = markers.into_iter().map(|(time, nas)| Sent {
        text: line(time, &format!(r#""Acct-Status-Type":"Accounting-On",{nas}"#)),
        time: date(time) * 1000,
        fact: None,
    });
    let reports = reports.into_iter().map(|Report { user, time, attributes, added }| {
        let [up_bytes, down_bytes, up_packets, down_packets] = added;
        let usage = Usage { up_bytes, down_bytes, up_packets, down_packets, records: 1 };
        Sent {
            text: line(time, &attributes),
            time: date(time) * 1000,
            fact: Some(Fact::new(&user, date(time) * 1000, usage)),
        }
    });
    markers.chain(reports).collect()
}

impl Nas {
    fn new(random: &mut Rng, number: usize) -> Self {
        let names = [
            format!(r#""NAS-IP-Address":"192.0.2.{number}""#),
            format!(r#""NAS-IPv6-Address":"2001:db8::{number}""#),
            format!(r#""NAS-Identifier":"bng{number}""#),
        ];
        Self {
            name: pick(random, &names),
            mode: pick(random, &[Mode::Interim, Mode::Interim, Mode::IdleStop, Mode::StopStart, Mode::OnlyStops]),
            interval: pick(random, &[60, 300, 900]),
            has_gigawords: random.bool(),
            has_packets: random.bool(),
            reuses_ids: random.bool(),
            is_dated_by_server: one_in(random, 3),
        }
    }

    /// Returns when the session ended.
    fn session(&self, random: &mut Rng, user: &Subscriber, id: usize, began: i64, reports: &mut Vec<Report>) -> i64 {
        let trouble = self.trouble(random);
        // After a lost Stop, a Start whose first report is not by its clock would pass for a resend.
        let (intervals, troubled) = (random.i64(1..=6), random.i64(1 + i64::from(self.reuses_ids)..=5));
        // A fast line wraps a 32-bit counter about every third report.
        let is_fast =
            one_in(random, 3) && trouble != Trouble::Reset && (self.has_gigawords || self.mode != Mode::OnlyStops);
        let pace = if is_fast { WRAP / 3 } else { 20_000_000 };
        let mut send = |random: &mut Rng, status, time, age, counters, added| {
            let attributes = self.attributes(user, id, status, age, counters);
            reports.push(Report { user: user.clone(), time, attributes: attributes.clone(), added });
            if one_in(random, 6) {
                let delay = if self.is_dated_by_server { random.i64(3..20) } else { 0 };
                reports.push(Report { user: user.clone(), time: time + delay, attributes, added: [0; 4] });
            }
        };
        if self.mode != Mode::OnlyStops && trouble != Trouble::LostStart {
            send(random, "Start", began, 0, [0; 4], [0; 4]);
        }
        let (mut counters, mut unreported, mut age, mut clock) = ([0; 4], [0; 4], 0, began);
        for number in 1..=intervals {
            let is_last = number == intervals;
            age += if is_last { random.i64(30..=self.interval) } else { self.interval };
            let mut bytes = [random.u64(pace / 20..pace / 10), random.u64(pace / 2..pace)];
            match trouble {
                Trouble::ClockStep(seconds) if number == troubled => clock += seconds,
                Trouble::Reset if number == troubled && number > 1 => {
                    (counters, bytes) = ([0; 4], bytes.map(|bytes| bytes / 4));
                }
                _ => {}
            }
            let packets = bytes.map(|bytes| if self.has_packets { bytes / 1200 } else { 0 });
            for (at, used) in bytes.into_iter().chain(packets).enumerate() {
                counters[at] += used;
                unreported[at] += used;
            }
            let (time, busy) = (clock + age, random.i64(25..=age));
            match self.mode {
                Mode::StopStart => {
                    send(random, "Stop", time, age, std::mem::take(&mut counters), std::mem::take(&mut unreported));
                    if !is_last {
                        send(random, "Start", time, 0, [0; 4], [0; 4]);
                    }
                }
                _ if is_last && trouble == Trouble::LostStop => {}
                Mode::IdleStop if is_last => send(random, "Stop", time, busy, counters, unreported),
                _ if is_last => send(random, "Stop", time, age, counters, unreported),
                Mode::OnlyStops => {}
                // An update is lost, where that hides no wrap or reset.
                _ if !is_fast && trouble != Trouble::Reset && number > 1 && one_in(random, 6) => {}
                _ => send(random, "Interim-Update", time, age, counters, std::mem::take(&mut unreported)),
            }
        }
        // The next session begins after every report of this one, on whichever clock.
        began.max(clock) + age
    }

    fn trouble(&self, random: &mut Rng) -> Trouble {
        // A clock that goes back into an earlier session with the same id makes the two one.
        let back = if self.reuses_ids { 30 } else { 50_000 };
        let step = pick(random, &[-back, -back / 30, -back / 100, -back / 500, 40, 3600, 50_000]);
        let troubles = match self.mode {
            Mode::Interim => &[Trouble::ClockStep(step), Trouble::Reset, Trouble::LostStart, Trouble::LostStop][..],
            Mode::IdleStop => &[Trouble::ClockStep(step.abs()), Trouble::LostStop],
            Mode::StopStart | Mode::OnlyStops => &[Trouble::ClockStep(step.abs())],
        };
        let trouble = pick(random, troubles);
        // Without the Stop before it, nothing would tell where a session with the same id and no Start begins.
        let is_hidden = self.reuses_ids && trouble == Trouble::LostStop && self.interval == 300;
        let is_unmarked = self.reuses_ids && trouble == Trouble::LostStart && self.interval != 300;
        if random.bool() || is_hidden || is_unmarked { Trouble::None } else { trouble }
    }

    fn attributes(&self, user: &Subscriber, id: usize, status: &str, age: i64, counters: [u64; 4]) -> String {
        let (user, nas) = (serde_json::to_string(user).unwrap(), &self.name);
        let mut text = format!(r#""User-Name":{user},{nas},"Acct-Session-Id":"{id}","Acct-Status-Type":"{status}""#);
        if status == "Start" {
            return text;
        }
        write!(text, r#","Acct-Session-Time":{age}"#).unwrap();
        for (at, direction) in ["Input", "Output"].into_iter().enumerate() {
            write!(text, r#","Acct-{direction}-Octets":{}"#, counters[at] % WRAP).unwrap();
            if self.has_gigawords {
                write!(text, r#","Acct-{direction}-Gigawords":{}"#, counters[at] / WRAP).unwrap();
            }
            if self.has_packets {
                write!(text, r#","Acct-{direction}-Packets":{}"#, counters[at + 2]).unwrap();
            }
        }
        text
    }
}
