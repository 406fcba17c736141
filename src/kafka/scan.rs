//! Reads fixed ranges of partitions to their ends.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Admin, Error, Fetched, Fetcher, Mark};
use crate::engine::{Input, Offset, Offsets, Partition};
use crate::record::{Millis, is_kafka_time};

impl Admin {
    /// Where to begin counting at this time. Kafka goes by timestamps, and would pass over messages that have none.
    pub fn offsets_from(&self, partitions: &[Partition], time: Millis) -> Result<Offsets, Error> {
        let (oldest, starts) = (self.offsets(partitions, Mark::Oldest)?, self.offsets(partitions, Mark::At(time))?);
        // Two offsets hold a message even if one is a transaction's marker.
        let before = |at: &Partition| (at.clone(), oldest[at].max(starts[at] - 2)..starts[at]);
        let ranges: Vec<_> = partitions.iter().map(before).collect();
        for ((partition, _), timestamp) in ranges.iter().zip(self.first_timestamps(&ranges)?) {
            if let Some(timestamp) = timestamp.filter(|&timestamp| !is_kafka_time(timestamp)) {
                return Err(Error::Refused(format!(
                    "cannot start at a time in {partition}: its Kafka timestamp {timestamp} is no time in \
                     milliseconds, so newer records would be left out too. Start at `earliest` or `latest`"
                )));
            }
        }
        Ok(starts)
    }

    /// The Kafka timestamp of the first committed message in each range. No transaction in them may be open.
    pub fn first_timestamps(&self, ranges: &[(Partition, Range<Offset>)]) -> Result<Vec<Option<Millis>>, Error> {
        let mut firsts = vec![None; ranges.len()];
        if ranges.is_empty() {
            return Ok(firsts);
        }
        let starts = ranges.iter().map(|(partition, range)| (partition.clone(), range.start));
        let mut fetcher = Fetcher::new(&self.cluster, starts)?;
        let mut heard = Instant::now();
        loop {
            let is_unknown = |n: &usize| firsts[*n].is_none() && fetcher.next(*n) < ranges[*n].1.end;
            let unknown: Vec<_> = (0..ranges.len()).filter(is_unknown).map(|n| &ranges[n].0).collect();
            if unknown.is_empty() {
                return Ok(firsts);
            }
            fetcher.fetch_only(|partition| unknown.contains(&partition))?;
            fetcher.fetch(Duration::from_millis(5), |n, fetched| {
                if let Fetched::Message(input) = fetched {
                    firsts[n].get_or_insert(input.timestamp);
                }
            })?;
            if heard.elapsed() > Duration::from_secs(5) {
                self.reach()?;
                heard = Instant::now();
            }
        }
    }

    /// Calls `each` with the position of the range and each committed message in it, and `between` after each batch.
    ///
    /// A range that reaches past an open transaction is waited for, as long as the broker answers.
    pub fn scan<E: From<Error>>(
        &self,
        ranges: &[(Partition, Range<Offset>)],
        mut each: impl FnMut(usize, Input) -> Result<(), E>,
        mut between: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let wanted: Vec<_> = ranges.iter().enumerate().filter(|(_, (_, range))| !range.is_empty()).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let starts = wanted.iter().map(|(_, (partition, range))| (partition.clone(), range.start));
        let mut fetcher = Fetcher::new(&self.cluster, starts)?;
        let mut heard = Instant::now();
        while wanted.iter().enumerate().any(|(n, (_, (_, range)))| fetcher.next(n) < range.end) {
            let (mut result, mut has_heard) = (Ok(()), false);
            fetcher.fetch(Duration::from_millis(5), |n, fetched| {
                let (index, (_, range)) = wanted[n];
                if let (Fetched::Message(input), Ok(())) = (fetched, &result)
                    && input.offset < range.end
                {
                    has_heard = true;
                    result = each(index, input);
                }
            })?;
            result?;
            between()?;
            if has_heard {
                heard = Instant::now();
            } else if heard.elapsed() > Duration::from_secs(5) {
                self.reach()?;
                heard = Instant::now();
            }
        }
        Ok(())
    }
}
