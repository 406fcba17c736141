//! The wall clock, as far as it can be believed.
//!
//! Silence closes windows, and the wall clock measures silence, so a clock that leaps ahead would close windows that are
//! not over. From one reading, a leap cannot be told from an outage. Time that nobody watched pass is therefore held in
//! doubt, until records bear it out or the wall clock has kept to it for a while.

use crate::record::Millis;

/// How long the wall clock must keep to a leap that no record speaks of. A restart may take this long unquestioned.
const PROBATION: Millis = 900_000;

#[derive(Clone, Copy, Debug)]
pub struct SteadyClock {
    /// The last reading of the wall clock.
    wall: Millis,
    /// Never past `wall`.
    time: Millis,
    probation: Option<Probation>,
}

#[derive(Clone, Copy, Debug)]
struct Probation {
    /// The wall time to which the clock leapt.
    since: Millis,
    /// How far it was then ahead of what is believed.
    lead: Millis,
}

impl SteadyClock {
    /// `stored` is the last time that was believed before a restart.
    pub fn resume(stored: Option<Millis>, wall: Millis) -> Self {
        let stored = stored.unwrap_or(wall);
        let mut clock = Self { wall: stored, time: stored, probation: None };
        clock.advance(wall, PROBATION);
        clock
    }

    pub fn time(&self) -> Millis {
        self.time
    }

    /// Takes a reading of the wall clock, and returns the time. A step back, or of more than `longest`, is a leap.
    pub fn advance(&mut self, wall: Millis, longest: Millis) -> Millis {
        let step = wall - std::mem::replace(&mut self.wall, wall);
        if let Some(probation) = self.probation.take_if(|probation| wall - probation.since >= PROBATION) {
            self.time += probation.lead;
        }
        if (0..=longest).contains(&step) {
            self.time = wall.min(self.time + step);
        } else {
            self.time = wall.min(self.time);
            self.probation = Some(Probation { since: wall, lead: wall - self.time });
        }
        self.time
    }

    /// Records have come with this time. They are better witnesses than waiting, so they end a probation.
    pub fn witness(&mut self, time: Millis, wall: Millis) {
        let time = time.min(wall);
        if time > self.time {
            // The next step must not count this stretch again.
            (self.time, self.wall) = (time, self.wall.max(time));
        }
        self.probation = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Millis = 3_600_000;

    #[test]
    fn a_leap_that_is_undone_leaves_no_trace() {
        let mut clock = SteadyClock::resume(None, 0);
        let times = [1000, 12 * HOUR, 12 * HOUR + 1000, 4000, 5000].map(|wall| clock.advance(wall, 4000));
        assert_eq!(times, [1000, 1000, 2000, 2000, 3000]);
    }

    #[test]
    fn a_record_bears_out_only_as_much_as_its_time() {
        let mut clock = SteadyClock::resume(Some(0), 12 * HOUR);
        clock.witness(HOUR, 12 * HOUR);
        assert_eq!(clock.time(), HOUR);
        clock.witness(13 * HOUR, 12 * HOUR);
        assert_eq!(clock.time(), 12 * HOUR);
    }
}
