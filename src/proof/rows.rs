//! Reads rows back from the output topic.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;

use crate::engine::{Span, Sums, Tally};
use crate::record::{Subscriber, Usage};

pub struct Row<'a> {
    pub window: Cow<'a, str>,
    pub span: Span,
    pub body: Body,
}

pub enum Body {
    Usage(Subscriber, Usage),
    Correction(Subscriber, Usage),
    Top(Sums),
    Group(String, Tally),
    Summary { tally: Tally, partial: bool },
    Alert,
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
    up_bytes: u64,
    down_bytes: u64,
    total_bytes: u64,
    up_packets: u64,
    down_packets: u64,
    records: u64,
    subscribers: u64,
    group: String,
    partial: bool,
    rank: u64,
    top: Vec<Fields<'a>>,
}

impl Fields<'_> {
    fn usage(&self) -> Result<Usage, String> {
        let &Self { up_bytes, down_bytes, up_packets, down_packets, records, total_bytes, .. } = self;
        let usage = Usage { up_bytes, down_bytes, up_packets, down_packets, records };
        if usage.total_bytes() == total_bytes {
            Ok(usage)
        } else {
            Err(format!("its total_bytes of {total_bytes} is not up_bytes plus down_bytes"))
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
            "correction" => Body::Correction(row.subscriber(), row.usage()?),
            "top" => Body::Top((1..).zip(&row.top).map(ranked).collect::<Result<_, String>>()?),
            "group" => Body::Group(row.group.clone(), row.tally()?),
            "summary" => Body::Summary { tally: row.tally()?, partial: row.partial },
            "alert" => Body::Alert,
            _ => return Err("it has no known type".into()),
        };
        Ok(Self { window: row.window, span, body })
    }
}
