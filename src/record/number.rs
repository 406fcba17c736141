//! Decimal numbers, read exactly: no value passes through a float.

use std::num::NonZeroU64;

use super::MAX_COUNTER;
use super::fields::{Fields, Kind, Value};

/// A value of 1 to 16 digits and nothing else, eight digits at a time.
#[inline(always)]
pub(super) fn digits(fields: &Fields, value: Value) -> Option<u64> {
    digits_in(&fields.bytes, value.start as usize, (value.end - value.start) as usize)
}

/// Seven bytes must follow the value.
#[inline(always)]
pub(super) fn digits_in(bytes: &[u8], start: usize, len: usize) -> Option<u64> {
    let word = |at| word(bytes, at);
    match len {
        1..=8 => leading_digits(word(start), len),
        9..=16 => Some(leading_digits(word(start), len - 8)? * 100_000_000 + leading_digits(word(start + len - 8), 8)?),
        _ => None,
    }
}

/// The length and value of the number that these 16 bytes start with, if it has 1 to 15 digits and no leading zero.
#[inline(always)]
pub(super) fn leading(bytes: &[u8]) -> Option<(usize, u64)> {
    let count = |word| NonZeroU64::new(non_digits(word)).map(|marks| marks.trailing_zeros() as usize / 8);
    let first = word(bytes, 0);
    let (len, number) = match count(first) {
        Some(len) => (len, value_of(first.wrapping_shl(64 - 8 * len as u32))),
        None => {
            let more = count(word(bytes, 8))?;
            (8 + more, value_of(first.unbounded_shl(64 - 8 * more as u32)) * 100_000_000 + value_of(word(bytes, more)))
        }
    };
    let longest = if bytes[0] == b'0' { 1 } else { 15 };
    (len.wrapping_sub(1) < longest).then_some((len, number))
}

/// Eight bytes, in which each digit has become its value.
#[inline(always)]
pub(super) fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("8 bytes")) ^ 0x3030_3030_3030_3030
}

/// The top bit of the first byte of a [`word`] that is no digit, and perhaps of later ones.
#[inline(always)]
pub(super) fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(0x7676_7676_7676_7676) | word) & 0x8080_8080_8080_8080
}

#[inline(always)]
fn leading_digits(word: u64, count: usize) -> Option<u64> {
    let digits = word << (64 - 8 * count);
    (non_digits(digits) == 0).then(|| value_of(digits))
}

#[inline(always)]
fn value_of(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// A number with any sign, fraction and exponent.
pub(super) struct Decimal<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

impl<'a> Decimal<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let sign = |text: &'a [u8]| match text {
            [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
            _ => (false, text),
        };
        let run = |text: &'a [u8]| text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let (negative, rest) = sign(text);
        let (whole, rest) = run(rest);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), run);
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', rest @ ..] => {
                let (negative, rest) = sign(rest);
                let (size @ [_, ..], []) = run(rest) else { return None };
                let size = size.iter().fold(0, |size, digit| (size * 10 + i64::from(digit - b'0')).min(1 << 40));
                if negative { -size } else { size }
            }
            _ => return None,
        };
        (!whole.is_empty()).then_some(Self { negative, whole, fraction, exponent })
    }

    pub fn is_negative(&self) -> bool {
        self.negative && self.whole.iter().chain(self.fraction).any(|&digit| digit != b'0')
    }

    /// The whole part of the size times 10^`shift`, at most `u64::MAX`, and whether that is all of it.
    pub fn scaled(&self, shift: i64) -> (u64, bool) {
        let mut places = self.whole.len() as i64 + self.exponent + shift;
        let (mut size, mut exact) = (0u64, true);
        for &digit in self.whole.iter().chain(self.fraction) {
            if places > 0 {
                size = size.saturating_mul(10).saturating_add(u64::from(digit - b'0'));
                places -= 1;
            } else {
                exact &= digit == b'0';
            }
        }
        (size.saturating_mul(10u64.saturating_pow(places.clamp(0, 20) as u32)), exact)
    }
}

/// Whether this is how a spreadsheet shows a long number, having dropped its last digits: `1.37E+10` or `1E+10`.
pub(super) fn is_rounded(text: &[u8]) -> bool {
    let [b'1'..=b'9', fraction @ .., b'E', b'+', tens @ b'0'..=b'9', ones @ b'0'..=b'9'] = text else { return false };
    let ([b'.' | b',', digits @ ..] | digits @ []) = fraction else { return false };
    digits.iter().all(u8::is_ascii_digit) && digits.len() < usize::from((tens - b'0') * 10 + (ones - b'0'))
}

pub(super) const ROUNDED: &str = "was rounded by a spreadsheet: format the column as text and export it again";

/// A cell without the `.0` that data frames put after a column's phone numbers once it has a gap.
pub(super) fn plain_phone(cell: &str) -> &str {
    let is_phone = |text: &&str| (7..=15).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    cell.strip_suffix(".0").filter(is_phone).unwrap_or(cell)
}

/// A counter in any spelling, or the end of a sentence that says what is wrong with it.
pub(super) fn counter(text: &[u8], kind: Kind) -> Result<u64, &'static str> {
    const GROUPED: &str = "may have a thousands separator or decimals: write counters as plain digits";
    let text = text.trim_ascii();
    if kind != Kind::Number && is_rounded(text) {
        return Err(ROUNDED);
    }
    let Some(number) = Decimal::parse(text) else {
        let grouped = text.iter().all(|byte| b"0123456789,.' ".contains(byte) || !byte.is_ascii())
            && text.last_chunk().is_some_and(|[mark, digits @ ..]: &[u8; 4]| {
                !mark.is_ascii_digit() && digits.iter().all(u8::is_ascii_digit)
            });
        return Err(if grouped { GROUPED } else { "is not a number: check the layout or the field's name" });
    };
    // In much of the world, a spreadsheet's 1.000 is a thousand.
    if kind == Kind::Cell
        && number.exponent == 0
        && number.fraction.len() == 3
        && number.whole.len() <= 3
        && number.whole != b"0"
    {
        return Err(GROUPED);
    }
    match number.scaled(0) {
        _ if number.is_negative() => Err("is negative: a counter is 0 or more"),
        (_, false) => Err("is not a whole number: counters are in bytes or packets"),
        (size, _) if size > MAX_COUNTER => Err("is over the limit of 2^56: collectors write such values for `unknown`"),
        (size, _) => Ok(size),
    }
}
