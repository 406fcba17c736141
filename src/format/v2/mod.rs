//! Format version 2. It defines what differs from version 1, and reuses the rest.

mod bucket;
mod exchange;
mod index;
mod manifest;
mod memory;

pub use self::bucket::*;
pub use self::exchange::*;
pub use self::index::*;
pub use self::manifest::*;
pub use self::memory::*;
pub use super::v1::{
    Clock, Closing, Gap, Gathering, Grace, Groups, Hull, Id, Inbox, Inputs, Labelled, Marks, Origin, Parcel, Part,
    Partition, Period, Position, Record, Rolling, Run, Shape, ShareId, Slices, Span, Start, Status, Summary, Sums,
    Tally, TimeSample, Trail, Usage, Window,
};
