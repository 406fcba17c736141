//! What is known of a NAS as a whole, which decides whether a session without a Start counts from zero.

use crate::format::storable;
use crate::record::{Millis, Status};

/// A report or two that lie further than this before all others have a stale clock, or are from an old spool.
const STRAY: Millis = 30 * 60_000;

/// What a NAS has sent. Joining is commutative, so it is the same in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sightings {
    /// Its three earliest different times, in order.
    earliest: Vec<Millis>,
    /// It has sent a Start or an update.
    reports_progress: bool,
}

/// Where counting began for one NAS, by its own clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NasOrigin {
    pub since: Millis,
    /// Each of its Stops is then all that will ever be said of a session.
    pub sends_only_stops: bool,
}

storable!(Sightings { earliest, reports_progress });
storable!(NasOrigin { since, sends_only_stops });

impl Sightings {
    /// `status` is `None` for a request about the NAS itself, such as Accounting-On.
    #[inline]
    pub fn note(&mut self, time: Millis, status: Option<Status>) {
        self.reports_progress |= matches!(status, Some(Status::Start | Status::Update));
        if let Err(place @ 0..3) = self.earliest.binary_search(&time) {
            self.earliest.truncate(2);
            self.earliest.insert(place, time);
        }
    }

    pub fn join(&mut self, other: &Self) {
        other.earliest.iter().for_each(|&time| self.note(time, None));
        self.reports_progress |= other.reports_progress;
    }

    pub fn includes(&self, other: &Self) -> bool {
        let mut both = self.clone();
        both.join(other);
        both == *self
    }

    pub fn origin(&self) -> NasOrigin {
        let after_silence = self.earliest.array_windows().rfind(|[a, b]| b - a > STRAY).map(|[_, time]| time);
        let since = after_silence.or(self.earliest.first()).copied().unwrap_or(Millis::MAX);
        NasOrigin { since, sends_only_stops: !self.reports_progress }
    }
}

impl NasOrigin {
    /// Of a NAS that share 0 has not described yet.
    pub const UNKNOWN: Self = Self { since: Millis::MAX, sends_only_stops: false };
}
