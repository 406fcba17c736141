//! What the input adds up to. It shares the parser with the service, and none of its deltas, ledger or clocks.

use std::collections::BTreeMap;

use super::account::{Account, Tables};
use super::print::Print;
use crate::engine::{Booking, Offset, Partition, Shape, Span};
use crate::proof::Snapshot;
use crate::proof::replay::{Outcome, Replay, Visitor};
use crate::proof::rows::Signed;
use crate::record::{Millis, Record, Subscriber};

/// Every definition of a window that the checkpoint knows, once each.
pub struct Definitions<'a>(Vec<(&'a str, &'a Shape)>);

impl<'a> Definitions<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut all = Vec::new();
        for definition in snapshot.lanes().map(|lane| (lane.window.name.as_str(), &lane.window.shape)) {
            if !all.contains(&definition) {
                all.push(definition);
            }
        }
        Self(all)
    }

    /// The checkpoint's own copy of the name, if it has such a window.
    pub fn find(&self, name: &str, span: Span) -> Option<&'a str> {
        self.position(name, span).map(|at| self.0[at].0)
    }

    fn position(&self, name: &str, span: Span) -> Option<usize> {
        self.0.iter().position(|&(ours, shape)| ours == name && shape.at(span.start) == span)
    }

    /// The windows of one definition that hold this time. One that an earlier definition has too is left to that.
    fn covering(&self, at: usize, time: Millis) -> impl Iterator<Item = Account<'a>> {
        let (name, shape) = self.0[at];
        let is_own = move |span: &Span| at == 0 || self.position(name, *span) == Some(at);
        shape.covering(time).filter(is_own).map(move |span| Account::Window(name, span))
    }

    /// The print of every account that has records.
    pub fn prints(&self, replay: &Replay) -> anyhow::Result<(BTreeMap<Account<'a>, Print>, Outcome)> {
        let slices = || self.0.iter().map(|&(_, shape)| Slices::new(shape)).collect();
        let (printers, outcome) = replay.run(|| Printer { all: Print::default(), slices: slices() })?;
        let mut prints = BTreeMap::<_, Print>::new();
        for printer in printers {
            prints.entry(Account::Running).or_default().add(&printer.all);
            for (at, slices) in printer.slices.into_iter().enumerate() {
                for (span, print) in slices.all {
                    self.covering(at, span.start).for_each(|account| prints.entry(account).or_default().add(&print));
                }
            }
        }
        Ok((prints, outcome))
    }

    /// Each subscriber's sums, for some accounts.
    pub fn tables(&self, replay: &Replay, accounts: &[Account<'a>]) -> anyhow::Result<Tables<'a>> {
        if accounts.is_empty() {
            return Ok(Tables::new(accounts));
        }
        let (listers, _) = replay.run(|| Lister { definitions: self, tables: Tables::new(accounts) })?;
        Ok(listers.into_iter().map(|lister| lister.tables).reduce(Tables::merge).unwrap_or(Tables::new(accounts)))
    }
}

struct Printer<'a> {
    all: Print,
    slices: Vec<Slices<'a>>,
}

/// A print for each stretch of time in which no window of this shape starts or ends.
struct Slices<'a> {
    shape: &'a Shape,
    all: Vec<(Span, Print)>,
    positions: foldhash::HashMap<Millis, usize>,
    last: usize,
}

impl<'a> Slices<'a> {
    fn new(shape: &'a Shape) -> Self {
        Self { shape, all: Vec::new(), positions: Default::default(), last: 0 }
    }
}

impl Visitor for Printer<'_> {
    #[inline]
    fn visit(&mut self, _: &Partition, _: Offset, record: Record) {
        let print = Print::of(&record.subscriber, &record.usage);
        self.at(record.time, |ours| ours.add(&print));
    }

    fn book(&mut self, Booking { time, subscriber, added, taken_back, .. }: Booking) {
        let (added, taken_back) = (Print::of(&subscriber, &added), Print::of(&subscriber, &taken_back));
        self.at(time, |ours| {
            ours.add(&added);
            ours.subtract(&taken_back);
        });
    }
}

impl Printer<'_> {
    /// Changes each print that covers this time.
    #[inline]
    fn at(&mut self, time: Millis, change: impl Fn(&mut Print)) {
        change(&mut self.all);
        for Slices { shape, all, positions, last } in &mut self.slices {
            if all.get(*last).is_none_or(|(span, _)| !span.contains(time)) {
                let span = shape.slice(time);
                *last = *positions.entry(span.start).or_insert_with(|| {
                    all.push((span, Print::default()));
                    all.len() - 1
                });
            }
            change(&mut all[*last].1);
        }
    }
}

struct Lister<'a, 'b> {
    definitions: &'b Definitions<'a>,
    tables: Tables<'a>,
}

impl Visitor for Lister<'_, '_> {
    fn visit(&mut self, _: &Partition, _: Offset, Record { time, subscriber, usage, .. }: Record) {
        self.list(time, &subscriber, Signed::Added(usage));
    }

    fn book(&mut self, Booking { time, subscriber, added, taken_back, .. }: Booking) {
        self.list(time, &subscriber, Signed::Added(added));
        self.list(time, &subscriber, Signed::TakenBack(taken_back));
    }
}

impl Lister<'_, '_> {
    fn list(&mut self, time: Millis, subscriber: &Subscriber, sums: Signed) {
        let windows = (0..self.definitions.0.len()).flat_map(|at| self.definitions.covering(at, time));
        windows.chain([Account::Running]).for_each(|account| self.tables.book(account, subscriber, sums));
    }
}
