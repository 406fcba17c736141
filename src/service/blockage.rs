//! Tells a transaction that blocks the input from those that a transactional producer always has open.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tracing::{info, warn};

use super::{PATIENCE, Service};
use crate::engine::{Offset, Offsets, Partition};
use crate::kafka::{Description, Mark, OpenTransactions};

/// A transaction blocks once it has been open for twice as long as the longest before it, within these bounds.
const SHORTEST: Duration = Duration::from_secs(10);
const LONGEST: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct BlockageWatch {
    /// Where each partition's first open transaction begins, and when it was first seen.
    open: BTreeMap<Partition, (Offset, Instant)>,
    /// The longest that one was seen open before it ended. It halves with each that ends much sooner.
    usual: Duration,
    /// How far the partitions had been read at the last look.
    positions: Offsets,
}

impl BlockageWatch {
    /// Posts the transactions that block. Kafka is asked only about partitions that stand still before their ends.
    pub fn look(&mut self, service: &Service, positions: &Offsets, ends: &Offsets) {
        let mut stuck = ends.clone();
        stuck.retain(|partition, end| {
            positions.get(partition).is_some_and(|next| *next < *end && self.positions.get(partition) == Some(next))
        });
        self.positions.clone_from(positions);
        // The committer's own next look-up meets whatever is wrong with Kafka, and deals with it.
        let Ok(open) = service.admin.open_transactions(&stuck) else { return };
        let (before, blocking) = (service.board.status(), self.note(open, Instant::now()));
        if before.blocking != blocking {
            if before.blocking.is_empty() {
                warn!("{blocking}");
            }
            service.board.update(|status| status.blocking = blocking);
        }
    }

    /// Takes the open transactions, and returns those that block.
    fn note(&mut self, mut open: OpenTransactions, now: Instant) -> OpenTransactions {
        let has_ended = |partition: &Partition, offset| open.0.get(partition).is_none_or(|it| it.start != offset);
        let ended = self.open.extract_if(.., |partition, (offset, _)| has_ended(partition, *offset));
        if let Some(longest) = ended.map(|(_, (_, since))| now - since).max() {
            self.usual = longest.max(self.usual / 2);
        }
        let patience = (2 * self.usual).clamp(SHORTEST, LONGEST);
        open.0.retain(|partition, offsets| {
            let (_, since) = self.open.entry(partition.clone()).or_insert((offsets.start, now));
            now - *since >= patience
        });
        open
    }
}

impl Service<'_> {
    /// Fixes where `--until-end` stops: at the end of all that is written, or before a transaction that stays open.
    pub(super) fn find_last_offsets(&mut self, inputs: &[Description]) -> anyhow::Result<()> {
        let partitions: Vec<_> = inputs.iter().flat_map(Description::partitions).collect();
        let (mut ends, mut waits) = (self.admin.offsets(&partitions, Mark::Written)?, 0);
        let open = self.admin.lasting_transactions(&ends, PATIENCE, |_, pause| {
            waits += 1;
            if waits == 10 {
                info!("waiting up to 30 s for an open transaction on the input to end");
            }
            self.stop.wait(pause)
        })?;
        self.stop.check()?;
        ends.extend(open.0.iter().map(|(partition, offsets)| (partition.clone(), offsets.start)));
        // The windows lack the records behind it, and must still be open when those come.
        self.options.close_windows &= open.is_empty();
        (self.last_offsets, self.left_behind) = (Some(ends), open);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which something blocks, when transactions of these lengths follow each other.
    fn blocked_at(lengths: &[u64]) -> Vec<u64> {
        let (mut watch, start) = (BlockageWatch::default(), Instant::now());
        let offsets = (0..).zip(lengths).flat_map(|(offset, &length)| (0..length).map(move |_| offset));
        let blocks = |&(second, offset): &(u64, Offset)| {
            let open = OpenTransactions([(Partition { topic: "t".into(), number: 0 }, offset..1000)].into());
            !watch.note(open, start + Duration::from_secs(second)).is_empty()
        };
        (0..).zip(offsets).filter(blocks).map(|(second, _)| second).collect()
    }

    #[test]
    fn only_a_transaction_that_is_unusually_long_blocks() {
        assert_eq!(blocked_at(&[1, 5, 9, 3, 9, 9]), [0; 0]);
        assert_eq!(blocked_at(&[1, 1, 12, 1]), [12, 13]);
        assert_eq!(blocked_at(&[60, 60, 70, 60]), Vec::from_iter(10..60));
    }
}
