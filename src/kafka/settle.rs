//! Finds how far a reader that fences nobody must read to see every transaction that is committed.
//!
//! A `read_committed` reader stops at the first open transaction. That loses nothing if a dead writer's records are
//! all that lies behind it, and it must be waited out if another transaction has ended there.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Admin, Error, Mark};
use crate::engine::{Offset, Offsets, Partition};

/// A commit is confirmed a moment before its markers are written.
const MARKERS: Duration = Duration::from_millis(1500);

impl Admin {
    /// For each partition, from its oldest offset to an end below which no transaction is open.
    pub fn settled(&self, partitions: &[Partition]) -> Result<Vec<(Partition, Range<Offset>)>, Error> {
        let extents = partitions.iter().map(|partition| Ok((partition.clone(), self.extent(partition)?)));
        let extents = extents.collect::<Result<Vec<_>, Error>>()?;
        let mut stable =
            self.reach_offsets(&extents.iter().map(|(at, all)| (at.clone(), all.end)).collect(), MARKERS)?;
        let tails: Vec<_> = extents.iter().map(|(at, all)| (at.clone(), stable[at]..all.end)).collect();
        let ended = self.last_markers(&tails)?;
        if let Some(partition) = ended.keys().next() {
            let offset = stable[partition];
            tracing::warn!(
                "{partition} has newer commits behind an open transaction at offset {offset}; waiting for it"
            );
            stable.extend(self.reach_offsets(&ended, Duration::MAX)?);
        }
        Ok(extents.into_iter().map(|(at, all)| (at.clone(), all.start..stable[&at].max(all.start))).collect())
    }

    /// The stable ends, once they are at these offsets or patience is over.
    fn reach_offsets(&self, wanted: &Offsets, patience: Duration) -> Result<Offsets, Error> {
        let started = Instant::now();
        loop {
            let stable = self.offsets(wanted.keys(), Mark::End)?;
            if wanted.iter().all(|(at, offset)| stable[at] >= *offset) || started.elapsed() > patience {
                return Ok(stable);
            }
            std::thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(200)));
        }
    }

    /// The offset after the last marker of each range that has one. Only markers are kept from an uncommitted reader.
    fn last_markers(&self, ranges: &[(Partition, Range<Offset>)]) -> Result<Offsets, Error> {
        if ranges.iter().all(|(_, range)| range.is_empty()) {
            return Ok(Offsets::new());
        }
        let (mut next, mut ended): (Vec<_>, _) =
            (ranges.iter().map(|(_, range)| range.start).collect(), Offsets::new());
        let mut arrive = |index: usize, offset| {
            if std::mem::replace(&mut next[index], offset + 1) < offset {
                ended.insert(ranges[index].0.clone(), offset);
            }
            Ok::<_, Error>(())
        };
        Self::new(self.cluster.uncommitted())?.scan(ranges, |index, input| arrive(index, input.offset), || Ok(()))?;
        ranges.iter().enumerate().try_for_each(|(index, (_, range))| arrive(index, range.end))?;
        Ok(ended)
    }
}
