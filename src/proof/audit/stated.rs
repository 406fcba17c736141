//! What flowtally has stated: the rows that belong to a snapshot's commits, and the sums in its checkpoint.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::account::{Account, Tables};
use super::closing::Closing;
use super::print::Print;
use super::recount::Definitions;
use crate::engine::{BucketId, Groups, Input, Lane, Offset, Span, bucket_of};
use crate::kafka::Admin;
use crate::proof::Snapshot;
use crate::proof::rows::{Body, Row, RowReader, Signed};
use crate::proof::window::Window;
use crate::record::{Millis, Subscriber};

pub struct Stated<'a> {
    pub running: Print,
    pub windows: BTreeMap<(&'a str, Span), Entry<'a>>,
    /// Each subscriber's sums, for the accounts that were asked for.
    pub tables: Tables<'a>,
    /// Rows that should not be there at all.
    pub strays: Vec<String>,
    /// By alert, how many rows the snapshot's commits have: the newest may be from later ones.
    pub alerts: BTreeMap<String, RangeInclusive<u64>>,
}

pub struct Entry<'a> {
    pub window: Window<'a>,
    /// Of its `usage` rows, its corrections and what is still open.
    pub print: Print,
    /// Not in the print.
    pub doubtful: Vec<Doubtful>,
    pub closing: Closing,
}

/// A correction that may be newer than the snapshot. One subscriber's are in one partition, so offsets order them.
pub type Doubtful = (Offset, Subscriber, Signed);

impl<'a> Entry<'a> {
    pub fn new(snapshot: &'a Snapshot, name: &'a str, span: Span) -> Self {
        let window = Window::new(snapshot, name, span);
        Self { closing: Closing::new(&window), window, print: Print::default(), doubtful: Vec::new() }
    }
}

pub struct Reader<'a, 'b> {
    pub admin: &'b Admin,
    pub snapshot: &'a Snapshot,
    pub definitions: &'b Definitions<'a>,
    pub groups: &'b Groups,
}

impl<'a> Reader<'a, '_> {
    pub fn read(&self, accounts: &[Account<'a>]) -> anyhow::Result<Stated<'a>> {
        let Snapshot { output, owed, .. } = self.snapshot;
        let (running, windows, strays, alerts) = Default::default();
        let mut stated = Stated { running, windows, tables: Tables::new(accounts), strays, alerts };
        self.checkpoint(&mut stated);
        let ranges: Vec<_> = output.iter().map(|it| (it.partition.clone(), it.offsets.clone())).collect();
        let mut rows = RowReader::default();
        let take = |index: usize, Input { offset, timestamp, value, .. }: Input| {
            let doubt = (offset >= output[index].doubtful).then_some(offset);
            // A newer row may be of a window that the snapshot does not know yet.
            if let Err(why) =
                rows.read(value.unwrap_or_default()).and_then(|row| self.row(&mut stated, row, doubt, timestamp))
                && doubt.is_none()
                && stated.strays.len() <= super::MOST_NAMED
            {
                stated.strays.push(format!("the row at offset {offset} of {}: {why}", ranges[index].0));
            }
            anyhow::Ok(())
        };
        self.admin.scan(&ranges, take, || Ok(()))?;
        // These come last, because they may take back what the topic's rows have added.
        for (_, row) in owed.iter().flat_map(|rows| rows.iter()) {
            Row::parse(row)
                .and_then(|row| self.row(&mut stated, row, None, 0))
                .expect("the engine has just written it");
        }
        self.snapshot.each_debt(None, |window, span, subscriber, sums| {
            let row = Row { window: window.into(), span, body: Body::Correction(subscriber.clone(), sums) };
            self.row(&mut stated, row, None, 0).expect("only a published window is owed corrections");
        });
        Ok(stated)
    }

    fn checkpoint(&self, Stated { running, windows, tables, .. }: &mut Stated<'a>) {
        for id in 0..=BucketId::MAX {
            for (subscriber, usage) in self.snapshot.owner(id).buckets.read(id).totals().entries() {
                running.add(&Print::of(subscriber, usage));
                tables.book(Account::Running, subscriber, Signed::Added(*usage));
            }
        }
        let open = |lane: &'a Lane| lane.open().map(|open| (lane.window.name.as_str(), open.span));
        for (name, span) in self.snapshot.lanes().flat_map(open) {
            windows.entry((name, span)).or_insert_with(|| {
                let mut entry = Entry::new(self.snapshot, name, span);
                entry.window.open_sums(|table| {
                    for (subscriber, usage) in table.entries() {
                        book(&mut entry.print, tables, (name, span), subscriber, Signed::Added(*usage));
                    }
                });
                entry
            });
        }
    }

    fn row(&self, stated: &mut Stated<'a>, row: Row, doubt: Option<Offset>, written: Millis) -> Result<(), String> {
        let Row { window: name, span, body } = row;
        let name = self.definitions.find(&name, span).ok_or("the checkpoint has no such window")?;
        let entry = stated.windows.entry((name, span)).or_insert_with(|| Entry::new(self.snapshot, name, span));
        let is_due = match &body {
            Body::Usage(subscriber, _) | Body::Correction(subscriber, _) => {
                entry.window.is_published(bucket_of(subscriber))
            }
            Body::Top(_) | Body::Group(..) | Body::Summary { .. } => entry.window.is_summed_up(),
            Body::Alert(alert) => {
                let rows = stated.alerts.entry(alert.clone()).or_insert(0..=0);
                *rows = rows.start() + u64::from(doubt.is_none())..=rows.end() + 1;
                return Ok(());
            }
        };
        if !is_due {
            return Err(format!("the checkpoint says that {} is not published", entry.window));
        }
        match (&body, doubt) {
            (Body::Correction(subscriber, sums), Some(at)) => entry.doubtful.push((at, subscriber.clone(), *sums)),
            (Body::Correction(subscriber, sums), None) => {
                book(&mut entry.print, &mut stated.tables, (name, span), subscriber, *sums);
            }
            (Body::Usage(subscriber, usage), _) => {
                book(&mut entry.print, &mut stated.tables, (name, span), subscriber, Signed::Added(*usage));
            }
            _ => {}
        }
        entry.closing.note(body, self.groups, written);
        Ok(())
    }
}

#[inline]
fn book<'a>(print: &mut Print, tables: &mut Tables<'a>, (name, span): (&'a str, Span), who: &Subscriber, sums: Signed) {
    print.book(who, sums);
    tables.book(Account::Window(name, span), who, sums);
    tables.book(Account::AllWindows(name), who, sums);
}
