//! Orders rows. Rows lie scattered in memory, so a 64-bit key is sorted first and a row is read only to settle a tie.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::{Field, Row};
use crate::engine::prefetch;

/// With fewer rows than this, threads cost more than they save.
const PARALLEL: usize = 20_000;

/// Leaves the first `top` rows, in order.
pub fn sort(rows: &mut Vec<&Row>, by: Field, reverse: bool, top: usize) {
    let backwards = by == Field::Subscriber && reverse;
    let key = |(subscriber, usage): &Row| match by {
        Field::Sum(measure) if reverse => measure.of(usage),
        Field::Sum(measure) => !measure.of(usage),
        _ if backwards => !subscriber.with_bytes(first_word),
        _ => subscriber.with_bytes(first_word),
    };
    let tie = |a: &Keyed, b: &Keyed| if backwards { b.1.0.cmp(&a.1.0) } else { a.1.0.cmp(&b.1.0) };

    let mut keyed: Vec<Keyed> = if rows.len() < PARALLEL {
        rows.iter().map(|&row| (key(row), row)).collect()
    } else {
        rows.par_iter().map(|&row| (key(row), row)).collect()
    };
    if top < keyed.len() {
        keyed.select_nth_unstable_by(top, |a, b| a.0.cmp(&b.0).then_with(|| tie(a, b)));
        keyed.truncate(top);
    }
    sort_by(&mut keyed, &|a, b| a.0.cmp(&b.0));
    let settle = |piece: &mut [Keyed]| {
        piece.iter().for_each(|&(_, row)| prefetch(row));
        piece.chunk_by_mut(|a, b| a.0 == b.0).for_each(|tied| sort_by(tied, &tie));
    };
    if keyed.len() < PARALLEL {
        settle(&mut keyed)
    } else {
        pieces(&mut keyed).into_par_iter().for_each(settle)
    }
    rows.clear();
    rows.extend(keyed.iter().map(|&(_, row)| row));
}

type Keyed<'a> = (u64, &'a Row);

/// Cuts about every thousand rows, but never within a tie.
fn pieces<'a, 'b>(mut rows: &'a mut [Keyed<'b>]) -> Vec<&'a mut [Keyed<'b>]> {
    let next = || {
        let key = rows.get(1000).or(rows.last())?.0;
        rows.split_off_mut(..rows.partition_point(|row| row.0 <= key))
    };
    std::iter::from_fn(next).collect()
}

fn sort_by(rows: &mut [Keyed], order: &(impl Fn(&Keyed, &Keyed) -> Ordering + Sync)) {
    if rows.len() < PARALLEL { rows.sort_unstable_by(order) } else { rows.par_sort_unstable_by(order) }
}

/// Orders as the text does, as far as eight bytes can tell.
fn first_word(text: &[u8]) -> u64 {
    let mut word = [0; 8];
    word.iter_mut().zip(text).for_each(|(to, from)| *to = *from);
    u64::from_be_bytes(word)
}
