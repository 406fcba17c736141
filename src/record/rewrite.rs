//! Writes a row below a header as the JSON that means the same under the same settings.

use super::fields::{Fields, Slot};
use super::mapping::Format;
use super::meaning::{Dating, LastTime, Line};
use super::role::Role;
use super::{Mapping, text};

/// Where a value comes from.
#[derive(Clone, Copy, PartialEq)]
enum Cell {
    Role(Role),
    /// A column that only a filter or `dedup` reads.
    Other(Slot),
    /// For `dedup` by the whole record.
    Row,
}

/// The columns that the settings read, each under the path at which they look for it in JSON.
pub struct Rewriter {
    mapping: Mapping,
    reader: text::Reader,
    fields: Fields,
    last_time: LastTime,
    /// Whether times can be written in milliseconds, because no setting depends on their spelling.
    tidies_times: bool,
    /// Each value, with the JSON before it.
    template: Vec<(String, Cell)>,
    end: String,
}

impl Rewriter {
    /// `by_header` is what [`Mapping::with_header`] made of `configured`. The error says why no JSON would do.
    pub fn new(by_header: &Mapping, configured: &Mapping) -> Result<Self, String> {
        let spec = configured.spec();
        let (Format::Text(columns), Format::Json(paths)) = (&by_header.format, &configured.format) else {
            return Err(format!(
                "rows below a header go as json records, which the layout {} cannot read: leave out `layout`, or give \
                 `columns` in its place to have the rows sent as they are",
                spec.layout.unwrap_or_default()
            ));
        };
        let (mut values, subject) = (Vec::new(), by_header.subject());
        for &role in subject.roles().iter().filter(|&&role| by_header.has(role)) {
            if !configured.has(role) {
                let role = role.name();
                return Err(format!("its `{role}` column would not be read from Kafka: name it under [input.fields]"));
            }
            values.push((configured.names[role as usize].as_str(), Cell::Role(role)));
        }
        let filtered = spec.skip.iter().chain(&spec.keep).flat_map(|filter| filter.keys());
        for path in filtered.chain(spec.dedup.iter().flat_map(|dedup| &dedup.by)) {
            let slot = columns.clone().want(path, subject).expect("the mapping has found the column");
            let role = subject.roles().iter().find(|&&role| by_header.slots[role as usize] == slot);
            values.push((path, role.map_or(Cell::Other(slot), |&role| Cell::Role(role))));
        }
        for &(slot, path) in by_header.nulls.iter().flat_map(|nulls| &nulls.other_times) {
            let is_the_time = slot == by_header.slots[Role::Time as usize];
            values.push((path, if is_the_time { Cell::Role(Role::Time) } else { Cell::Other(slot) }));
        }
        values.extend(spec.dedup.iter().filter(|dedup| dedup.by.is_empty()).map(|_| ("row", Cell::Row)));

        let (mut template, mut end) = (Vec::new(), String::new());
        let values: Vec<_> = values.into_iter().map(|(path, cell)| (paths.keys(path), cell)).collect();
        object(&values, 0, &mut template, &mut end)?;
        Ok(Self {
            mapping: by_header.clone(),
            reader: text::Reader::new(columns),
            fields: Fields::new(columns.slots()),
            last_time: LastTime::default(),
            tidies_times: spec.time_format.is_none() && spec.dedup.is_none() && by_header.filters.is_empty(),
            template,
            end,
        })
    }

    /// For a row that a parser has counted or skipped. A skipped row's values may be anything, and stay as they are.
    pub fn write(&mut self, row: &[u8], out: &mut Vec<u8>) {
        self.fields.load(row);
        self.reader.read(&mut self.fields).expect("the parser has found the row's columns");
        let line = Line { mapping: &self.mapping, fields: &self.fields };
        for &(ref before, cell) in &self.template {
            out.extend(before.bytes());
            match cell {
                Cell::Role(Role::Subscriber) if let Ok(name) = line.subscriber() => {
                    name.with_bytes(|it| string(it, out))
                }
                Cell::Role(Role::Time)
                    if self.tidies_times
                        && let Ok((time, _)) = line.time(Dating::Own, &mut self.last_time) =>
                {
                    out.extend(itoa::Buffer::new().format(time).bytes());
                }
                Cell::Role(role)
                    if is_counter(role)
                        && let Ok(Some(count)) = line.counter(role) =>
                {
                    out.extend(itoa::Buffer::new().format(count).bytes());
                }
                Cell::Role(role) => string(line.text(role), out),
                Cell::Other(slot) => string(self.fields.get(slot), out),
                Cell::Row => string(row.trim_ascii(), out),
            }
        }
        out.extend(self.end.bytes());
    }
}

fn is_counter(role: Role) -> bool {
    use Role::*;
    !matches!(role, Time | Subscriber | Src | Dst | Status | Session | Nas | NasIpv6 | NasIdentifier)
}

/// Bytes that are not UTF-8 are spelled out, so that different ids stay different.
fn string(text: &[u8], out: &mut Vec<u8>) {
    let written = match str::from_utf8(text) {
        Ok(text) => serde_json::to_writer(out, text),
        Err(_) => serde_json::to_writer(out, &text.escape_ascii().to_string()),
    };
    written.expect("memory takes any write");
}

/// Adds the object that holds `values`, whose first `depth` keys lead to it. `text` is the JSON since the last value.
fn object(
    values: &[(Vec<String>, Cell)],
    depth: usize,
    template: &mut Vec<(String, Cell)>,
    text: &mut String,
) -> Result<(), String> {
    for (index, (keys, cell)) in values.iter().enumerate() {
        let is_here = |(others, _): &&(Vec<String>, Cell)| others[depth] == keys[depth];
        if values[..index].iter().any(|value| is_here(&value)) {
            continue;
        }
        *text += &format!("{}{}:", if index == 0 { '{' } else { ',' }, serde_json::json!(keys[depth]));
        let here: Vec<_> = values.iter().filter(is_here).cloned().collect();
        if here.iter().all(|(keys, _)| keys.len() > depth + 1) {
            object(&here, depth + 1, template, text)?;
        } else if here.iter().all(|(others, other)| others == keys && other == cell) {
            template.push((std::mem::take(text), *cell));
        } else {
            return Err(format!("two of its columns would go into the field `{}`: rename one", keys[depth]));
        }
    }
    text.push('}');
    Ok(())
}
