//! Tables of numbers that a layout would fit, and read wrongly.

use super::blocks::lines;
use crate::record::{Layout, Record, Separator, is_blank};

/// The cells of each line that is not blank.
fn cells(head: &[u8]) -> impl Iterator<Item = Vec<String>> {
    lines(head).filter(|line| !is_blank(line)).map(|line| Separator::Auto.split(line))
}

/// Whether this cell is the sum of the two before it, as `total_bytes` is.
fn is_total_at(row: &[String], position: usize) -> bool {
    let number = |back| row.get(position.checked_sub(back)?)?.parse::<u64>().ok();
    matches!([2, 1, 0].map(number), [Some(up), Some(down), Some(total)] if up.saturating_add(down) == total)
}

/// The columns, if every line is a row as `sum` prints it by default. Other layouts would fit those, wrongly.
pub fn own_columns(head: &[u8]) -> Option<&'static str> {
    let mut shapes = cells(head).map(|row| {
        let (has_start, counters) = (row.first()?.ends_with(":00Z"), row.iter().rev());
        let has_packets = counters.take(5).filter(|cell| cell.parse::<u64>().is_ok()).count() == 5;
        match (row.len(), has_start) {
            _ if !is_total_at(&row, row.len() - 1) => None,
            (4, false) => Some("subscriber up_bytes down_bytes _"),
            (5, true) => Some("time subscriber up_bytes down_bytes _"),
            (6, false) if has_packets => Some("subscriber up_packets down_packets up_bytes down_bytes _"),
            _ => None,
        }
    });
    let first = shapes.next()?;
    if shapes.all(|shape| shape == first) { first } else { None }
}

/// Why a layout that fits is likely not the file's.
pub fn doubt(layout: Layout, records: &[Record], head: &[u8]) -> Option<&'static str> {
    let has_no_address = || {
        let is_number = |row: &Vec<String>| row.get(2).is_some_and(|cell| cell.parse::<u64>().is_ok());
        2 * cells(head).filter(is_number).count() > records.len()
    };
    // One row, however often it stands, may add up by chance.
    let has_total = || {
        (3..5).any(|position| cells(head).all(|row| is_total_at(&row, position)))
            && records.iter().any(|record| record.usage != records[0].usage)
    };
    match layout {
        Layout::Json => None,
        _ if are_row_ids(records) => Some("the subscribers would be running numbers, which look like row ids"),
        Layout::PhoneData if has_no_address() => Some("the third column would be an address, and is a number"),
        Layout::Counters if has_total() => Some("a counter would be the sum of the two before it, as a total is"),
        _ => None,
    }
}

/// Short numbers that mostly count up or down, with gaps where rows were filtered out.
fn are_row_ids(records: &[Record]) -> bool {
    let id = |text: &str| text.parse::<u32>().ok().filter(|id| *id < 10_000_000 && id.to_string() == text);
    match records.iter().map(|record| record.subscriber.with_str(id)).collect::<Option<Vec<_>>>().as_deref() {
        None | Some([]) => false,
        Some(&[only]) => only <= 1,
        Some(ids) => 2 * ids.array_windows().filter(|[a, b]| (1..10).contains(&a.abs_diff(*b))).count() >= ids.len(),
    }
}
