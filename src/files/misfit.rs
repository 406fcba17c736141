//! What the user is told of a file that no layout fits.

use std::fmt::Write;

use super::blocks::lines;
use crate::record::{Collected, Layout, Separator, is_blank};
use crate::report::printable;

/// Starts like an array of records or an indented one, and not like JSON Lines.
pub fn is_json_document(head: &[u8]) -> bool {
    let first = lines(head).find(|line| !is_blank(line)).unwrap_or_default();
    matches!(first.trim_ascii(), [b'[' | b'{'] | [b'[', b'{', ..])
}

/// `nearest` is the layout that came closest, and what it made of the lines.
pub fn no_fit(nearest: Option<(Layout, Collected)>, head: &[u8]) -> String {
    if is_json_document(head) {
        return "this is a JSON array or indented JSON; put one record on each line, with jq -c '.[]' or jq -c ."
            .into();
    }
    let mut why = String::from("no layout fits most of its first lines");
    if let Some((layout, found)) = nearest
        && let Some((line, _, message)) = found.rejects.first()
    {
        why += &format!("; as {layout}, line {}: {message}", line.unwrap_or(1));
        if layout == Layout::Json {
            return why;
        }
    }
    ask_for_columns(&why, head)
}

pub fn ask_for_columns(why: &str, head: &[u8]) -> String {
    let first = lines(head).find(|line| has_numbers(line)).or(lines(head).find(|line| !is_blank(line)));
    let mut message = format!("{why}\nits first record has these columns:\n");
    for (index, cell) in Separator::Auto.split(first.unwrap_or_default()).iter().enumerate().take(50) {
        _ = writeln!(message, "{:4}  {}", index + 1, printable(&cell.chars().take(60).collect::<String>()));
    }
    message
        + "name them with --columns, as in --columns '_ subscriber ... up_bytes down_bytes' (_ skips one column \
               and ... any number), or give --layout"
}

/// Whether two cells are whole numbers, as in a record of any text layout.
pub fn has_numbers(line: &[u8]) -> bool {
    Separator::Auto.split(line).iter().filter(|cell| cell.parse::<u64>().is_ok()).count() >= 2
}
