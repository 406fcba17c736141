//! Mends what spreadsheets put into a table: titles, and cells of several lines.
//!
//! Every line keeps its number, so that messages point at the right place.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memrchr};

/// Stands for a line break in a cell. It is a control character too, so a subscriber with one is rejected.
const BREAK: u8 = 0x0b;

/// Turns lines into blank ones.
pub fn blank(text: &mut [u8]) {
    text.iter_mut().filter(|byte| !matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
}

/// Puts each row whose quoted cells hold line breaks on its first line, and blank lines after it.
pub fn join_rows(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut joined, mut copied, mut at) = (Vec::new(), 0, 0);
    while let Some(quote) = memchr(b'"', &text[at..]) {
        let start = memrchr(b'\n', &text[at..at + quote]).map_or(at, |before| at + before + 1);
        let Some(length) = memchr(b'\n', &text[start..]) else { break };
        at = start + length + 1;
        if memchr_iter(b'"', &text[start..at]).count() % 2 == 1
            && let Some(length) = row_length(&text[start..])
        {
            let row = text[start..start + length].strip_suffix(b"\r").unwrap_or(&text[start..start + length]);
            joined.extend(&text[copied..start]);
            joined.extend(row.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { BREAK } else { byte }));
            joined.extend(row.iter().filter(|&&byte| byte == b'\n'));
            copied = start + row.len();
            at = at.max(copied);
        }
    }
    if copied == 0 {
        return text.into();
    }
    joined.extend(&text[copied..]);
    joined.into()
}

/// The first row's length, if its quotes are strictly as RFC 4180 has them. A stray quote must not swallow rows.
fn row_length(text: &[u8]) -> Option<usize> {
    const MAX_ROW: usize = 16 << 10;
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| b",;|\t\r\n\"".contains(byte));
    let mut quoted = false;
    for (at, byte) in text.iter().enumerate().take(MAX_ROW) {
        match byte {
            b'\n' if !quoted => return Some(at),
            b'"' if is_edge(if quoted { text.get(at + 1) } else { text[..at].last() }) => quoted = !quoted,
            b'"' => return None,
            _ => {}
        }
    }
    (!quoted && text.len() <= MAX_ROW).then_some(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(text: &str) -> String {
        String::from_utf8(join_rows(text.as_bytes()).into()).unwrap()
    }

    #[test]
    fn a_cell_of_several_lines_joins_its_row_and_later_lines_keep_their_numbers() {
        assert_eq!(joined("a,\"x\r\n\"\"y\"\"\nz\",1\nb,2\n"), "a,\"x\x0b\x0b\"\"y\"\"\x0bz\",1\n\n\nb,2\n");
    }

    #[test]
    fn a_stray_quote_swallows_no_row() {
        for text in ["a,5\" disk,1\nb,3\",2\n", "a,\"open,1\nb,\"x\",2\nc,y,3\n", "a,\"open,1\nb,2\n"] {
            assert_eq!(joined(text), text);
        }
    }

    #[test]
    fn no_text_loses_or_gains_a_line() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..24)).map(|_| random.choice(['"', '"', ',', '\n', '\r', 'a']).unwrap()).collect();
            assert_eq!(joined(&text).matches('\n').count(), text.matches('\n').count(), "{text:?}");
        }
    }
}
