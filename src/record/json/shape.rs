//! A valid record with its values cut out. A line that has the same text around valid values is valid too, and has
//! the same paths, so its keys need only be compared, not read.

use wide::u8x16;

use super::scan;
use crate::record::fields::{Fields, Kind, Slot, UNMAPPED, Value, block};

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
        let (bytes, values) = (fields.bytes.as_slice(), fields.values.as_mut_slice());
        let fits = |step: &Step, at| block(bytes, at).simd_eq(step.text).to_bitmask() & step.used == step.used;
        fits(self.0.first()?, 0).then_some(())?;
        values.fill(Value::default());
        let (mut at, mut any_escapes) = (0, false);
        for step in &self.0 {
            fits(step, at).then_some(())?;
            at += step.len;
            let (end, kind) = if step.expect == Expect::Bare {
                scan::bare(bytes, at)?
            } else if step.expect == Expect::String {
                let (end, escapes) = scan::string(bytes, at)?;
                any_escapes |= escapes;
                (end, if escapes { Kind::Escaped } else { Kind::String })
            } else if step.expect == Expect::Nothing {
                continue;
            } else {
                (scan::container(bytes, at)?, Kind::Other)
            };
            if step.slot != UNMAPPED {
                values[step.slot] = Value::new(at, end, kind);
            }
            at = end;
        }
        (at == fields.len).then_some(any_escapes)
    }
}
