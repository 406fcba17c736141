//! Each row comes once and in order, and a window's rows add up to its records.

use flowtally::engine::{Rules, Summary, Sums, Tally};

use super::naive::{self, Wide};
use super::{Book, Cell, Id, Judge};
use crate::model::{Committed, Kind, Row};

impl<'a> Judge<'a> {
    pub(super) fn row(&mut self, row: &'a Row, commit: &Committed) {
        let kind = row.kind.unwrap();
        let book = self.books.get_mut(&(&row.window, row.span())).unwrap_or_else(|| panic!("no records: {row:?}"));
        assert!(book.summary.is_none() || kind == Kind::Correction, "after the summary: {row:?}");
        assert!(book.closed_under.is_some() || kind == Kind::Alert, "before the window was closed: {row:?}");
        match kind {
            Kind::Usage | Kind::Correction => {
                let cell = book.cells.get_mut(row.subscriber()).unwrap_or_else(|| panic!("no records: {row:?}"));
                assert!(!row.usage().is_zero(), "empty: {row:?}");
                if kind == Kind::Correction {
                    cell.corrections.add(&row.usage());
                } else {
                    assert!(cell.usage.replace(row.usage()).is_none(), "twice: {row:?}");
                    self.leave_hopping_window(row, commit);
                }
            }
            Kind::Top => assert!(book.top.replace(row).is_none(), "twice: {row:?}"),
            Kind::Group => book.groups.push(row),
            Kind::Summary => book.summary = Some(row),
            Kind::Alert => self.alert(row, commit),
        }
    }

    pub(super) fn window(&self, id: Id, book: &Book) {
        let Some(summary) = book.summary else {
            // Only a window that the config gained or lost can have records and no rows but corrections.
            for cell in book.cells.values() {
                assert!(cell.usage.is_none() && cell.least.is_within(cell.corrections), "no summary: {id:?} {cell:?}");
            }
            return;
        };
        let has_usage_rows = book.cells.values().any(|cell| cell.usage.is_some());
        let usage = |cell: &Cell| if has_usage_rows { Some(cell.usage.unwrap_or_default()) } else { cell.held() };
        let mut sums = Sums::new();
        for (&subscriber, cell) in &book.cells {
            let Some(usage) = usage(cell) else { return };
            let (mut published, mut on_time) = (cell.corrections, Wide::default());
            published.add(&usage);
            on_time.add(&usage);
            let is_right = cell.least.is_within(published) && published.is_within(cell.most);
            assert!(is_right, "wrong sum in {id:?} for {subscriber}: {cell:?}");
            // A window that keeps its definition is never short because of the config.
            let may_be_short =
                summary.partial && (cell.in_time.records() > cell.most.records() || !self.is_constant(id.0));
            assert!(may_be_short || cell.in_time.is_within(on_time), "short in {id:?} for {subscriber}: {cell:?}");
            sums.extend((!usage.is_zero()).then(|| (subscriber.clone(), usage)));
        }

        let tally = |row: &Row| Tally { subscribers: row.subscribers, usage: row.usage() };
        let top = &book.top.unwrap_or_else(|| panic!("no top row for {id:?}")).top;
        assert!(top.iter().enumerate().all(|(place, entry)| entry.rank == place + 1), "{top:?}");
        let published = Summary {
            all: tally(summary),
            groups: book.groups.iter().map(|row| (row.group.clone(), tally(row))).collect(),
            top: top.iter().map(|entry| (entry.subscriber().clone(), entry.usage())).collect(),
        };
        assert_eq!(published.groups.len(), book.groups.len(), "a group row came twice in {id:?}");
        // All of a window's rows follow one config, even while shares differ.
        let fits = |rules: &Rules| {
            rules.windows.iter().filter(|window| window.name == id.0).any(|window| {
                let groups = |rules: &Rules| naive::summary(sums.clone(), rules.groups.names(), window.top);
                (window.usage_rows == has_usage_rows || sums.is_empty())
                    && self.configs.iter().any(|rules| groups(rules) == published)
            })
        };
        assert!(self.configs.iter().any(|rules| fits(rules)), "{id:?} has {sums:?}, but says {published:?}");
    }
}
