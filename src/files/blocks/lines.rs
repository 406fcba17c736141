//! Where lines end: at LF, CRLF or a lone CR.

use memchr::memchr2_iter;

/// The place after each line end: a line feed, or a carriage return that is seen not to have one after it.
pub fn line_ends(text: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    let ends = |&at: &usize| text[at] == b'\n' || text.get(at + 1).is_some_and(|&next| next != b'\n');
    memchr2_iter(b'\n', b'\r', text).filter(ends).map(|at| at + 1)
}

/// Each line, with its line end.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let lines = line_ends(text).chain([text.len()]).map(move |end| &text[std::mem::replace(&mut start, end)..end]);
    lines.filter(|line| !line.is_empty())
}
