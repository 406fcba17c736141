//! A valid record with its values cut out. A line that has the same text around valid values is valid too, and has
//! the same paths, so its keys need only be compared, not read.

use wide::u8x16;

use super::scan;
use crate::record::fields::{Fields, Kind, Slot, UNMAPPED, Value, block};
use crate::record::number;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expect {
    /// The inside of a string: its quotes belong to the text around it.
    String,
    /// A number, `true`, `false` or `null`.
    Bare,
    Container,
    Nothing,
}

/// Where a value was.
pub(super) struct Hole {
    pub start: usize,
    pub end: usize,
    pub expect: Expect,
    pub slot: Slot,
}

/// Up to 16 bytes of fixed text, and what follows them.
struct Step {
    text: u8x16,
    len: usize,
    /// A bit for each byte of `text` that is in use.
    used: u32,
    expect: Expect,
    /// The byte after the value.
    stop: u8,
    slot: Slot,
}

pub(super) struct Shape(Vec<Step>);

impl Shape {
    pub fn new(line: &[u8], holes: &[Hole]) -> Self {
        let last = Hole { start: line.len(), end: line.len(), expect: Expect::Nothing, slot: UNMAPPED };
        let (mut steps, mut at) = (Vec::new(), 0);
        for hole in holes.iter().chain([&last]) {
            // Never empty: a comma, colon or bracket stands on each side of a value.
            for piece in line[at..hole.start].chunks(16) {
                let mut text = [0; 16];
                text[..piece.len()].copy_from_slice(piece);
                at += piece.len();
                let (expect, slot) = if at == hole.start { (hole.expect, hole.slot) } else { (last.expect, last.slot) };
                steps.push(Step {
                    text: u8x16::from_array(text),
                    len: piece.len(),
                    used: (1 << piece.len()) - 1,
                    expect,
                    stop: line.get(hole.end).copied().unwrap_or(0),
                    slot,
                });
            }
            at = hole.end;
        }
        Self(steps)
    }

    /// Fills in the values if the line fits, and returns whether it has escapes.
    #[inline]
    pub fn read(&self, fields: &mut Fields) -> Option<bool> {
        fields.values.fill(Value::default());
        self.walk(&fields.bytes, fields.len, |slot, value, _| {
            fields.values[slot] = value;
            Some(())
        })
    }

    /// The same, but gives each wanted value to `found`, which may stop it. A short whole number comes read.
    #[inline(always)]
    pub fn walk(
        &self,
        bytes: &[u8],
        len: usize,
        mut found: impl FnMut(Slot, Value, Option<u64>) -> Option<()>,
    ) -> Option<bool> {
        let (mut at, mut any_escapes) = (0, false);
        for step in &self.0 {
            let ahead: &[u8; 32] = bytes.get(at..)?.first_chunk()?;
            (block(ahead, 0).simd_eq(step.text).to_bitmask() & step.used == step.used).then_some(())?;
            at += step.len;
            let head = &ahead[step.len.min(16)..][..16];
            if step.expect == Expect::Bare
                && let Some((digits, number)) = number::leading(head)
                && head[digits] == step.stop
            {
                if step.slot != UNMAPPED {
                    found(step.slot, Value::new(at, at + digits, Kind::Number), Some(number))?;
                }
                at += digits;
                continue;
            }
            let (end, kind) = if step.expect == Expect::String {
                let (end, escapes) = scan::string(bytes, at)?;
                any_escapes |= escapes;
                (end, if escapes { Kind::Escaped } else { Kind::String })
            } else if step.expect == Expect::Nothing {
                continue;
            } else {
                scan::other(bytes, at, step.expect)?
            };
            if step.slot != UNMAPPED {
                found(step.slot, Value::new(at, end, kind), None)?;
            }
            at = end;
        }
        (at == len).then_some(any_escapes)
    }
}
