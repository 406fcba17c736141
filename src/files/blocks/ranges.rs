//! The blocks of a plain file, which threads read side by side.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use indicatif::ProgressBar;

use super::lines::line_ends;
use super::{BLOCK, Block, Buffer, SLACK, TOO_LONG};

/// Block `n` is the lines that start in its `n`th stretch of [`BLOCK`] bytes, so readers share no lock.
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

    pub(super) fn next<'a>(&self, buffer: &'a mut Buffer) -> io::Result<Option<Block<'a>>> {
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
            _ => return Ok(Some(Block { number, text: &mut [] })),
        };
        let line_end = |buffer: &Buffer| Some(last + line_ends(buffer.text().get(last..)?).next()?);
        if line_end(buffer).is_none() {
            self.read(from, buffer, TOO_LONG)?;
        }
        let end = line_end(buffer).unwrap_or(buffer.len);
        Ok(Some(Block { number, text: &mut buffer.bytes[first..end] }))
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
