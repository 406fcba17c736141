//! Reads the table's cells as people and spreadsheets write them.

use bytesize::ByteSize;
use csv::ByteRecord;

use super::terms::Quota;
use crate::record::time::TimeFormat;
use crate::record::{Millis, Subscriber, number};

pub fn text<'a>(row: &'a ByteRecord, at: usize, name: &str) -> Result<&'a str, String> {
    let cell = str::from_utf8(row.get(at).unwrap_or_default());
    let cell = cell.map_err(|_| format!("`{name}` is not UTF-8: save the file as CSV UTF-8"))?;
    let cell = cell.trim_matches(|letter: char| letter.is_whitespace() || letter == '\0');
    // Quotes after a space, and `="007"`, with which exports keep a spreadsheet from dropping zeros.
    let quoted = cell.strip_prefix('=').unwrap_or(cell).strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    let cell = quoted.unwrap_or(cell);
    if !name.starts_with("quota") && number::is_rounded(cell.as_bytes()) {
        return Err(format!("`{name}` {}", number::ROUNDED));
    }
    if cell.len() > Subscriber::MAX_LEN {
        return Err(format!("`{name}` is longer than the limit of 128 bytes: is a quote left open?"));
    }
    if cell.bytes().any(|byte| byte.is_ascii_control()) {
        return Err(format!("`{name}` has a line break, tab or other control character in it: take that out"));
    }
    Ok(cell)
}

/// A mistyped address would otherwise be an id that never matches. A MAC address is an id.
pub fn resembles_network(key: &str) -> bool {
    let only = |allowed: &[u8]| key.bytes().all(|byte| allowed.contains(&byte));
    (only(b"0123456789./-* ") && key.matches('.').count() >= 3)
        || (only(b"0123456789abcdefABCDEF:/") && key.contains(':') && (key.contains("::") || key.contains('/')))
}

fn is_one_of(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn time(cell: &str, name: &str, times: &TimeFormat) -> Result<Option<Millis>, String> {
    if is_one_of(cell, &["", "-", "null"]) {
        return Ok(None);
    }
    match times.parse(cell.as_bytes()) {
        Ok(time) if !times.is_day_number(cell.as_bytes()) => Ok(Some(time)),
        _ => Err(format!(
            "`{name}` is not a time that can only be read one way: write it like 2026-03-01 or 2026-03-01 12:00"
        )),
    }
}

/// Databases write a lease without an end in several ways.
pub fn until(cell: &str, times: &TimeFormat) -> Result<Option<Millis>, String> {
    if cell.starts_with("9999-") || is_one_of(cell, &["never", "infinity"]) {
        return Ok(None);
    }
    time(cell, "until", times)
}

/// `None` if the cell says nothing.
pub fn quota(cell: &str, default_unit: &str) -> Result<Option<Quota>, String> {
    if is_one_of(cell, &["", "-"]) {
        return Ok(None);
    }
    if is_one_of(cell, &["unlimited", "none"]) {
        return Ok(Some(Quota::Unlimited));
    }
    let amount = cell.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = if amount.len() < cell.len() { &cell[amount.len()..] } else { default_unit };
    let groups: Vec<_> = amount.trim().split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let amount = match groups[..] {
        [first, second] if second.len() == 3 && first.len() <= 3 && first != "0" => {
            return Err(
                "`quota` may have a thousands separator or three decimals: write it like 1500 MB or 1.5 GB".into()
            );
        }
        [_, ref rest @ ..] if rest.len() > 1 && rest.iter().all(|group| group.len() == 3) => groups.concat(),
        _ => groups.join("."),
    };
    // Spreadsheets write a large number like 5.0E+10. Quotas are round, so it has lost nothing that matters.
    let amount = match amount.parse::<f64>() {
        Ok(number) if amount.contains(['e', 'E']) => number.to_string(),
        _ => amount,
    };
    let size =
        if matches!(unit, "" | "bytes") { amount.parse::<ByteSize>() } else { format!("{amount} {unit}").parse() };
    let size = size.map_err(|_| "`quota` is not a size: write it like 500 MB or 10 GiB")?;
    Ok(Some(Quota::Bytes(size.as_u64())))
}
