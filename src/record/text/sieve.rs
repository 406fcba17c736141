//! Keeps the rows of a table that are labelled as totals from being counted, and adds up the others.
//!
//! A label proves nothing, as a subscriber may be called `total`. Whoever has seen the whole file decides.

use crate::record::Usage;

/// Compared without regard to ASCII case.
#[rustfmt::skip]
const WORDS: [&str; 22] = [
    "total", "totals", "subtotal", "subtotals", "sub-total", "sum", "totale", "totaal", "sous-total", "summe", "gesamt",
    "gesamtsumme", "zwischensumme", "ergebnis", "gesamtergebnis", "итого", "Итого", "ИТОГО", "итог", "Итог", "всего", "Всего",
];

/// Chinese has no space before these.
const ENDINGS: [&str; 4] = ["合计", "总计", "小计", "汇总"];

/// What has been seen of a table.
#[derive(Debug, Default)]
pub struct Sieve {
    /// The rows with a label, each with its line's number.
    pub labelled: Vec<(usize, Vec<u8>)>,
    pub others: Weight,
}

/// The bytes of some rows, whether or not a filter leaves them out: a spreadsheet adds up every row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    pub rows: u64,
    pub up: u128,
    pub down: u128,
    /// The most that one row has in both directions.
    pub heaviest: u64,
}

impl Weight {
    #[inline(always)]
    pub fn add_row(&mut self, Usage { up_bytes: up, down_bytes: down, .. }: Usage) {
        self.add(Self { rows: 1, up: up.into(), down: down.into(), heaviest: up + down });
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.up += other.up;
        self.down += other.down;
        self.heaviest = self.heaviest.max(other.heaviest);
    }
}

/// Whether the cell starts or ends with a word for a total, as `Total:`, `North subtotal` and `Sum for March` do.
#[inline(always)]
pub fn is_label(cell: &[u8]) -> bool {
    match cell {
        [] | [b'0'..=b'9', .., b'0'..=b'9'] => false,
        _ => has_word(cell),
    }
}

#[inline(never)]
fn has_word(cell: &[u8]) -> bool {
    let is_mark = |byte: &u8| matches!(byte, b' ' | b':' | b'"' | b'*' | b'(' | b')');
    let is_word = |word: &[u8]| WORDS.iter().any(|ours| ours.as_bytes().eq_ignore_ascii_case(word));
    // Most names have no mark, and are too long for a word. A fold looks at many bytes at once.
    if !cell.iter().fold(false, |found, byte| found | is_mark(byte) | !byte.is_ascii()) {
        return cell.len() <= 14 && is_word(cell);
    }
    let mut words = cell.split(is_mark).filter(|word| !word.is_empty());
    let is_ending = |word: &[u8]| ENDINGS.iter().any(|ours| word.ends_with(ours.as_bytes()));
    [words.next(), words.next_back()].into_iter().flatten().any(|word| is_word(word) || is_ending(word))
}

/// Whether the first cell that is not empty is a label. Between spaces, a cell reaches to the first digit.
pub(in crate::record) fn starts_with_label(line: &[u8]) -> bool {
    let is_separator = |byte: &u8| matches!(byte, b'\t' | b',' | b';' | b'|');
    let start = line.iter().position(|byte| !is_separator(byte) && !matches!(byte, b' ' | b'"')).unwrap_or(0);
    let line = &line[start..];
    let end = line.iter().position(is_separator).or_else(|| line.iter().position(u8::is_ascii_digit));
    is_label(&line[..end.unwrap_or(line.len())])
}

/// The same for a line that reads as a record. Most of those start with a time or an id, and need no closer look.
#[inline(always)]
pub(in crate::record) fn starts_like_a_label(line: &[u8]) -> bool {
    !line.first().is_some_and(u8::is_ascii_digit) && starts_with_label(line)
}

#[test]
fn a_label_is_a_whole_word_at_either_end_of_a_cell() {
    for cell in
        ["Total", "TOTAL:", "\"Grand total\"", "North Subtotal", "137 Total", "Sum (March)", "Итого", "华北小计"]
    {
        assert!(is_label(cell.as_bytes()), "{cell}");
    }
    for cell in ["", "13700000001", "summer", "total@isp.example", "total7", "The Total Gym", "sum.ting"] {
        assert!(!is_label(cell.as_bytes()), "{cell}");
    }
}
