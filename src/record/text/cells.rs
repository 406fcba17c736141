//! Cuts a line into cells, from either end.

use std::fmt;

use csv_core::ReadFieldResult;

use crate::record::fields::{Fields, Kind, Value, block, is};

/// What stands between columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Separator {
    /// Decided line by line.
    #[default]
    Auto,
    Tab,
    /// Runs of spaces and tabs.
    Spaces,
    Comma,
    Semicolon,
    Pipe,
}

/// Separates the cells of a line once its quotes are taken off.
pub(super) const UNQUOTED: u8 = 0x1f;

impl Separator {
    /// The less likely one is to stand inside a value, the earlier it comes.
    pub const ALL: [Self; 5] = [Self::Tab, Self::Semicolon, Self::Pipe, Self::Comma, Self::Spaces];

    pub(in crate::record) fn byte(self) -> u8 {
        match self {
            Self::Auto | Self::Tab => b'\t',
            Self::Spaces => b' ',
            Self::Comma => b',',
            Self::Semicolon => b';',
            Self::Pipe => b'|',
        }
    }

    /// The separators that `line` may have, the likeliest first. Never none.
    pub(in crate::record) fn candidates(self, line: &[u8]) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |&other| match self {
            Self::Auto => other == Self::Spaces || memchr::memchr(other.byte(), line).is_some(),
            _ => other == self,
        })
    }

    /// The line's cells, trimmed and without quotes or the empty ones at its end. Made for a few lines, not for speed.
    pub fn split(self, line: &[u8]) -> Vec<String> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let separator = self.candidates(line).next().unwrap_or(Self::Spaces);
        let mut fields = Fields::default();
        fields.load(line.strip_suffix(b"\r").unwrap_or(line));
        let has_quotes = separator != Self::Spaces && line.contains(&b'"');
        let unquoted = if has_quotes { Unquoter::default().unquote(&mut fields, separator) } else { None };
        let (text, byte) =
            unquoted.map_or((Value::new(0, fields.len, Kind::Cell), separator.byte()), |text| (text, UNQUOTED));
        let mut cells = Cells::new(&fields.bytes, text, byte);
        std::iter::from_fn(|| cells.next_left())
            .map(|cell| fields.text(without_quotes(&fields.bytes, cell).unwrap_or(cell)))
            .map(|cell| String::from_utf8_lossy(cell).trim().to_owned())
            .collect()
    }

    /// How many cells the line has, with the empty ones at its end.
    pub fn width(self, line: &[u8]) -> usize {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        self.split(&[line.strip_suffix(b"\r").unwrap_or(line), &[self.byte(), b'x']].concat()).len() - 1
    }
}

impl fmt::Display for Separator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "any separator",
            Self::Tab => "tabs",
            Self::Spaces => "spaces",
            Self::Comma => "commas",
            Self::Semicolon => "semicolons",
            Self::Pipe => "vertical bars",
        })
    }
}

/// The cells not yet taken. Quotes mean nothing here.
#[derive(Clone)]
pub(super) struct Cells<'a> {
    /// Padded.
    bytes: &'a [u8],
    start: usize,
    /// One past the separator that would follow the last cell, so that an empty cell differs from none.
    limit: usize,
    separator: u8,
}

impl<'a> Cells<'a> {
    /// Drops the empty cells at the end.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], text: Value, separator: u8) -> Self {
        let (start, mut end) = (text.start as usize, text.end as usize);
        while end > start && (bytes[end - 1] == separator || is_blank(bytes[end - 1])) {
            end -= 1;
        }
        Self { bytes, start, limit: end + usize::from(end > start), separator }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.start >= self.limit
    }

    #[inline(always)]
    pub fn ends_with(&self, end: &[u8; 2]) -> bool {
        self.bytes[..self.limit.saturating_sub(1)].ends_with(end)
    }

    #[inline(always)]
    fn separators(&self, at: usize) -> u32 {
        let block = block(self.bytes, at);
        let also = if self.separator == b' ' { b'\t' } else { self.separator };
        (is(block, self.separator) | is(block, also)).to_bitmask()
    }

    #[inline(always)]
    pub fn next_left(&mut self) -> Option<Value> {
        while self.separator == b' ' && !self.is_empty() && is_blank(self.bytes[self.start]) {
            self.start += 1;
        }
        if self.is_empty() {
            return None;
        }
        let (start, last) = (self.start, self.limit - 1);
        let mut at = start;
        let end = loop {
            let found = self.separators(at);
            if found != 0 || at + 16 >= last {
                break last.min(at + found.trailing_zeros() as usize);
            }
            at += 16;
        };
        self.start = end + 1;
        Some(Value::new(start, end, Kind::Cell))
    }

    #[inline(always)]
    pub fn next_right(&mut self) -> Option<Value> {
        while self.separator == b' ' && self.limit > self.start + 1 && is_blank(self.bytes[self.limit - 2]) {
            self.limit -= 1;
        }
        if self.is_empty() || (self.separator == b' ' && self.limit == self.start + 1) {
            return None;
        }
        let end = self.limit - 1;
        let mut upto = end;
        self.limit = loop {
            let at = upto.saturating_sub(16).max(self.start);
            let found = self.separators(at) & ((1 << (upto - at)) - 1);
            if found != 0 || at == self.start {
                break at + (32 - found.leading_zeros()) as usize;
            }
            upto = at;
        };
        Some(Value::new(self.limit, end, Kind::Cell))
    }
}

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// The cell without blanks and plain quotes around it. `None` if its quotes may hide a separator or a quote.
#[inline(always)]
pub(super) fn without_quotes(bytes: &[u8], cell: Value) -> Option<Value> {
    let (mut start, mut end) = (cell.start as usize, cell.end as usize);
    // Blanks and the quote all come before `#`.
    if start == end || bytes[start].min(bytes[end - 1]) > b'"' {
        return Some(cell);
    }
    while start < end && is_blank(bytes[start]) {
        start += 1;
    }
    while start < end && is_blank(bytes[end - 1]) {
        end -= 1;
    }
    match &bytes[start..end] {
        // `="007"` is how exports keep a spreadsheet from dropping zeros.
        [b'"', inside @ .., b'"'] | [b'=', b'"', inside @ .., b'"'] if !inside.contains(&b'"') => {
            Some(Value::new(end - 1 - inside.len(), end - 1, Kind::Cell))
        }
        [b'"', ..] | [.., b'"'] => None,
        _ => Some(Value::new(start, end, Kind::Cell)),
    }
}

/// Reads CSV's quoting. It keeps a reader for each separator, since they are slow to build.
#[derive(Default)]
pub(super) struct Unquoter {
    readers: Vec<(Separator, csv_core::Reader)>,
    cells: Vec<u8>,
}

impl Unquoter {
    /// Appends the line's cells with [`UNQUOTED`] between them. `None` if a quote is never closed.
    pub fn unquote(&mut self, fields: &mut Fields, separator: Separator) -> Option<Value> {
        let known = self.readers.iter().position(|(known, _)| *known == separator).unwrap_or_else(|| {
            self.readers.push((separator, csv_core::ReaderBuilder::new().delimiter(separator.byte()).build()));
            self.readers.len() - 1
        });
        let reader = &mut self.readers[known].1;
        reader.reset();
        self.cells.resize(fields.len + 2, 0);
        let (mut len, mut closed) = (0, false);
        for mut input in [fields.line(), b"\n"] {
            while !input.is_empty() {
                let (result, read, written) = reader.read_field(input, &mut self.cells[len..]);
                // Another control character takes its place, so that a subscriber with one is still rejected.
                self.cells[len..len + written]
                    .iter_mut()
                    .filter(|byte| **byte == UNQUOTED)
                    .for_each(|byte| *byte = UNQUOTED - 1);
                (input, len) = (&input[read..], len + written);
                closed = result == ReadFieldResult::Field { record_end: true };
                if let ReadFieldResult::Field { .. } = result {
                    self.cells[len] = UNQUOTED;
                    len += 1;
                }
            }
        }
        closed.then(|| fields.append(Kind::Cell, |bytes| bytes.extend_from_slice(&self.cells[..len])))
    }
}
