//! A share that this instance holds: fenced, restored, and committed one transaction at a time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tracing::{info, warn};

use super::{Service, Topics, now, rejects, restore};
use crate::checkpoint::Writer;
use crate::engine::{Commit, Offset, Offsets, Partition, Share, ShareId, Stored, exchange};
use crate::kafka::{Error, Transactions};

pub struct Holding {
    pub share: Share,
    /// Which of the group's assignments it came with.
    pub term: u64,
    writer: Writer,
    transactions: Transactions,
    log: Partition,
    /// The input offsets that lag tools have been given.
    shown: Offsets,
    /// When the exchange partition was last trimmed, and to where.
    trimmed: (Instant, Offset),
    may_delete: bool,
}

impl Holding {
    pub fn take(service: &Service, topics: &Topics, number: u16, term: u64) -> anyhow::Result<Self> {
        let Service { config, admin, .. } = service;
        let (started, id, log) =
            (Instant::now(), ShareId { number, count: config.shares }, config.state_partition(number));
        // Fencing comes first: only then is the log's end final.
        let transactions = topics.take_over(admin, config, number)?;
        let restored = restore(admin, &log, admin.extent(&log)?, || Ok(service.stop.check()?))?;
        let (stored, writer) = match restored {
            Some(restored) => {
                let subscribers = restored.stored.buckets.size().subscribers;
                info!("restored share {number} with {subscribers} subscribers in {:.1?}", started.elapsed());
                (restored.stored, restored.writer)
            }
            None => (Stored::new(id), Writer::new(id)),
        };
        let share = Share::new(stored, id, service.rules.clone(), service.quotas())?;
        let (shown, trimmed, may_delete) = (Offsets::new(), (started, 0), !service.options.embedded);
        Ok(Self { share, term, writer, transactions, log, shown, trimmed, may_delete })
    }

    /// Returns the bytes written to the state topic.
    pub fn commit(&mut self, service: &Service, topics: &Topics, commit: &Commit) -> Result<usize, Error> {
        let Service { config, admin, .. } = service;
        let (state, ledger) = (&self.share.state, &self.share.ledger);
        let positions = state.inputs.positions.iter().map(|(partition, position)| (partition.clone(), position.next));
        let is_input = |partition: &Partition| config.input.topics.iter().any(|topic| **topic == *partition.topic);
        let moved: Offsets = positions.filter(|(at, next)| is_input(at) && self.shown.get(at) != Some(next)).collect();
        let mut state_bytes = 0;
        self.transactions.commit(admin, &moved, |outbox| {
            for rows in commit.outputs.iter().flat_map(|output| output.rows.batches()) {
                outbox.send(&config.output.topic, None, rows.iter().map(|(key, row)| (Some(key), row)))?;
            }
            for reject in &commit.rejects {
                rejects::send(outbox, &config.output.rejects, topics, reject)?;
            }
            for (&to, letter) in &commit.letters {
                let records = exchange::records(state.id.number, letter, topics.piece());
                outbox.send_packed(&config.exchange_partition(to), records)?;
            }
            let records =
                self.writer.records(&commit.outputs, (state, &ledger.index, &ledger.buckets), topics.piece(), now());
            state_bytes = records.iter().map(Vec::len).sum();
            outbox.send_packed(&self.log, records)
        })?;
        self.shown.extend(moved);
        Ok(state_bytes)
    }

    /// See [`Transactions::was_throttled`].
    pub fn was_throttled(&self) -> bool {
        self.transactions.was_throttled()
    }

    /// Deletes what confirmed commits have made needless. A failure costs only space and restore time.
    pub fn trim(&mut self, service: &Service) {
        if self.may_delete
            && let Err(error) = self.try_trim(service)
        {
            warn!("{error}. Counting is not affected, but the topic grows and restores take longer");
            self.may_delete = error.is_passing();
        }
    }

    fn try_trim(&mut self, Service { config, admin, .. }: &Service) -> Result<(), Error> {
        if self.writer.wants_boundary()
            && let Some(offset) = self.writer.trim(admin.extent(&self.log)?.end)
        {
            admin.delete_before(&self.log, offset)?;
        }
        let next = self.share.state.inbox.next;
        if next > self.trimmed.1 && self.trimmed.0.elapsed() > Duration::from_secs(5) {
            self.trimmed = (Instant::now(), next);
            admin.delete_before(&config.exchange_partition(self.share.state.id.number), next)?;
        }
        Ok(())
    }
}

/// How far the held shares have read.
pub fn positions(held: &BTreeMap<u16, Holding>) -> Offsets {
    let positions = held.values().flat_map(|held| &held.share.state.inputs.positions);
    positions.map(|(partition, position)| (partition.clone(), position.next)).collect()
}
