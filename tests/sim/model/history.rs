//! What the committed transactions did, for the judge to read afterwards.

use std::sync::Arc;

use flowtally::engine::view::View;
use flowtally::engine::{BucketId, Counts, Lane, Ledger, Offset, Rules, Span, windows};
use flowtally::record::{Millis, Subscriber, Usage};
use jiff::Timestamp;
use serde::Deserialize;

use super::{Fact, Tariffs};

pub struct Committed {
    pub share: u16,
    pub now: Millis,
    pub rules: Arc<Rules>,
    /// Each table of quotas that was in force since the share's last commit.
    pub quotas: Vec<Option<Arc<Tariffs>>>,
    /// How far the share takes event time to have come.
    pub time: Millis,
    /// How many transactions had been committed when this one began.
    pub began_after: usize,
    /// The input partition and offset of each message that it read.
    pub messages: Vec<(usize, Offset)>,
    pub read: Vec<Fact>,
    /// The records that reached this share's buckets, each with the rules under which it was read.
    pub applied: Vec<(Fact, Arc<Rules>)>,
    pub rows: Vec<Row>,
    /// The corrections that the share still owes.
    pub owed: Vec<(String, Span, Subscriber, Usage)>,
    pub rejects: Vec<(usize, Offset)>,
    /// All that it wrote.
    pub bytes: usize,
    pub counts: Counts,
    /// Only to learn which windows the share has been told to close.
    pub lanes: Vec<Lane>,
    pub has_paused: bool,
    pub view: Option<View>,
}

pub fn owed(ledger: &Ledger) -> Vec<(String, Span, Subscriber, Usage)> {
    let mut owed = Vec::new();
    for id in (0..=BucketId::MAX).take_while(|_| ledger.is_publishing()) {
        for debt in ledger.buckets.read(id).debts() {
            let window = &ledger.index.lanes[debt.lane].window;
            for span in windows(&window.shape, debt.range) {
                owed.extend(debt.sums.iter().map(|(who, usage)| (window.name.to_string(), span, who.clone(), *usage)));
            }
        }
    }
    owed
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Usage,
    Correction,
    Top,
    Group,
    Summary,
    Alert,
}

/// Any row, or an entry of a top list.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Row {
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    pub window: String,
    start: Timestamp,
    end: Timestamp,
    subscriber: Option<Subscriber>,
    up_bytes: i128,
    down_bytes: i128,
    total_bytes: i128,
    up_packets: i128,
    down_packets: i128,
    records: i128,
    pub subscribers: u64,
    pub reason: String,
    pub partial: bool,
    pub group: String,
    by: String,
    pub top: Vec<Row>,
    pub rank: usize,
    pub alert: String,
    pub threshold: u64,
    pub value: u64,
    #[serde(skip)]
    text: String,
}

impl std::fmt::Debug for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl Row {
    pub fn parse(key: &[u8], value: &[u8]) -> Self {
        let text = String::from_utf8(value.to_vec()).unwrap();
        let row: Self = serde_json::from_str(&text).unwrap();
        let row = Self { text, ..row };
        let is_keyed = row.subscriber.as_ref().is_none_or(|subscriber| subscriber.with_bytes(|ours| ours == key));
        assert!(is_keyed && (row.by == "total_bytes") == (row.kind == Some(Kind::Top)), "{row:?}");
        row
    }

    pub fn span(&self) -> Span {
        Span { start: self.start.as_millisecond(), end: self.end.as_millisecond() }
    }

    pub fn subscriber(&self) -> &Subscriber {
        self.subscriber.as_ref().unwrap()
    }

    pub fn usage(&self) -> Usage {
        assert_eq!(self.reason, if self.kind == Some(Kind::Correction) { "late" } else { "" });
        self.times(1)
    }

    /// Of a negative correction.
    pub fn taken_back(&self) -> Usage {
        self.times(-1)
    }

    fn times(&self, sign: i128) -> Usage {
        let sums = [self.up_bytes, self.down_bytes, self.total_bytes, self.up_packets, self.down_packets, self.records];
        let [up_bytes, down_bytes, total_bytes, up_packets, down_packets, records] =
            sums.map(|sum| u64::try_from(sum * sign).unwrap_or_else(|_| panic!("wrong sign: {self:?}")));
        assert_eq!(total_bytes, up_bytes.saturating_add(down_bytes), "{self:?}");
        Usage { up_bytes, down_bytes, up_packets, down_packets, records }
    }
}
