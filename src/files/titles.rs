//! Tells the titles above a table without a header row from damaged records, which must be rejected.

use super::blocks::lines;
use crate::record::{Collected, Mapping, Parser, Separator, is_blank};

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

/// Words, with no digit but those of a date. A line as wide as a record may be a header whose names are unknown.
fn is_title(line: &[u8], record: &[u8]) -> bool {
    const MONTHS: &str = "january february march april may june july august september october november december";
    let separator = Separator::ALL.into_iter().find(|it| it.split(record).len() > 1).unwrap_or(Separator::Spaces);
    let width = |line| separator.split(line).iter().rposition(|cell| !cell.is_empty());
    let text = String::from_utf8_lossy(line).to_lowercase();
    let words = text.split(|letter: char| letter.is_whitespace() || ",;|\"()\u{feff}".contains(letter));
    let has_month = words.clone().any(|word| word.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(word)));
    let numbers: Vec<_> = words.filter(|word| word.contains(|letter: char| letter.is_ascii_digit())).collect();
    let is_comment = text.trim_start_matches('\u{feff}').starts_with("# ");
    // Between spaces, a title's width is chance.
    let is_chance = separator == Separator::Spaces && (!numbers.is_empty() || is_comment);
    text.contains(char::is_alphabetic)
        && numbers.iter().all(|word| is_of_a_date(word, has_month))
        && (width(line) != width(record) || is_chance)
        && line.len() <= 1000
}

/// `2026-03-01`, `3/2026` or `12:00`. Only beside a month's name can a lone number be told from a counter.
fn is_of_a_date(word: &str, has_month: bool) -> bool {
    let parts: Vec<_> = word.split(['-', '/', '.', ':', '年', '月', '日']).filter(|part| !part.is_empty()).collect();
    let is_year = |part: &&str| part.parse().is_ok_and(|year| (1970..2100).contains(&year));
    let is_small = |part: &&str| part.len() <= 2 && part.parse::<u8>().is_ok();
    parts.iter().all(|part| is_year(part) || is_small(part))
        && match parts.len() {
            1 => has_month,
            2 | 3 => parts.iter().any(is_year) || word.contains(':'),
            _ => false,
        }
}
