//! Allows for the pool of unused IPv6 prefixes.
//!
//! Which prefixes the service pooled depends on when it looked, so the input cannot say. But the pool must hold
//! exactly what such prefixes lack, and they may lack only what they received.

use crate::engine::Table;
use crate::record::{Mapping, Subscriber, Usage, pool};
use crate::service::now;

/// Moves to the pool of `whole` what unclaimed prefixes have received there beyond their sums in `pooled`.
pub fn pool_like(whole: &mut Table, pooled: &Table, mapping: &Mapping) {
    let mut moved = Usage::default();
    for (key, all) in whole.to_vec() {
        let kept = pooled.get(&key).copied().unwrap_or_default();
        if let Some(lacking) = poolable(&key, all, &kept, mapping) {
            moved.add(&whole.take_back(&key, &lacking));
        }
    }
    whole.add(&pool(), &moved);
}

/// What `kept` lacks of `all`, if the pool can have taken that from this subscriber.
pub fn poolable(key: &Subscriber, mut all: Usage, kept: &Usage, mapping: &Mapping) -> Option<Usage> {
    all.subtract(kept);
    let has_only_received = all.records > 0 && all.up_bytes == 0 && all.up_packets == 0;
    (has_only_received && mapping.is_unclaimed(key, now())).then_some(all)
}
