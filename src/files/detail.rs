//! Turns the entries of a FreeRADIUS `detail` file into the JSON that its `json` module writes for the same requests.
//!
//! An entry is a line with the time of arrival, an indented `Name = value` for each attribute, and an empty line.

use super::blocks::lines;
use super::rejects::BadLine;

/// Whether the text has such an entry among its first lines, and is not JSON.
pub fn is_detail(head: &[u8]) -> bool {
    !head.trim_ascii_start().starts_with(b"{") && lines(head).any(|line| attribute(line).is_some())
}

/// Each entry's JSON stands on the entry's first line, so that all lines keep their numbers.
pub fn to_json(block: u64, text: &[u8], bad_lines: &mut Vec<BadLine>) -> Vec<u8> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let all: Vec<_> = lines(text).collect();
    let is_empty = |line: &[u8]| line.trim_ascii().is_empty();
    let (mut json, mut line) = (Vec::with_capacity(text.len()), 1);
    for entry in all.chunk_by(|above, below| !is_empty(above) && !is_empty(below) && is_indented(below)) {
        if !is_empty(entry[0]) {
            match attributes(entry) {
                Ok(attributes) => write_object(attributes, &mut json),
                Err(why) => bad_lines.push(BadLine { block, line, text: entry.concat(), why: why.into() }),
            }
        }
        line += entry.len();
        json.extend(std::iter::repeat_n(b'\n', entry.len()));
    }
    json
}

fn is_indented(line: &[u8]) -> bool {
    matches!(line, [b'\t' | b' ', ..])
}

/// The name, without the tag of a tunnel's attribute, and the value as it is written.
fn attribute(line: &[u8]) -> Option<(&str, &[u8])> {
    let (name, value) = line.split_at(memchr::memchr(b'=', line)?);
    let name = str::from_utf8(name.strip_suffix(b" ")?.trim_ascii_start()).ok()?;
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte));
    (is_indented(line) && is_name).then(|| (name.split(':').next().unwrap_or(name), value[1..].trim_ascii()))
}

enum Value {
    Number(u64),
    Text(Vec<u8>),
}

fn attributes<'a>(entry: &[&'a [u8]]) -> Result<Vec<(&'a str, Value)>, &'static str> {
    let [header, lines @ .., last] = entry else {
        return Err("this line has no attributes below it, as an entry of a detail file has");
    };
    if is_indented(header) {
        return Err("the entry lacks its first line, and perhaps attributes: give the whole detail file");
    }
    let mut found = Vec::new();
    for line in lines.iter().chain([last]) {
        let parsed = attribute(line).and_then(|(name, written)| Some((name, value(written)?)));
        found.push(parsed.ok_or("the entry has a line that is not `Name = value`: mend it")?);
    }
    let number = |wanted: &[&str]| {
        found.iter().find_map(|(name, value)| match value {
            Value::Number(number) if wanted.contains(name) => Some(*number),
            _ => None,
        })
    };
    // FreeRADIUS ends each entry with this, and its detail reader renames it once the entry is passed on.
    let arrival = number(&["Timestamp", "Donestamp"]).filter(|&seconds| seconds >= 1_000_000_000);
    if arrival.is_none() && !last.ends_with(b"\n") {
        return Err("the entry is cut short: read the file once FreeRADIUS has written it");
    }
    if let Some(arrival) = arrival
        && found.iter().all(|(name, _)| *name != "Event-Timestamp")
    {
        let sent = arrival.saturating_sub(number(&["Acct-Delay-Time"]).unwrap_or(0));
        found.push(("Event-Timestamp", Value::Number(sent)));
    }
    Ok(found)
}

/// `None` if its quote is not closed.
fn value(written: &[u8]) -> Option<Value> {
    let [b'"', quoted @ ..] = written else {
        let number = str::from_utf8(written).ok().and_then(|text| text.parse().ok());
        return Some(number.map_or_else(|| Value::Text(written.into()), Value::Number));
    };
    let (mut rest, mut bytes) = (quoted, Vec::with_capacity(quoted.len()));
    while rest != b"\"" {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return None,
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    Some(Value::Text(bytes))
}

/// An attribute that stands several times becomes an array.
fn write_object(mut attributes: Vec<(&str, Value)>, out: &mut Vec<u8>) {
    attributes.sort_by_key(|(name, _)| *name);
    for (index, same) in attributes.chunk_by(|(one, _), (other, _)| one == other).enumerate() {
        let (open, close) = if same.len() > 1 { ("[", "]") } else { ("", "") };
        for part in [if index == 0 { "{\"" } else { ",\"" }, same[0].0, "\":", open] {
            out.extend(part.bytes());
        }
        for (index, (_, value)) in same.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            write_value(value, out);
        }
        out.extend(close.bytes());
    }
    out.push(b'}');
}

/// The module escapes a text, and then writes the result as a JSON string.
fn write_value(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Number(number) => out.extend(itoa::Buffer::new().format(*number).bytes()),
        Value::Text(text) => {
            let mut once = Vec::with_capacity(text.len());
            escape(text, &mut once);
            out.push(b'"');
            escape(&once, out);
            out.push(b'"');
        }
    }
}

/// As json-c does it: slashes too, and bytes that are not UTF-8 stay as they are.
fn escape(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        match byte {
            b'"' | b'\\' | b'/' => out.extend([b'\\', byte]),
            b'\x08' => out.extend(b"\\b"),
            b'\x0c' => out.extend(b"\\f"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            ..b' ' => out.extend(format!("\\u{byte:04x}").bytes()),
            _ => out.push(byte),
        }
    }
}

#[test]
fn an_entry_becomes_the_values_that_freeradius_writes_for_it() {
    // The texts are those of FreeRADIUS 3.2.1's two modules for one request.
    let entry = br#"Mon Mar  2 09:00:00 2026
	User-Name = "CORP\\eva \"x\"/y"
	Acct-Session-Id = "a/1\tb\377"
	Cisco-AVPair = "a=b"
	Cisco-AVPair = "c=d"
	Tunnel-Type:1 = VLAN
	Delegated-IPv6-Prefix = 2001:db8::/56
	Acct-Input-Octets = 5
"#;
    let json = [
        &br#"{"Acct-Input-Octets":5,"Acct-Session-Id":"a\\\/1\\tb"#[..],
        b"\xff",
        br#"","Cisco-AVPair":["a=b","c=d"],"Delegated-IPv6-Prefix":"2001:db8::\\\/56","Tunnel-Type":"VLAN","#,
        br#""User-Name":"CORP\\\\eva \\\"x\\\"\\\/y"}"#,
        &[b'\n'; 8],
    ];
    assert_eq!(to_json(0, entry, &mut Vec::new()).escape_ascii().to_string(), json.concat().escape_ascii().to_string());
}
