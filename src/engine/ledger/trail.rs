//! What a reader of the output topic cannot tell from a lane's rows. The engine only writes it.

use crate::engine::Span;
use crate::format::storable;
use crate::record::Millis;

/// The first and the last start of some windows. It may take in others that lie between them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hull(Option<(Millis, Millis)>);

storable!(Hull(_));

impl Hull {
    pub fn holds(&self, start: Millis) -> bool {
        self.0.is_some_and(|(first, last)| (first..=last).contains(&start))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn add(&mut self, start: Millis) {
        self.0 = Some(self.0.map_or((start, start), |(first, last)| (first.min(start), last.max(start))));
    }

    /// Whether it shares a moment with the span.
    pub(super) fn touches(&self, span: Span) -> bool {
        self.0.is_some_and(|(first, last)| first < span.end && span.start <= last)
    }

    pub(super) fn add_range(&mut self, range: Span) {
        self.add(range.start);
        self.add(range.end - 1);
    }

    pub(super) fn join(&mut self, other: Self) {
        self.0
            .into_iter()
            .chain(other.0)
            .for_each(|(first, last)| [first, last].into_iter().for_each(|at| self.add(at)));
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Trail {
    /// Published with `usage_rows` off.
    pub bare: Hull,
    /// Has had corrections.
    pub corrected: Hull,
    /// Closed under another `top` or other groups.
    pub restyled: Hull,
    /// Closed before an import, so published on another topic.
    pub imported: Hull,
    /// May count as closed without having been published, because the closed set ran out of room.
    pub merged: Hull,
}

storable!(Trail { bare, corrected, restyled, imported, merged });
