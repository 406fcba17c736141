//! One pass over a JSON object with its keys in any order. `None` means unsure, never invalid.
//!
//! Every function takes padded bytes and a place, and returns the place after what it read. The padding is not valid
//! JSON, so nothing reads past it.

use wide::u8x16;

use super::Paths;
use super::paths::Node;
use super::shape::{Expect, Hole};
use crate::record::fields::{Fields, Kind, UNMAPPED, Value, find, is};
use crate::record::number;

/// Deeper nesting is left to the authority, which knows the limit.
const DEPTH: usize = 32;

static UNWANTED: Node = Node { slot: UNMAPPED, children: Vec::new(), tags: Vec::new() };

/// Fills in the values. If there are `holes`, lists the line's values there, or takes the list away if the line
/// cannot serve as a shape.
pub(super) fn object(paths: &Paths, fields: &mut Fields, holes: &mut Option<Vec<Hole>>) -> Option<()> {
    fields.values.fill(Value::default());
    let bytes = &fields.bytes;
    let start = spaces(bytes, 0);
    if bytes[start] != b'{' {
        return None;
    }
    let end = Scan { bytes, values: &mut fields.values, holes }.members(start, &paths.root, 0)?;
    (spaces(bytes, end) == fields.len).then_some(())
}

/// A value that is no string. Kept apart, so that a shape's loop has registers enough for the usual ones.
#[inline(never)]
pub(super) fn other(bytes: &[u8], at: usize, expect: Expect) -> Option<(usize, Kind)> {
    if expect == Expect::Bare { bare(bytes, at) } else { Some((container(bytes, at)?, Kind::Other)) }
}

/// Passes over an array or object.
fn container(bytes: &[u8], at: usize) -> Option<usize> {
    matches!(bytes[at], b'{' | b'[').then_some(())?;
    Scan { bytes, values: &mut [], holes: &mut None }.members(at, &UNWANTED, 0)
}

struct Scan<'a> {
    bytes: &'a [u8],
    values: &'a mut [Value],
    holes: &'a mut Option<Vec<Hole>>,
}

impl Scan<'_> {
    /// The array or object that opens at `at`.
    fn members(&mut self, at: usize, node: &Node, depth: usize) -> Option<usize> {
        let bytes = self.bytes;
        let close = if bytes[at] == b'{' { b'}' } else { b']' };
        let mut at = spaces(bytes, at + 1);
        if depth == DEPTH || bytes[at] == close {
            return (depth < DEPTH).then_some(at + 1);
        }
        let mut seen = 0u64;
        for index in 0usize.. {
            let position = if close == b'}' {
                (bytes[at] == b'"').then_some(())?;
                let (end, escapes) = string(bytes, at + 1)?;
                let position = node.position_of(bytes, at + 1, end);
                at = spaces(bytes, end + 1);
                (bytes[at] == b':' && (!escapes || node.children.is_empty())).then_some(())?;
                at = spaces(bytes, at + 1);
                position
            } else if node.children.is_empty() {
                None
            } else {
                node.position(itoa::Buffer::new().format(index).as_bytes())
            };
            let mut child = &UNWANTED;
            if let Some(position) = position {
                // Which of two equal keys counts is the authority's to say.
                let bit = 1 << (position % 64);
                (seen & bit == 0).then_some(())?;
                seen |= bit;
                child = &node.children[position].1;
            }
            at = spaces(bytes, self.value(at, child, depth)?);
            if bytes[at] != b',' {
                break;
            }
            at = spaces(bytes, at + 1);
        }
        (bytes[at] == close).then_some(at + 1)
    }

    #[inline(always)]
    fn value(&mut self, at: usize, node: &Node, depth: usize) -> Option<usize> {
        let (value, expect, after) = match self.bytes[at] {
            b'"' => {
                let (end, escapes) = string(self.bytes, at + 1)?;
                (Value::new(at + 1, end, if escapes { Kind::Escaped } else { Kind::String }), Expect::String, end + 1)
            }
            b'{' | b'[' => return self.nested(at, node, depth + 1),
            _ => {
                let (end, kind) = bare(self.bytes, at)?;
                (Value::new(at, end, kind), Expect::Bare, end)
            }
        };
        self.found(value, expect, node);
        Some(after)
    }

    fn nested(&mut self, at: usize, node: &Node, depth: usize) -> Option<usize> {
        // Arrays vary in length, so a shape takes them whole. It looks into objects.
        let whole = node.children.is_empty() && (node.slot != UNMAPPED || self.bytes[at] == b'[');
        let listed = self.holes.as_ref().map_or(0, Vec::len);
        let end = self.members(at, node, depth)?;
        let value = Value::new(at, end, Kind::Other);
        if whole {
            self.holes.iter_mut().for_each(|holes| holes.truncate(listed));
            self.found(value, Expect::Container, node);
        } else if node.slot != UNMAPPED && self.values[node.slot].kind == Kind::Missing {
            self.values[node.slot] = value;
            *self.holes = None;
        }
        Some(end)
    }

    #[inline(always)]
    fn found(&mut self, value: Value, expect: Expect, node: &Node) {
        if node.slot != UNMAPPED {
            self.values[node.slot] = value;
        }
        if let Some(holes) = self.holes {
            holes.push(Hole { start: value.start as usize, end: value.end as usize, expect, slot: node.slot });
        }
    }
}

#[inline(always)]
fn spaces(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes[at], b' ' | b'\t' | b'\n' | b'\r') {
        at += 1;
    }
    at
}

/// From after an opening quote: the place of the closing one, and whether there were escapes.
#[inline(always)]
pub(super) fn string(bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut escapes = false;
    loop {
        at = find(bytes, at, |block| is(block, b'"') | is(block, b'\\') | block.simd_eq(block.min(u8x16::splat(0x1f))));
        if bytes[at] == b'"' {
            return Some((at, escapes));
        }
        at += match bytes[at..] {
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
        escapes = true;
    }
}

/// A number, `true`, `false` or `null`.
#[inline(always)]
fn bare(bytes: &[u8], at: usize) -> Option<(usize, Kind)> {
    match whole_number(bytes, at) {
        Some(end) if bytes[end] != b'.' && bytes[end] | 0x20 != b'e' => Some((end, Kind::Number)),
        _ => unusual_bare(bytes, at),
    }
}

fn unusual_bare(bytes: &[u8], at: usize) -> Option<(usize, Kind)> {
    match bytes[at..] {
        [b'n', b'u', b'l', b'l', ..] => return Some((at + 4, Kind::Null)),
        [b't', b'r', b'u', b'e', ..] => return Some((at + 4, Kind::Other)),
        [b'f', b'a', b'l', b's', b'e', ..] => return Some((at + 5, Kind::Other)),
        _ => {}
    }
    let some_digits = |at: usize| Some(digits(bytes, at)).filter(|&end| end > at);
    let mut end = whole_number(bytes, at + usize::from(bytes[at] == b'-'))?;
    if bytes[end] == b'.' {
        end = some_digits(end + 1)?;
    }
    if bytes[end] | 0x20 == b'e' {
        end = some_digits(end + 1 + usize::from(matches!(bytes[end + 1], b'+' | b'-')))?;
    }
    Some((end, Kind::Number))
}

/// Digits without a leading zero. Written without a branch on the first digit, which no processor can predict.
#[inline(always)]
fn whole_number(bytes: &[u8], at: usize) -> Option<usize> {
    let end = digits(bytes, at);
    let longest = if bytes[at] == b'0' { 1 } else { usize::MAX };
    ((end - at).wrapping_sub(1) < longest).then_some(end)
}

#[inline(always)]
fn digits(bytes: &[u8], mut at: usize) -> usize {
    // The next value cannot be read before this one's end is known, and a word gives that sooner than a vector.
    loop {
        match number::non_digits(number::word(bytes, at)) {
            0 => at += 8,
            marks => return at + marks.trailing_zeros() as usize / 8,
        }
    }
}
