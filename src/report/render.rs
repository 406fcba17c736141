//! Rows as text, in each format. A subscriber stays one cell of text whatever it holds.

use std::borrow::Cow;
use std::io::Write;

use bytesize::ByteSize;
use unicode_width::UnicodeWidthStr;

use super::{Field, Format, Report, Row, Section};
use crate::engine::{Key, Span, prefetch, timestamp};
use crate::record::{Measure, Millis, Subscriber};

pub struct Page<'a> {
    report: &'a Report,
    columns: Vec<Column>,
}

struct Column {
    field: Field,
    /// What stands before each cell.
    lead: String,
    /// In a table.
    width: usize,
}

impl<'a> Page<'a> {
    pub fn new(report: &'a Report, sections: &[Section]) -> Self {
        let mut page = Self { report, columns: Vec::new() };
        for (index, &field) in report.fields.iter().enumerate() {
            let lead = match (report.format, index) {
                (Format::Json, 0) => format!("{{\"{}\":", field.name()),
                (Format::Json, _) => format!(",\"{}\":", field.name()),
                (_, 0) => String::new(),
                (Format::Table, _) => "  ".into(),
                (Format::Tsv, _) => "\t".into(),
                (Format::Csv, _) => ",".into(),
            };
            let width = if report.format == Format::Table { page.width(field, sections) } else { 0 };
            page.columns.push(Column { field, lead, width });
        }
        page
    }

    fn width(&self, field: Field, sections: &[Section]) -> usize {
        let widest = sections.iter().filter_map(|Section { span, rows }| match field {
            Field::Start => Some(self.time(span.start).len()),
            Field::End => Some(self.time(span.end).len()),
            Field::Subscriber => rows.iter().map(|row| row.0.with_str(|text| printable(text).width())).max(),
            // No size is wider than its column's name.
            Field::Sum(measure) if is_size(measure) => None,
            Field::Sum(measure) => rows.iter().map(|row| measure.of(&row.1)).max().map(|n| n.to_string().len()),
        });
        widest.fold(field.name().len(), usize::max)
    }

    pub fn header(&self) -> Vec<u8> {
        let mut out = Vec::new();
        if matches!(self.report.format, Format::Table | Format::Csv) {
            for column in &self.columns {
                out.extend(column.lead.bytes());
                column.align(column.field.name(), &mut out);
            }
            out.push(b'\n');
        }
        out
    }

    pub fn rows(&self, span: Span, rows: &[&Row]) -> Vec<u8> {
        let format = self.report.format;
        let (start, end) = (self.time(span.start), self.time(span.end));
        let mut out = Vec::with_capacity(rows.len() * 64);
        for (index, (subscriber, usage)) in rows.iter().enumerate() {
            if let Some(&later) = rows.get(index + 24) {
                prefetch(later);
                rows[index + 12].0.prefetch_text();
            }
            for column in &self.columns {
                match column.lead.as_bytes() {
                    &[byte] => out.push(byte),
                    lead => out.extend_from_slice(lead),
                }
                match (column.field, format) {
                    (Field::Start, _) => column.align(&start, &mut out),
                    (Field::End, _) => column.align(&end, &mut out),
                    (Field::Subscriber, _) => self.subscriber(subscriber, column, &mut out),
                    (Field::Sum(measure), Format::Table) if is_size(measure) => {
                        column.align(&ByteSize(measure.of(usage)).display().si().to_string(), &mut out);
                    }
                    (Field::Sum(measure), Format::Table) => {
                        column.align(itoa::Buffer::new().format(measure.of(usage)), &mut out);
                    }
                    (Field::Sum(measure), _) => {
                        out.extend_from_slice(itoa::Buffer::new().format(measure.of(usage)).as_bytes());
                    }
                }
            }
            if format == Format::Json {
                out.push(b'}');
            }
            out.push(b'\n');
        }
        out
    }

    fn time(&self, time: Millis) -> String {
        let time = timestamp(time);
        match self.report.format {
            Format::Table => time.display_with_offset(self.report.zone.to_offset(time)).to_string(),
            Format::Json => format!("\"{time}\""),
            Format::Tsv | Format::Csv => time.to_string(),
        }
    }

    #[inline]
    fn subscriber(&self, subscriber: &Subscriber, column: &Column, out: &mut Vec<u8>) {
        let format = self.report.format;
        let is_plain = |text: &[u8]| text.iter().all(u8::is_ascii_alphanumeric);
        if matches!(format, Format::Tsv | Format::Csv) && subscriber.with_bytes(is_plain) {
            return subscriber.with_bytes(|text| out.extend_from_slice(text));
        }
        subscriber.with_str(|text| match format {
            Format::Table | Format::Tsv => column.align(&printable(text), out),
            Format::Csv => csv_cell(text, out),
            Format::Json => serde_json::to_writer(out, text).expect("text is valid JSON"),
        });
    }
}

impl Column {
    fn align(&self, text: &str, out: &mut Vec<u8>) {
        let padding = if self.width == 0 { 0 } else { self.width.saturating_sub(text.width()) };
        let before = if matches!(self.field, Field::Sum(_)) { padding } else { 0 };
        out.resize(out.len() + before, b' ');
        out.extend_from_slice(text.as_bytes());
        out.resize(out.len() + padding - before, b' ');
    }
}

fn is_size(measure: Measure) -> bool {
    matches!(measure, Measure::UpBytes | Measure::DownBytes | Measure::TotalBytes)
}

/// "1 record", "2 records".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The text with its control characters escaped, so that it can neither break a row nor steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Spreadsheets run a cell that starts like a formula. `+` and digits is a phone number, and harmless.
fn csv_cell(text: &str, out: &mut Vec<u8>) {
    let is_phone =
        text.strip_prefix('+').is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|b| b.is_ascii_digit()));
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_phone { "'" } else { "" };
    if text.contains(['"', ',', ';', '\t', '\r', '\n']) {
        write!(out, "\"{guard}{}\"", text.replace('"', "\"\"")).expect("memory takes any write");
    } else {
        out.extend_from_slice(guard.as_bytes());
        out.extend_from_slice(text.as_bytes());
    }
}
