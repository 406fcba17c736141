//! The habits of tables that other tools write: a word for "no value", and lines that are no rows.

use super::fields::{Fields, Kind, Slot, UNMAPPED};
use super::role::Role;

/// For a layout whose values may be null.
#[derive(Clone, Debug)]
pub(super) struct Nulls {
    /// Beside an empty cell and JSON's `null`.
    pub spellings: &'static [&'static str],
    /// Where to look for the time if its own field is null, in order, each with its name.
    pub other_times: Vec<(Slot, &'static str)>,
}

impl Nulls {
    /// Makes a null counter 0, and a null time the next one that is not.
    pub fn fill(&self, slots: &[Slot; Role::COUNT], fields: &mut Fields) {
        let is_null = |fields: &Fields, slot: Slot| match fields.values[slot].kind {
            Kind::Missing => false,
            Kind::Null => true,
            _ => {
                let text = fields.get(slot).trim_ascii();
                text.is_empty() || self.spellings.iter().any(|null| null.as_bytes() == text)
            }
        };
        for role in
            [Role::UpBytes, Role::DownBytes, Role::Bytes, Role::Packets, Role::ReverseBytes, Role::ReversePackets]
        {
            if is_null(fields, slots[role as usize]) {
                fields.values[slots[role as usize]] = fields.append(Kind::Number, |bytes| bytes.push(b'0'));
            }
        }
        let (subscriber, time) = (slots[Role::Subscriber as usize], slots[Role::Time as usize]);
        if is_null(fields, subscriber) {
            fields.values[subscriber].kind = Kind::Null;
        }
        let has_value = |slot: &Slot| !fields.values[*slot].is_absent() && !is_null(fields, *slot);
        let mut times = [time].into_iter().chain(self.other_times.iter().map(|(slot, _)| *slot));
        if let Some(slot) = times.find(has_value).filter(|_| time != UNMAPPED) {
            fields.values[time] = fields.values[slot];
        }
    }
}

/// Whether a line that is no record is one that Zeek, nfdump or a database's client puts around its rows.
pub(super) fn is_note(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let is_number = |cell: &[u8]| !cell.is_empty() && cell.iter().all(u8::is_ascii_digit);
    let cells = || line.split(|&byte| byte == b',');
    // Another `#fields` would give the rows below it other columns.
    let is_zeeks = line.starts_with(b"#") && !line.starts_with(b"#fields");
    let is_nfdumps = matches!(line, b"Summary" | b"No matching flows" | b"flows,bytes,packets,avg_bps,avg_pps,avg_bpp")
        || line.starts_with(b"Summary: total flows")
        || (cells().count() == 6 && cells().all(is_number));
    let is_a_clients = line.iter().all(|byte| b"+-".contains(byte))
        || (line.starts_with(b"(") && (line.ends_with(b" rows)") || line.ends_with(b" row)")));
    is_zeeks || is_nfdumps || is_a_clients
}
