//! Tells the titles above a table without a header row from damaged records, which must be rejected.

use super::blocks::lines;
use super::sniff::is_blank;
use crate::record::{Collected, Mapping, Parser, Separator};

/// More lines than this are no heading.
const MOST: usize = 10;

/// The bytes above the first record, if there are titles and nothing else.
pub fn length(mapping: &Mapping, head: &[u8]) -> usize {
    if mapping.is_json() || !mapping.spec().unwrap.is_empty() {
        return 0;
    }
    let mut parser = Parser::new(mapping);
    let is_record = |line: &[u8]| {
        let mut found = Collected::default();
        parser.lines(line, &mut found);
        !found.records.is_empty() || !found.skips.is_empty()
    };
    let Some(count) = lines(head).take(MOST + 1).position(is_record) else { return 0 };
    let record = lines(head).nth(count).expect("it was just found");
    let above: Vec<_> = lines(head).take(count).filter(|line| !is_blank(line)).collect();
    if !above.is_empty() && above.iter().all(|line| is_title(line, record)) {
        lines(head).take(count).map(<[u8]>::len).sum()
    } else {
        0
    }
}

/// Words, with no number but those of a date. A line as wide as a record may be a header whose names are unknown.
fn is_title(line: &[u8], record: &[u8]) -> bool {
    let separator = Separator::ALL.into_iter().find(|it| it.split(record).len() > 1).unwrap_or(Separator::Spaces);
    let width = |line| separator.split(line).iter().filter(|cell| !cell.is_empty()).count();
    let text = String::from_utf8_lossy(line);
    let words = text.split(|letter: char| letter.is_whitespace() || ",;|\"".contains(letter));
    let numbers: Vec<f64> = words.filter_map(|word| word.parse().ok()).collect();
    let is_year = |number: &f64| (1970.0..2100.0).contains(number);
    let is_day_or_week = |number: &f64| (1.0..=53.0).contains(number);
    let is_date = numbers.iter().any(is_year) && numbers.iter().all(|it| is_year(it) || is_day_or_week(it));
    let is_comment = text.trim_start_matches('\u{feff}').starts_with("# ");
    // Between spaces, a title's width is chance.
    let may_be_header = width(line) == width(record) && !(separator == Separator::Spaces && (is_date || is_comment));
    text.contains(char::is_alphabetic) && (numbers.is_empty() || is_date) && !may_be_header && line.len() <= 1000
}
