//! Sends a share's messages, and acts on those that it gets.

use std::collections::BTreeMap;

use super::Share;
use crate::engine::exchange::Message;
use crate::engine::{BucketId, LaneId, Output, Parcel, Part, Recall, Settled, ShareId, Summed};
use crate::format::{Storable, encode};
use crate::record::{Millis, Reading};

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
            encode(&message.store(), self.commit.letters.entry(to).or_default());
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
            (Message::TakeBack { parcels, windows }, _) => self.ledger.take_back(parcels, &windows),
            (Message::Readings(recalls), _) => {
                self.state.has_begun = true;
                let settled = self.ledger.settle(recalls);
                self.send_settled(settled, now);
            }
            (Message::Remind(recall), _) => {
                if let Recall::Forget { watermark, retention, .. } = recall {
                    let ids = self.state.ids_of_version_1.as_mut();
                    if ids.is_some_and(|heard| !heard.is_recent(watermark, retention.ids.unwrap_or(0))) {
                        self.state.ids_of_version_1 = None;
                    }
                }
                let cost = if matches!(recall, Recall::Release(_)) { self.size.waiting } else { self.size.remembered };
                let settled = self.ledger.remind(self.state.id, &recall, cost);
                self.send_settled(settled, now);
            }
            (Message::Sighted { nases, newest, folds_case }, Some(coordinator)) => {
                let renamed = coordinator.pacer.note(newest, folds_case, now);
                let origins = self.ledger.sight(nases);
                renamed.iter().chain([&origins]).for_each(|recall| self.remind_all(recall, now));
            }
            (Message::Close(closing), _) => {
                let lane = self.ledger.index.lane(&closing.window);
                let parts = self.ledger.close(closing);
                self.send_parts(lane, parts, now);
            }
            (Message::OneEnded, _) => self.has_one_ended_flows = true,
            (Message::Pooled(pooled), _) => self.ledger.add_to_pool(pooled),
            (Message::Until { window, until }, _) => self.ledger.index.set_until(&window, until),
            (Message::Pause(partitions), _) => self.state.paused = partitions,
            (Message::Progress(progress), Some(coordinator)) => {
                coordinator.progress(sender, progress, &mut self.ledger.index, &self.rules.timing, now);
            }
            (Message::Parts { window, parts }, Some(coordinator)) => {
                let (id, mut output) = (self.ledger.index.lane(&window), Output::default());
                parts
                    .into_iter()
                    .for_each(|part| coordinator.part(id, &self.ledger.index.lanes[id], part, &mut output.rows));
                self.ledger.outputs.push(output);
            }
            (Message::Progress(_) | Message::Parts { .. } | Message::Sighted { .. }, None) => {
                unreachable!("only share 0 is sent these")
            }
        }
    }

    fn by_owner<T>(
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
        let mut by_owner = self.by_owner(parcels, |parcel| parcel.bucket);
        // A share whose own subscribers are silent must also learn that the time of new terms has come.
        if !by_owner.is_empty() && self.ledger.dated_quotas().is_some() {
            (0..self.state.id.count).for_each(|share| _ = by_owner.entry(share).or_default());
        }
        for (owner, parcels) in by_owner {
            self.send(owner, Message::Sums { parcels, windows: self.windows.clone(), latest }, now);
        }
    }

    pub(super) fn send_readings(&mut self, readings: BTreeMap<BucketId, Vec<Reading>>, now: Millis) {
        let retention = self.retention.unwrap_or_default();
        let recalls = readings.into_iter().map(|(bucket, readings)| (bucket, Recall::Settle { readings, retention }));
        for (owner, recalls) in self.by_owner(recalls, |(bucket, _)| *bucket) {
            self.send(owner, Message::Readings(recalls), now);
        }
    }

    pub(super) fn remind_all(&mut self, recall: &Recall, now: Millis) {
        (0..self.state.id.count).for_each(|share| self.send(share, Message::Remind(recall.clone()), now));
    }

    /// The sums are for the same buckets, unless the subscriber table gives their keys to other subscribers.
    fn send_settled(&mut self, settled: Vec<Settled>, now: Millis) {
        let latest = self.ledger.time().max(0);
        settled.iter().for_each(|settled| settled.note_doubts(&mut self.state.flaws, latest));
        let Summed { added, taken_back, latest, forwarded } =
            Settled::sum(settled, &self.shapes(), self.ledger.dated_quotas(), &mut self.commit.counts);
        // Taking back comes first, so that bytes that only move never stand twice in a sum that an alert watches.
        for (owner, parcels) in self.by_owner(taken_back, |parcel| parcel.bucket) {
            self.send(owner, Message::TakeBack { parcels, windows: self.windows.clone() }, now);
        }
        self.send_sums(added, latest, now);
        self.send_readings(forwarded, now);
    }
}
