//! The blocks of a text that can only be read from start to end: a pipe, an archive, or CSV with its quotes.

use std::io::{self, ErrorKind, Read};

use memchr::memchr_iter;

use super::lines::line_ends;
use super::{BLOCK, Block, Buffer, SLACK, TOO_LONG};

/// Which line ends also end a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breaks {
    All,
    /// Not those inside a quoted cell.
    Unquoted,
    /// Not those inside Confluent's binary header.
    Unframed,
    /// Only that of an empty line, as in a `detail` file.
    Entries,
}

pub struct Stream {
    reader: Box<dyn Read + Send>,
    /// Read, but not yet handed out. It starts at the start of a line.
    held: Buffer,
    at_end: bool,
    /// Inside the part of a long line that is dropped: its last byte so far.
    dropping: Option<u8>,
    next: u64,
    pub breaks: Breaks,
    /// Hands out lines as they come, rather than waiting for a full block.
    live: bool,
}

impl Stream {
    pub fn new(reader: Box<dyn Read + Send>, live: bool) -> Self {
        let held = Buffer::default();
        Self { reader, held, at_end: false, dropping: None, next: 0, breaks: Breaks::All, live }
    }

    /// Reads ahead until the whole lines so far are `enough`, and shows them.
    pub fn peek(&mut self, enough: impl Fn(&[u8]) -> bool) -> io::Result<&[u8]> {
        let mut held = std::mem::take(&mut self.held);
        let mut whole = 0;
        while !self.at_end && held.len < TOO_LONG && !enough(&held.text()[..whole]) {
            let size = held.len.max(16 << 10);
            self.read(&mut held, size)?;
            whole = line_ends(held.text()).next_back().unwrap_or(0);
        }
        self.held = held;
        Ok(if self.at_end || whole == 0 { self.held.text() } else { &self.held.text()[..whole] })
    }

    /// The bytes that [`Stream::peek`] took from the reader, and whether they are all.
    pub fn peeked(&self) -> (usize, bool) {
        (self.held.len, self.at_end)
    }

    pub(super) fn next<'a>(&mut self, buffer: &'a mut Buffer) -> io::Result<Option<Block<'a>>> {
        buffer.len = 0;
        buffer.room(self.held.len).copy_from_slice(self.held.text());
        buffer.len = std::mem::take(&mut self.held.len);
        let end = loop {
            if self.at_end {
                break buffer.len;
            }
            if self.live || buffer.len >= BLOCK {
                if let Some(end) = self.last_break(buffer.text()) {
                    break end;
                }
                if buffer.len >= TOO_LONG + SLACK {
                    let end = line_ends(buffer.text()).next_back();
                    self.dropping = buffer.text().last().copied().filter(|_| end.is_none());
                    break end.unwrap_or(buffer.len);
                }
            }
            self.read(buffer, BLOCK.saturating_sub(buffer.len).max(BLOCK / 4))?;
        };
        let rest = &buffer.text()[end..];
        self.held.room(rest.len()).copy_from_slice(rest);
        self.held.len = rest.len();
        let number = self.next;
        self.next += 1;
        Ok((end > 0).then(|| Block { number, text: &mut buffer.bytes[..end] }))
    }

    /// Where the block ends.
    fn last_break(&self, text: &[u8]) -> Option<usize> {
        let mut ends = line_ends(text).rev();
        let last = ends.next()?;
        match self.breaks {
            Breaks::All => Some(last),
            Breaks::Unframed => [last]
                .into_iter()
                .chain(ends)
                .find(|&end| matches!(text[..end], [.., b'}', b'\n'] | [.., b'}', b'\r', b'\n'])),
            Breaks::Entries => [last]
                .into_iter()
                .chain(ends)
                .find(|&end| matches!(text[..end], [.., b'\n', b'\n'] | [.., b'\n', b'\r', b'\n'])),
            Breaks::Unquoted => {
                let is_odd = |text| memchr_iter(b'"', text).count() % 2 == 1;
                // A cell is still open only near the end. An odd count further back is a stray quote.
                let odd_line = || {
                    let mut end = last;
                    ends.take(100).find(|&start| is_odd(&text[start..std::mem::replace(&mut end, start)]))
                };
                Some(is_odd(&text[..last]).then(odd_line).flatten().unwrap_or(last))
            }
        }
    }

    /// Reads once, up to `size` bytes.
    fn read(&mut self, buffer: &mut Buffer, size: usize) -> io::Result<()> {
        let room = buffer.room(size);
        let mut read = match self.reader.read(room) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result.inspect_err(|_| self.at_end = true)?,
        };
        self.at_end = read == 0;
        if let Some(last) = self.dropping {
            let text = &room[..read];
            let end = if last == b'\r' { Some(usize::from(text.starts_with(b"\n"))) } else { line_ends(text).next() };
            self.dropping = text.last().copied().filter(|_| end.is_none());
            let dropped = end.unwrap_or(read);
            room.copy_within(dropped..read, 0);
            read -= dropped;
        }
        buffer.len += read;
        Ok(())
    }
}
