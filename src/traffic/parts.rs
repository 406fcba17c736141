//! The values that generated records are made of, as text.

use std::io::Write;

use super::model::Keys;
use crate::engine::timestamp;
use crate::record::Millis;

const PREFIXES: [u64; 10] = [134, 135, 136, 137, 138, 139, 150, 159, 182, 183];

/// Appends each of a list of texts and numbers. `write!` takes three times as long.
macro_rules! put {
    ($out:expr, $($part:expr),+ $(,)?) => {{ $(Part::put(&$part, $out);)+ }};
}
pub(super) use put;

pub trait Part {
    fn put(&self, out: &mut Vec<u8>);
}

impl Part for &str {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }
}

impl Part for u64 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        itoa::Buffer::new().format(*self).put(out);
    }
}

impl Part for Millis {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        itoa::Buffer::new().format(*self).put(out);
    }
}

/// A subscriber's phone number or user name.
pub struct Key(pub Keys, pub u32);

impl Part for Key {
    fn put(&self, out: &mut Vec<u8>) {
        // The factor is coprime to 10^8, so different subscribers get different numbers.
        let id = u64::from(self.1);
        let phone =
            PREFIXES[id as usize % 10] * 100_000_000 + (id / 10 + id % 10 * 7_654_321 + 1) * 61_803_399 % 100_000_000;
        match self.0 {
            Keys::Phone => put!(out, phone),
            Keys::Name => put!(out, "user.", phone, "@broadband.example"),
        }
    }
}

/// A subscriber's address in 100.64.0.0/10.
pub struct Address(pub u32);

impl Part for Address {
    fn put(&self, out: &mut Vec<u8>) {
        let [_, b, c, d] = self.0.to_be_bytes().map(u64::from);
        put!(out, "100.", 64 + b % 64, ".", c, ".", d);
    }
}

pub struct Mac(pub u32);

impl Part for Mac {
    fn put(&self, out: &mut Vec<u8>) {
        put!(out, "02-00");
        for byte in self.0.to_be_bytes().map(usize::from) {
            out.extend([b'-', b"0123456789ABCDEF"[byte >> 4], b"0123456789ABCDEF"[byte & 15]]);
        }
    }
}

/// A time in UTC, and its strftime pattern.
pub struct Date(pub Millis, pub &'static str);

impl Part for Date {
    fn put(&self, out: &mut Vec<u8>) {
        write!(out, "{}", timestamp(self.0).strftime(self.1)).expect("the pattern is valid");
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn subscribers_have_distinct_phone_numbers() {
        let phone = |id| {
            let mut text = Vec::new();
            Key(Keys::Phone, id).put(&mut text);
            assert_eq!(text.len(), 11);
            text
        };
        let ids = (0..10).flat_map(|high| (0..20_000).map(move |low| high * 100_000_000 + low));
        assert_eq!(ids.map(phone).collect::<HashSet<_>>().len(), 200_000);
    }
}
