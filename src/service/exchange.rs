//! Reads the held shares' partitions of the exchange topic. librdkafka fetches ahead, so this needs no thread.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::ensure;

use super::Service;
use super::holding::Holding;
use crate::engine::committer::Event;
use crate::engine::{Offset, Partition};
use crate::kafka::{Admin, Error, Fetched, Fetcher, Mark};

pub struct Exchange {
    fetcher: Fetcher,
    partitions: Vec<Partition>,
    /// How far the present round reads each of them.
    ends: Vec<Offset>,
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
        Ok(Self { fetcher: Fetcher::new(&admin.cluster, starts)?, partitions, ends: Vec::new() })
    }

    /// Notes where the partitions end. `is_last` includes commits that are confirmed, and do not show to readers yet.
    pub fn find_ends(&mut self, admin: &Admin, is_last: bool) -> Result<(), Error> {
        self.ends = if is_last {
            self.partitions.iter().map(|partition| Ok(admin.extent(partition)?.end)).collect::<Result<_, Error>>()?
        } else {
            admin.offsets(&self.partitions, Mark::End)?.into_values().collect()
        };
        Ok(())
    }

    /// The next record before those ends, if it comes within a moment.
    pub fn fetch(&mut self) -> Result<Event, Error> {
        if self.ends.iter().enumerate().all(|(index, &end)| self.fetcher.next(index) >= end) {
            return Ok(Event::AllMail);
        }
        let mut event = Event::Done;
        self.fetcher.fetch_while(Duration::from_millis(1), |index, fetched| {
            let Fetched::Message(message) = fetched else { return ControlFlow::Continue(()) };
            let (share, record) = (self.partitions[index].number as u16, message.value.unwrap_or_default().to_vec());
            event = Event::Mail { share, offset: message.offset, record };
            ControlFlow::Break(())
        })?;
        Ok(event)
    }
}
