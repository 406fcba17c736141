//! Finds the wanted values of a JSON object.
//!
//! serde_json is the `authority` on what is valid and where its values are. Two faster readers come before it, and
//! hand on whatever they are unsure of: a `shape` expects the keys and spacing of an earlier record, and `scan` takes
//! them in any order. Neither ever rejects a line, and a property test holds all three equal. Where a line's
//! fields are all there is to its record, `quick` makes it in the same pass.

mod authority;
mod paths;
mod quick;
mod scan;
mod shape;
#[cfg(test)]
mod tests;

pub(super) use authority::is_one_value;
pub(super) use paths::Paths;
pub(super) use quick::Quick;

use super::fields::{Fields, Kind, Value, block, is};
use super::outcome::Fault;
use shape::Shape;

/// Enough for a feed's few kinds of record, such as RADIUS's Start, Interim-Update and Stop.
const SHAPES: usize = 6;

/// Once all shapes are in use, one miss in this many replaces one: a feed without shapes pays little for learning.
const LEARN_EVERY: usize = 64;

pub(super) struct Reader {
    paths: Paths,
    /// The last one to fit comes first.
    shapes: Vec<Shape>,
    misses: usize,
    /// How many lines in a row have fitted no shape.
    streak: usize,
}

impl Reader {
    pub fn new(paths: &Paths) -> Self {
        Self { paths: paths.clone(), shapes: Vec::new(), misses: 0, streak: 0 }
    }

    /// Fills in the values of the loaded line.
    #[inline]
    pub fn read(&mut self, fields: &mut Fields) -> Result<(), Fault> {
        let escapes = match self.shapes.first().and_then(|shape| shape.read(fields)) {
            Some(escapes) => {
                self.streak = 0;
                escapes
            }
            None => self.read_unexpected(fields)?,
        };
        if escapes {
            unescape(fields);
        }
        Ok(())
    }

    /// Returns whether a value may have escapes.
    fn read_unexpected(&mut self, fields: &mut Fields) -> Result<bool, Fault> {
        let is_worth_trying = self.streak < LEARN_EVERY || self.streak.is_multiple_of(LEARN_EVERY / 4);
        for index in 1..if is_worth_trying { self.shapes.len() } else { 0 } {
            if let Some(escapes) = self.shapes[index].read(fields) {
                self.shapes.swap(0, index);
                self.streak = 0;
                return Ok(escapes);
            }
        }
        self.misses += 1;
        self.streak += 1;
        let learn = self.shapes.len() < SHAPES || self.misses.is_multiple_of(LEARN_EVERY);
        let mut holes = learn.then(Vec::new);
        if scan::object(&self.paths, fields, &mut holes).is_none() {
            authority::read(&self.paths, fields)?;
        } else if let Some(holes) = holes {
            self.shapes.truncate(SHAPES - 1);
            self.shapes.insert(0, Shape::new(fields.line(), &holes));
        }
        Ok(true)
    }
}

fn unescape(fields: &mut Fields) {
    for slot in 0..fields.values.len() {
        let Value { start, end, kind: Kind::Escaped } = fields.values[slot] else { continue };
        fields.values[slot] = fields.append(Kind::String, |bytes| {
            let (mut at, end, before) = (start as usize, end as usize, bytes.len());
            while at < end {
                // Whole blocks are copied and then cut back, which needs no call.
                let block = block(bytes, at);
                let plain = (is(block, b'\\').to_bitmask().trailing_zeros() as usize).min(16).min(end - at);
                bytes.extend_from_slice(block.as_array());
                bytes.truncate(bytes.len() - 16 + plain);
                at += plain;
                if at == end || bytes[at] != b'\\' {
                    continue;
                }
                at += 2;
                bytes.push(match bytes[at - 1] {
                    b't' => b'\t',
                    same @ (b'"' | b'\\' | b'/') => same,
                    _ => {
                        let decoded = authority::unescape(&bytes[start as usize - 1..=end]);
                        bytes.truncate(before);
                        return bytes.extend(decoded);
                    }
                });
            }
        });
    }
}
