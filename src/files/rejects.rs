//! Bad lines: the first few to show, and all of them to keep, in the order of the input whatever thread found them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use super::Input;
use crate::report::printable;

/// An input's position in the call, and a block's in that input.
pub type Place = (usize, u64);

/// One that was found apart from its block's parsing.
pub struct BadLine {
    pub block: u64,
    /// From 1, within the block.
    pub line: usize,
    pub text: Vec<u8>,
    pub why: String,
}

const SHOWN: usize = 5;

/// What one thread has seen, until they are merged.
#[derive(Default)]
pub struct Rejects {
    pub count: u64,
    /// By block, and line within it.
    first: BTreeMap<(Place, usize), String>,
    /// How many lines each block had: a line's number is known only once all blocks before it are read.
    lines: Vec<(Place, usize)>,
    keeps: bool,
    /// The current block's bad lines.
    texts: Vec<u8>,
    /// Nameless files, each with the block and length of each piece in it.
    spools: Vec<(File, Vec<(Place, usize)>)>,
}

impl Rejects {
    /// With `keeps`, the lines themselves are set aside for [`Rejects::write`].
    pub fn new(keeps: bool) -> Self {
        Self { keeps, ..Self::default() }
    }

    /// `line` counts from 1 within the block.
    pub fn add(&mut self, block: Place, line: usize, text: &[u8], message: String) {
        self.count += 1;
        self.offer((block, line), message);
        if self.keeps {
            self.texts.extend_from_slice(text);
            self.texts.push(b'\n');
        }
    }

    pub fn add_all(&mut self, input: usize, lines: Vec<BadLine>) {
        for BadLine { block, line, text, why } in lines {
            self.add((input, block), line, &text, why);
        }
    }

    fn offer(&mut self, place: (Place, usize), message: String) {
        if self.first.len() < SHOWN || self.first.last_key_value().is_some_and(|(last, _)| place < *last) {
            self.first.insert(place, message);
            if self.first.len() > SHOWN {
                self.first.pop_last();
            }
        }
    }

    /// To be called for every block.
    pub fn end_block(&mut self, block: Place, lines: usize) -> io::Result<()> {
        self.lines.push((block, lines));
        if !self.texts.is_empty() {
            if self.spools.is_empty() {
                self.spools.push((tempfile::tempfile()?, Vec::new()));
            }
            let (spool, pieces) = &mut self.spools[0];
            spool.write_all(&self.texts)?;
            pieces.push((block, self.texts.len()));
            self.texts.clear();
        }
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.lines.extend(other.lines);
        self.spools.extend(other.spools);
        other.first.into_iter().for_each(|(place, message)| self.offer(place, message));
    }

    /// Logs the first few with their file, line and cause.
    pub fn show(&self, inputs: &[Input]) {
        for (&((input, block), line), message) in &self.first {
            let earlier = self.lines.iter().filter(|(place, _)| ((input, 0)..(input, block)).contains(place));
            let line = line + earlier.map(|(_, lines)| lines).sum::<usize>();
            tracing::warn!("{}:{line}: {}", inputs[input], printable(message));
        }
        if self.count > SHOWN as u64 {
            tracing::warn!("and {} more like these", self.count - SHOWN as u64);
        }
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut all = Vec::new();
        for (spool, pieces) in &self.spools {
            let mut offset = 0;
            for &(place, length) in pieces {
                all.push((place, spool, offset, length));
                offset += length as u64;
            }
        }
        all.sort_by_key(|(place, ..)| *place);
        let (mut out, mut piece) = (BufWriter::new(out), Vec::new());
        for (_, spool, offset, length) in all {
            piece.resize(length, 0);
            spool.read_exact_at(&mut piece, offset)?;
            out.write_all(&piece)?;
        }
        out.flush()
    }
}
