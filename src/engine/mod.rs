//! Deltas and the time in, rows out. Knows no Kafka, socket, file or clock.
//!
//! A reader's [`Collector`] sums records into a [`Delta`]. A [`Share`] applies deltas to its [`Ledger`], closes
//! windows when share 0 says so, and gives off one [`Commit`] for each transaction.

mod collector;
pub mod committer;
mod coordinator;
mod counts;
mod delta;
pub mod exchange;
mod flaws;
mod groups;
mod halt;
mod inputs;
mod journal;
mod ledger;
mod memory;
mod overflow;
mod pages;
mod positions;
mod rows;
mod rules;
mod share;
mod summary;
mod table;
mod ties;
mod time;
mod unused;
pub mod view;
mod window;
mod window_set;

pub use collector::{Collector, Delta, Input, Reject};
pub use counts::{Counts, Labelled};
pub use delta::{DeltaBuilder, Parcel, Run, Sums};
pub use flaws::{Flaw, Flaws, FlawsSeen};
pub use groups::Groups;
pub use halt::Halt;
pub use inputs::{Bounds, Gap, Inputs, Offset, Offsets, Partition, Position, Read, Request, ShareId, Source};
pub use journal::{Frame, Journal};
pub use ledger::{
    BUCKETS, Bucket, BucketId, Buckets, Change, Closing, Debt, Hull, Index, Lane, LaneId, Ledger, Open, Output, Part,
    Pooled, Size, SliceId, bucket_of,
};
pub use memory::{Booking, Doubts, Heard, Memory, Recall, Settled, Settler, Sightings, Summed};
pub use overflow::Bookmark;
pub(crate) use positions::prefetch;
pub use rows::{Correction, Messages, Rows};
pub use rules::{Alert, Limits, Quotas, Rules, Start, Threshold, Timing, Window};
pub use share::{Commit, Share, State, Stored};
pub use summary::{Summary, Tally};
pub use table::{Key, Table};
pub use ties::{Ties, Witness, ids_differ};
pub use time::{Ending, Survey};
pub use unused::Pooler;
pub use window::{Period, Shape, Span, timestamp};
pub use window_set::{WindowSet, windows};
