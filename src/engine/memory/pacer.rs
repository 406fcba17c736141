//! Share 0's part in remembering: it alone sees every partition, so it says when to book reports and when to forget.

use super::Recall;
use crate::engine::view::TimeView;
use crate::engine::{Ending, Timing};
use crate::format::storable;
use crate::record::{Millis, Retention};

/// Bounds the manifest while a share is away and nothing is released.
const MOST_BATCHES: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Pacer {
    /// The RADIUS reports that wait in the buckets, in the order in which they were read.
    waiting: Vec<Batch>,
    /// The time of the newest report so far.
    newest: Option<Millis>,
    /// The `case` under which the reports so far were read.
    folds_case: bool,
    /// The watermark of the last sweep.
    swept: Option<Millis>,
    /// The time of the last release, unless reports have come since.
    released: Option<Millis>,
}

#[derive(Clone, Debug)]
struct Batch {
    /// The wall time at which share 0 heard of it.
    read: Millis,
    /// The time of its newest report.
    newest: Millis,
}

storable!(Pacer { waiting, newest, folds_case, swept } unstored { released });
storable!(Batch { read, newest });

impl Pacer {
    /// Notes that reports dated up to `newest` have gone to their buckets. Returns what to tell those first.
    pub fn note(&mut self, newest: Millis, folds_case: bool, now: Millis) -> Option<Recall> {
        let is_full = self.waiting.len() == MOST_BATCHES;
        match self.waiting.last_mut() {
            Some(last) if is_full || (now - last.read).abs() < 1000 => {
                *last = Batch { read: if is_full { now } else { last.read }, newest: last.newest.max(newest) };
            }
            _ => self.waiting.push(Batch { read: now, newest }),
        }
        self.released = None;
        let before = self.newest;
        self.newest = before.max(Some(newest));
        let is_renamed = std::mem::replace(&mut self.folds_case, folds_case) != folds_case;
        before.filter(|_| is_renamed).map(Recall::Renamed)
    }

    /// What every share must be told now.
    pub fn due(
        &mut self,
        time: &TimeView,
        ending: Ending,
        retention: Option<Retention>,
        timing: &Timing,
        now: Millis,
    ) -> Vec<Recall> {
        let mut due = Vec::new();
        if !self.waiting.is_empty() {
            let to = if ending == Ending::NotYet { self.complete_to(time, timing, now) } else { Some(Millis::MAX) };
            self.waiting.retain(|batch| Some(batch.newest) > to);
            if std::mem::replace(&mut self.released, to) != to {
                due.extend(to.map(Recall::Release));
            }
        }
        due.extend(self.sweep(time, retention));
        due
    }

    /// Reports dated after this may still wait, so no window that ends later may close.
    pub fn booked_to(&self) -> Millis {
        if self.waiting.is_empty() { Millis::MAX } else { self.released.unwrap_or(Millis::MIN) }
    }

    /// A time before which no more reports are expected.
    fn complete_to(&self, time: &TimeView, timing: &Timing, now: Millis) -> Option<Millis> {
        // When a backfill begins, a quiet partition may be about to get its part, and the watermark passes over it.
        let is_sound = |watermark: &Millis| {
            now - watermark <= timing.max_grace || time.partitions.iter().all(|partition| partition.counts)
        };
        // Whatever the clocks say, a report has waited enough once all that came within `grace` after it is read.
        let ripe = self.waiting.iter().filter(|batch| (now - batch.read).abs() >= timing.grace);
        let unread = time.partitions.iter().filter(|partition| !partition.at_end).map(|partition| partition.clock);
        let waited = unread.fold(ripe.map(|batch| batch.newest).max(), Option::min);
        time.watermark.filter(is_sound).max(waited)
    }

    fn sweep(&mut self, time: &TimeView, retention: Option<Retention>) -> Option<Recall> {
        // What was remembered under an earlier config is swept too.
        let retention = retention.or(self.swept.map(|_| Retention::default()))?;
        let watermark = time.watermark?;
        // A sweep looks at everything, so there are only a few in each thing's life.
        let lives = retention.ids.into_iter().chain(retention.sessions.map(|rules| rules.expire));
        if self.swept.is_some_and(|swept| (watermark - swept).abs() <= lives.min().unwrap_or(3_600_000) / 4) {
            return None;
        }
        self.swept = Some(watermark);
        let is_backlog = time.partitions.iter().any(|partition| !partition.at_end);
        Some(Recall::Forget { watermark, retention, is_backlog })
    }
}
