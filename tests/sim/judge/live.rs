//! Live figures are exact after every commit.

use std::cmp::Reverse;

use flowtally::engine::view::Over;
use flowtally::engine::{Span, Sums};

use super::alerts::step;
use super::{Id, Judge, has_closed, naive, terms};
use crate::model::Committed;

impl Judge<'_> {
    pub(super) fn view(&self, commit: &Committed) {
        let Some(view) = &commit.view else { return };
        for shown in &view.windows {
            let name = &*shown.window.name;
            if self.is_constant(name) && step(&commit.rules, name).is_none() {
                let ids = self.books.keys().filter(|id| id.0 == name && !has_closed(commit, **id));
                let open: Vec<Span> = ids.filter(|id| self.held(**id, commit) != Some(vec![])).map(|id| id.1).collect();
                let newest = open.iter().rfind(|span| span.start <= commit.now).or(open.first());
                assert_eq!(shown.open.as_ref().map(|(span, _)| span), newest, "the live window of {name}");
            }
            let Some((span, summary)) = &shown.open else { continue };
            let Some(sums) = self.held((name, *span), commit) else { continue };
            for shown in view.alerts.iter().filter(|shown| shown.alert.window == name) {
                let over = sums.iter().filter_map(|(subscriber, usage)| {
                    let terms =
                        terms::in_force(*span, subscriber, &self.books[&(name, *span)].cells[subscriber], commit);
                    let (value, threshold) = (shown.alert.of.of(usage), naive::threshold(&shown.alert, &terms)?);
                    (value >= threshold).then_some((Reverse(value), subscriber, threshold))
                });
                let mut over: Vec<_> = over.collect();
                assert_eq!(shown.subscribers, over.len() as u64, "{shown:?} with {sums:?}");
                over.sort_unstable();
                over.truncate(Over::LISTED);
                let listed = shown.over.iter().map(|over| (Reverse(over.value), &over.subscriber, over.threshold));
                assert_eq!(listed.collect::<Vec<_>>(), over, "who is over in {name} {span:?}");
            }
            let expected = naive::summary(sums, commit.rules.groups.names(), shown.window.top.max(Over::LISTED));
            assert_eq!(*summary, expected, "the live figures of {name} {span:?}");
        }
    }

    fn held(&self, id: Id, commit: &Committed) -> Option<Sums> {
        let cells = self.books[&id].cells.iter().filter(|(_, cell)| cell.share == Some(commit.share));
        let mut sums: Sums = cells.map(|(&who, cell)| Some((who.clone(), cell.held()?))).collect::<Option<_>>()?;
        sums.retain(|(_, usage)| !usage.is_zero());
        Some(sums)
    }
}
