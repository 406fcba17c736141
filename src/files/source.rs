//! An open input, whose reading is decided and whose blocks are ready for the parser.

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::blocks::{BLOCK, Block, Blocks, Breaks, Buffer, Ranges, Stream};
use super::sniff::{Reading, Sniffer, Unreadable};
use super::{Input, sheet};

pub struct Source<'a> {
    pub input: &'a Input,
    pub reading: Reading,
    /// Whether a second thread could get a block.
    pub is_large: bool,
    /// Neither compressed nor UTF-16, nor a pipe.
    pub is_plain: bool,
    blocks: Blocks,
    progress: &'a ProgressBar,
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
            let text = input.open(progress)?;
            let mut stream = Stream::new(text.reader, live && input.size.is_none());
            let reading = match (sniffer.read(stream.peek(|head| sniffer.has_enough(head))?), usual) {
                (Err(Unreadable::NoFit(_)), Some(usual)) if usual.header == 0 => usual.clone(),
                (reading, _) => reading?,
            };
            let (peeked, is_whole) = stream.peeked();
            let is_plain = text.plain.is_some();
            let large = text.plain.zip(input.size).filter(|(_, size)| *size > BLOCK as u64);
            let blocks = match large {
                Some((file, size)) if reading.breaks == Breaks::All && reading.header == 0 => {
                    progress.dec(peeked as u64);
                    Blocks::Ranges(Ranges::new(file, size, progress.clone()))
                }
                _ => {
                    stream.breaks = reading.breaks;
                    Blocks::Stream(stream.into())
                }
            };
            Ok(Self { input, reading, is_large: !is_whole, is_plain, blocks, progress })
        };
        open().with_context(|| input.to_string())
    }

    pub(super) fn next_as_it_is<'b>(&self, buffer: &'b mut Buffer) -> Result<Option<Block<'b>>> {
        self.blocks.next(buffer).with_context(|| self.input.to_string())
    }

    /// The next block and its number. Each thread brings its own buffer.
    pub fn next<'b>(&self, buffer: &'b mut Buffer) -> Result<Option<(u64, &'b [u8])>> {
        let Some(block) = self.next_as_it_is(buffer)? else { return Ok(None) };
        if block.number == 0 {
            let header = self.reading.header.min(block.text.len());
            sheet::blank(&mut block.text[..header]);
        }
        if self.reading.breaks == Breaks::Unquoted {
            sheet::join_rows(block.text);
        }
        if block.is_last && self.reading.may_have_total && sheet::blank_totals_row(block.text) {
            self.progress
                .suspend(|| tracing::info!("{}: left out the last row, which is labelled a total", self.input));
        }
        Ok(Some((block.number, block.text)))
    }
}
