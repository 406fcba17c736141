//! Keeps the rows of a table that are labelled as totals from being counted, and adds up the others.
//!
//! A label proves nothing, as a subscriber may be called `total`. Whoever has seen the whole file decides.

use crate::record::Usage;

/// Compared without regard to ASCII case.
#[rustfmt::skip]
const WORDS: [&str; 28] = [
    "total", "totals", "subtotal", "subtotals", "sub-total", "sum", "totale", "totaal", "totalt", "sous-total", "somme",
    "suma", "razem", "toplam", "summe", "gesamt", "gesamtsumme", "zwischensumme", "ergebnis", "gesamtergebnis",
    "result", "итого", "Итого", "ИТОГО", "итог", "Итог", "всего", "Всего",
];

/// Chinese, Japanese and Korean have no space before these.
const ENDINGS: [&str; 9] = ["合计", "总计", "小计", "汇总", "合計", "小計", "総計", "합계", "소계"];

/// A bit for the first three letters of each word, and one for its last three.
static EDGES: [u64; 512] = {
    let (mut bits, mut index) = ([0; 512], 0);
    while index < 2 * WORDS.len() {
        let word = WORDS[index / 2].as_bytes();
        let edge = edge(if index % 2 == 0 { word.first_chunk().unwrap() } else { word.last_chunk().unwrap() });
        bits[edge / 64] |= 1 << (edge % 64);
        index += 1;
    }
    bits
};

/// The low five bits of a letter are the same in either case.
#[inline(always)]
const fn edge(&[a, b, c]: &[u8; 3]) -> usize {
    (a as usize & 31) << 10 | (b as usize & 31) << 5 | c as usize & 31
}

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
    /// These wrap, which keeps equal sums equal.
    pub up: u64,
    pub down: u64,
    /// The most that one row has in both directions.
    pub heaviest: u64,
}

impl Weight {
    #[inline(always)]
    pub fn add_row(&mut self, Usage { up_bytes: up, down_bytes: down, .. }: Usage) {
        self.add(Self { rows: 1, up, down, heaviest: up + down });
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.up = self.up.wrapping_add(other.up);
        self.down = self.down.wrapping_add(other.down);
        self.heaviest = self.heaviest.max(other.heaviest);
    }
}

/// Whether the cell starts or ends with a word for a total, as `Total:`, `North subtotal` and `Sum for March` do.
#[inline(always)]
pub fn is_label(cell: &[u8]) -> bool {
    let (Some(head), Some(tail)) = (cell.first_chunk(), cell.last_chunk()) else { return false };
    if head[0].is_ascii_digit() & tail[2].is_ascii_digit() {
        return false;
    }
    // Every subscriber comes here, so most names are ruled out by their ends alone.
    let may_be = |edge: usize, outer: u8| (EDGES[edge / 64] >> (edge % 64) & 1 == 1) | !outer.is_ascii_alphanumeric();
    (may_be(edge(head), head[0]) | may_be(edge(tail), tail[2])) && has_word(cell)
}

#[inline(never)]
fn has_word(cell: &[u8]) -> bool {
    let is_mark = |byte: &u8| matches!(byte, b' ' | b':' | b'"' | b'*' | b'(' | b')');
    let is_word = |word: &[u8]| WORDS.iter().any(|ours| ours.as_bytes().eq_ignore_ascii_case(word));
    // No name has this word, so it counts even where it is joined to another, as in `north_subtotal`.
    let is_subtotal = |part: Option<&[u8; 8]>| part.is_some_and(|part| part.eq_ignore_ascii_case(b"subtotal"));
    let is_label = |word: &[u8]| {
        is_word(word)
            || is_subtotal(word.first_chunk())
            || is_subtotal(word.last_chunk())
            || ENDINGS.iter().any(|ours| word.ends_with(ours.as_bytes()))
    };
    let mut words = cell.split(is_mark).filter(|word| !word.is_empty());
    words.next().is_some_and(is_label) || words.next_back().is_some_and(is_label)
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
    for cell in [
        "Total",
        "TOTAL:",
        "\"Grand total\"",
        "North Subtotal",
        "North Result",
        "137 Total",
        "Sum (March)",
        "Итого",
        "华北小计",
        "north_subtotal",
    ] {
        assert!(is_label(cell.as_bytes()), "{cell}");
    }
    for cell in ["", "13700000001", "summer", "total@isp.example", "total7", "The Total Gym", "sum.ting"] {
        assert!(!is_label(cell.as_bytes()), "{cell}");
    }
}
