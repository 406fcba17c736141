//! Reads any text line by its columns, under rules that keep one from slipping into another's place.

use std::net::IpAddr;

use super::cells::{Cells, Separator, UNQUOTED, Unquoter, without_quotes};
use super::columns::{Columns, is_summed, slot_of};
use crate::record::Reason;
use crate::record::fields::{Fields, Kind, Slot, UNMAPPED, Value};
use crate::record::outcome::{Fault, quote};
use crate::record::role::Role;

/// Why a line's cells cannot be used as they are.
enum Misfit {
    Quotes,
    Count,
}

pub(in crate::record) struct Reader {
    pub columns: Columns,
    unquoter: Unquoter,
    /// Whether tabs can be tried without a look at the line: one that has none cannot fit by chance.
    tabs_first: bool,
}

impl Reader {
    pub fn new(columns: &Columns) -> Self {
        let tabs_first = columns.first_separator() == Some(b'\t');
        Self { columns: columns.clone(), unquoter: Unquoter::default(), tabs_first }
    }

    /// Fills in the values of the loaded line.
    #[inline]
    pub fn read(&mut self, fields: &mut Fields) -> Result<(), Fault> {
        let line = Value::new(0, fields.len, Kind::Cell);
        if self.tabs_first && self.assign(fields, line, b'\t', true).is_ok() {
            return Ok(());
        }
        self.read_any(fields)
    }

    fn read_any(&mut self, fields: &mut Fields) -> Result<(), Fault> {
        if self.columns.separator != Separator::Auto {
            return self.read_with(fields, self.columns.separator);
        }
        let mut candidates = [None; Separator::ALL.len()];
        Separator::Auto.candidates(fields.line()).zip(&mut candidates).for_each(|(one, place)| *place = Some(one));
        if candidates[0] == Some(Separator::Tab) {
            // Typed files mix tabs with spaces. That reading is safe only if it hides no empty column.
            let full = |cell: &[u8]| !cell.trim_ascii().is_empty();
            let mixed = fields.line().trim_ascii_end().split(|&byte| byte == b'\t').all(full);
            candidates = [Some(Separator::Tab), mixed.then_some(Separator::Spaces), None, None, None];
        }
        let mut first = None;
        for separator in candidates.into_iter().flatten() {
            match self.read_with(fields, separator) {
                Ok(()) => return Ok(()),
                Err(fault) => _ = first.get_or_insert(fault),
            }
        }
        Err(first.expect("spaces are always a candidate"))
    }

    fn read_with(&mut self, fields: &mut Fields, separator: Separator) -> Result<(), Fault> {
        let (mut text, mut byte) = (Value::new(0, fields.len, Kind::Cell), separator.byte());
        let mut result = self.assign(fields, text, byte, true);
        if let Err(Misfit::Quotes) = result {
            let unquoted = if byte == b' ' { None } else { self.unquoter.unquote(fields, separator) };
            match unquoted {
                Some(unquoted) => (text, byte) = (unquoted, UNQUOTED),
                // Logs do not quote, so there a lone quote is only a character.
                None if byte == b'\t' || byte == b' ' => {}
                None => return Err(Fault::new(Reason::Columns, "a quote is not closed: a record must be on one line")),
            }
            result = self.assign(fields, text, byte, false);
        }
        match result {
            Ok(()) if byte == b' ' => self.check_spaced_subscriber(fields),
            Ok(()) => Ok(()),
            Err(_) => Err(self.wrong_count(Cells::new(&fields.bytes, text, byte), separator)),
        }
    }

    #[inline(always)]
    fn assign(&self, fields: &mut Fields, text: Value, separator: u8, mind_quotes: bool) -> Result<(), Misfit> {
        let Columns { left, right, .. } = &self.columns;
        let (bytes, values) = (fields.bytes.as_slice(), fields.values.as_mut_slice());
        let mut cells = Cells::new(bytes, text, separator);
        if mind_quotes && cells.ends_with(b"\"\"") {
            return Err(Misfit::Quotes);
        }
        for &slot in left {
            let mut cell = match cells.next_left() {
                Some(cell) => cell,
                // Counted from the left alone, nothing has moved if the last columns are empty. Spaces cannot tell.
                None if right.is_none() && separator != b' ' && !is_summed(slot) => Value::new(0, 0, Kind::Cell),
                None if self.has_null_cells(bytes, text, separator) => Value::new(0, 0, Kind::Cell),
                None => return Err(Misfit::Count),
            };
            if separator == b' ' && slot == slot_of(Role::Time) {
                join_time_of_day(bytes, &mut cell, &mut cells);
            }
            put(bytes, values, slot, cell, mind_quotes)?;
        }
        let Some(right) = right else {
            let key_only = left[..] == [slot_of(Role::Subscriber)] && separator != b' ';
            return if cells.is_empty() || key_only { Ok(()) } else { Err(Misfit::Count) };
        };
        for &slot in right {
            put(bytes, values, slot, cells.next_right().ok_or(Misfit::Count)?, mind_quotes)?;
        }
        Ok(())
    }

    /// Whether a row that lacks its last values has their separators, and so was not cut short.
    #[cold]
    fn has_null_cells(&self, bytes: &[u8], text: Value, separator: u8) -> bool {
        let separators = memchr::memchr_iter(separator, &bytes[text.start as usize..text.end as usize]).count();
        let cells = separators + usize::from(separator != UNQUOTED);
        self.columns.has_nulls && separator != b' ' && cells >= self.columns.left.len()
    }

    /// Between spaces an empty column is only a wider gap, and a `...` makes up for it. A counter that slips is not a
    /// number; a subscriber that slips is the MAC or IP address that logs have next.
    fn check_spaced_subscriber(&self, fields: &Fields) -> Result<(), Fault> {
        let value = fields.values[slot_of(Role::Subscriber)];
        if self.columns.right.is_none() || !fields.bytes[..value.start as usize].ends_with(b"  ") {
            return Ok(());
        }
        let is_mac = |text: &[u8]| text.len() >= 17 && (2..17).step_by(3).all(|at| matches!(text[at], b'-' | b':'));
        let is_ip = |text: &[u8]| str::from_utf8(text).is_ok_and(|text| text.parse::<IpAddr>().is_ok());
        let rest = Value::new(value.end as usize, fields.len, Kind::Cell);
        let next = || Cells::new(&fields.bytes, rest, b' ').next_left().map_or(&[][..], |cell| fields.text(cell));
        let text = fields.text(value);
        if is_mac(text) || (is_ip(text) && !is_mac(next()) && !is_ip(next())) {
            let message = format!(
                "the subscriber's column seems empty, with {} next to it: if that is the subscriber, separate the \
                 columns by tabs or single spaces",
                quote(text)
            );
            return Err(Fault::new(Reason::Columns, message));
        }
        Ok(())
    }

    #[cold]
    fn wrong_count(&self, mut cells: Cells<'_>, separator: Separator) -> Fault {
        let Columns { left, right, description, .. } = &self.columns;
        let found = std::iter::from_fn(|| cells.next_left()).count();
        let wanted = left.len() + right.as_ref().map_or(0, Vec::len);
        let least = if right.is_some() { "at least " } else { "" };
        let found = if found == 1 { "1 column".into() } else { format!("{found} columns separated by {separator}") };
        let message =
            format!("{found}, but {description} has {least}{wanted}: mend the line, or set `layout` or `columns`");
        Fault::new(Reason::Columns, message)
    }
}

#[inline(always)]
fn put(bytes: &[u8], values: &mut [Value], slot: Slot, cell: Value, mind_quotes: bool) -> Result<(), Misfit> {
    let cell = match without_quotes(bytes, cell) {
        Some(cell) => cell,
        None if mind_quotes => return Err(Misfit::Quotes),
        None => cell,
    };
    if slot != UNMAPPED {
        values[slot] = cell;
    }
    Ok(())
}

/// `2026-03-01 08:00:00` is one value, even between spaces.
fn join_time_of_day(bytes: &[u8], date: &mut Value, cells: &mut Cells<'_>) {
    if let [b' ', b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9', ..]
    | [b' ', b'0'..=b'9', b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9', ..] = bytes[date.end as usize..]
        && bytes[date.start as usize..date.end as usize].iter().any(|byte| b"-/.".contains(byte))
        && let Some(time) = cells.next_left()
    {
        date.end = time.end;
    }
}
