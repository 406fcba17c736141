//! Tells a table's totals row, which would count everything twice, from a subscriber who is called `total`.
//!
//! The label alone proves nothing, so the text is read a second time and the row is held against the rows above it.
//! Only a file that ends in such a row pays for that.

use std::ops::Range;

use anyhow::Result;

use super::Summed;
use super::blocks::line_ends;
use super::sniff::is_data;
use crate::engine::Table;
use crate::record::{Collected, Mapping, Parser, Record, Rejected, Separator, Sink, Skip, Subscriber, Usage, is_blank};

const LABELS: [&str; 10] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "итого", "合计", "总计"];

/// How many lines of notes may follow the table.
const NOTES: usize = 10;

pub enum Verdict {
    Total,
    Subscriber,
    /// With the reason, and what to do.
    Doubtful(String),
}

/// The last row of `text`, without its line end, if it is labelled as the sum of the others.
pub fn labelled_row(text: &[u8]) -> Option<Range<usize>> {
    let mut end = text.len();
    let rows = line_ends(text).rev().chain([0]).map(|start| start..std::mem::replace(&mut end, start));
    let is_labelled =
        |row: &[u8]| Separator::Auto.split(row).iter().find(|cell| !cell.is_empty()).is_some_and(|cell| is_label(cell));
    let mut rows = rows.filter(|row| !is_blank(&text[row.clone()])).take(NOTES + 1);
    let row = rows.find(|row| is_labelled(&text[row.clone()]) || is_data(&text[row.clone()]))?;
    let length = text[row.clone()].iter().take_while(|byte| !b"\r\n".contains(byte)).count();
    is_labelled(&text[row.clone()]).then_some(row.start..row.start + length)
}

/// `reread` shows the whole text, this row included, block by block. It returns `false` if it cannot.
pub fn judge(
    row: &[u8],
    mapping: &Mapping,
    reread: impl FnOnce(&mut dyn FnMut(&[u8])) -> Result<bool>,
) -> Result<Verdict> {
    // A spreadsheet adds up every row, whatever the config leaves out.
    let mut parser = Parser::new(&mapping.unfiltered());
    let Some(last) = read(&mut parser, row) else { return Ok(Verdict::Total) };
    // A RADIUS report has a session and a status, which no total has.
    if mapping.has_sessions() {
        return Ok(Verdict::Subscriber);
    }
    let has_label = last.subscriber.with_str(is_label);
    let mut all = Rows { last, sum: Usage::default(), heavier: 0, namesakes: 0, rejected: 0 };
    let is_whole = reread(&mut |text| _ = parser.lines(text, &mut all))?;
    parser.need_time(true);
    let is_dated = mapping.has_time() && read(&mut parser, row).is_some();

    let Rows { last: Record { usage: own, .. }, sum: mut above, heavier, namesakes, rejected } = all;
    let advice = "delete it if it is a total, or move it up if it is a subscriber";
    if !is_whole {
        let why = format!("the last row is labelled a total, and a pipe this long cannot be checked: {advice}");
        return Ok(if is_dated || !has_label { Verdict::Subscriber } else { Verdict::Doubtful(why) });
    }
    above.subtract(&own);
    let Usage { up_bytes: up, down_bytes: down, .. } = above;
    let is_their_sum = (up, down) == (own.up_bytes, own.down_bytes);
    let is_record = if has_label {
        above.records + rejected == 0 || namesakes > 1 || (is_dated && heavier > 0)
    } else {
        // The word is in another column, where it may be data.
        !is_their_sum || above.records <= 1
    };
    Ok(if has_label && is_their_sum {
        Verdict::Total
    } else if is_record {
        Verdict::Subscriber
    } else {
        Verdict::Doubtful(format!(
            "the last row is labelled a total, and the rows above it have {up} bytes up and {down} down: {advice}"
        ))
    })
}

/// A subscriber with a total's label, whom no other outweighs: likely totals rows that were not a file's last.
pub fn inner_total(summed: &Summed) -> Option<String> {
    let spellings = LABELS.into_iter().flat_map(|label| {
        let (first, rest) = label.split_at(label.ceil_char_boundary(1));
        [label.into(), first.to_uppercase() + rest, label.to_uppercase()]
    });
    let is_heaviest = |label: &String| {
        let its = summed.total_of(&Subscriber::new(label)).map(Usage::total_bytes);
        its > Some(0) && summed.totals().flat_map(Table::entries).all(|(_, usage)| Some(usage.total_bytes()) <= its)
    };
    spellings
        .flat_map(|label: String| [format!("{label}:"), label])
        .find(|label| summed.subscribers() > 1 && is_heaviest(label))
}

/// Follows rows in order, to find the totals of reports that were joined into one text.
pub struct Subtotals {
    parser: Parser,
    /// Since the last row with a total's label.
    above: Usage,
}

impl Subtotals {
    pub fn new(mapping: &Mapping) -> Self {
        Self { parser: Parser::new(&mapping.unfiltered()), above: Usage::default() }
    }

    /// Whether the next row has a total's label, and the bytes of the rows since the last such row.
    pub fn is_one(&mut self, row: &[u8]) -> bool {
        let Some(Record { subscriber, usage, .. }) = read(&mut self.parser, row) else { return false };
        if subscriber.with_bytes(|text| text[0].is_ascii_digit()) || !subscriber.with_str(is_label) {
            self.above.add(&usage);
            return false;
        }
        let above = std::mem::take(&mut self.above);
        (above.up_bytes, above.down_bytes) == (usage.up_bytes, usage.down_bytes) && usage.total_bytes() > 0
    }
}

fn is_label(cell: &str) -> bool {
    LABELS.contains(&&*cell.trim_end_matches(':').to_lowercase())
}

fn read(parser: &mut Parser, row: &[u8]) -> Option<Record> {
    let mut found = Collected::default();
    parser.lines(row, &mut found);
    found.records.pop()
}

/// What a text's rows say about its last.
struct Rows {
    last: Record,
    sum: Usage,
    /// Rows that it cannot be the total of.
    heavier: u64,
    /// Rows of its subscriber, itself among them.
    namesakes: u64,
    rejected: u64,
}

impl Sink for Rows {
    fn record(&mut self, Record { subscriber, usage, .. }: Record) {
        let last = &self.last;
        self.sum.add(&usage);
        self.heavier += u64::from(usage.total_bytes() > last.usage.total_bytes());
        self.namesakes += u64::from(subscriber == last.subscriber);
    }

    fn skip(&mut self, _: Skip) {}

    fn reject(&mut self, _: Rejected<'_>) {
        self.rejected += 1;
    }
}
