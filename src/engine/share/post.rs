//! Sends a share's messages, and acts on those that it gets.

use std::collections::BTreeMap;

use super::Share;
use crate::engine::exchange::Message;
use crate::engine::{BucketId, LaneId, Output, Parcel, Part, Recall, Settled, ShareId, encode};
use crate::record::Millis;

impl Share {
    pub(super) fn send_parts(&mut self, lane: LaneId, parts: Vec<Part>, now: Millis) {
        if !parts.is_empty() {
            self.send(0, Message::Parts { window: self.ledger.index.lanes[lane].window.clone(), parts }, now);
        }
    }

    /// A message to this share itself stays in the process, and takes effect at once.
    pub(super) fn send(&mut self, to: u16, message: Message, now: Millis) {
        if to == self.state.id.number {
            self.handle(to, message, now);
        } else {
            self.has_changed = true;
            encode(&message, self.commit.letters.entry(to).or_default());
        }
    }

    pub(super) fn handle(&mut self, sender: u16, message: Message, now: Millis) {
        self.has_changed |= match &message {
            Message::Progress(progress) => !progress.reads.is_empty() || !progress.touched.is_empty(),
            // It is new only if it leads to a change in the journal.
            Message::Remind(_) => false,
            _ => true,
        };
        match (message, &mut self.state.coordinator) {
            (Message::Sums { parcels, windows, latest }, _) => {
                self.applied +=
                    parcels.iter().flat_map(|parcel| &parcel.runs).map(|run| run.sums.len() as u64).sum::<u64>();
                self.state.has_begun = true;
                // A stray from the far future must not make every window that is added until then partial.
                self.ledger.apply(parcels, &windows, latest.min(now + 86_400_000));
            }
            (Message::Readings(recalls), _) => {
                self.state.has_begun = true;
                let cost = recalls.iter().map(|(_, recall)| recall.readings().len() as u64).sum();
                self.recall(recalls, cost, now);
            }
            (Message::Remind(recall), _) => {
                let recalls = self.state.id.buckets().map(|bucket| (bucket, recall.clone())).collect();
                self.recall(recalls, self.size.remembered, now);
            }
            (Message::Close(closing), _) => {
                let lane = self.ledger.index.lane(&closing.window);
                let parts = self.ledger.close(closing);
                self.send_parts(lane, parts, now);
            }
            (Message::Pause(partitions), _) => self.state.paused = partitions,
            (Message::Progress(progress), Some(coordinator)) => {
                coordinator.pacer.note(&progress.reads, self.retention);
                coordinator.progress(sender, progress, &mut self.ledger.index, &self.rules.timing, now);
            }
            (Message::Parts { window, parts }, Some(coordinator)) => {
                let (id, mut output) = (self.ledger.index.lane(&window), Output::default());
                parts
                    .into_iter()
                    .for_each(|part| coordinator.part(id, &self.ledger.index.lanes[id], part, &mut output.rows));
                self.ledger.outputs.push(output);
            }
            (Message::Progress(_) | Message::Parts { .. }, None) => unreachable!("only share 0 is sent these"),
        }
    }

    pub(super) fn by_owner<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        bucket: impl Fn(&T) -> BucketId,
    ) -> BTreeMap<u16, Vec<T>> {
        let mut by_owner = BTreeMap::<u16, Vec<T>>::new();
        for item in items {
            by_owner.entry(ShareId::of_bucket(bucket(&item), self.state.id.count)).or_default().push(item);
        }
        by_owner
    }

    pub(super) fn send_sums(&mut self, parcels: Vec<Parcel>, latest: Millis, now: Millis) {
        for (owner, parcels) in self.by_owner(parcels, |parcel| parcel.bucket) {
            self.send(owner, Message::Sums { parcels, windows: self.rules.windows.clone(), latest }, now);
        }
    }

    /// The sums are for the same buckets, unless the subscriber table gives a RADIUS user to another subscriber.
    fn recall(&mut self, recalls: Vec<(BucketId, Recall)>, cost: u64, now: Millis) {
        let settled = self.ledger.recall(recalls, cost);
        let (parcels, latest) = Settled::sum(settled, &self.rules.shapes(), &mut self.commit.counts);
        self.send_sums(parcels, latest, now);
    }
}
