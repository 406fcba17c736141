//! The rejects of a message that has more of them than fit into a delta.
//!
//! Such a message is counted whole in its first delta, and its other rejects follow in later ones. Meanwhile the
//! checkpoint has a [`Bookmark`], and the partition stands still just past the message.

use std::collections::VecDeque;

use super::{Input, Offset, Partition, Reject};
use crate::format::storable;
use crate::record::{Millis, Parser, Record, Rejected, Sink, Skip};

/// The message at `offset` is counted, but its rejects after `line` are still to be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark {
    pub offset: Offset,
    pub line: usize,
}

storable!(Bookmark { offset, line });

/// Gives a message's remaining rejects. They can be hundreds of times as large as the message, so it keeps the
/// message and parses it again for each helping of them.
pub(super) struct Overflow {
    partition: Partition,
    timestamp: Millis,
    key: Option<Vec<u8>>,
    value: Vec<u8>,
    /// Behind the last reject that was given.
    pub bookmark: Bookmark,
    helping: VecDeque<Reject>,
    is_last_helping: bool,
}

impl Overflow {
    /// For the rejects after `line`.
    pub fn new(partition: Partition, input: &Input, line: usize) -> Self {
        Self {
            partition,
            timestamp: input.timestamp,
            key: input.key.map(<[u8]>::to_vec),
            value: input.value.unwrap_or_default().to_vec(),
            bookmark: Bookmark { offset: input.offset, line },
            helping: VecDeque::new(),
            is_last_helping: false,
        }
    }

    pub fn next(&mut self, parser: &mut Parser) -> Option<Reject> {
        if self.helping.is_empty() && !self.is_last_helping {
            let Bookmark { offset, line } = self.bookmark;
            let input = Input { offset, timestamp: self.timestamp, key: self.key.as_deref(), value: Some(&self.value) };
            // A bad line and its end take two bytes or more, so no message is parsed more than about eight times.
            let most = self.value.len() / 16 + 1;
            let mut picker =
                Picker { partition: &self.partition, input, after: line, most, rejects: &mut self.helping };
            parser.message(input.value, input.timestamp, &mut picker);
            self.is_last_helping = self.helping.len() < most;
        }
        let reject = self.helping.pop_front()?;
        self.bookmark.line = reject.line.expect("only lines are picked");
        Some(reject)
    }
}

/// Keeps the first rejects after a line. All else was counted when the message was first read.
struct Picker<'a> {
    partition: &'a Partition,
    input: Input<'a>,
    after: usize,
    most: usize,
    rejects: &'a mut VecDeque<Reject>,
}

impl Sink for Picker<'_> {
    fn record(&mut self, _: Record) {}

    fn skip(&mut self, _: Skip) {}

    fn reject(&mut self, rejected: Rejected<'_>) {
        if rejected.line > Some(self.after) && self.rejects.len() < self.most {
            self.rejects.push_back(Reject::new(self.partition.clone(), &self.input, rejected));
        }
    }
}
