//! Cuts a text into numbered blocks of whole lines, which any number of threads take in turn.
//!
//! A line past [`MAX_LINE`] is cut short, still too long, so that it is rejected without ever being held whole.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use indicatif::ProgressBar;
use memchr::{memchr_iter, memchr2_iter};

use crate::record::MAX_LINE;

/// Small enough to stay in a core's cache between reading and parsing.
pub const BLOCK: usize = 256 << 10;
/// Enough for the usual line that straddles two blocks.
const SLACK: usize = 4 << 10;
/// Rejected as too long, even less a carriage return and a byte order mark.
const TOO_LONG: usize = MAX_LINE + 8;

/// The place after each line end: a line feed, or a carriage return that is seen not to have one after it.
pub fn line_ends(text: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    let ends = |&at: &usize| text[at] == b'\n' || text.get(at + 1).is_some_and(|&next| next != b'\n');
    memchr2_iter(b'\n', b'\r', text).filter(ends).map(|at| at + 1)
}

/// Each line, with its line end.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let lines = line_ends(text).chain([text.len()]).map(move |end| &text[std::mem::replace(&mut start, end)..end]);
    lines.filter(|line| !line.is_empty())
}

/// Reused from block to block, and never cleared: only `bytes[..len]` means anything.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    len: usize,
}

impl Buffer {
    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    fn room(&mut self, size: usize) -> &mut [u8] {
        if self.bytes.len() < self.len + size {
            self.bytes.resize(self.len + size, 0);
        }
        &mut self.bytes[self.len..self.len + size]
    }
}

pub struct Block<'a> {
    pub number: u64,
    pub text: &'a mut [u8],
    /// Whether nothing follows but, at most, a line end or two.
    pub is_last: bool,
}

pub enum Blocks {
    Ranges(Ranges),
    Stream(Mutex<Stream>),
}

impl Blocks {
    pub fn next<'a>(&self, buffer: &'a mut Buffer) -> io::Result<Option<Block<'a>>> {
        match self {
            Self::Ranges(ranges) => ranges.next(buffer),
            Self::Stream(stream) => stream.lock().expect("no reader panics").next(buffer),
        }
    }
}

/// A plain file. Block `n` is the lines that start in its `n`th stretch of [`BLOCK`] bytes, so readers share no lock.
pub struct Ranges {
    file: File,
    size: u64,
    next: AtomicU64,
    progress: ProgressBar,
}

impl Ranges {
    pub fn new(file: File, size: u64, progress: ProgressBar) -> Self {
        Self { file, size, next: AtomicU64::new(0), progress }
    }

    fn next<'a>(&self, buffer: &'a mut Buffer) -> io::Result<Option<Block<'a>>> {
        let number = self.next.fetch_add(1, Relaxed);
        let start = number * BLOCK as u64;
        if start >= self.size {
            return Ok(None);
        }
        self.progress.inc((self.size - start).min(BLOCK as u64));
        // The byte before the stretch tells whether a line starts with it.
        let from = start.saturating_sub(1);
        let last = (start - from) as usize + BLOCK - 1;
        buffer.len = 0;
        self.read(from, buffer, BLOCK + SLACK)?;
        let first = match line_ends(buffer.text()).next() {
            _ if number == 0 => 0,
            Some(end) if end <= last => end,
            _ => return Ok(Some(Block { number, text: &mut [], is_last: false })),
        };
        let line_end = |buffer: &Buffer| Some(last + line_ends(buffer.text().get(last..)?).next()?);
        if line_end(buffer).is_none() {
            self.read(from, buffer, TOO_LONG)?;
        }
        let end = line_end(buffer).unwrap_or(buffer.len);
        Ok(Some(Block { number, text: &mut buffer.bytes[first..end], is_last: from + end as u64 + 4 >= self.size }))
    }

    fn read(&self, from: u64, buffer: &mut Buffer, size: usize) -> io::Result<()> {
        let at = from + buffer.len as u64;
        let size = (self.size - at).min(size as u64) as usize;
        self.file.read_exact_at(buffer.room(size), at).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("it shrank while it was read; try again"),
            _ => error,
        })?;
        buffer.len += size;
        Ok(())
    }
}

/// Which line ends also end a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breaks {
    All,
    /// Not those inside a quoted cell.
    Unquoted,
    /// Not those inside Confluent's binary header.
    Unframed,
}

/// Text that can only be read from start to end.
pub struct Stream {
    reader: Box<dyn Read + Send>,
    /// Read, but not yet handed out. It starts at the start of a line.
    held: Buffer,
    at_end: bool,
    /// Inside the part of a long line that is dropped.
    dropping: bool,
    next: u64,
    pub breaks: Breaks,
    /// Hands out lines as they come, rather than waiting for a full block.
    live: bool,
}

impl Stream {
    pub fn new(reader: Box<dyn Read + Send>, live: bool) -> Self {
        let held = Buffer::default();
        Self { reader, held, at_end: false, dropping: false, next: 0, breaks: Breaks::All, live }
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

    fn next<'a>(&mut self, buffer: &'a mut Buffer) -> io::Result<Option<Block<'a>>> {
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
                    self.dropping = end.is_none();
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
        Ok((end > 0).then(|| Block { number, text: &mut buffer.bytes[..end], is_last: self.at_end }))
    }

    /// Where the block ends. A little text is held back, so that the last block has the last rows.
    fn last_break(&self, text: &[u8]) -> Option<usize> {
        let text = &text[..text.len().saturating_sub(if self.live { 0 } else { SLACK })];
        let mut ends = line_ends(text).rev();
        let last = ends.next()?;
        match self.breaks {
            Breaks::All => Some(last),
            Breaks::Unframed => [last]
                .into_iter()
                .chain(ends)
                .find(|&end| matches!(text[..end], [.., b'}', b'\n'] | [.., b'}', b'\r', b'\n'])),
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
        if self.dropping {
            let end = line_ends(&room[..read]).next();
            self.dropping = end.is_none();
            let dropped = end.unwrap_or(read);
            room.copy_within(dropped..read, 0);
            read -= dropped;
        }
        buffer.len += read;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Reads in pieces of random size, as a pipe does.
    struct Pipe(io::Cursor<Vec<u8>>, fastrand::Rng);

    impl Read for Pipe {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let size = self.1.usize(1..=buffer.len());
            self.0.read(&mut buffer[..size])
        }
    }

    /// Lines that are too long count as equal.
    fn naive(text: &[u8]) -> Vec<Vec<u8>> {
        let text = str::from_utf8(text).unwrap().replace("\r\n", "\n").replace('\r', "\n");
        text.lines().map(|line| line[..line.len().min(MAX_LINE + 1)].into()).collect()
    }

    fn all_lines(blocks: Blocks) -> Vec<Vec<u8>> {
        let (mut buffer, mut all) = (Buffer::default(), Vec::new());
        while let Some(block) = blocks.next(&mut buffer).unwrap() {
            assert!(block.text.len() < 2 * MAX_LINE + BLOCK);
            all.extend(naive(block.text));
        }
        all
    }

    #[test]
    fn blocks_hold_every_line_once_whatever_its_length() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text = Vec::new();
            for _ in 0..random.usize(..12) {
                let to_boundary = BLOCK - text.len() % BLOCK;
                let near =
                    [2, 2, 100, SLACK, to_boundary, to_boundary, BLOCK, MAX_LINE, 3 * MAX_LINE][random.usize(..9)];
                let byte = random.choice(*b"abc\"").unwrap();
                text.resize(text.len() + (near + random.usize(..4)).saturating_sub(2), byte);
                text.extend(random.choice(["\n", "\r\n", "\r"]).unwrap().bytes());
            }
            text.truncate(text.len().saturating_sub(random.usize(..2)));

            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&text).unwrap();
            let ranges = Ranges::new(file, text.len() as u64, ProgressBar::hidden());
            assert!(all_lines(Blocks::Ranges(ranges)) == naive(&text), "seed {seed}");

            let mut stream = Stream::new(Box::new(Pipe(io::Cursor::new(text.clone()), random.fork())), random.bool());
            stream.peek(|head| !head.is_empty()).unwrap();
            stream.breaks = random.choice([Breaks::All, Breaks::Unquoted, Breaks::Unframed]).unwrap();
            assert!(all_lines(Blocks::Stream(stream.into())) == naive(&text), "seed {seed}");
        }
    }
}
