//! Decides whether the rows that are labelled as totals are totals, which would count everything again.
//!
//! Subtotals add up to the rows of the table, and so does a grand total. So the labelled rows are totals if together
//! they have the other rows' bytes a whole number of times. That needs no order, and so suits threads and pipes.

use super::rejects::BadLine;
use crate::record::{Collected, Parser, Reason, Record, Sieve, Times, Weight, is_label};

/// Subtotals of subtotals, and a grand total.
const LEVELS: u128 = 3;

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
    /// Lines that are records after all.
    pub records: Vec<u8>,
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
        let outcomes: Vec<_> = self.labelled.iter().map(|(.., text)| read(parser, text)).collect();
        let (mut labelled, others, is_alone) = (Weight::default(), self.others, outcomes.len() == 1);
        outcomes.iter().flatten().for_each(|record| labelled.add_row(record.usage));
        let add_up = (1..=LEVELS).any(|times| (labelled.up, labelled.down) == (times * others.up, times * others.down));

        parser.read_times(Times::Needed);
        let mut verdict = Verdict::default();
        for ((block, line, text), outcome) in self.labelled.into_iter().zip(outcomes) {
            match outcome {
                // One total may have its numbers formatted. Several such rows may be a subscriber's damaged records.
                Err(Some((Reason::Counter, why))) if !is_alone => {
                    verdict.doubtful.push(BadLine { block, line, text, why });
                }
                Err(_) => verdict.totals.push(text),
                Ok(_) if add_up => verdict.totals.push(text),
                Ok(record) if is_subscriber(&record, read(parser, &text).is_ok(), others) => {
                    verdict.records.extend(text);
                    verdict.records.push(b'\n');
                }
                Ok(Record { subscriber, .. }) => {
                    let why = format!(
                        "`{subscriber}` is labelled as a total, but such rows have {} bytes up and {} down, and the \
                         others {} and {}: delete it, or give --no-totals if it is a subscriber",
                        labelled.up, labelled.down, others.up, others.down
                    );
                    verdict.doubtful.push(BadLine { block, line, text, why });
                }
            }
        }
        verdict
    }
}

/// Whether a labelled row that does not add up cannot be a total that is out of date either.
fn is_subscriber(record: &Record, is_dated: bool, others: Weight) -> bool {
    let is_like_the_others = is_dated && record.usage.total_bytes() <= others.heaviest;
    others.rows == 0 || is_like_the_others || !record.subscriber.with_bytes(is_label)
}

/// The row's record, or why it was rejected.
fn read(parser: &mut Parser, row: &[u8]) -> Result<Record, Option<(Reason, String)>> {
    let mut found = Collected::default();
    parser.lines(row, &mut found);
    found.records.pop().ok_or_else(|| found.rejects.pop().map(|(_, reason, why)| (reason, why)))
}
