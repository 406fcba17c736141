//! Turns version 1's lists of open windows into version 2's ranges.

use crate::format::{v1, v2};

pub fn index(v1::Index { lanes, latest, closing, published, saturated, groups }: v1::Index) -> v2::Index {
    v2::Index { lanes: lanes.into_iter().map(lane).collect(), latest, closing, published, saturated, groups }
}

fn lane(v1::Lane { window, retired, since, trail, closed, open }: v1::Lane) -> v2::Lane {
    let open = || open.iter().map(|(_, open)| open);
    v2::Lane {
        retired,
        // Version 1 stopped counting for a window as soon as it left the config.
        until: if retired { i64::MIN } else { i64::MAX },
        since,
        missed: v2::Hull(None),
        trail,
        closed: v2::WindowSet(closed.0),
        open: set(&window, open().map(|open| &open.span)),
        closing: set(&window, open().filter(|open| open.closing).map(|open| &open.span)),
        publishing: open().find(|open| open.published > 0).map(|open| (open.span.start, open.published)),
        window,
    }
}

/// The spans must be in order.
pub fn set<'a>(window: &v1::Window, spans: impl IntoIterator<Item = &'a v1::Span>) -> v2::WindowSet {
    let mut ranges: Vec<(i64, i64)> = Vec::new();
    for span in spans {
        let next = match window.shape {
            v1::Shape::Fixed { every, .. } => span.start + every,
            v1::Shape::Calendar { .. } => span.end,
        };
        match ranges.last_mut() {
            Some((_, end)) if *end >= span.start => *end = next,
            _ => ranges.push((span.start, next)),
        }
    }
    v2::WindowSet(ranges)
}
