//! One line and the places of its wanted values: what `json` and `text` fill in, and `meaning` reads.

use wide::u8x16;

/// The number of a wanted value.
pub(super) type Slot = usize;

/// The slot of whatever is not mapped. It is never filled.
pub(super) const UNMAPPED: Slot = 0;

/// Zeros after the text, so that 16 bytes can be loaded from anywhere in it and every scan stops.
const PADDING: [u8; 32] = [0; 32];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Missing,
    Null,
    /// A column of a text line.
    Cell,
    String,
    /// A JSON string whose escapes are still to be decoded.
    Escaped,
    Number,
    /// `true`, `false`, an array or an object, as written.
    Other,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Value {
    pub start: u32,
    pub end: u32,
    pub kind: Kind,
}

impl Value {
    #[inline]
    pub fn new(start: usize, end: usize, kind: Kind) -> Self {
        Self { start: start as u32, end: end as u32, kind }
    }

    #[inline]
    pub fn is_absent(self) -> bool {
        matches!(self.kind, Kind::Missing | Kind::Null)
    }
}

#[derive(Default)]
pub(super) struct Fields {
    /// The line, then any decoded values, each followed by [`PADDING`].
    pub bytes: Vec<u8>,
    /// The line's length.
    pub len: usize,
    pub values: Vec<Value>,
    /// What some slots held before a second layer of escapes was taken off.
    pub escaped: Vec<(Slot, Value)>,
}

impl Fields {
    pub fn new(slots: usize) -> Self {
        Self { values: vec![Value::default(); slots], ..Self::default() }
    }

    /// Leaves the values to the caller.
    #[inline]
    pub fn load(&mut self, line: &[u8]) {
        self.bytes.clear();
        self.bytes.extend_from_slice(line);
        self.bytes.extend_from_slice(&PADDING);
        self.len = line.len();
    }

    pub fn line(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Makes a value of what `write` adds to the buffer.
    pub fn append(&mut self, kind: Kind, write: impl FnOnce(&mut Vec<u8>)) -> Value {
        let start = self.bytes.len();
        write(&mut self.bytes);
        let value = Value::new(start, self.bytes.len(), kind);
        self.bytes.extend_from_slice(&PADDING);
        value
    }

    #[inline]
    pub fn text(&self, value: Value) -> &[u8] {
        &self.bytes[value.start as usize..value.end as usize]
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> &[u8] {
        self.text(self.values[slot])
    }

    /// The text that goes into an id. Checkpoints hold ids, so it keeps a feed's second layer of escapes.
    #[inline]
    pub fn as_written(&self, slot: Slot) -> &[u8] {
        self.escaped.iter().find(|(ours, _)| *ours == slot).map_or(self.get(slot), |(_, value)| self.text(*value))
    }
}

/// The 16 bytes from `at`, which the padding makes safe to ask for.
#[inline(always)]
pub(super) fn block(bytes: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(bytes[at..at + 16].try_into().expect("16 bytes"))
}

/// The first place from `at` whose byte `stops` marks. It must mark zero, or the caller must know of a stop.
#[inline(always)]
pub(super) fn find(bytes: &[u8], mut at: usize, stops: impl Fn(u8x16) -> u8x16) -> usize {
    loop {
        let found = stops(block(bytes, at)).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
}

#[inline(always)]
pub(super) fn is(block: u8x16, byte: u8) -> u8x16 {
    block.simd_eq(u8x16::splat(byte))
}
