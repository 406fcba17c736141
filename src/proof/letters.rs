//! Adds to a snapshot what its shares have sent each other and not yet read.
//!
//! Senders and receivers both count letters. Delivering exactly those that the senders' commits have sent leaves every
//! share's sums at the input offsets of those commits. No window is closed, so what is published stays as it is.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::ensure;

use super::Overtaken;
use crate::engine::exchange::Message;
use crate::engine::{
    BucketId, Ledger, Messages, Offset, Parcel, Recall, Settled, ShareId, State, Stored, Summed, Window,
};
use crate::record::{Millis, Retention};

/// Records of one partition of the exchange topic.
pub type Letters = Vec<(Offset, Vec<u8>)>;

pub struct Post<'a> {
    states: Vec<State>,
    ledgers: Vec<Ledger>,
    /// The buckets that were decoded, if not all.
    only: Option<&'a [BucketId]>,
    /// Whether every share was read. If not, the senders' counts are unknown, and every letter is delivered.
    has_senders: bool,
}

impl<'a> Post<'a> {
    pub fn new(shares: Vec<Stored>, only: Option<&'a [BucketId]>, has_senders: bool) -> Self {
        let open = |Stored { state, index, buckets }| (state, Ledger::as_stored(index, buckets, Arc::default()));
        let (states, ledgers) = shares.into_iter().map(open).unzip();
        Self { states, ledgers, only, has_senders }
    }

    pub fn deliver(&mut self, share: u16, letters: Letters) -> anyhow::Result<()> {
        let mut inbox = self.states[usize::from(share)].inbox.clone();
        let sent =
            |state: &State| if self.has_senders { state.sent.get(&share).copied().unwrap_or(0) } else { u64::MAX };
        let sent: Vec<_> = self.states.iter().map(sent).collect();
        ensure!((0..).zip(&sent).all(|(sender, &sent)| inbox.letters_from(sender) <= sent), Overtaken);
        for (offset, record) in letters {
            if let Some((sender, messages)) = inbox.receive(offset, &record)?
                && Some(&inbox.letters_from(sender)) <= sent.get(usize::from(sender))
            {
                messages.into_iter().for_each(|message| self.handle(share, message));
            }
        }
        ensure!(
            !self.has_senders || (0..).zip(&sent).all(|(sender, &sent)| inbox.letters_from(sender) >= sent),
            "the exchange topic lacks sums that were sent to share {share}"
        );
        Ok(())
    }

    fn handle(&mut self, share: u16, message: Message) {
        match message {
            Message::Sums { parcels, windows, latest } => self.apply(parcels, &windows, latest),
            Message::TakeBack { parcels, windows } => self.take_back(parcels, &windows),
            Message::Readings(recalls) => self.settle(share, recalls),
            Message::Remind(recall) => self.remind(share, &recall),
            // The origins that follow from it are given out at the end, when all reports are in their buckets.
            Message::Sighted { nases, .. } => _ = self.ledgers[0].sight(nases),
            Message::Pooled(pooled) => self.ledgers[usize::from(share)].add_to_pool(pooled),
            Message::Until { window, until } => self.ledgers[usize::from(share)].index.set_until(&window, until),
            Message::OneEnded
            | Message::Progress(_)
            | Message::Close { .. }
            | Message::Pause(_)
            | Message::Parts { .. } => {}
        }
    }

    /// Calls `each` with every ledger that has some of these parcels' buckets.
    fn distribute(&mut self, mut parcels: Vec<Parcel>, mut each: impl FnMut(&mut Ledger, Vec<Parcel>)) {
        parcels.retain(|parcel| self.is_decoded(parcel.bucket));
        let count = self.ledgers.len() as u16;
        for (number, ledger) in (0..).zip(&mut self.ledgers) {
            let own: Vec<_> = parcels.extract_if(.., |it| ShareId::of_bucket(it.bucket, count) == number).collect();
            if !own.is_empty() {
                each(ledger, own);
            }
        }
    }

    fn apply(&mut self, parcels: Vec<Parcel>, windows: &[Window], latest: Millis) {
        self.distribute(parcels, |ledger, own| ledger.apply(own, windows, latest));
    }

    fn take_back(&mut self, parcels: Vec<Parcel>, windows: &[Window]) {
        self.distribute(parcels, |ledger, own| ledger.take_back(own, windows));
    }

    fn settle(&mut self, share: u16, mut recalls: Vec<(BucketId, Recall)>) {
        recalls.retain(|(bucket, _)| self.is_decoded(*bucket));
        let settled = self.ledgers[usize::from(share)].settle(recalls);
        self.sum(share, settled);
    }

    fn remind(&mut self, share: u16, recall: &Recall) {
        let settled = self.ledgers[usize::from(share)].remind(self.states[usize::from(share)].id, recall, 0);
        self.sum(share, settled);
    }

    fn sum(&mut self, share: u16, settled: Vec<Settled>) {
        // A share that has never committed has no lanes, and goes by another's.
        let mut lanes = self.ledgers[usize::from(share)..].iter().chain(&self.ledgers).map(|it| &it.index.lanes);
        let lanes = lanes.find(|lanes| !lanes.is_empty()).into_iter().flatten();
        let windows: Vec<_> = lanes.filter(|lane| lane.is_counting()).map(|lane| lane.window.clone()).collect();
        let shapes: Vec<_> = windows.iter().map(|window| window.shape.clone()).collect();
        let Summed { added, taken_back, latest, forwarded } =
            Settled::sum(settled, &shapes, None, &mut self.states[usize::from(share)].counts);
        self.take_back(taken_back, &windows);
        self.apply(added, &windows, latest);
        for (bucket, readings) in forwarded {
            let recall = Recall::Settle { readings, retention: Retention::default() };
            self.settle(ShareId::of_bucket(bucket, self.states.len() as u16), vec![(bucket, recall)]);
        }
    }

    /// Books the RADIUS reports that still wait in their buckets, and returns whether there were any.
    pub fn release(&mut self) -> bool {
        let has_waiting = self.ledgers.iter().any(|ledger| ledger.buckets.size().waiting > 0);
        let origins = self.ledgers[0].buckets.read(0).memory().all_origins();
        for recall in [Recall::Origins(origins), Recall::Release(Millis::MAX)] {
            (0..self.states.len() as u16).for_each(|share| self.remind(share, &recall));
        }
        has_waiting
    }

    fn is_decoded(&self, bucket: BucketId) -> bool {
        self.only.is_none_or(|only| only.contains(&bucket))
    }

    /// Returns the shares, and the corrections that the letters will lead to.
    pub fn finish(self) -> (Vec<Stored>, Vec<Messages>) {
        let outputs = self.ledgers.iter().flat_map(|ledger| &ledger.outputs);
        let owed = outputs.flat_map(|output| output.rows.batches().map(Cow::into_owned)).collect();
        let close = |(state, Ledger { index, buckets, .. })| Stored { state, index, buckets };
        (self.states.into_iter().zip(self.ledgers).map(close).collect(), owed)
    }
}
