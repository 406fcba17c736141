//! Which column holds what, and the rules that keep one from slipping into another's place.

use std::net::IpAddr;

use super::cells::{Cells, Separator, UNQUOTED, Unquoter, without_quotes};
use super::quick::Column;
use crate::record::Reason;
use crate::record::fields::{Fields, Kind, Slot, UNMAPPED, Value};
use crate::record::layout::{Role, Subject};
use crate::record::outcome::{Fault, quote};

/// A role's slot is its number plus one. Further columns of a header come after those.
#[derive(Clone, Debug)]
pub(in crate::record) struct Columns {
    /// Counted from the line's start; [`UNMAPPED`] for a column that is not read.
    left: Vec<Slot>,
    /// If there is a `...`: the columns after it, last first.
    right: Option<Vec<Slot>>,
    /// For messages.
    description: String,
    /// The header's names and how it was written, if the columns come from one.
    header: Option<(Vec<String>, Vec<u8>)>,
    pub separator: Separator,
}

const fn slot_of(role: Role) -> Slot {
    role as Slot + 1
}

impl Columns {
    /// From a list such as `time subscriber ... up_bytes down_bytes _`.
    pub fn parse(list: &str, subject: Subject) -> Result<Self, String> {
        let (mut left, mut right) = (Vec::new(), None::<Vec<Slot>>);
        for name in list.split([' ', ',', '\t']).filter(|name| !name.is_empty()) {
            let slot = match name {
                "..." | "…" if right.is_some() => return Err(format!("`{list}` has two `...`: keep one")),
                "..." | "…" => {
                    right = Some(Vec::new());
                    continue;
                }
                "_" => UNMAPPED,
                name => slot_of(subject.role(name).map_err(|error| format!("{error}; `_` skips a column"))?),
            };
            if slot != UNMAPPED && left.iter().chain(right.iter().flatten()).any(|&taken| taken == slot) {
                return Err(format!("`{list}` names {name} twice: write `_` for a column that is not read"));
            }
            match &mut right {
                Some(right) => right.insert(0, slot),
                None => left.push(slot),
            }
        }
        Ok(Self { left, right, description: format!("`{list}`"), header: None, separator: Separator::Auto })
    }

    /// From a header row's names, and the role of each.
    pub fn from_header(line: &[u8], names: Vec<String>, roles: &[Option<Role>], separator: Separator) -> Self {
        let left = roles.iter().map(|role| role.map_or(UNMAPPED, slot_of)).collect();
        Self { left, right: None, description: "the header".into(), header: Some((names, line.to_vec())), separator }
    }

    pub fn slot(&self, role: Role) -> Option<Slot> {
        self.left.iter().chain(self.right.iter().flatten()).copied().find(|&slot| slot == slot_of(role))
    }

    /// The slot of the column that a role or the header calls `name`.
    pub fn want(&mut self, name: &str, subject: Subject) -> Option<Slot> {
        let named = |(names, _): &(Vec<String>, _)| {
            names.iter().position(|ours| super::simplify(ours) == super::simplify(name))
        };
        let Some(position) = self.header.as_ref().and_then(named) else { return self.slot(subject.role(name).ok()?) };
        if self.left[position] == UNMAPPED {
            self.left[position] = Role::COUNT + 1 + position;
        }
        Some(self.left[position])
    }

    pub(super) fn place(&self, role: Role) -> Column {
        let within = |slots: &[Slot]| slots.iter().position(|&slot| slot == slot_of(role));
        let right = || self.right.as_deref().and_then(within).map(Column::Right);
        within(&self.left).map(Column::Left).or_else(right).unwrap_or(Column::None)
    }

    /// The fewest and most cells of a line that has them all.
    pub(super) fn width(&self) -> (usize, usize) {
        let left = self.left.len();
        self.right.as_ref().map_or((left, left), |right| (left + right.len(), usize::MAX))
    }

    /// The separator to try first, if that is one byte and needs no look at the line.
    pub(super) fn first_separator(&self) -> Option<u8> {
        let needed = self.left.iter().chain(self.right.iter().flatten()).filter(|&&slot| is_summed(slot)).count();
        match self.separator {
            Separator::Auto if needed < 2 => None,
            Separator::Spaces => None,
            separator => Some(separator.byte()),
        }
    }

    pub fn slots(&self) -> usize {
        Role::COUNT + 1 + self.left.len()
    }

    pub fn is_header(&self, line: &[u8]) -> bool {
        self.header.as_ref().is_some_and(|(_, header)| header.trim_ascii() == line.trim_ascii())
    }
}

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

/// Whether a line must have this column, as opposed to one that is skipped or only filtered on.
#[inline(always)]
fn is_summed(slot: Slot) -> bool {
    (1..=Role::COUNT).contains(&slot) && slot != slot_of(Role::Time)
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
