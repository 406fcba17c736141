//! Keeps a share's unused IPv6 prefixes within their allowance.

use super::Share;
use crate::engine::exchange::Message;
use crate::engine::unused::Occupancy;
use crate::engine::{ShareId, bucket_of};
use crate::record::{Millis, pool};

impl Share {
    /// It comes before the limit on entries is checked, so that no scan stops the service.
    pub(super) fn pool_unused(&mut self, now: Millis) {
        let Some(pooler) = &mut self.pooler else { return };
        let occupancy = Occupancy {
            share: self.state.id,
            subscribers: self.size.subscribers,
            entries: self.size.entries(),
            limit: self.rules.limits.entries,
            // Only the flows themselves tell, so until some have come the larger allowance holds.
            has_one_ended_flows: self.has_one_ended_flows || self.applied == 0,
        };
        let keys = pooler.choose(&self.ledger.buckets, &occupancy, now);
        if keys.is_empty() {
            return;
        }
        let pooled = self.ledger.drop_unused(keys);
        self.send(ShareId::of_bucket(bucket_of(&pool()), self.state.id.count), Message::Pooled(pooled), now);
        self.size = self.ledger.buckets.size();
        self.pooler.iter_mut().for_each(|pooler| pooler.shrunk_to(self.size.entries()));
    }
}
