//! Decides whether the rows that are labelled as totals are totals, which would count everything again.
//!
//! Subtotals add up to the rows of the table, and so does a grand total. So the labelled rows are totals if together
//! they have the other rows' bytes a whole number of times. That needs no order, and so suits threads and pipes.

use std::collections::HashMap;

use super::rejects::BadLine;
use crate::record::{Collected, Parser, Reason, Record, Sieve, Times, Weight, is_label};

/// Subtotals of subtotals, and a grand total.
const LEVELS: u64 = 3;

/// What one file's blocks have shown so far.
#[derive(Default)]
pub struct Totals {
    /// Each with its block and its line there.
    labelled: Vec<(u64, usize, Vec<u8>)>,
    others: Weight,
}

#[derive(Default)]
pub struct Verdict {
    pub totals: Vec<Vec<u8>>,
    /// Those that are records after all.
    pub records: Vec<Vec<u8>>,
    pub doubtful: Vec<BadLine>,
}

impl Totals {
    pub fn add(&mut self, block: u64, sieve: Sieve) {
        self.labelled.extend(sieve.labelled.into_iter().map(|(line, text)| (block, line, text)));
        self.others.add(sieve.others);
    }

    pub fn is_empty(&self) -> bool {
        self.labelled.is_empty()
    }

    /// For a whole file. `parser` must have no filters.
    pub fn judge(mut self, parser: &mut Parser) -> Verdict {
        self.labelled.sort();
        let (mut verdict, mut rows, is_alone) = (Verdict::default(), Vec::new(), self.labelled.len() == 1);
        for (block, line, text) in self.labelled {
            match read(parser, &text) {
                Ok(record) => rows.push(Row { block, line, text, record }),
                // One total may have its numbers formatted. Several such rows may be a subscriber's damaged records.
                Err(Some((Reason::Counter, why))) if !is_alone => {
                    verdict.doubtful.push(BadLine { block, line, text, why });
                }
                Err(_) => verdict.totals.push(text),
            }
        }

        let mut others = self.others;
        if !add_up(weigh(&rows), others) {
            let mut namesakes = HashMap::<_, u64>::new();
            rows.iter().for_each(|row| *namesakes.entry(row.record.subscriber.clone()).or_default() += 1);
            parser.read_times(Times::Needed);
            let is_subscriber = |row: &mut Row| {
                let Record { subscriber, usage, .. } = &row.record;
                let is_like_a_record = namesakes[subscriber] > 1
                    || subscriber.with_bytes(may_be_a_name)
                    || read(parser, &row.text).is_ok();
                // Even totals that are out of date have a row that is as heavy as the heaviest record.
                let is_light = usage.total_bytes() < self.others.heaviest;
                let may_be_one = is_light && is_like_a_record && !subscriber.with_bytes(says_subtotal);
                self.others.rows == 0 || !subscriber.with_bytes(is_label) || may_be_one
            };
            for Row { text, record, .. } in rows.extract_if(.., is_subscriber) {
                others.add_row(record.usage);
                verdict.records.push(text);
            }
        }

        let labelled = weigh(&rows);
        for Row { block, line, text, record } in rows {
            if add_up(labelled, others) {
                verdict.totals.push(text);
                continue;
            }
            let why = format!(
                "`{}` is labelled as a total, but such rows have {} bytes up and {} down, and the others {} and {}: \
                 delete it, or give --no-totals if it is a subscriber",
                record.subscriber, labelled.up, labelled.down, others.up, others.down
            );
            verdict.doubtful.push(BadLine { block, line, text, why });
        }
        verdict
    }
}

/// A labelled row that reads as a record.
struct Row {
    block: u64,
    line: usize,
    text: Vec<u8>,
    record: Record,
}

fn weigh(rows: &[Row]) -> Weight {
    let mut weight = Weight::default();
    rows.iter().for_each(|row| weight.add_row(row.record.usage));
    weight
}

fn add_up(labelled: Weight, others: Weight) -> bool {
    (1..=LEVELS)
        .any(|times| (labelled.up, labelled.down) == (others.up.wrapping_mul(times), others.down.wrapping_mul(times)))
}

/// As `Total Fitness` may be, and `North total` or `Subtotal North` is not.
fn may_be_a_name(label: &[u8]) -> bool {
    let mut words = label.split(|&byte| byte == b' ');
    let (first, last) = (words.next().unwrap_or_default(), words.next_back());
    [&b"total"[..], b"sum"].iter().any(|word| first.eq_ignore_ascii_case(word)) && last.is_some_and(|it| !is_label(it))
}

/// Nobody is called that, however many rows are.
fn says_subtotal(label: &[u8]) -> bool {
    label.windows(8).any(|part| part.eq_ignore_ascii_case(b"subtotal"))
}

/// The row's record, or why it was rejected.
fn read(parser: &mut Parser, row: &[u8]) -> Result<Record, Option<(Reason, String)>> {
    let mut found = Collected::default();
    parser.lines(row, &mut found);
    found.records.pop().ok_or_else(|| found.rejects.pop().map(|(_, reason, why)| (reason, why)))
}
