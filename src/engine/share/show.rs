//! Takes a share's picture.

use super::Share;
use crate::engine::view::{Lookout, View, WindowView};

impl Share {
    pub fn view(&self) -> (View, Lookout) {
        let coordinator = self.state.coordinator.as_ref();
        let mut view = View {
            subscribers: self.size.subscribers,
            entries: self.size.entries(),
            saturated: self.ledger.index.saturated,
            rejected_in_a_row: self.state.flaws.rejected_in_a_row,
            lifetime: self.state.counts.clone(),
            time: coordinator.and_then(|coordinator| coordinator.view.clone()),
            ..View::default()
        };
        for window in &self.rules.windows {
            let mut lanes = self.ledger.index.lanes.iter().enumerate();
            let Some((id, lane)) = lanes.find(|(_, lane)| lane.window.is_same(window)) else { continue };
            let open = self.ledger.live(id).cloned();
            view.alerts.extend(self.ledger.alerts(id, open.as_ref().map(|(span, _)| *span)));
            let closed = coordinator.and_then(|coordinator| coordinator.last_closed(id, lane));
            view.windows.push(WindowView {
                window: window.clone(),
                open,
                closed,
                open_windows: lane.open_count() as usize,
            });
        }
        (view, self.ledger.lookout())
    }
}
