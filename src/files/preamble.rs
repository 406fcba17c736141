//! Finds what stands above a table's first record: a header row, or titles.
//!
//! Neither is looked for below a line that reads as a record, so no record is ever taken for one.

use super::blocks::lines;
use crate::record::{Collected, HeaderError, Layout, Mapping, Parser, Separator, Times, guess_roles, is_blank};

/// More lines than this are no heading.
const MOST_TITLES: usize = 10;

/// Tells the lines that any of some mappings read.
pub struct Probe(Vec<(Parser, bool)>);

impl Probe {
    pub fn new<'a>(mappings: impl IntoIterator<Item = &'a Mapping>) -> Self {
        let probe = |mapping: &Mapping| {
            let mut parser = Parser::new(&mapping.unfiltered());
            parser.read_times(Times::Ignored);
            (parser, mapping.has_bytes() || mapping.has_packets())
        };
        Self(mappings.into_iter().map(probe).collect())
    }

    pub fn reads(&mut self, line: &[u8]) -> bool {
        self.0.iter_mut().any(|(parser, has_counters)| {
            let mut found = Collected::default();
            parser.lines(line, &mut found);
            // A layout that only counts records reads a header too, and finds a subscriber called `phone`.
            let is_name = |name: &str| guess_roles(&[name]).contains(&("subscriber", Some(0)));
            let is_record = found.records.iter().any(|record| *has_counters || !record.subscriber.with_str(is_name));
            is_record || !found.skips.is_empty()
        })
    }
}

pub struct Header {
    /// Where its line ends.
    pub end: usize,
    /// How the rows below it are read, or what is wrong with it.
    pub mapping: Result<Mapping, String>,
}

/// `layouts` tells the records of the chosen layout, or of any that might be guessed.
pub fn header(configured: &Mapping, head: &[u8], layouts: &mut Probe) -> Option<Header> {
    let (mut end, mut unusable) = (0, None);
    for line in lines(head) {
        let (above, below) = (&head[..end], &head[end + line.len()..]);
        end += line.len();
        let has_number = Separator::Auto.split(line).iter().any(|cell| is_number(cell));
        match (layouts.reads(line), has_number) {
            (true, true) => break,
            // Without counters, a layout reads a title as well.
            (true, false) => continue,
            (false, _) => {}
        }
        match configured.with_header(line.trim_ascii_end(), Separator::Auto) {
            Ok(mapping) => {
                let mut rows = Probe::new([&mapping]);
                // A record may hold words such as `mobile` and `download`, but then none is read by it.
                if has_number && !lines(below).any(|line| rows.reads(line)) {
                    continue;
                }
                let fault = match lines(above).position(|line| rows.reads(line)) {
                    Some(index) => {
                        Some(format!("this header row is below the record on line {}: move it up", index + 1))
                    }
                    None => shift(&mapping, below),
                };
                return Some(Header { end, mapping: fault.map_or(Ok(mapping), Err) });
            }
            Err(HeaderError::Unusable(why)) if !has_number => unusable = Some(Header { end, mapping: Err(why) }),
            Err(_) => {}
        }
    }
    unusable
}

/// Says so if each row has a cell less than the header, and the header's first name may belong to no column.
fn shift(mapping: &Mapping, rows: &[u8]) -> Option<String> {
    let is_known = mapping.spec().layout.is_some_and(Layout::is_a_table);
    let header = mapping.header().filter(|header| !header.starts_with_role && !is_known)?;
    let rows = lines(rows).filter(|row| !is_blank(row) && !row.starts_with(b"#"));
    let widths: Vec<_> = rows.map(|row| header.separator.width(row)).collect();
    let (names, first) = (header.names.len(), &header.names[0]);
    (widths.iter().max() == Some(&(names - 1))).then(|| {
        format!(
            "the header has {names} names and the rows have {} cells, so each name may be shifted one column to the \
             right: delete `{first}` if it names no column, or give --columns",
            names - 1
        )
    })
}

/// The bytes above the first record, if they are titles and nothing else.
pub fn titles(mapping: &Mapping, head: &[u8]) -> usize {
    if mapping.is_json() || !mapping.spec().unwrap.is_empty() {
        return 0;
    }
    let mut probe = Probe::new([mapping]);
    let Some((count, record)) = lines(head).take(MOST_TITLES + 1).enumerate().find(|(_, line)| probe.reads(line))
    else {
        return 0;
    };
    let mut above = lines(head).take(count).filter(|line| !is_blank(line)).peekable();
    let are_titles = above.peek().is_some() && above.all(|line| is_title(line, record));
    if are_titles { lines(head).take(count).map(<[u8]>::len).sum() } else { 0 }
}

/// A title has words, and no number but a date. A line as wide as a record may be a header whose names are unknown.
fn is_title(line: &[u8], record: &[u8]) -> bool {
    let separator = Separator::ALL.into_iter().find(|it| it.split(record).len() > 1).unwrap_or(Separator::Spaces);
    let (cells, text) = (separator.split(line), String::from_utf8_lossy(line));
    let numbers: Vec<_> = cells.iter().filter(|cell| is_number(cell)).map(|cell| cell.parse::<u32>()).collect();
    // Between spaces, a date such as `1 March 2026` falls apart into cells.
    let is_date = separator == Separator::Spaces
        && matches!(*numbers, [Ok(1970..2100)] | [Ok(1..=31), Ok(1970..2100)])
        && cells.len() > 2;
    let is_record_like = !numbers.is_empty() || cells.len() == separator.split(record).len();
    text.contains(char::is_alphabetic)
        && !text.contains('{')
        && text.matches('"').count() % 2 == 0
        && (is_date || !is_record_like)
}

/// Also a damaged one, such as `5.2GB`. A date is none.
fn is_number(cell: &str) -> bool {
    let is_date = cell.contains([' ', '-', '/', ':', '年']) || cell.matches('.').count() == 2;
    cell.starts_with(|first: char| first.is_ascii_digit()) && !is_date
}
