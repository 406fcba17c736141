//! What `send` makes of a file: its lines as they are, or the rows below a header as JSON records.

use std::io;

use anyhow::{Context, Result};

use super::blocks::{Breaks, lines};
use super::totals::Subtotals;
use super::{Buffer, Input, Place, Rejects, Sniffer, Source, Unreadable};
use crate::record::{Collected, Mapping, Parser, Rewriter};

/// With a message's own overhead, this stays within what brokers take by default.
const MAX_MESSAGE: usize = 1_000_000;

/// Fails if any file cannot be opened, has an unusable header or is a damaged archive. Pipes cannot be read twice.
pub fn verify(inputs: &[Input], sniffer: &Sniffer, configured: &Mapping) -> Result<()> {
    let (progress, mut buffer) = (indicatif::ProgressBar::hidden(), Buffer::default());
    for input in inputs.iter().filter(|input| input.size.is_some()) {
        let source = Source::open(input, sniffer, None, false, &progress)?;
        Messages::new(&source, configured)?;
        while !source.is_plain && source.next_as_it_is(&mut buffer)?.is_some() {}
    }
    Ok(())
}

pub struct Messages<'a> {
    source: &'a Source<'a>,
    /// For rows below a header.
    rows: Option<(Parser, Rewriter)>,
    subtotals: Option<Subtotals>,
}

impl<'a> Messages<'a> {
    /// Fails if a service with the `configured` mapping would not read the messages as `sum` reads the file.
    pub fn new(source: &'a Source, configured: &Mapping) -> Result<Self> {
        let mapping = &source.reading.mapping;
        let rows = source.reading.by_header.then(|| {
            let mut parser = Parser::new(mapping);
            parser.need_time(mapping.has_time());
            Ok((parser, Rewriter::new(mapping, configured)?))
        });
        let rows = rows.transpose().map_err(Unreadable::Doubtful).with_context(|| source.input.to_string())?;
        Ok(Self { source, rows, subtotals: source.reading.may_have_total.then(|| Subtotals::new(mapping)) })
    }

    /// Blank lines are no messages. Rows that the config skips are, as the service counts those too.
    pub fn of_block(
        &mut self,
        text: &[u8],
        block: Place,
        rejects: &mut Rejects,
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        let (mut count, mut start, mut end) = (0, 0, 0);
        let (mut json, mut found) = (Vec::new(), Collected::default());
        for line in lines(text) {
            end += line.len();
            // Confluent's header is a zero and four bytes that may look like line ends.
            if self.source.reading.breaks == Breaks::Unframed && text[start] == 0 && end - start <= 5 {
                continue;
            }
            let line = &text[std::mem::replace(&mut start, end)..end];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            count += 1;
            if self.subtotals.as_mut().is_some_and(|subtotals| subtotals.is_one(line)) {
                rejects.add(block, count, line, "the row is the total of the rows above it: delete it".into());
                continue;
            }
            let mut message = line;
            if let Some((parser, rewriter)) = &mut self.rows {
                parser.lines(line, &mut found);
                found.rejects.drain(..).for_each(|(_, _, why)| rejects.add(block, count, line, why));
                json.clear();
                if found.records.drain(..).count() + found.skips.drain(..).count() > 0 {
                    rewriter.write(line, &mut json);
                }
                message = &json;
            }
            if message.len() > MAX_MESSAGE {
                rejects.add(block, count, line, "the line is over the limit of 1 MB for a message".into());
            } else if !message.trim_ascii().is_empty() {
                take(message);
            }
        }
        self.source.add_reject(block, rejects);
        rejects.end_block(block, count)
    }
}
