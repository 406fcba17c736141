//! Sums in, sorted text out: what `sum` and `totals` print.

mod options;
mod render;
mod sort;

use std::borrow::Cow;
use std::io::{self, Write};

use jiff::tz::TimeZone;
use rayon::prelude::*;

pub use options::{Field, Format, Options};
pub use render::{counted, printable};

use crate::engine::{Span, Table};
use crate::record::{Subscriber, Usage};

pub type Row = (Subscriber, Usage);

/// The rows of one window, or of all time, in any order. Each subscriber is in it once.
pub struct Section<'a> {
    pub span: Span,
    pub rows: Vec<&'a Row>,
}

impl<'a> Section<'a> {
    pub fn new(span: Span, tables: &'a [Cow<'_, Table>]) -> Self {
        let mut rows = Vec::with_capacity(tables.iter().map(|table| table.len()).sum());
        tables.iter().flat_map(|table| table.entries()).for_each(|row| rows.push(row));
        Self { span, rows }
    }
}

/// Checked [`Options`].
#[derive(Clone, Debug)]
pub struct Report {
    pub format: Format,
    pub fields: Vec<Field>,
    pub sort: Field,
    pub reverse: bool,
    /// Of each section.
    pub top: Option<usize>,
    /// For times in a table. The other formats are for programs, and have UTC.
    pub zone: TimeZone,
}

/// Rows that one thread renders at a time.
const CHUNK: usize = 4096;

impl Report {
    /// Writes the sections oldest first, each sorted by itself.
    pub fn write(&self, mut sections: Vec<Section<'_>>, out: &mut (impl Write + Send)) -> io::Result<()> {
        sections.sort_by_key(|section| section.span);
        if self.reverse && matches!(self.sort, Field::Start | Field::End) {
            sections.reverse();
        }
        for section in &mut sections {
            sort::sort(&mut section.rows, self.sort, self.reverse, self.top.unwrap_or(usize::MAX));
        }
        let page = render::Page::new(self, &sections);
        let chunks: Vec<_> =
            sections.iter().flat_map(|section| section.rows.chunks(CHUNK).map(|rows| (section.span, rows))).collect();
        let render = |&(span, rows): &(Span, &[&Row])| page.rows(span, rows);
        let mut write = |texts: &[Vec<u8>]| texts.iter().try_for_each(|text| out.write_all(text));

        let mut texts = vec![page.header()];
        if let [only] = &*chunks {
            // Not worth starting threads for.
            texts.push(render(only));
        } else {
            // Each batch is written while the next is rendered.
            for batch in chunks.chunks(32) {
                let (written, next) = rayon::join(|| write(&texts), || batch.par_iter().map(render).collect());
                written?;
                texts = next;
            }
        }
        write(&texts)?;
        out.flush()
    }
}

#[cfg(test)]
mod tests;
