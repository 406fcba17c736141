//! What `send` makes of a file: its lines as they are, or the rows below a header as JSON records.

use std::io::{self, Write};

use anyhow::Result;

use super::blocks::{Breaks, lines};
use super::sniff::Reading;
use super::{Buffer, Input, Place, Rejects, Sniffer, Source};
use crate::record::{Mapping, Parser, Record, Rejected, Sink, Skip};

/// With a message's own overhead, this stays within what brokers take by default.
const MAX_MESSAGE: usize = 1_000_000;

/// Fails if any file cannot be opened, has an unusable header or is a damaged archive. Pipes cannot be read twice.
pub fn verify(inputs: &[Input], sniffer: &Sniffer) -> Result<()> {
    let (progress, mut buffer) = (indicatif::ProgressBar::hidden(), Buffer::default());
    for input in inputs.iter().filter(|input| input.size.is_some()) {
        let source = Source::open(input, sniffer, None, false, &progress)?;
        while !source.is_plain && source.next_as_it_is(&mut buffer)?.is_some() {}
    }
    Ok(())
}

pub struct Messages<'a> {
    reading: &'a Reading,
    parser: Option<Parser>,
}

impl<'a> Messages<'a> {
    pub fn new(reading: &'a Reading) -> Self {
        let mut parser = reading.by_header.then(|| Parser::new(&reading.mapping));
        parser.iter_mut().for_each(|parser| parser.need_time(reading.mapping.has_time()));
        Self { reading, parser }
    }

    /// Blank lines are no messages.
    pub fn of_block(
        &mut self,
        text: &[u8],
        block: Place,
        rejects: &mut Rejects,
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        if let Some(parser) = &mut self.parser {
            let mut sink = AsJson { mapping: &self.reading.mapping, json: Vec::new(), block, rejects, take };
            let count = parser.lines(text, &mut sink);
            return rejects.end_block(block, count);
        }
        let (mut count, mut start, mut end) = (0, 0, 0);
        for line in lines(text) {
            end += line.len();
            // Confluent's header is a zero and four bytes that may look like line ends.
            if self.reading.breaks == Breaks::Unframed && text[start] == 0 && end - start <= 5 {
                continue;
            }
            let line = &text[std::mem::replace(&mut start, end)..end];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            count += 1;
            if line.len() > MAX_MESSAGE {
                rejects.add(block, count, line, "the line is over the limit of 1 MB for a message".into());
            } else if !line.trim_ascii().is_empty() {
                take(line);
            }
        }
        rejects.end_block(block, count)
    }
}

struct AsJson<'a, F> {
    mapping: &'a Mapping,
    json: Vec<u8>,
    block: Place,
    rejects: &'a mut Rejects,
    take: F,
}

impl<F> AsJson<'_, F> {
    /// Under the names that the same config reads.
    fn write(&mut self, Record { time, subscriber, usage, .. }: &Record) -> io::Result<()> {
        let (mapping, out) = (self.mapping, &mut self.json);
        let key = |out: &mut Vec<u8>, role: &str, usual: &str| {
            out.push(if out.is_empty() { b'{' } else { b',' });
            serde_json::to_writer(&mut *out, mapping.spec().fields.get(role).map_or(usual, String::as_str))?;
            out.write_all(b":")
        };
        out.clear();
        if mapping.has_time() {
            key(out, "time", "ts")?;
            write!(out, "{time}")?;
        }
        key(out, "subscriber", "phone")?;
        serde_json::to_writer(&mut *out, subscriber)?;
        let counters = [
            ("up_bytes", usage.up_bytes),
            ("down_bytes", usage.down_bytes),
            ("up_packets", usage.up_packets),
            ("down_packets", usage.down_packets),
        ];
        for (name, count) in &counters[..if mapping.has_packets() { 4 } else { 2 }] {
            key(out, name, name)?;
            write!(out, "{count}")?;
        }
        out.write_all(b"}")
    }
}

impl<F: FnMut(&[u8])> Sink for AsJson<'_, F> {
    fn record(&mut self, record: Record) {
        self.write(&record).expect("memory takes any write");
        (self.take)(&self.json);
    }

    fn skip(&mut self, _: Skip) {}

    fn reject(&mut self, rejected: Rejected<'_>) {
        self.rejects.add(self.block, rejected.line.unwrap_or(1), rejected.text, rejected.message);
    }
}
