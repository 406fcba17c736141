//! An alert fires in the commit that crosses its threshold, and never again.

use flowtally::engine::{Alert, Rules, Shape, Span};
use flowtally::record::Terms;

use super::{Cell, Judge, has_closed, naive, terms};
use crate::model::{Committed, Row};

impl<'a> Judge<'a> {
    pub(super) fn alert(&mut self, row: &'a Row, commit: &Committed) {
        let book = self.books.get_mut(&(&row.window, row.span())).unwrap();
        let cell = book.cells.get_mut(row.subscriber()).unwrap_or_else(|| panic!("no records: {row:?}"));
        let alert = commit.rules.alerts.iter().find(|alert| alert.name == row.alert && alert.window == row.window);
        let alert = alert.unwrap_or_else(|| panic!("not in the config: {row:?}"));
        let mut all =
            commit.quotas.iter().flat_map(|table| terms::begun(table, row.span(), row.subscriber(), cell, commit));
        let is_right = |terms: Terms| {
            naive::threshold(alert, &terms) == Some(row.threshold)
                && (row.threshold..=alert.of.of(&cell.used_before(terms.until))).contains(&row.value)
        };
        assert!(all.any(is_right), "wrong threshold or value: {row:?} {cell:?}");
        let mut earlier = cell.alerts.iter().chain(&cell.carried).filter(|(name, _)| *name == row.alert);
        assert!(earlier.all(|(_, threshold)| *threshold < row.threshold), "twice: {row:?} {cell:?}");
        cell.alerts.push((row.alert.clone(), row.threshold));
    }

    /// Of tumbling windows, after each commit.
    pub(super) fn no_alert_is_missing(&mut self, commit: &Committed) {
        for (&id, book) in &mut self.books {
            let alerts = || commit.rules.alerts.iter().filter(|alert| alert.window == id.0);
            let cells = book.cells.iter_mut().filter(|(_, cell)| cell.share == Some(commit.share));
            // A window that was open when its definition began or ceased to hop has no alerts.
            let has_hopped = self.configs.iter().any(|rules| step(rules, id.0).is_some());
            let is_open = book.summary.is_none() && !has_closed(commit, id);
            for (subscriber, cell) in cells.filter(|_| is_open) {
                let Some(held) = cell.held() else { continue };
                let before = std::mem::replace(&mut cell.held_before, held);
                for alert in alerts().filter(|_| !has_hopped && naive::has_window(&commit.rules, id.0, id.1)) {
                    let all = terms::begun(commit.quotas.last().unwrap(), id.1, subscriber, cell, commit);
                    for terms in &all {
                        let used = if terms.until < id.1.end { cell.used_before(terms.until) } else { held };
                        let Some(threshold) = naive::threshold(alert, terms).filter(|&t| t <= alert.of.of(&used))
                        else {
                            continue;
                        };
                        let before = if terms.from > id.1.start { cell.used_before(terms.from) } else { before };
                        let has_crossed = alert.of.of(&before) < threshold && commit.quotas.len() == 1;
                        // Of several terms, a higher threshold may have fired first.
                        let is_it = |at: u64| at == threshold || (all.len() > 1 && at > threshold);
                        let fits = |(name, at): &(String, u64)| *name == alert.name && (is_it(*at) || !has_crossed);
                        assert!(
                            cell.alerts.iter().any(fits),
                            "{alert:?} is missing in {id:?} for {subscriber}: {cell:?}"
                        );
                    }
                }
            }
        }
    }

    /// Whoever leaves a hopping window above a threshold, with records in the next, is not reported there again.
    pub(super) fn leave_hopping_window(&mut self, row: &'a Row, commit: &Committed) {
        let Some(step) = step(&commit.rules, &row.window).filter(|_| self.is_constant(&row.window)) else { return };
        let leaving = &self.books[&(&*row.window, row.span())].cells[row.subscriber()];
        let in_force = terms::in_force(row.span(), row.subscriber(), leaving, commit);
        let next = self.books.get_mut(&(&row.window, shift(row.span(), step)));
        let Some(cell) = next.and_then(|book| book.cells.get_mut(row.subscriber())).filter(|cell| cell.usage.is_none())
        else {
            return;
        };
        for alert in commit.rules.alerts.iter().filter(|alert| alert.window == row.window) {
            let threshold = naive::threshold(alert, &in_force).filter(|&t| t <= alert.of.of(&row.usage()));
            // A stray window may be published after its successor has fired by itself, earlier in this commit.
            let (before, now) = (alert.of.of(&cell.held_before), alert.of.of(&cell.most.usage()));
            let is_own = |other: &Row| other.alert == alert.name && other.span() == shift(row.span(), step);
            let threshold = threshold.filter(|&t| !(before < t && t <= now && commit.rows.iter().any(is_own)));
            cell.carried.extend(threshold.filter(|_| cell.held_before.records > 0).map(|t| (alert.name.clone(), t)));
        }
    }

    /// Each unbroken run of hopping windows at or above a fixed threshold has an alert at its start.
    pub(super) fn hopping_alerts(&self) {
        let rules = self.configs[0];
        let is_constant = |alert: &&Alert| self.configs.iter().all(|rules| rules.alerts.contains(alert));
        for alert in rules.alerts.iter().filter(is_constant).filter(|alert| self.is_constant(&alert.window)) {
            let Some(step) = step(rules, &alert.window) else { continue };
            for (&(name, span), book) in self.books.iter().filter(|((name, _), _)| *name == alert.window) {
                for (subscriber, cell) in &book.cells {
                    let Some(threshold) = naive::threshold(alert, &Terms::NONE) else { continue };
                    let is_above =
                        |cell: &Cell| cell.usage.or(cell.held()).is_some_and(|sum| alert.of.of(&sum) >= threshold);
                    let before = self.books.get(&(name, shift(span, -step))).and_then(|b| b.cells.get(subscriber));
                    let has_fired = cell.alerts.iter().any(|(name, _)| *name == alert.name);
                    let is_due = is_above(cell) && !before.is_some_and(is_above);
                    assert!(has_fired || !is_due, "{alert:?} is missing in {span:?} for {subscriber}: {cell:?}");
                }
            }
        }
    }
}

/// `None` unless the window hops.
pub(super) fn step(rules: &Rules, name: &str) -> Option<i64> {
    match rules.windows.iter().find(|window| window.name == name)?.shape {
        Shape::Fixed { size, every } if every < size => Some(every),
        _ => None,
    }
}

fn shift(span: Span, by: i64) -> Span {
    Span { start: span.start + by, end: span.end + by }
}
