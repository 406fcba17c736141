//! Reads rows back from the output topic.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;

use crate::engine::{Span, Sums, Table, Tally};
use crate::record::{Measure, Subscriber, Usage};

#[derive(Debug, PartialEq)]
pub struct Row<'a> {
    pub window: Cow<'a, str>,
    pub span: Span,
    pub body: Body,
}

#[derive(Debug, PartialEq)]
pub enum Body {
    Usage(Subscriber, Usage),
    Correction(Subscriber, Signed),
    Top(Sums),
    Group(String, Tally),
    Summary {
        tally: Tally,
        partial: bool,
    },
    /// With its name.
    Alert(String),
}

/// A correction's sums. Those of one row all have the same sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signed {
    Added(Usage),
    TakenBack(Usage),
}

impl Signed {
    /// What is taken back must have been added before.
    pub fn apply(self, table: &mut Table, subscriber: &Subscriber) {
        match self {
            Self::Added(usage) => table.add(subscriber, &usage),
            Self::TakenBack(usage) => table.take_back(subscriber, &usage),
        };
    }
}

/// The fields of any row, or of an entry of a top list.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    window: Cow<'a, str>,
    start: &'a str,
    end: &'a str,
    #[serde(borrow)]
    subscriber: Cow<'a, str>,
    up_bytes: i128,
    down_bytes: i128,
    total_bytes: i128,
    up_packets: i128,
    down_packets: i128,
    records: i128,
    subscribers: u64,
    group: String,
    alert: String,
    threshold: u64,
    value: u64,
    partial: bool,
    rank: u64,
    top: Vec<Fields<'a>>,
}

impl Fields<'_> {
    fn usage(&self) -> Result<Usage, String> {
        self.usage_times(1)
    }

    fn signed(&self) -> Result<Signed, String> {
        self.usage().map(Signed::Added).or_else(|why| self.usage_times(-1).map(Signed::TakenBack).map_err(|_| why))
    }

    fn usage_times(&self, sign: i128) -> Result<Usage, String> {
        let sum = |sum: i128| u64::try_from(sum.saturating_mul(sign)).map_err(|_| format!("it has a sum of {sum}"));
        let usage = Usage {
            up_bytes: sum(self.up_bytes)?,
            down_bytes: sum(self.down_bytes)?,
            up_packets: sum(self.up_packets)?,
            down_packets: sum(self.down_packets)?,
            records: sum(self.records)?,
        };
        if usage.total_bytes() == sum(self.total_bytes)? {
            Ok(usage)
        } else {
            Err(format!("its total_bytes of {} is not up_bytes plus down_bytes", self.total_bytes))
        }
    }

    fn subscriber(&self) -> Subscriber {
        Subscriber::new(&self.subscriber)
    }

    fn tally(&self) -> Result<Tally, String> {
        Ok(Tally { subscribers: self.subscribers, usage: self.usage()? })
    }
}

impl<'a> Row<'a> {
    /// The error says why flowtally cannot have written this.
    pub fn parse(value: &'a [u8]) -> Result<Self, String> {
        let text = str::from_utf8(value).map_err(|_| "it is not text")?;
        let row: Fields = serde_json::from_str(text).map_err(|_| "it is not the JSON of a row")?;
        let time = |text: &str| text.parse().map(Timestamp::as_millisecond).map_err(|_| "it has no start and end");
        let span = Span { start: time(row.start)?, end: time(row.end)? };
        let ranked = |(rank, entry): (u64, &Fields)| match entry.rank == rank {
            true => Ok((entry.subscriber(), entry.usage()?)),
            false => Err(format!("it has no rank {rank}")),
        };
        let body = match row.r#type {
            "usage" => Body::Usage(row.subscriber(), row.usage()?),
            "correction" => Body::Correction(row.subscriber(), row.signed()?),
            "top" => Body::Top((1..).zip(&row.top).map(ranked).collect::<Result<_, String>>()?),
            "group" => Body::Group(row.group.clone(), row.tally()?),
            "summary" => Body::Summary { tally: row.tally()?, partial: row.partial },
            "alert" if row.value < row.threshold => return Err("it is an alert below its threshold".into()),
            "alert" => Body::Alert(row.alert.clone()),
            _ => return Err("it has no known type".into()),
        };
        Ok(Self { window: row.window, span, body })
    }
}

/// Nearly every row is a `usage` row that starts like the one before it. Those are matched byte by byte, and anything
/// else is left to [`Row::parse`].
#[derive(Default)]
pub struct RowReader {
    /// The last `usage` row up to its subscriber's text, and its window.
    heading: Vec<u8>,
    window: String,
    span: Span,
}

impl RowReader {
    pub fn read<'a>(&'a mut self, value: &'a [u8]) -> Result<Row<'a>, String> {
        if let Some(body) = value.strip_prefix(&*self.heading).filter(|_| !self.heading.is_empty()).and_then(usual) {
            return Ok(Row { window: Cow::Borrowed(&self.window), span: self.span, body });
        }
        let row = Row::parse(value)?;
        const KEY: &[u8] = br#","subscriber":""#;
        if let Body::Usage(..) = row.body
            && let Some((heading, rest)) = memchr::memmem::find(value, KEY).map(|at| value.split_at(at + KEY.len()))
            && usual(rest).is_some()
        {
            *self = Self { heading: heading.to_vec(), window: row.window.to_string(), span: row.span };
        }
        Ok(row)
    }
}

/// The rest of a `usage` row, if it is exactly as the engine writes it and has no escapes.
fn usual(rest: &[u8]) -> Option<Body> {
    let (subscriber, rest) = rest.split_at(rest.iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..b' '))?);
    let (mut rest, mut values) = (rest.strip_prefix(b"\"")?, [0; 6]);
    for (value, measure) in values.iter_mut().zip(Measure::ALL) {
        let digits;
        rest = rest.strip_prefix(b",\"")?.strip_prefix(measure.name().as_bytes())?.strip_prefix(b"\":")?;
        (digits, rest) = rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
        if !matches!(digits, [b'0'] | [b'1'..=b'9', ..]) || digits.len() > 19 {
            return None;
        }
        *value = digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
    }
    let [up_bytes, down_bytes, total_bytes, up_packets, down_packets, records] = values;
    let usage = Usage { up_bytes, down_bytes, up_packets, down_packets, records };
    (rest == b"}" && usage.total_bytes() == total_bytes)
        .then_some(Body::Usage(Subscriber::from_utf8(subscriber)?, usage))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_reader_agrees_with_serde_json_on_damaged_rows() {
        let sound = concat!(
            r#"{"type":"usage","window":"1m","start":"2026-03-01T10:00:00Z","end":"2026-03-01T10:01:00Z","#,
            r#""subscriber":"137é","up_bytes":10,"down_bytes":0,"total_bytes":10,"up_packets":3,"#,
            r#""down_packets":9999999999999999999,"records":1}"#
        );
        let (mut random, mut reader) = (fastrand::Rng::with_seed(1), RowReader::default());
        for _ in 0..50_000 {
            let mut row = sound.as_bytes().to_vec();
            for _ in 0..random.usize(..3) {
                let (at, byte) = (random.usize(..row.len()), random.choice(b"\"\\{},:019 \n\xffe".iter()).copied());
                row.splice(at..at + random.usize(..2), byte.filter(|_| random.bool()));
            }
            assert_eq!(reader.read(&row), Row::parse(&row), "{}", row.escape_ascii());
        }
        assert!(!reader.heading.is_empty());
    }
}
