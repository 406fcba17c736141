//! Changes the number of shares: those at rest are joined into one, and new ones are cut out of that.

use super::Stored;
use crate::engine::{Inputs, ShareId};
use crate::record::Millis;

impl Stored {
    /// Whether this share has no window half published. Letters in the exchange topic are the caller's to look for.
    pub fn is_at_rest(&self) -> bool {
        self.index.is_at_rest() && !self.state.coordinator.as_ref().is_some_and(|it| it.is_gathering())
    }

    /// Takes every share, in order and at rest. Share 0 keeps its lanes' numbers, so its coordinator stays valid.
    pub fn join(shares: Vec<Self>) -> Self {
        let mut shares = shares.into_iter();
        let mut whole = shares.next().expect("there is a share 0");
        for Self { mut state, index, buckets } in shares {
            let lanes = whole.index.join(index);
            for id in state.id.buckets() {
                let bucket = std::mem::take(&mut *buckets.write(id));
                *whole.buckets.write(id) = bucket.renumbered(&lanes);
            }
            let inputs = &mut whole.state.inputs;
            state.inputs.remap(inputs.mapping);
            inputs.positions.append(&mut state.inputs.positions);
            inputs.topic_ids.append(&mut state.inputs.topic_ids);
            inputs.forgotten = inputs.forgotten.max(state.inputs.forgotten);
            whole.state.bookmarks.append(&mut state.bookmarks);
            whole.state.counts.add(&state.counts);
            whole.state.flaws.add(&state.flaws);
        }
        whole.state.id = ShareId { number: 0, count: 1 };
        whole
    }

    /// One share of what [`Stored::join`] made. It has all buckets, of which it is to store only its own.
    pub fn part(&self, id: ShareId) -> Self {
        let (whole, mut state) = (&self.state, Self::new(id).state);
        state.inputs = whole.inputs.clone();
        state.inputs.positions.retain(|partition, _| id.reads(partition));
        state.bookmarks = whole.bookmarks.clone();
        state.bookmarks.retain(|partition, _| id.reads(partition));
        state.has_begun = !whole.inputs.positions.is_empty();
        state.ids_of_version_1 = whole.ids_of_version_1;
        if id.number == 0 {
            state.counts = whole.counts.clone();
            state.flaws.add(&whole.flaws);
            state.coordinator = whole.coordinator.clone().map(|coordinator| coordinator.unpaused());
        }
        Self { state, index: self.index.part(), buckets: self.buckets.clone() }
    }

    /// Drops the offsets of a topic that is not the one they were read in. Its records stay in the sums.
    pub fn forget_topic(&mut self, topic: &str, now: Millis) {
        let Inputs { topic_ids, positions, forgotten, .. } = &mut self.state.inputs;
        topic_ids.remove(topic);
        positions.retain(|partition, _| *partition.topic != *topic);
        *forgotten = Some(now);
        self.state.coordinator.iter_mut().for_each(|coordinator| coordinator.time.forget(topic));
    }
}
