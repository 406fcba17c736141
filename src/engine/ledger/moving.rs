//! Joins the indexes of shares at rest into one, from which new shares start.

use super::{Index, LaneId};

impl Index {
    /// Whether no window is in the middle of being published.
    pub fn is_at_rest(&self) -> bool {
        self.closing.is_empty()
    }

    /// Takes in another share's windows. Returns the number here of each of its lanes.
    ///
    /// Every close goes to every share, so the closed sets are the same already.
    pub(in crate::engine) fn join(&mut self, other: Self) -> Vec<LaneId> {
        let mut ids = Vec::new();
        for theirs in other.lanes {
            let id = self.lane(&theirs.window);
            let ours = &mut self.lanes[id];
            ours.since = ours.since.max(theirs.since);
            ours.trail.corrected.join(theirs.trail.corrected);
            ours.missed.join(theirs.missed);
            ours.open.join(&theirs.open);
            ids.push(id);
        }
        self.latest = self.latest.max(other.latest);
        self.saturated |= other.saturated;
        ids
    }

    /// Notes that the windows that have closed so far have their rows on another topic.
    pub(in crate::engine) fn leave_output(&mut self) {
        for lane in &mut self.lanes {
            lane.trail.imported = lane.closed_hull();
        }
    }

    /// For a share that publishes on a new topic.
    pub(in crate::engine) fn part(&self) -> Self {
        let mut index = self.clone();
        index.leave_output();
        index
    }
}
