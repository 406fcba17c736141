//! Reads a tidy line where it lies, in one pass and half the time of the careful way.
//!
//! It hands on whatever it is unsure of and never rejects a line. A seeded test holds the two ways equal.

use std::ops::Range;

use super::{Columns, Sieve, Weight, is_label, starts_like_a_label};
use crate::record::fields::{block, is};
use crate::record::meaning::{LastTime, usual_subscriber};
use crate::record::role::Role;
use crate::record::time::TimeFormat;
use crate::record::{Millis, Record, Sink, Times, Usage, number};

/// Lines with more cells or bytes than these are handed on.
const CELLS: usize = 190;
const BYTES: usize = 4096;

const PATIENCE: usize = 16;

/// Where a role's column is.
#[derive(Clone, Copy)]
pub(super) enum Column {
    None,
    /// With this many before it.
    Left(usize),
    /// With this many after it.
    Right(usize),
}

pub(in crate::record) struct Quick {
    separator: u8,
    time: Column,
    subscriber: Column,
    counters: [Column; 4],
    fewest: usize,
    most: usize,
    /// Where each cell starts, and where one more would. Beyond [`CELLS`] there is room for 64 more separators.
    starts: Box<[u32; 256]>,
    format: TimeFormat,
    /// Whether the format takes both seconds and milliseconds.
    has_epochs: bool,
    last_time: LastTime,
    /// How many lines in a row it has not read.
    misses: usize,
}

impl Quick {
    /// `None` unless lines are first tried with one separator of one byte.
    pub fn new(columns: &Columns, format: &TimeFormat) -> Option<Self> {
        let (fewest, most) = columns.width();
        Some(Self {
            separator: columns.first_separator()?,
            time: columns.place(Role::Time),
            subscriber: columns.place(Role::Subscriber),
            counters: [Role::UpBytes, Role::DownBytes, Role::UpPackets, Role::DownPackets].map(|r| columns.place(r)),
            fewest,
            most: most.min(CELLS),
            starts: Box::new([0; 256]),
            format: format.clone(),
            has_epochs: [1_000_000_000, 1_000_000_000_000].iter().all(|&count| format.usual_epoch(count).is_some()),
            last_time: LastTime::default(),
            misses: 0,
        })
    }

    /// Whether to try the next line. After many misses, only some are tried, so that an untidy file is not read twice.
    #[inline(always)]
    pub fn is_worth_trying(&mut self) -> bool {
        self.misses += 1;
        self.misses < PATIENCE || self.misses.is_multiple_of(PATIENCE)
    }

    /// Takes lines off the text until one is not tidy, and returns how many. It always leaves some text.
    /// With a sieve, a row that is labelled as a total is not tidy.
    #[inline(never)]
    pub fn read_on(
        &mut self,
        text: &mut &[u8],
        times: Times,
        sieve: Option<&mut Sieve>,
        sink: &mut impl Sink,
    ) -> usize {
        let (mut rest, mut lines) = (*text, 0);
        let mut weight = Weight::default();
        while let Some((record, len)) = self.read(rest, times, sieve.is_some()) {
            weight.add_row(record.usage);
            sink.record(record);
            rest = &rest[len + if rest[len..].starts_with(b"\r\n") { 2 } else { 1 }..];
            lines += 1;
        }
        if let Some(sieve) = sieve {
            sieve.others.add(weight);
        }
        if lines > 0 {
            self.misses = 0;
        }
        *text = rest;
        lines
    }

    /// The first line's record and length.
    #[inline(always)]
    fn read(&mut self, text: &[u8], times: Times, minds_labels: bool) -> Option<(Record, usize)> {
        let (len, cells, may_quote) = self.split(text)?;
        // Empty cells at the end, in quotes or not, would have to be dropped.
        let ([.., last, b'"'] | [.., last]) = text[..len] else { return None };
        if cells < self.fewest || cells > self.most || last <= b'"' || last == self.separator {
            return None;
        }
        if may_quote && !has_plain_quotes(&text[..len], &self.starts[..=cells]) {
            return None;
        }
        let line = Cut { text, starts: &self.starts, cells, may_quote };
        let [up_bytes, down_bytes, up_packets, down_packets] = self.counters;
        let usage = Usage {
            up_bytes: line.number(up_bytes)?,
            down_bytes: line.number(down_bytes)?,
            up_packets: line.number(up_packets)?,
            down_packets: line.number(down_packets)?,
            records: 1,
        };
        let time = match (times, line.cell(self.time)) {
            (Times::Ignored, _) | (Times::Checked, None) => 0,
            (Times::Needed, None) => return None,
            (Times::Checked, Some(cell)) if is_usual_epoch(text, cell.clone(), self.has_epochs) => 0,
            (_, Some(cell)) => other_time(text, cell, times, &self.format, &mut self.last_time)?,
        };
        let name = &text[line.cell(self.subscriber)?];
        if minds_labels {
            let is_first = matches!(self.subscriber, Column::Left(0));
            if is_label(name) || (!is_first && starts_like_a_label(&text[..len])) {
                return None;
            }
        }
        let subscriber = usual_subscriber(name)?;
        Some((Record { time, subscriber, usage, future_dated: false }, len))
    }

    /// The first line's length, how many cells it has, and whether it may have quotes. Eight bytes follow it.
    #[inline(always)]
    fn split(&mut self, text: &[u8]) -> Option<(usize, usize, bool)> {
        let (starts, mut cells, mut may_quote, mut at) = (&mut *self.starts, 1, false, 0);
        while at < BYTES && cells <= CELLS {
            let bytes: &[u8; 72] = text.get(at..)?.first_chunk()?;
            let (mut separators, mut ends, mut quotes) = (0, 0, wide::u8x16::splat(0));
            for offset in [0, 16, 32, 48] {
                let block = block(bytes, offset);
                separators |= u64::from(is(block, self.separator).to_bitmask()) << offset;
                ends |= u64::from((is(block, b'\n') | is(block, b'\r')).to_bitmask()) << offset;
                quotes |= is(block, b'"');
            }
            may_quote |= quotes.to_bitmask() != 0;
            separators &= ends ^ ends.wrapping_sub(1);
            let mut next = cells;
            cells += separators.count_ones() as usize;
            // Eight at a time, wanted or not: how many there are in 64 bytes cannot be predicted.
            while separators != 0 {
                for _ in 0..8 {
                    starts[next % 256] = at as u32 + separators.trailing_zeros() + 1;
                    separators &= separators.wrapping_sub(1);
                    next += 1;
                }
            }
            if ends != 0 {
                let len = at + ends.trailing_zeros() as usize;
                starts[cells % 256] = len as u32 + 1;
                return Some((len, cells, may_quote));
            }
            at += 64;
        }
        None
    }
}

/// A line whose cells are found.
struct Cut<'a> {
    text: &'a [u8],
    starts: &'a [u32; 256],
    cells: usize,
    may_quote: bool,
}

impl Cut<'_> {
    #[inline(always)]
    fn cell(&self, column: Column) -> Option<Range<usize>> {
        let index = match column {
            Column::None => return None,
            Column::Left(before) => before,
            Column::Right(after) => self.cells - 1 - after,
        };
        let (start, end) = (self.starts[index % 256] as usize, self.starts[(index + 1) % 256] as usize - 1);
        Some(if self.may_quote && self.text[start] == b'"' { start + 1..end - 1 } else { start..end })
    }

    /// 0 if there is no such column.
    #[inline(always)]
    fn number(&self, column: Column) -> Option<u64> {
        let Some(Range { start, end }) = self.cell(column) else { return Some(0) };
        number::digits_in(self.text, start, end - start)
    }
}

/// Seconds or milliseconds of this era, known without working out how many.
#[inline(always)]
fn is_usual_epoch(text: &[u8], Range { start, end }: Range<usize>, has_epochs: bool) -> bool {
    let is_digits = |at| number::non_digits(number::word(text, at)) == 0;
    has_epochs && matches!(end - start, 10 | 13) && (text[start] != b'0') & is_digits(start) & is_digits(end - 8)
}

#[inline(always)]
fn other_time(
    text: &[u8],
    cell: Range<usize>,
    times: Times,
    format: &TimeFormat,
    last: &mut LastTime,
) -> Option<Millis> {
    let epoch = number::digits_in(text, cell.start, cell.len()).and_then(|count| format.usual_epoch(count));
    let time = match epoch {
        Some(time) => time,
        None if times == Times::Checked && last.is_in_its_hour(&text[cell.clone()]) => 0,
        None => spelled_time(&text[cell], format, last)?,
    };
    Some(if times == Times::Needed { time } else { 0 })
}

#[inline(never)]
fn spelled_time(cell: &[u8], format: &TimeFormat, last: &mut LastTime) -> Option<Millis> {
    let cell = cell.trim_ascii();
    if format.is_day_number(cell) { None } else { last.parse(cell, format).ok() }
}

/// Whether the only quotes are pairs around whole cells.
fn has_plain_quotes(line: &[u8], starts: &[u32]) -> bool {
    let is_quoted = |&&[start, next]: &&[u32; 2]| matches!(line[start as usize..next as usize - 1], [b'"', .., b'"']);
    2 * starts.array_windows().filter(is_quoted).count() == memchr::memchr_iter(b'"', line).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::role::Subject;
    use crate::record::{Collected, InputSpec, Mapping, Parser, Separator};

    #[test]
    fn whatever_it_reads_is_what_the_careful_way_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let lists =
            ["subscriber up_bytes _", "_ subscriber ... up_bytes down_packets _", "... subscriber time up_bytes"];
        let usual = ["1772323200", "1772323202000", "\"1772323201\"", "123", "9999999999999999"];
        let others = [
            "0",
            "a b",
            "\"\"",
            "",
            "a.cell.long.enough.to.reach.well.into.the.next.block",
            "\"aéb\"",
            "1.37E+10",
            "Total",
            "2026-03-01 08:00",
            "46000",
            "2026-03-01T08:00:59Z",
            "2026-03-01T08:59:00Z",
            "2026-03-01T08:61:00Z",
        ];
        let damages = [" ", "\"", "\t", ",", "=", "\"\"", "\u{feff}", "\r", "9", &",".repeat(150), &"\t".repeat(250)];
        let mut quickly = 0;
        for (list, separator) in lists.iter().flat_map(|list| [Separator::Auto, Separator::Comma].map(|s| (list, s))) {
            let mut columns = Columns::parse(list, Subject::Usage).unwrap();
            columns.separator = separator;
            let mapping = Mapping::new(&InputSpec { columns: Some((*list).into()), ..InputSpec::default() }).unwrap();
            let mut quick = Quick::new(&columns, &mapping.times).unwrap();
            let mut parser = Parser::new(&mapping.with_separator(separator));
            for _ in 0..30_000 {
                let count = random.usize(..9);
                let cell = |_| if random.u8(..4) > 0 { random.choice(usual) } else { random.choice(others) }.unwrap();
                let cells: Vec<_> = (0..count).map(cell).collect();
                let mut text = cells.join(&char::from(separator.byte()).to_string()).into_bytes();
                for _ in 0..random.usize(..3) {
                    let at = random.usize(..=text.len());
                    text.splice(at..at, random.choice(damages).unwrap().bytes());
                }
                text.extend(b"\n1,\t\"".repeat(20));
                let times = random.choice([Times::Ignored, Times::Checked, Times::Needed]).unwrap();
                if let Some((record, len)) = quick.read(&text, times, true) {
                    quickly += 1;
                    // A line without an end is never read quickly.
                    let mut careful = Collected::default();
                    parser.read_times(times);
                    assert_eq!(parser.rows(&text[..len], &mut careful).0, 1);
                    assert_eq!(careful.records, [record], "{}", text[..len].escape_ascii());
                }
            }
        }
        assert!(quickly > 5_000, "{quickly}");
    }
}
