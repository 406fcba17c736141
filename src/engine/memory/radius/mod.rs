//! Turns RADIUS's cumulative counters into increments. `docs/radius.md` has the rules as users see them.
//!
//! A report first waits here until the other partitions have been read as far as its time. Most sessions then get
//! their reports in order, so nothing has to be taken back, and no alert fires on bytes that belong elsewhere.

mod meter;
mod nas;
mod point;
mod runs;
mod session;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

pub use self::nas::{NasOrigin, Sightings};
use self::point::Point;
use self::session::{Beginning, Context, Session};
pub use self::session::{Doubts, Old};
use super::Settled;
use crate::engine::Shape;
use crate::format::storable;
use crate::record::{Id, Millis, NasId, Record, Report, SessionRules};

/// Format version 1 did not name the NAS of a session or a report, so those go by the session's id alone.
const NAS_OF_VERSION_1: NasId = 0;

type Key = (Id, NasId);

#[derive(Clone, Debug, Default)]
pub struct Sessions {
    sessions: HashMap<Key, Session>,
    waiting: Vec<(Key, Point)>,
    /// Of the NASes that have sessions here.
    origins: HashMap<NasId, NasOrigin>,
    /// Format version 1 had one origin for all NASes, and counting did begin there.
    origin_of_version_1: Option<Millis>,
    /// The time of the newest report that may have been counted in a session that is no longer known.
    forgotten: Option<Millis>,
    /// Those of the newest report.
    rules: SessionRules,
    /// How many reports the sessions hold, now and when they were last thinned.
    reports: usize,
    reports_when_thinned: usize,
}

storable!(Sessions {
    sessions,
    waiting,
    origins,
    origin_of_version_1,
    forgotten,
    rules,
    reports,
    reports_when_thinned
});

impl Sessions {
    /// The reports that it holds, those that wait included.
    pub fn entries(&self) -> usize {
        self.reports + self.waiting.len()
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub fn has_forgotten(&self) -> bool {
        self.forgotten.is_some()
    }

    pub fn has_thinned(&self) -> bool {
        self.reports_when_thinned > 0
    }

    pub fn origin_of_version_1(&self) -> Option<Millis> {
        self.origin_of_version_1
    }

    pub fn doubts(&self) -> impl Iterator<Item = Doubts> {
        self.sessions.values().map(Session::doubts)
    }

    pub fn hold(&mut self, record: &Record, report: &Report, rules: SessionRules) {
        self.rules = rules;
        self.origins.entry(report.nas).or_insert(NasOrigin::UNKNOWN);
        self.waiting.push(((report.session, report.nas), Point::new(record, report)));
    }

    pub fn has_due(&self, to: Millis) -> bool {
        self.waiting.iter().any(|(_, point)| point.time <= to)
    }

    /// Books the waiting reports that are dated up to this time.
    pub fn release(&mut self, to: Millis, settled: &mut Settled) {
        let (mut due, later): (Vec<_>, _) = if self.waiting.iter().all(|(_, point)| point.time <= to) {
            (std::mem::take(&mut self.waiting), Vec::new())
        } else {
            std::mem::take(&mut self.waiting).into_iter().partition(|(_, point)| point.time <= to)
        };
        self.waiting = later;
        if due.iter().any(|((_, nas), _)| *nas == NAS_OF_VERSION_1) {
            let known: HashMap<Id, NasId> = self.sessions.keys().copied().collect();
            for ((id, nas), _) in due.iter_mut().filter(|((_, nas), _)| *nas == NAS_OF_VERSION_1) {
                *nas = known.get(id).copied().unwrap_or(NAS_OF_VERSION_1);
            }
        }
        // Of two copies with different owners, the first to arrive counts.
        let mut order: Vec<_> = due.iter().enumerate().map(|(at, (key, point))| (*key, point.time, at)).collect();
        order.sort_unstable();
        let forgotten = self.forgotten.unwrap_or(Millis::MIN);
        let beginning =
            if self.rules.from_zero { Beginning::FromZero { forgotten } } else { Beginning::Unknown { forgotten } };
        for same in order.chunk_by_mut(|a, b| a.0 == b.0) {
            let key @ (id, _) = same[0].0;
            same.sort_by_key(|(.., at)| due[*at].1.order());
            let context = self.context(key);
            if !self.sessions.contains_key(&key) {
                let inherited = self.sessions.remove(&(id, NAS_OF_VERSION_1));
                self.sessions.insert(key, inherited.unwrap_or_else(|| Session::new(beginning)));
            }
            let session = self.sessions.get_mut(&key).expect("it was just made");
            let before = session.reports();
            session.add(same.iter().map(|(.., at)| due[*at].1.clone()), context, settled);
            self.reports += session.reports() - before;
        }
    }

    fn context(&self, (id, nas): Key) -> Context {
        let origin = self.origins.get(&nas).copied().unwrap_or(NasOrigin::UNKNOWN);
        let since = origin.since.min(self.origin_of_version_1.unwrap_or(Millis::MAX));
        Context { id, origin: NasOrigin { since, ..origin }, expire: self.rules.expire }
    }

    /// Those of the origins that are of NASes with sessions here, and are not known yet.
    pub fn news(&self, origins: &BTreeMap<NasId, NasOrigin>) -> BTreeMap<NasId, NasOrigin> {
        let is_news = |(nas, origin): &(&NasId, &NasOrigin)| self.origins.get(nas).is_some_and(|ours| ours != *origin);
        origins.iter().filter(is_news).map(|(nas, origin)| (*nas, *origin)).collect()
    }

    pub fn set_origins(&mut self, origins: &BTreeMap<NasId, NasOrigin>, settled: &mut Settled) {
        self.origins.extend(origins);
        self.book_again(|nas| origins.contains_key(&nas), settled);
    }

    pub fn set_origin_of_version_1(&mut self, origin: Millis, settled: &mut Settled) {
        self.origin_of_version_1 = Some(origin);
        self.book_again(|_| true, settled);
    }

    /// For the sessions of some NASes, after their origins have changed.
    fn book_again(&mut self, has_changed: impl Fn(NasId) -> bool, settled: &mut Settled) {
        let sessions = self.sessions.iter().filter(|((_, nas), session)| has_changed(*nas) && session.lacks_start());
        let mut keys: Vec<_> = sessions.map(|(key, _)| *key).collect();
        // Rows must not depend on the hasher's seed.
        keys.sort_unstable();
        for key in keys {
            let context = self.context(key);
            self.sessions.get_mut(&key).expect("it was just listed").book(context, |_| false, settled);
        }
    }

    /// Whether it holds more reports than `room`, and twice as many as the last thinning left.
    pub fn is_crowded(&self, room: usize) -> bool {
        self.reports > room.max(2 * self.reports_when_thinned)
    }

    /// See [`Session::thin`].
    pub fn thin(&mut self, shapes: &[Shape], old: Old) {
        let mut sessions = std::mem::take(&mut self.sessions);
        sessions.iter_mut().for_each(|(key, session)| session.thin(shapes, old, self.context(*key)));
        self.sessions = sessions;
        self.reports = self.sessions.values().map(Session::reports).sum();
        self.reports_when_thinned = self.reports;
    }

    /// From now on, a session that is not known and began by this time counts from its first reading.
    pub fn mark_forgotten(&mut self, until: Millis) {
        self.forgotten = self.forgotten.max(Some(until));
    }

    pub fn forget(&mut self, watermark: Millis, expire: Millis) {
        for (_, session) in self.sessions.extract_if(|_, session| !session.is_recent(watermark, expire)) {
            self.forgotten = self.forgotten.max(Some(session.latest()));
            self.reports -= session.reports();
        }
        self.sessions.shrink_to(2 * self.sessions.len());
        self.reports_when_thinned = self.reports_when_thinned.min(self.reports.max(1));
        let keys = self.sessions.keys().chain(self.waiting.iter().map(|(key, _)| key));
        let in_use: HashSet<_> = keys.map(|(_, nas)| *nas).collect();
        self.origins.retain(|nas, _| in_use.contains(nas));
    }
}
