//! Reads a JSON object with serde_json, whose word is final.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Paths;
use super::paths::Node;
use crate::record::fields::{Fields, Kind, UNMAPPED, Value};
use crate::record::outcome::Fault;
use crate::record::{MAX_DEPTH, Reason};

pub(in crate::record) fn is_one_value(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_ok()
}

/// Fills in the values of the loaded line. Of two equal keys, the last counts.
pub(super) fn read(paths: &Paths, fields: &mut Fields) -> Result<(), Fault> {
    let line = fields.line();
    if !line.trim_ascii_start().starts_with(b"{") {
        return Err(Fault::new(Reason::Json, "not a JSON object: if the records are text, set `layout` or `columns`"));
    }
    let invalid = |error| Fault::new(Reason::Json, format!("not valid JSON: {error}"));
    serde_json::from_slice::<IgnoredAny>(line).map_err(invalid)?;
    if depth(line) > MAX_DEPTH {
        return Err(Fault::new(Reason::Json, format!("JSON is nested deeper than the limit of {MAX_DEPTH}")));
    }
    // Strings that are not read may be in any encoding. A copy with stand-ins for their bytes has the same places.
    let mut text = String::with_capacity(line.len());
    for chunk in line.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '\x7f'));
    }
    fields.values.fill(Value::default());
    locate(text.trim_ascii(), &text, &paths.root, &mut fields.values).map_err(invalid)
}

/// The bytes of a valid JSON string, given with its quotes.
pub(super) fn unescape(string: &[u8]) -> Vec<u8> {
    serde_json::from_slice::<Bytes>(string).map(|bytes| bytes.0).unwrap_or_default()
}

/// Of valid JSON. serde_json sets no limit on what it only passes over.
fn depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// `json` is the value at `node`, and a part of `line`.
fn locate(json: &str, line: &str, node: &Node, values: &mut [Value]) -> serde_json::Result<()> {
    if !node.children.is_empty() && json.starts_with(['{', '[']) {
        let members = serde_json::Deserializer::from_str(json).deserialize_any(Members(node))?;
        for (member, (_, child)) in members.iter().zip(&node.children) {
            if let Some(member) = member {
                locate(member.get(), line, child, values)?;
            }
        }
    }
    if node.slot != UNMAPPED && values[node.slot].kind == Kind::Missing {
        let start = json.as_ptr().addr() - line.as_ptr().addr();
        let end = start + json.len();
        values[node.slot] = match json.as_bytes()[0] {
            b'"' => Value::new(start + 1, end - 1, if json.contains('\\') { Kind::Escaped } else { Kind::String }),
            b'-' | b'0'..=b'9' => Value::new(start, end, Kind::Number),
            b'n' => Value::new(start, end, Kind::Null),
            _ => Value::new(start, end, Kind::Other),
        };
    }
    Ok(())
}

/// Finds the member for each child of a node.
struct Members<'a>(&'a Node);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = Vec<Option<&'de RawValue>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = vec![None; self.0.children.len()];
        while let Some((Bytes(key), value)) = map.next_entry()? {
            if let Some(position) = self.0.position(&key) {
                members[position] = Some(value);
            }
        }
        Ok(members)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let (mut members, mut index) = (vec![None; self.0.children.len()], 0usize);
        while let Some(value) = seq.next_element()? {
            if let Some(position) = self.0.position(itoa::Buffer::new().format(index).as_bytes()) {
                members[position] = Some(value);
            }
            index += 1;
        }
        Ok(members)
    }
}

/// A string that need not be UTF-8.
struct Bytes(Vec<u8>);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Self(Vec::new()))
    }
}

impl Visitor<'_> for Bytes {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.to_vec()))
    }
}
