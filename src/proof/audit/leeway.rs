//! Why a stated sum may rightly differ from the recomputed one, and in which direction.

use crate::proof::replay::Loss;
use crate::record::Usage;

/// Why something cannot be judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Why {
    #[error(transparent)]
    Input(Loss),
    #[error("rows have expired from the output topic")]
    RowsExpired,
    #[error("the window was not in the config for all of that time")]
    NotConfigured,
    #[error("rows from before the import are on another topic")]
    Imported,
    #[error("with `usage_rows = false` only the total of all subscribers can be checked")]
    Bare,
    #[error(
        "RADIUS reports came after their neighbours had been merged to save memory, which affects only windows under a day"
    )]
    Order,
    #[error("the service has forgotten RADIUS sessions that were silent for longer than `expire`")]
    SessionsExpired,
    #[error("copies of records came later than `dedup.within`, and were counted again")]
    LateCopy,
    #[error("what it had received before it sent anything is in the pool of unused prefixes, `unused-ipv6`")]
    Pooled,
    #[error(
        "no record names the pool; it holds what unused IPv6 prefixes have received, and `explain` lists each one's"
    )]
    Pool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Leeway {
    /// The stated sum may have records that the recomputed one lacks.
    pub more: Option<Why>,
    /// And the other way round.
    pub fewer: Option<Why>,
    /// The same records may have come to other bytes and packets.
    pub shifted: Option<Why>,
}

impl Leeway {
    /// For two sums that differ. `same_records` says whether they are of equally many records for each subscriber.
    pub fn excuse(&self, stated: &Usage, recomputed: &Usage, same_records: bool) -> Option<Why> {
        match (self.more, self.fewer) {
            (Some(why), Some(_)) => Some(why),
            _ if stated.records > recomputed.records => self.more,
            _ if stated.records < recomputed.records => self.fewer,
            _ => self.shifted.filter(|_| same_records),
        }
    }
}
