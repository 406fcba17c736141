//! An open input, whose reading is decided and whose pieces are ready for the parser.

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::blocks::{BLOCK, Block, Blocks, Breaks, Buffer, Ranges, Stream};
use super::rejects::BadLine;
use super::sniff::{Reading, Sniffer, Unreadable};
use super::totals::{Totals, Verdict};
use super::{Input, detail, sheet};
use crate::record::{Mapping, Parser, Record, Rejected, Sieve, Sink, Skip};
use crate::report::{counted, printable};

/// The number of the piece that comes after all blocks.
const LAST: u64 = u64::MAX;

pub struct Source<'a> {
    pub input: &'a Input,
    pub reading: Reading,
    /// Whether a second thread could get a block.
    pub is_large: bool,
    /// Neither compressed nor UTF-16, nor a pipe.
    pub is_plain: bool,
    is_live: bool,
    blocks: Blocks,
    shared: Mutex<Shared>,
    progress: &'a ProgressBar,
}

#[derive(Default)]
struct Shared {
    totals: Totals,
    /// Blocks that were asked for, and are not yet in `totals`.
    unparsed: usize,
}

/// A block's lines, or the labelled rows that turned out to be records.
pub struct Piece<'a> {
    pub number: u64,
    pub text: Cow<'a, [u8]>,
    /// Those that are not in the text.
    pub bad_lines: Vec<BadLine>,
}

impl<'a> Source<'a> {
    /// `usual` serves if nothing fits. With `live`, a pipe's lines come as soon as they are written.
    pub fn open(
        input: &'a Input,
        sniffer: &Sniffer,
        usual: Option<&Reading>,
        live: bool,
        progress: &'a ProgressBar,
    ) -> Result<Self> {
        let open = || -> Result<Self> {
            let (text, is_live) = (input.open(progress)?, live && input.size.is_none());
            let mut stream = Stream::new(text.reader, is_live);
            let reading = match (sniffer.read(stream.peek(|head| Sniffer::has_enough(head, is_live))?), usual) {
                (Err(Unreadable::NoFit(_)), Some(usual)) if usual.preamble == 0 => usual.clone(),
                (reading, _) => reading?,
            };
            let (peeked, is_whole) = stream.peeked();
            let is_plain = text.plain.is_some();
            let large = text.plain.zip(input.size).filter(|(_, size)| *size > BLOCK as u64);
            let blocks = match large {
                Some((file, size)) if reading.breaks == Breaks::All && reading.preamble == 0 => {
                    progress.dec(peeked as u64);
                    Blocks::Ranges(Ranges::new(file, size, progress.clone()))
                }
                _ => {
                    stream.breaks = reading.breaks;
                    Blocks::Stream(stream.into())
                }
            };
            Ok(Self {
                input,
                reading,
                is_large: !is_whole,
                is_plain,
                is_live,
                blocks,
                shared: Mutex::default(),
                progress,
            })
        };
        open().with_context(|| input.to_string())
    }

    pub(super) fn next_as_it_is<'b>(&self, buffer: &'b mut Buffer) -> Result<Option<Block<'b>>> {
        self.blocks.next(buffer).with_context(|| self.input.to_string())
    }

    /// Each thread brings its own buffer. It must take each piece to [`Self::parse`], and then ask again.
    pub fn next<'b>(&self, buffer: &'b mut Buffer) -> Result<Option<Piece<'b>>> {
        self.shared().unparsed += 1;
        let Some(Block { number, text }) = self.next_as_it_is(buffer)? else { return Ok(self.last_piece()) };
        if number == 0 {
            let preamble = self.reading.preamble.min(text.len());
            sheet::blank(&mut text[..preamble]);
        }
        let mut bad_lines = Vec::new();
        let text = match self.reading.breaks {
            Breaks::All | Breaks::Unframed => Cow::Borrowed(&*text),
            Breaks::Unquoted => sheet::join_rows(text),
            Breaks::Entries => detail::to_json(number, text, &mut bad_lines).into(),
        };
        Ok(Some(Piece { number, text, bad_lines }))
    }

    pub fn parser(&self) -> Parser {
        self.parser_of(&self.reading.mapping)
    }

    fn parser_of(&self, mapping: &Mapping) -> Parser {
        let mut parser = Parser::new(mapping);
        parser.read_times(self.reading.times);
        parser
    }

    /// Returns how many lines there were. Rows that are labelled as totals are held back for the last piece.
    pub fn parse(&self, piece: &Piece, parser: &mut Parser, sink: &mut impl Sink) -> usize {
        let (lines, sieve) = if self.sifts(piece) {
            parser.rows(&piece.text, sink)
        } else {
            (parser.lines(&piece.text, sink), Sieve::default())
        };
        self.end(piece, sieve);
        lines
    }

    /// In place of [`Self::parse`], for lines that are only passed on. Returns the numbers of those that must not be.
    pub fn hold_back(&self, piece: &Piece, parser: &mut Parser) -> Vec<usize> {
        let sieve = if self.sifts(piece) { parser.rows(&piece.text, &mut Unseen).1 } else { Sieve::default() };
        let held = sieve.labelled.iter().map(|(line, _)| *line).collect();
        self.end(piece, sieve);
        held
    }

    fn sifts(&self, piece: &Piece) -> bool {
        self.reading.may_have_totals && piece.number != LAST
    }

    fn end(&self, piece: &Piece, sieve: Sieve) {
        if piece.number == LAST {
            return;
        }
        let mut shared = self.shared();
        if self.is_live && shared.totals.is_empty() && !sieve.labelled.is_empty() {
            let note = "rows that are labelled as totals wait for its end; --no-totals sends them at once";
            self.progress.suspend(|| tracing::info!("{}: {note}", self.input));
        }
        shared.totals.add(piece.number, sieve);
        shared.unparsed -= 1;
    }

    /// Goes to the thread that is the last to find no more blocks, if there are labelled rows.
    fn last_piece(&self) -> Option<Piece<'static>> {
        let mut shared = self.shared();
        shared.unparsed -= 1;
        if shared.unparsed > 0 || shared.totals.is_empty() {
            return None;
        }
        let mut parser = self.parser_of(&self.reading.mapping.unfiltered());
        let Verdict { totals, records, doubtful } = std::mem::take(&mut shared.totals).judge(&mut parser);
        self.tell("left out", &totals, "of totals");
        self.tell("took", &records, "with the label of a total for records");
        let text = records.iter().flat_map(|row| row.iter().chain(b"\n")).copied().collect();
        Some(Piece { number: LAST, text, bad_lines: doubtful })
    }

    fn tell(&self, done: &str, rows: &[Vec<u8>], which: &str) {
        let Some(first) = rows.first() else { return };
        let first: String = String::from_utf8_lossy(first).replace('\t', " ").chars().take(60).collect();
        let (input, rows, first) = (self.input, counted(rows.len() as u64, "row"), printable(&first));
        self.progress.suspend(|| tracing::info!("{input}: {done} {rows} {which}, such as `{first}`"));
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().expect("no reader panics")
    }
}

struct Unseen;

impl Sink for Unseen {
    fn record(&mut self, _: Record) {}

    fn skip(&mut self, _: Skip) {}

    fn reject(&mut self, _: Rejected<'_>) {}
}
