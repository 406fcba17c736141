//! Follows cumulative counters from one report to the next, and tells a wrap from a reset and from a stale reading.

use super::point::{Counters, Point, WRAP};
use crate::record::{Status, Width};

/// Without packets to go by, a fall this small is never a wrap: that would be within 0.4% of exactly 4 GiB.
const SLIP: u64 = 1 << 24;

/// The largest IP packet, and a full Ethernet frame with room for tunnel headers.
const LARGEST_PACKET: u64 = 65_535;
const FULL_PACKET: u64 = 1_600;

#[derive(Clone, Copy, Default)]
pub struct Meter([Gauge; 4]);

#[derive(Clone, Copy, Default)]
struct Gauge {
    /// The highest reading since the last reset, with wraps undone. `None` until counting has a point to start from.
    level: Option<u64>,
    /// The last reading had all its bits.
    is_wide: bool,
    /// What the last reading added.
    pace: u64,
}

/// What one counter has done since the last report.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Movement {
    Unreported,
    /// Its first reading, in a session whose beginning is not counted.
    First,
    Rose(u64),
    Wrapped(u64),
    /// It is a little lower, as in a Stop that was made from older figures than the last update.
    Slipped,
    Reset,
}

/// What one report adds.
#[derive(Default)]
pub struct Step {
    pub added: Counters,
    /// Bytes that were used before the session's first reading, and are not counted.
    pub left_out: u64,
    /// A counter went back to zero.
    pub has_reset: bool,
    pub has_wrapped: bool,
    /// Another reading of the counters would have given a higher bill.
    pub is_ambiguous: bool,
}

impl Meter {
    pub fn at_zero() -> Self {
        Self([Gauge { level: Some(0), ..Gauge::default() }; 4])
    }

    /// What `later` adds if it comes straight after `earlier`.
    pub fn between(earlier: &Point, later: &Point) -> Step {
        let mut meter = Self::at_zero();
        meter.read(earlier);
        meter.read(later)
    }

    pub fn read(&mut self, point: &Point) -> Step {
        let movement = |at: usize, packets| self.0[at].movement(point.counters[at], point.widths[at], packets);
        let packets = [2, 3].map(|at| movement(at, Movement::Unreported));
        let movements = [movement(0, packets[0]), movement(1, packets[1]), packets[0], packets[1]];
        let has_reset = movements.contains(&Movement::Reset);
        // Bytes and packets that fall together are sure, and a NAS resets all of a session's counters at once.
        let is_sure = (0..2).any(|at| movements[at] == Movement::Reset && packets[at] == Movement::Reset);
        if is_sure {
            *self = Self::at_zero();
        }
        let mut step = Step { has_reset, is_ambiguous: has_reset && !is_sure, ..Step::default() };
        for (at, gauge) in self.0.iter_mut().enumerate() {
            let reading = point.counters[at];
            let (level, added) = match movements[at] {
                Movement::Unreported => {
                    if point.widths[at] != Width::Absent && point.status != Status::Stop {
                        gauge.level.get_or_insert(0);
                    }
                    continue;
                }
                _ if is_sure => (reading, reading),
                Movement::First => {
                    step.left_out += if at < 2 { reading } else { 0 };
                    (reading, 0)
                }
                Movement::Slipped => {
                    step.is_ambiguous = true;
                    continue;
                }
                Movement::Reset => (reading, reading),
                Movement::Wrapped(_) if has_reset => (reading, reading),
                Movement::Rose(added) | Movement::Wrapped(added) => {
                    step.has_wrapped |= movements[at] == Movement::Wrapped(added);
                    (gauge.level.unwrap_or(0).saturating_add(added), added)
                }
            };
            *gauge = Gauge { level: Some(level), is_wide: point.widths[at] == Width::Wide, pace: added };
            step.added[at] = added;
        }
        step
    }
}

impl Gauge {
    /// `packets` is what the packet counter of the same direction has done.
    fn movement(&self, reading: u64, width: Width, packets: Movement) -> Movement {
        if reading == 0 {
            return Movement::Unreported;
        }
        let Some(level) = self.level else { return Movement::First };
        let is_narrow = width == Width::Narrow && reading < WRAP;
        let last = if is_narrow { level % WRAP } else { level };
        if reading >= last {
            return Movement::Rose(reading - last);
        }
        if is_narrow && !self.is_wide && self.may_wrap(last, reading + WRAP - last, packets) {
            return Movement::Wrapped(reading + WRAP - last);
        }
        if last - reading <= last / 10 { Movement::Slipped } else { Movement::Reset }
    }

    /// Whether `added` is believable, for a 32-bit counter that stood at `last`.
    fn may_wrap(&self, last: u64, added: u64, packets: Movement) -> bool {
        let was_due = last >= WRAP / 2 || added <= self.pace + self.pace / 4;
        match packets {
            Movement::Rose(packets) | Movement::Wrapped(packets) => {
                added <= packets.saturating_mul(if was_due { LARGEST_PACKET } else { FULL_PACKET })
            }
            Movement::Slipped | Movement::Reset => false,
            Movement::Unreported | Movement::First => was_due && added < WRAP - SLIP,
        }
    }
}
