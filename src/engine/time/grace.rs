//! Learns how late a feed's records come, so that windows wait for producers that send in batches.

use std::collections::{BTreeMap, VecDeque};

use crate::engine::Timing;
use crate::format::storable;
use crate::record::Millis;

const MINUTE: Millis = 60_000;

/// Some records' times, each standing for `2^thinned` records.
#[derive(Clone, Debug, Default)]
pub struct TimeSample {
    pub(super) times: Vec<Millis>,
    thinned: u32,
}

storable!(TimeSample { times, thinned });

/// Picks records by multiples of the golden ratio, which no pattern in a feed lines up with.
#[derive(Default)]
pub struct Sampler {
    lot: u64,
    kept: Vec<(u64, Millis)>,
    thinned: u32,
}

impl Sampler {
    const MOST: usize = 512;

    #[inline]
    pub fn offer(&mut self, time: Millis) {
        self.lot = self.lot.wrapping_add(0x9E37_79B9_7F4A_7C15);
        if self.lot.leading_zeros() >= self.thinned {
            self.kept.push((self.lot, time));
            if self.kept.len() == Self::MOST {
                self.thinned += 1;
                self.kept.retain(|(lot, _)| lot.leading_zeros() >= self.thinned);
            }
        }
    }

    pub fn take(&mut self) -> TimeSample {
        TimeSample {
            times: self.kept.drain(..).map(|(_, time)| time).collect(),
            thinned: std::mem::take(&mut self.thinned),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Grace {
    /// The 99th percentile of lateness in each of the last minutes with records.
    notes: VecDeque<Millis>,
    /// Wall times and watermarks of the past minute, each watermark higher than all that follow it.
    peaks: VecDeque<(Millis, Millis)>,
    /// The wall time and watermark at which this minute began.
    minute: Option<(Millis, Millis)>,
    /// This minute's records by lateness, rounded up to a tenth of a second.
    lateness: BTreeMap<Millis, u64>,
}

storable!(Grace { notes } unstored { peaks, minute, lateness });

impl Grace {
    const NOTES: usize = 15;

    pub fn observe(&mut self, sample: &TimeSample, timing: &Timing) {
        let Some(&(_, peak)) = self.peaks.front() else { return };
        for late in sample.times.iter().map(|time| (peak - time).max(0)).filter(|late| *late <= timing.max_grace) {
            *self.lateness.entry((late + 99) / 100 * 100).or_default() += 1 << sample.thinned;
        }
    }

    pub fn advance(&mut self, watermark: Millis, now: Millis, timing: &Timing) {
        self.peaks.retain(|&(seen, peak)| now - seen < MINUTE && peak > watermark);
        self.peaks.push_back((now, watermark));
        let (wall, event) = *self.minute.get_or_insert((now, watermark));
        if now - wall < MINUTE && watermark - event < MINUTE {
            return;
        }
        self.minute = Some((now, watermark));
        let lateness = std::mem::take(&mut self.lateness);
        let mut left = (lateness.values().sum::<u64>() * 99).div_ceil(100);
        let percentile = lateness.into_iter().find_map(|(late, records)| {
            left = left.saturating_sub(records);
            (left == 0).then_some(late)
        });
        let note = percentile.map(|late| if late <= timing.grace { 0 } else { late });
        if note > Some(0) {
            // An outage's backlog may take minutes to read, and must not be noted again in each.
            self.peaks = VecDeque::from([(now, watermark)]);
        }
        self.notes.extend(note);
        self.notes.drain(..self.notes.len().saturating_sub(Self::NOTES));
    }

    /// How long windows wait. The largest note is left out, so that one outage teaches nothing.
    pub fn wait(&self, timing: &Timing) -> Millis {
        let mut notes = Vec::from(self.notes.clone());
        notes.sort_unstable();
        (timing.grace + notes.into_iter().nth_back(1).unwrap_or(0)).min(timing.max_grace)
    }
}
