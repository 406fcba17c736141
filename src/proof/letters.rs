//! Adds to a snapshot what its shares have sent each other and not yet read.
//!
//! Senders and receivers both count letters. Delivering exactly those that the senders' commits have sent leaves every
//! share's sums at the input offsets of those commits. No window is closed, so what is published stays as it is.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::ensure;

use super::Overtaken;
use crate::engine::exchange::Message;
use crate::engine::{BucketId, Ledger, Messages, Offset, Parcel, Recall, Settled, ShareId, State, Stored, Window};
use crate::record::Millis;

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
            Message::Readings(recalls) => self.recall(share, recalls),
            Message::Remind(recall) => {
                let buckets = self.states[usize::from(share)].id.buckets();
                self.recall(share, buckets.map(|bucket| (bucket, recall.clone())).collect());
            }
            Message::Progress(_) | Message::Close { .. } | Message::Pause(_) | Message::Parts { .. } => {}
        }
    }

    fn apply(&mut self, mut parcels: Vec<Parcel>, windows: &[Window], latest: Millis) {
        parcels.retain(|parcel| self.is_decoded(parcel.bucket));
        let count = self.ledgers.len() as u16;
        for (number, ledger) in (0..).zip(&mut self.ledgers) {
            let own: Vec<_> = parcels.extract_if(.., |it| ShareId::of_bucket(it.bucket, count) == number).collect();
            if !own.is_empty() {
                ledger.apply(own, windows, latest);
            }
        }
    }

    fn recall(&mut self, share: u16, mut recalls: Vec<(BucketId, Recall)>) {
        recalls.retain(|(bucket, _)| self.is_decoded(*bucket));
        let (state, ledger) = (&mut self.states[usize::from(share)], &mut self.ledgers[usize::from(share)]);
        let settled = ledger.recall(recalls, 0);
        // A share that has never committed has no lanes, and goes by another's.
        let mut lanes = self.ledgers[usize::from(share)..].iter().chain(&self.ledgers).map(|it| &it.index.lanes);
        let lanes = lanes.find(|lanes| !lanes.is_empty()).into_iter().flatten();
        let windows: Vec<_> = lanes.filter(|lane| !lane.retired).map(|lane| lane.window.clone()).collect();
        let shapes: Vec<_> = windows.iter().map(|window| window.shape.clone()).collect();
        let (parcels, latest) = Settled::sum(settled, &shapes, &mut state.counts);
        self.apply(parcels, &windows, latest);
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
