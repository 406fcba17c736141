//! Reads the held shares' partitions of the exchange topic. librdkafka fetches ahead, so this needs no thread.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::ensure;

use super::holding::Holding;
use super::session::LARGE_COMMIT;
use super::{Service, now};
use crate::engine::Partition;
use crate::kafka::{Fetched, Fetcher, Mark};

pub struct Exchange {
    fetcher: Fetcher,
    partitions: Vec<Partition>,
}

impl Exchange {
    pub fn open(Service { config, admin, .. }: &Service, held: &BTreeMap<u16, Holding>) -> anyhow::Result<Self> {
        let partitions: Vec<_> = held.keys().map(|&share| config.exchange_partition(share)).collect();
        let starts: Vec<_> =
            partitions.iter().cloned().zip(held.values().map(|held| held.share.state.inbox.next)).collect();
        for (partition, next) in &starts {
            let extent = admin.extent(partition)?;
            ensure!(
                (extent.start..=extent.end).contains(next),
                "{partition} no longer has offset {next}, so sums on their way between shares are lost. Start under a new \
                 `name` and output topic, from a backup with `flowtally state import` or from the input"
            );
        }
        Ok(Self { fetcher: Fetcher::new(&admin.cluster, starts)?, partitions })
    }

    /// Hands the shares what was committed for them up to now, or as much as suits a commit. Returns whether that was all.
    ///
    /// A commit shows to readers a moment after it is confirmed. `is_last` waits for that too.
    pub fn deliver(
        &mut self,
        service: &Service,
        held: &mut BTreeMap<u16, Holding>,
        is_last: bool,
    ) -> anyhow::Result<bool> {
        let ends: Vec<_> = if is_last {
            self.partitions
                .iter()
                .map(|partition| Ok(service.admin.extent(partition)?.end))
                .collect::<anyhow::Result<_>>()?
        } else {
            service.admin.offsets(&self.partitions, Mark::End)?.into_values().collect()
        };
        let (started, mut shares): (_, Vec<_>) =
            (Instant::now(), held.values_mut().map(|held| &mut held.share).collect());
        while ends.iter().enumerate().any(|(index, &end)| self.fetcher.next(index) < end) {
            let is_large = shares.iter().any(|share| share.pending_bytes() > 2 * LARGE_COMMIT);
            if is_large || started.elapsed() > Duration::from_secs(1) {
                return Ok(false);
            }
            let mut result = Ok(());
            self.fetcher.fetch(Duration::from_millis(1), |index, fetched| {
                if let (Fetched::Message(record), Ok(())) = (fetched, &result) {
                    result = shares[index].receive(record.offset, record.value.unwrap_or_default(), now());
                }
            })?;
            result?;
        }
        Ok(true)
    }
}
