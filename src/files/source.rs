//! An open input, whose reading is decided and whose blocks are ready for the parser.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::blocks::{BLOCK, Block, Blocks, Breaks, Buffer, Ranges, Stream, lines};
use super::sniff::{Reading, Sniffer, Unreadable, is_data};
use super::totals::{self, Verdict};
use super::{Input, Place, Rejects, sheet};

/// How much of a pipe's text is kept for a second reading.
const KEPT: usize = 16 << 20;

pub struct Source<'a> {
    pub input: &'a Input,
    pub reading: Reading,
    /// Whether a second thread could get a block.
    pub is_large: bool,
    /// Neither compressed nor UTF-16, nor a pipe.
    pub is_plain: bool,
    is_live: bool,
    blocks: Blocks,
    /// A pipe's text, until it outgrows [`KEPT`].
    kept: Arc<Mutex<Option<Vec<u8>>>>,
    /// A last row that may or may not be a total: its block, its line there, its text and the message.
    doubtful: OnceLock<(u64, usize, Vec<u8>, String)>,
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
            let (text, is_pipe) = (input.open(progress)?, input.size.is_none());
            let (kept, is_live) = (Arc::new(Mutex::new(is_pipe.then(Vec::new))), live && is_pipe);
            let mut stream = Stream::new(Box::new(Keeping(text.reader, kept.clone())), is_live);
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
            let doubtful = OnceLock::new();
            Ok(Self { input, reading, is_large: !is_whole, is_plain, is_live, blocks, kept, doubtful, progress })
        };
        open().with_context(|| input.to_string())
    }

    pub(super) fn next_as_it_is<'b>(&self, buffer: &'b mut Buffer) -> Result<Option<Block<'b>>> {
        self.blocks.next(buffer).with_context(|| self.input.to_string())
    }

    /// The next block and its number. Each thread brings its own buffer, and then calls [`Self::add_reject`].
    pub fn next<'b>(&self, buffer: &'b mut Buffer) -> Result<Option<(u64, &'b [u8])>> {
        let Some(mut block) = self.next_as_it_is(buffer)? else { return Ok(None) };
        self.mend(&mut block);
        if self.reading.may_have_total && (block.is_last || self.is_live) {
            self.leave_out_total(&mut block).with_context(|| self.input.to_string())?;
        }
        Ok(Some((block.number, block.text)))
    }

    /// Adds the row that was kept from the parser, if this block had one.
    pub fn add_reject(&self, block: Place, rejects: &mut Rejects) {
        if let Some((_, line, text, why)) = self.doubtful.get().filter(|(number, ..)| *number == block.1) {
            rejects.add(block, *line, text, why.clone());
        }
    }

    fn mend(&self, block: &mut Block) {
        if block.number == 0 {
            let header = self.reading.header.min(block.text.len());
            sheet::blank(&mut block.text[..header]);
        }
        if self.reading.breaks == Breaks::Unquoted {
            sheet::join_rows(block.text);
        }
    }

    fn leave_out_total(&self, block: &mut Block) -> Result<()> {
        let Some(row) = totals::labelled_row(block.text) else { return Ok(()) };
        if !block.is_last && self.waits_for_a_row()? {
            return Ok(());
        }
        let (above, text) = (&block.text[..row.start], &block.text[row.clone()]);
        match totals::judge(text, &self.reading.mapping, |each| self.reread(each))? {
            Verdict::Subscriber => return Ok(()),
            Verdict::Total => {
                self.progress.suspend(|| tracing::info!("{}: left out the last row, which is a total", self.input));
            }
            Verdict::Doubtful(why) => _ = self.doubtful.set((block.number, lines(above).count() + 1, text.into(), why)),
        }
        sheet::blank(&mut block.text[row]);
        Ok(())
    }

    /// Whether a live pipe brings another row before it ends.
    fn waits_for_a_row(&self) -> io::Result<bool> {
        let Blocks::Stream(stream) = &self.blocks else { return Ok(false) };
        let has_row = |text: &[u8]| lines(text).any(is_data);
        Ok(has_row(stream.lock().expect("no reader panics").peek(has_row)?))
    }

    fn reread(&self, each: &mut dyn FnMut(&[u8])) -> Result<bool> {
        let reader = match self.kept.lock().expect("no reader panics").take() {
            Some(text) => Box::new(Cursor::new(text)),
            None if self.input.size.is_some() => self.input.open(&ProgressBar::hidden())?.reader,
            None => return Ok(false),
        };
        let mut stream = Stream::new(reader, false);
        stream.breaks = self.reading.breaks;
        let (blocks, mut buffer) = (Blocks::Stream(stream.into()), Buffer::default());
        while let Some(mut block) = blocks.next(&mut buffer)? {
            self.mend(&mut block);
            each(block.text);
        }
        Ok(true)
    }
}

/// Copies what is read, while there is a copy and it is short enough.
struct Keeping<R>(R, Arc<Mutex<Option<Vec<u8>>>>);

impl<R: Read> Read for Keeping<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        let mut kept = self.1.lock().expect("no reader panics");
        kept.take_if(|kept| kept.len() + read > KEPT);
        kept.iter_mut().for_each(|kept| kept.extend_from_slice(&buffer[..read]));
        Ok(read)
    }
}
