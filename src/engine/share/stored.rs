//! What a checkpoint holds of a share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::engine::coordinator::Coordinator;
use crate::engine::exchange::Inbox;
use crate::engine::{Bookmark, Buckets, Counts, Flaws, Heard, Index, Inputs, Offsets, Partition, ShareId, Ties};
use crate::format::storable;

/// A share's stored state, apart from its buckets and its ledger's index.
#[derive(Clone, Debug)]
pub struct State {
    pub id: ShareId,
    pub inputs: Inputs,
    pub ties: Ties,
    pub counts: Counts,
    pub flaws: Flaws,
    /// Its buckets have had records, perhaps read by other shares, so where counting began can no longer change.
    pub has_begun: bool,
    pub inbox: Inbox,
    /// How many letters it has sent to each share. With the inboxes' counts, a reader can cut all shares consistently.
    pub sent: BTreeMap<u16, u64>,
    pub paused: BTreeSet<Partition>,
    pub coordinator: Option<Coordinator>,
    /// An import has begun and not finished, so buckets may be missing.
    pub is_importing: bool,
    /// Buckets may still hold ids that format version 1 made from the owner, and not from the raw key.
    pub ids_of_version_1: Option<Heard>,
    /// How many rows the subscriber table has, so that a restart can tell a file that has been cut.
    pub table_rows: usize,
    /// The partitions whose last message has rejects that are still to be sent.
    pub bookmarks: BTreeMap<Partition, Bookmark>,
}

storable!(State {
    id,
    inputs,
    ties,
    counts,
    flaws,
    has_begun,
    inbox,
    sent,
    paused,
    coordinator,
    is_importing,
    ids_of_version_1,
    table_rows,
    bookmarks
});

impl State {
    /// Whether the share is done with all messages before these offsets, their rejects included.
    pub fn has_reached(&self, stops: &Offsets) -> bool {
        self.inputs.positions.iter().all(|(partition, position)| {
            let done_to = self.bookmarks.get(partition).map_or(position.next, |bookmark| bookmark.offset);
            stops.get(partition).is_none_or(|&stop| done_to >= stop)
        })
    }
}

/// All that a checkpoint holds of a share.
pub struct Stored {
    pub state: State,
    pub index: Index,
    pub buckets: Arc<Buckets>,
}

impl Stored {
    pub fn new(id: ShareId) -> Self {
        let (inputs, counts, has_begun, inbox, sent, paused, is_importing, ids_of_version_1) = Default::default();
        let coordinator = (id.number == 0).then(Coordinator::default);
        let state = State {
            id,
            inputs,
            ties: Ties::default(),
            counts,
            flaws: Flaws::default(),
            has_begun,
            inbox,
            sent,
            paused,
            coordinator,
            is_importing,
            ids_of_version_1,
            table_rows: 0,
            bookmarks: BTreeMap::new(),
        };
        Self { state, index: Index::default(), buckets: Arc::default() }
    }
}
