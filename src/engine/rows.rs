//! The JSON of the rows on the output topic.

use std::borrow::Cow;

use serde::Serialize;

use super::{Span, Summary, Sums, Tally, timestamp};
use crate::format::storable;
use crate::record::{Measure, Subscriber, Usage};

/// Rows to publish. Those with sums become text only as they are sent, a few at a time: as text they are four times
/// as large, and a closing window's would not stay in the cache.
#[derive(Debug, Default)]
pub struct Rows {
    sums: Vec<(Heading, Sums)>,
    /// They come after the sums, so that a `summary` follows its `usage` rows.
    others: Messages,
    count: usize,
}

/// Keys and values, packed into one buffer.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    bytes: Vec<u8>,
    /// Where each key ends, and where its value does.
    ends: Vec<(usize, usize)>,
}

/// The start of every row of one type and window.
#[derive(Clone, Debug)]
pub(super) struct Heading {
    text: Vec<u8>,
    /// The rows' sums are written with a minus sign.
    is_negative: bool,
}

/// Why a closed window's sum changes.
#[derive(Clone, Copy, Debug)]
pub enum Correction {
    /// Records came after the window had closed.
    Late,
    /// Traffic that the window had belongs elsewhere, and is taken back.
    Moved,
}

storable! { enum Correction { Late, Moved } }

impl Heading {
    pub fn new(kind: &str, window: &str, span: Span) -> Self {
        let mut text = format!(r#"{{"type":"{kind}""#).into_bytes();
        field(&mut text, "window", window);
        field(&mut text, "start", &timestamp(span.start));
        field(&mut text, "end", &timestamp(span.end));
        Self { text, is_negative: false }
    }

    pub fn correction(reason: Correction, window: &str, span: Span) -> Self {
        let (reason, is_negative) = match reason {
            Correction::Late => ("late", false),
            Correction::Moved => ("moved", true),
        };
        let mut heading = Self { is_negative, ..Self::new("correction", window, span) };
        field(&mut heading.text, "reason", reason);
        heading
    }
}

impl Rows {
    /// More than any `top` row with this many entries takes.
    pub const fn longest(top: usize) -> usize {
        4096 + top * (6 * Subscriber::MAX_LEN + 256)
    }

    pub fn batches(&self) -> impl Iterator<Item = Cow<'_, Messages>> {
        let chunks = self.sums.iter().flat_map(|(heading, sums)| sums.chunks(512).map(move |sums| (heading, sums)));
        chunks.map(|(heading, sums)| Cow::Owned(Messages::of(heading, sums))).chain([Cow::Borrowed(&self.others)])
    }

    pub fn len(&self) -> usize {
        self.count + self.others.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `usage` or `correction` rows.
    pub(super) fn sums(&mut self, heading: &Heading, sums: Sums) {
        self.count += sums.len();
        self.sums.push((heading.clone(), sums));
    }

    pub(super) fn alert(
        &mut self,
        heading: &Heading,
        alert: &str,
        subscriber: &Subscriber,
        threshold: u64,
        value: u64,
    ) {
        self.others.for_subscriber(heading, subscriber, |row| {
            field(row, "alert", alert);
            field(row, "threshold", &threshold);
            field(row, "value", &value);
        });
    }

    /// The `top`, `group` and `summary` rows. They share the window's name as their key, so they stay in order.
    pub(super) fn summary(&mut self, window: &str, span: Span, summary: &Summary, partial: bool) {
        let mut push = |kind, fields: &dyn Fn(&mut Vec<u8>)| {
            self.others.bytes.extend_from_slice(window.as_bytes());
            self.others.finish(&Heading::new(kind, window, span), fields);
        };
        push("top", &|row| {
            row.extend_from_slice(br#","by":"total_bytes","top":["#);
            for (rank, (subscriber, usage)) in (1..).zip(&summary.top) {
                row.extend_from_slice(format!(r#"{}{{"rank":{rank}"#, if rank > 1 { "," } else { "" }).as_bytes());
                field(row, "subscriber", subscriber);
                measures(row, usage);
                row.push(b'}');
            }
            row.push(b']');
        });
        for (name, group) in &summary.groups {
            push("group", &|row| {
                field(row, "group", name);
                tally(row, group);
            });
        }
        push("summary", &|row| {
            tally(row, &summary.all);
            if partial {
                field(row, "partial", &true);
            }
        });
    }
}

impl Messages {
    fn of(heading: &Heading, sums: &[(Subscriber, Usage)]) -> Self {
        let bytes = Vec::with_capacity(sums.len() * (heading.text.len() + 192));
        let mut messages = Self { bytes, ends: Vec::with_capacity(sums.len()) };
        for (subscriber, usage) in sums {
            if heading.is_negative {
                messages.for_subscriber(heading, subscriber, |row| negative_measures(row, usage));
            } else {
                messages.for_subscriber(heading, subscriber, |row| measures(row, usage));
            }
        }
        messages
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut start = 0;
        self.ends.iter().map(move |&(key_end, end)| {
            let key = &self.bytes[std::mem::replace(&mut start, end)..key_end];
            (key, &self.bytes[key_end..end])
        })
    }

    #[inline]
    fn for_subscriber(&mut self, heading: &Heading, subscriber: &Subscriber, fields: impl FnOnce(&mut Vec<u8>)) {
        subscriber.with_bytes(|key| self.bytes.extend_from_slice(key));
        self.finish(heading, |row| {
            field(row, "subscriber", subscriber);
            fields(row);
        });
    }

    /// Writes the value for the key that was just written.
    #[inline]
    fn finish(&mut self, heading: &Heading, fields: impl FnOnce(&mut Vec<u8>)) {
        let key_end = self.bytes.len();
        self.bytes.extend_from_slice(&heading.text);
        fields(&mut self.bytes);
        self.bytes.push(b'}');
        self.ends.push((key_end, self.bytes.len()));
    }
}

#[inline(always)]
fn field(row: &mut Vec<u8>, name: &str, value: &(impl Serialize + ?Sized)) {
    row.extend_from_slice(b",\"");
    row.extend_from_slice(name.as_bytes());
    row.extend_from_slice(b"\":");
    serde_json::to_writer(row, value).expect("texts, times and numbers can be written to memory");
}

#[inline]
fn measures(row: &mut Vec<u8>, usage: &Usage) {
    for measure in Measure::ALL {
        field(row, measure.name(), &measure.of(usage));
    }
}

fn negative_measures(row: &mut Vec<u8>, usage: &Usage) {
    for measure in Measure::ALL {
        field(row, measure.name(), &-i128::from(measure.of(usage)));
    }
}

fn tally(row: &mut Vec<u8>, tally: &Tally) {
    field(row, "subscribers", &tally.subscribers);
    measures(row, &tally.usage);
}
