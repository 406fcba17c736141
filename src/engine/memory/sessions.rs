//! Finds the session that a RADIUS report belongs to, and decides whether it counts from zero.
//!
//! A NAS uses session ids again, after a restart above all. Two sessions with one id cannot overlap in time, and each
//! report says when its session began, so the reports themselves tell the sessions apart, in any order of arrival.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Heard;
use super::counters::Counters;
use crate::engine::prefetch;
use crate::record::{Id, Millis, Reading, Record, Report, Status, Subscriber, Usage};

/// A NAS rounds both its clock and a session's age to seconds.
const JITTER: Millis = 2_000;

/// How many sessions with one id are told apart. It bounds the work for a NAS that has only one id.
const SAME_ID: usize = 256;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sessions {
    /// Each list is in the order in which the sessions were first heard of.
    by_id: HashMap<Id, Vec<Session>>,
    count: usize,
    origin: Option<Millis>,
    /// When the newest of the forgotten sessions began. An unknown one that is no newer may have been counted.
    forgotten: Option<Millis>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Session {
    began: Millis,
    /// The time of its newest report.
    last: Millis,
    heard: Heard,
    has_start: bool,
    /// While it counts from its first reading, not from zero.
    held: Option<Box<Held>>,
    counters: Counters,
}

/// Where to book what came before a session's first reading, should that turn out to count.
#[derive(Debug, Serialize, Deserialize)]
struct Held {
    subscriber: Subscriber,
    time: Millis,
    /// Only the origin stands in the way.
    is_young: bool,
}

impl Sessions {
    pub const AHEAD: usize = 32;

    /// A session lies three pointers deep. Followed for many at once, they wait for memory together.
    pub fn prefetch(&self, readings: &[Reading]) {
        let mut newest = [None; Self::AHEAD];
        for (session, report) in newest.iter_mut().zip(readings.iter().filter_map(|reading| reading.report.as_ref())) {
            *session = self.by_id.get(&report.session).and_then(|sessions| sessions.last());
        }
        newest.iter().flatten().for_each(|session| prefetch(*session));
        newest.iter().flatten().for_each(|session| session.counters.prefetch());
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn has_forgotten(&self) -> bool {
        self.forgotten.is_some()
    }

    /// Gives the record with what the report adds to the session.
    pub fn settle(&mut self, record: &Record, report: &Report, expire: Option<Millis>, out: &mut Vec<Record>) {
        let is_start = report.status == Status::Start;
        let age = if is_start { Some(0) } else { report.age.map(|age| Millis::from(age) * 1000) };
        let (time, began) = (record.time, record.time - age.unwrap_or(0));
        let sessions = self.by_id.entry(report.session).or_insert_with(|| Vec::with_capacity(1));
        let position = find(sessions, time, age, is_start).unwrap_or_else(|| {
            if sessions.len() == SAME_ID {
                self.forgotten = self.forgotten.max(Some(sessions.remove(0).began));
                self.count -= 1;
            }
            // A Stop is a session's only report on some NASes; an update without an age could be of any session.
            let is_short = age.map_or(report.status == Status::Stop, |age| expire.is_none_or(|expire| age <= expire));
            let is_young = is_short && self.forgotten < Some(began);
            let is_whole = is_start || (is_young && self.origin.is_some_and(|origin| origin <= began));
            let held = (!is_whole).then(|| Box::new(Held { subscriber: record.subscriber.clone(), time, is_young }));
            let (heard, counters) = (Heard::at(time), Counters::new(is_whole));
            sessions.push(Session { began, last: time, heard, has_start: false, held, counters });
            self.count += 1;
            sessions.len() - 1
        });

        let session = &mut sessions[position];
        session.last = session.last.max(time);
        session.heard = Heard::at(session.last);
        if is_start && !session.has_start {
            (session.has_start, session.began) = (true, time);
            out.extend(session.release());
        }
        if let Some(held) = session.held.as_mut().filter(|_| report.counters.iter().any(Option::is_some)) {
            held.time = held.time.min(time);
        }
        let usage = session.counters.add(age.unwrap_or(time - session.began), report);
        out.push(Record { usage: Usage { records: 1, ..usage }, ..record.clone() });
    }

    /// The origin only ever moves back, so whatever it releases would have counted had it been known at once.
    pub fn set_origin(&mut self, origin: Millis, out: &mut Vec<Record>) {
        self.origin = Some(origin);
        let is_due =
            |session: &&mut Session| origin <= session.began && session.held.as_ref().is_some_and(|h| h.is_young);
        let mut released: Vec<_> =
            self.by_id.values_mut().flatten().filter(is_due).filter_map(Session::release).collect();
        // Rows must not depend on the hasher's seed.
        released.sort_by(|a, b| (a.time, &a.subscriber).cmp(&(b.time, &b.subscriber)));
        out.extend(released);
    }

    pub fn forget(&mut self, watermark: Millis, expire: Millis) {
        self.by_id.retain(|_, sessions| {
            for session in sessions.extract_if(.., |session| !session.heard.is_recent(watermark, expire)) {
                self.forgotten = self.forgotten.max(Some(session.began + JITTER));
                self.count -= 1;
            }
            !sessions.is_empty()
        });
        self.by_id.shrink_to(2 * self.by_id.len());
    }
}

impl Session {
    /// Counts from zero from now on, and gives what that adds. It is no record of its own.
    fn release(&mut self) -> Option<Record> {
        let Held { subscriber, time, .. } = *self.held.take()?;
        let usage = self.counters.count_from_zero();
        (usage != Usage::default()).then_some(Record { time, subscriber, usage, future_dated: false })
    }
}

/// The session of a report that was made at `time`.
fn find(sessions: &[Session], time: Millis, age: Option<Millis>, is_start: bool) -> Option<usize> {
    let all = sessions.iter().enumerate();
    let Some(age) = age else {
        // The one that was running then, or else one whose beginning is unknown too.
        let running = all.clone().filter(|(_, session)| session.began <= time).max_by_key(|(_, session)| session.began);
        return running.or_else(|| all.clone().find(|(_, session)| !session.has_start)).map(|(position, _)| position);
    };
    let (began, slack) = (time - age, if is_start { 0 } else { JITTER });
    let candidates = all.filter_map(|(position, session)| {
        let overlaps = began < session.last - slack && time > session.began + slack;
        // A Start that was sent again with a new time leaves a session that nothing else should join.
        let is_bare = overlaps && session.last == session.began;
        let distance = (session.began - began).abs();
        let is_near = distance <= if is_start && session.has_start { 0 } else { JITTER };
        (overlaps || is_near).then_some((!overlaps, is_bare, distance, position))
    });
    candidates.min().map(|(.., position)| position)
}
