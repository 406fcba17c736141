//! Reads fixed ranges of partitions to their ends.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Admin, Error, Fetched, Fetcher};
use crate::engine::{Input, Offset, Partition};

impl Admin {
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
