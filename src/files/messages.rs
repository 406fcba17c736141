//! What `send` makes of a file: its lines as they are, or the rows below a header as JSON records.

use std::io;

use anyhow::{Context, Result};

use super::blocks::{Breaks, lines};
use super::source::Piece;
use super::{Buffer, Input, Rejects, Sniffer, Source, Unreadable};
use crate::record::{Collected, InputSpec, Layout, Mapping, Parser, Rewriter, Subscriber, is_blank};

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
    parser: Parser,
    /// For rows below a header.
    rewriter: Option<Rewriter>,
    /// For RADIUS reports: it finds the user name in a message.
    keys: Option<Parser>,
}

impl<'a> Messages<'a> {
    /// Fails if a service with the `configured` mapping would not read the messages as `sum` reads the file.
    pub fn new(source: &'a Source, configured: &Mapping) -> Result<Self> {
        let mapping = &source.reading.mapping;
        let rewriter = mapping.header().map(|_| Rewriter::new(mapping, configured)).transpose();
        let rewriter = rewriter.map_err(Unreadable::Doubtful).with_context(|| source.input.to_string())?;
        let keys = match source.reading.tool {
            _ if configured.has_sessions() => Some(Parser::new(configured)),
            Some(Layout::Freeradius) => Some(Parser::new(&reports_in_any_zone())),
            _ => None,
        };
        Ok(Self { source, parser: source.parser(), rewriter, keys })
    }

    pub fn are_rewritten(&self) -> bool {
        self.rewriter.is_some()
    }

    /// Blank lines are no messages. Rows that the config skips are, as the service counts those too.
    pub fn of_piece(
        &mut self,
        piece: Piece,
        input: usize,
        rejects: &mut Rejects,
        mut take: impl FnMut(Option<&Subscriber>, &[u8]),
    ) -> io::Result<()> {
        let (text, block) = (&*piece.text, (input, piece.number));
        let held = self.source.hold_back(&piece, &mut self.parser);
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
            if held.binary_search(&count).is_ok() {
                continue;
            }
            let mut message = line;
            if let Some(rewriter) = &mut self.rewriter {
                self.parser.lines(line, &mut found);
                found.rejects.drain(..).for_each(|(_, _, why)| rejects.add(block, count, line, why));
                json.clear();
                if found.records.drain(..).count() + found.skips.drain(..).count() > 0 {
                    rewriter.write(line, &mut json);
                }
                message = &json;
            }
            if message.len() > MAX_MESSAGE {
                rejects.add(block, count, line, "the line is over the limit of 1 MB for a message".into());
            } else if !is_blank(message) {
                take(self.keys.as_mut().and_then(|parser| user(parser, message)).as_ref(), message);
            }
        }
        rejects.add_all(input, piece.bad_lines);
        rejects.end_block(block, count)
    }
}

/// The key that keeps a session's reports in one partition, and so in order.
fn user(parser: &mut Parser, message: &[u8]) -> Option<Subscriber> {
    // Any timestamp will do for a report without a time of its own.
    const STAMP: i64 = 1 << 41;
    let mut found = Collected::default();
    parser.message(Some(message), STAMP, &mut found);
    found.records.pop().map(|record| record.subscriber)
}

/// For reports that are sent without the service's config. It looks for their time where there is none.
fn reports_in_any_zone() -> Mapping {
    let (layout, timezone) = (Some(Layout::Freeradius), Some("UTC".into()));
    let spec = InputSpec { layout, timezone, fields: [("time".into(), "-".into())].into(), ..InputSpec::default() };
    Mapping::new(&spec).expect("these settings are valid")
}
