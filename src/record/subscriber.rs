//! The key of every sum: text, held in two machine words when it is as short as a phone number.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU64;

use arcstr::ArcStr;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A phone number, user name or address, exactly as written. Ordered as text.
#[derive(Clone, PartialEq, Eq)]
pub struct Subscriber(Repr);

/// Each text has one representation, so derived equality is equality of texts.
#[derive(Clone, PartialEq, Eq)]
enum Repr {
    /// 1 to 16 bytes that neither start nor end with NUL, little-endian and padded with zeros.
    Short(NonZeroU64, u64),
    Long(ArcStr),
}

impl Subscriber {
    /// The longest subscriber that parsers accept, in bytes.
    pub const MAX_LEN: usize = 128;

    #[inline]
    pub fn new(text: &str) -> Self {
        Self::short(text.as_bytes()).unwrap_or_else(|| Self(Repr::Long(text.into())))
    }

    /// `None` unless the bytes are UTF-8.
    #[inline(always)]
    pub fn from_utf8(bytes: &[u8]) -> Option<Self> {
        // No call returns a whole subscriber, so that a short one stays in registers.
        match Self::short(bytes) {
            Some(Self(Repr::Short(head, tail))) => {
                let is_ascii = (head.get() | tail) & 0x8080_8080_8080_8080 == 0;
                (is_ascii || str::from_utf8(bytes).is_ok()).then_some(Self(Repr::Short(head, tail)))
            }
            _ => Some(Self(Repr::Long(long(bytes)?))),
        }
    }

    #[inline(always)]
    fn short(bytes: &[u8]) -> Option<Self> {
        if bytes.len() > 16 || *bytes.first()? == 0 || *bytes.last()? == 0 {
            return None;
        }
        let (head, tail) = match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(head), Some(last)) => {
                let overlap = 8 * (16 - bytes.len() as u32);
                (u64::from_le_bytes(*head), u64::from_le_bytes(*last).checked_shr(overlap).unwrap_or(0))
            }
            _ => (bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0),
        };
        Some(Self(Repr::Short(NonZeroU64::new(head)?, tail)))
    }

    /// Lends out the text's bytes, which are UTF-8.
    #[inline]
    pub fn with_bytes<T>(&self, use_them: impl FnOnce(&[u8]) -> T) -> T {
        match &self.0 {
            Repr::Short(head, tail) => {
                let packed = pack(*head, *tail);
                use_them(&packed.to_le_bytes()[..16 - packed.leading_zeros() as usize / 8])
            }
            Repr::Long(text) => use_them(text.as_bytes()),
        }
    }

    /// A quick test that is `false` for a phone number or an IPv4 address, and `true` for any text with a letter.
    #[inline]
    pub(super) fn may_have_letters(&self) -> bool {
        match &self.0 {
            Repr::Short(head, tail) => (head.get() | tail) & 0xC0C0_C0C0_C0C0_C0C0 != 0,
            Repr::Long(_) => true,
        }
    }

    /// Where the text is, if it is too long to be held inline. Asking reads none of it.
    #[inline]
    pub fn address(&self) -> Option<*const u8> {
        if let Repr::Long(text) = &self.0 { Some(text.as_ptr()) } else { None }
    }

    pub fn with_str<T>(&self, use_it: impl FnOnce(&str) -> T) -> T {
        self.with_bytes(|bytes| use_it(str::from_utf8(bytes).expect("a subscriber is built from text")))
    }

    /// A hash that never changes, because checkpoints depend on it. `docs/formats.md` defines it.
    #[inline(always)]
    pub fn fixed_hash(&self) -> u64 {
        let mix = |hash: u64, word: u64| (hash.rotate_left(32) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hash = match &self.0 {
            Repr::Short(head, tail) => mix(mix(0, head.get()), *tail),
            Repr::Long(text) => checksum(text),
        };
        mix(hash, hash)
    }
}

#[inline(never)]
#[allow(unsafe_code)]
fn long(bytes: &[u8]) -> Option<ArcStr> {
    // On a few dozen bytes, the general check takes several times as long.
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        return Some(unsafe { str::from_utf8_unchecked(bytes) }.into());
    }
    str::from_utf8(bytes).ok().map(ArcStr::from)
}

#[inline(never)]
fn checksum(text: &str) -> u64 {
    crc32fast::hash(text.as_bytes()).into()
}

#[inline]
fn pack(head: NonZeroU64, tail: u64) -> u128 {
    u128::from(tail) << 64 | u128::from(head.get())
}

impl Hash for Subscriber {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Repr::Short(head, tail) => state.write_u128(pack(*head, *tail)),
            Repr::Long(text) => state.write(text.as_bytes()),
        }
    }
}

impl Ord for Subscriber {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Short(a, b), Repr::Short(c, d)) => pack(*a, *b).swap_bytes().cmp(&pack(*c, *d).swap_bytes()),
            _ => self.with_bytes(|ours| other.with_bytes(|theirs| ours.cmp(theirs))),
        }
    }
}

impl PartialOrd for Subscriber {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_str(|text| f.pad(text))
    }
}

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_str(|text| fmt::Debug::fmt(text, f))
    }
}

impl Serialize for Subscriber {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.with_str(|text| serializer.serialize_str(text))
        } else {
            self.with_bytes(|bytes| serializer.serialize_bytes(bytes))
        }
    }
}

impl<'de> Deserialize<'de> for Subscriber {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return String::deserialize(deserializer).map(|text| Self::new(&text));
        }
        Self::from_utf8(<&[u8]>::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("subscriber is not UTF-8"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_unchanged_and_sorts_as_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text =
            || (0..random.usize(0..20)).map(|_| ['\0', '1', '2', 'é'][random.usize(0..4)]).collect::<String>();
        for _ in 0..20_000 {
            let (a, b) = (text(), text());
            assert_eq!(Subscriber::new(&a).to_string(), a);
            assert_eq!(Subscriber::from_utf8(a.as_bytes()), Some(Subscriber::new(&a)));
            assert_eq!(Subscriber::new(&a).cmp(&Subscriber::new(&b)), a.cmp(&b));
        }
        assert_eq!(Subscriber::from_utf8(b"137\xff"), None);
        assert_eq!(Subscriber::from_utf8(b"more than sixteen bytes \xff"), None);
        assert_eq!(size_of::<Subscriber>(), 16);
    }
}
