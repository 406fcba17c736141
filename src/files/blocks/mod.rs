//! Cuts a text into numbered blocks of whole lines, which any number of threads take in turn.
//!
//! A line past [`MAX_LINE`] is cut short, still too long, so that it is rejected without ever being held whole.

mod lines;
mod ranges;
mod stream;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Mutex;

pub use self::lines::lines;
pub use self::ranges::Ranges;
pub use self::stream::{Breaks, Stream};
use crate::record::MAX_LINE;

/// Small enough to stay in a core's cache between reading and parsing.
pub const BLOCK: usize = 256 << 10;
/// Enough for the usual line that straddles two blocks.
const SLACK: usize = 4 << 10;
/// Rejected as too long, even less a carriage return and a byte order mark.
const TOO_LONG: usize = MAX_LINE + 8;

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
