//! What becomes of a line: it is counted, skipped or rejected.

use super::{Millis, NasId, Reading, Subscriber, Usage};

/// Takes what a [`Parser`](super::Parser) finds.
pub trait Sink {
    fn record(&mut self, record: Record);
    fn skip(&mut self, why: Skip);
    fn reject(&mut self, rejected: Rejected<'_>);

    /// The receiving end of a flow between two subscribers, straight after its sending end: summed like a record,
    /// but not one more record read.
    fn other_end(&mut self, record: Record) {
        self.record(record);
    }

    /// Comes in place of a record if the mapping has a [retention](super::Mapping::retention). A sink that sums
    /// must settle it; this default suits only one that shows how records are read.
    fn reading(&mut self, reading: Reading) {
        self.record(reading.record);
    }

    /// The NAS and the time of the RADIUS marker that follows, which shows how far back that NAS's reports go.
    fn nas_marker(&mut self, _nas: NasId, _time: Millis) {}

    /// The flow that follows has no sampling rate of its own, and took the default.
    fn default_sampling(&mut self) {}

    /// The flow that follows names only one of its ends.
    fn one_ended(&mut self) {}
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub time: Millis,
    pub subscriber: Subscriber,
    /// With `records` at 1.
    pub usage: Usage,
    /// It was dated over an hour after its Kafka timestamp, which `time` therefore is.
    pub future_dated: bool,
}

#[derive(Debug)]
pub struct Rejected<'a> {
    /// From 1, within the message or chunk. `None` when the message is this one record.
    pub line: Option<usize>,
    pub text: &'a [u8],
    pub reason: Reason,
    /// May quote the record, so it must stay out of logs.
    pub message: String,
}

/// Why a record was rejected. Checkpoints hold the label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    Empty,
    TooLong,
    Json,
    Columns,
    MissingField,
    Subscriber,
    Counter,
    Time,
    Address,
    Envelope,
    Binary,
    Status,
}

impl Reason {
    pub const ALL: [Self; 12] = [
        Self::Empty,
        Self::TooLong,
        Self::Json,
        Self::Columns,
        Self::MissingField,
        Self::Subscriber,
        Self::Counter,
        Self::Time,
        Self::Address,
        Self::Envelope,
        Self::Binary,
        Self::Status,
    ];

    pub const fn label(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::TooLong => "too_long",
            Self::Json => "bad_json",
            Self::Columns => "bad_columns",
            Self::MissingField => "missing_field",
            Self::Subscriber => "bad_subscriber",
            Self::Counter => "bad_counter",
            Self::Time => "bad_time",
            Self::Address => "bad_address",
            Self::Envelope => "bad_envelope",
            Self::Binary => "binary_format",
            Self::Status => "bad_status",
        }
    }
}

/// Why a sound record was not counted. Checkpoints hold the label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Skip {
    /// By `skip` or `keep`.
    Filtered,
    /// The feed's own housekeeping, such as Accounting-On.
    Marker,
    /// A flow with neither end in the operator's networks.
    Foreign,
    Duplicate,
}

impl Skip {
    pub const ALL: [Self; 4] = [Self::Filtered, Self::Marker, Self::Foreign, Self::Duplicate];

    pub const fn label(self) -> &'static str {
        match self {
            Self::Filtered => "filtered",
            Self::Marker => "marker",
            Self::Foreign => "foreign",
            Self::Duplicate => "duplicate",
        }
    }
}

/// A sink that keeps everything, for looking at a few records.
#[derive(Debug, Default, PartialEq)]
pub struct Collected {
    pub records: Vec<Record>,
    pub skips: Vec<Skip>,
    pub rejects: Vec<(Option<usize>, Reason, String)>,
    pub one_ended: u64,
}

impl Sink for Collected {
    fn record(&mut self, record: Record) {
        self.records.push(record);
    }

    fn one_ended(&mut self) {
        self.one_ended += 1;
    }

    fn skip(&mut self, why: Skip) {
        self.skips.push(why);
    }

    fn reject(&mut self, rejected: Rejected<'_>) {
        self.rejects.push((rejected.line, rejected.reason, rejected.message));
    }
}

/// A rejection on its way up. Boxed, so that results stay in registers.
#[derive(Debug, PartialEq)]
pub(super) struct Fault(Box<(Reason, String)>);

impl Fault {
    #[cold]
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self(Box::new((reason, message.into())))
    }

    pub fn of(self, line: Option<usize>, text: &[u8]) -> Rejected<'_> {
        let (reason, message) = *self.0;
        Rejected { line, text, reason, message }
    }
}

/// A value for a message: quoted, short, and harmless on a terminal.
pub(super) fn quote(value: &[u8]) -> String {
    let shown = &value[..value.len().min(48)];
    let text = String::from_utf8_lossy(shown).replace(char::is_control, "\u{fffd}");
    format!("`{text}{}`", if shown.len() < value.len() { "…" } else { "" })
}
