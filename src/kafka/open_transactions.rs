//! Finds records that a `read_committed` reader cannot get, because a producer's transaction before them is open.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Admin, Error, Mark};
use crate::engine::{Offset, Offsets, Partition};
use crate::report::counted;

/// For each partition that has one, the offsets from its first open transaction to its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpenTransactions(pub BTreeMap<Partition, Range<Offset>>);

impl OpenTransactions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many messages wait behind them.
    pub fn messages(&self) -> u64 {
        self.0.values().map(|offsets| (offsets.end - offsets.start) as u64).sum()
    }
}

impl fmt::Display for OpenTransactions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((partition, offsets)) = self.0.first_key_value() else { return write!(f, "no transaction is open") };
        let messages = counted(self.messages(), "message");
        write!(f, "an open transaction holds back {messages}, from offset {} in {partition}", offsets.start)?;
        if self.0.len() > 1 {
            write!(f, " and in {}", counted(self.0.len() as u64 - 1, "other partition"))?;
        }
        write!(
            f,
            ": its producer must commit or abort it, and `kafka-transactions.sh` can find and abort one that hangs"
        )
    }
}

impl Admin {
    /// The transactions that began before these ends, which are from [`Mark::Written`], and are still open.
    pub fn open_transactions(&self, ends: &Offsets) -> Result<OpenTransactions, Error> {
        let stable = self.offsets(ends.keys(), Mark::End)?;
        let unstable = ends.iter().map(|(partition, &end)| (partition.clone(), stable[partition]..end));
        Ok(OpenTransactions(unstable.filter(|(_, offsets)| !offsets.is_empty()).collect()))
    }

    /// Those that are still open after `patience`. `wait` sleeps, and returns whether to give up early.
    pub fn lasting_transactions(
        &self,
        ends: &Offsets,
        patience: Duration,
        mut wait: impl FnMut(&OpenTransactions, Duration) -> bool,
    ) -> Result<OpenTransactions, Error> {
        let started = Instant::now();
        loop {
            let open = self.open_transactions(ends)?;
            if open.is_empty() || started.elapsed() > patience || wait(&open, Duration::from_millis(100)) {
                return Ok(open);
            }
        }
    }
}
