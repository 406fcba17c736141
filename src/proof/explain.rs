//! The input records behind one subscriber's sums.

use foldhash::HashMap;
use tracing::{info, warn};

use super::audit::{Why, poolable};
use super::replay::{Loss, Replay, Visitor};
use super::{Scope, Snapshot};
use crate::config::Config;
use crate::engine::{Booking, Offset, Partition, Span};
use crate::kafka::Admin;
use crate::record::{Id, Millis, Record, Report, Status, Subscriber, Usage, pool};

/// What one record added.
pub struct Evidence {
    pub time: Millis,
    pub partition: Partition,
    pub offset: Offset,
    pub usage: Usage,
}

struct Finder<'a> {
    subscriber: &'a Subscriber,
    span: Span,
    found: Vec<Evidence>,
    /// Of all times.
    total: Usage,
    /// The position in `found` of each RADIUS report, or of the first of its copies.
    reports: HashMap<(Id, Millis, Status), usize>,
}

impl Visitor for Finder<'_> {
    #[inline]
    fn visit(&mut self, partition: &Partition, offset: Offset, Record { time, subscriber, usage, .. }: Record) {
        if subscriber == *self.subscriber {
            self.total.add(&usage);
            self.found.extend(self.span.contains(time).then(|| Evidence {
                time,
                partition: partition.clone(),
                offset,
                usage,
            }));
        }
    }

    fn report(&mut self, partition: &Partition, offset: Offset, record: &Record, report: &Report) {
        if record.subscriber == *self.subscriber && self.span.contains(record.time) {
            self.reports.entry((report.session, record.time, report.status)).or_insert(self.found.len());
            self.found.push(Evidence { time: record.time, partition: partition.clone(), offset, usage: record.usage });
        }
    }

    fn book(&mut self, Booking { session, status, time, subscriber, added, taken_back }: Booking) {
        if subscriber != *self.subscriber {
            return;
        }
        self.total.add(&added);
        self.total.subtract(&taken_back);
        if let Some(&at) = self.reports.get(&(session, time, status)) {
            self.found[at].usage.add(&Usage { records: 0, ..added });
            self.found[at].usage.subtract(&taken_back);
        }
    }
}

pub struct Explanation {
    /// Oldest first.
    pub records: Vec<Evidence>,
    /// What all of the subscriber's records add up to, whatever their time.
    found: Usage,
    running: Usage,
    /// What may be the reason if those two differ.
    doubt: Option<Why>,
}

/// Lists committed records only, so that they add up to what `totals` says.
pub fn explain(admin: &Admin, config: &Config, subscriber: &Subscriber, span: Span) -> anyhow::Result<Explanation> {
    let scope = Scope { subscribers: &[subscriber.clone(), pool()], with_offsets: true, with_rows: false };
    let snapshot = Snapshot::read(admin, config, scope)?;
    let replay = Replay::new(admin, config, &snapshot, false)?;
    let (finders, outcome) = replay.run(|| Finder {
        subscriber,
        span,
        found: Vec::new(),
        total: Usage::default(),
        reports: HashMap::default(),
    })?;
    let (mut records, mut found) = (Vec::new(), Usage::default());
    for finder in finders {
        records.extend(finder.found);
        found.add(&finder.total);
    }
    records.sort_by(|a, b| (a.time, &a.partition, a.offset).cmp(&(b.time, &b.partition, b.offset)));
    let running = snapshot.running(subscriber).unwrap_or_default();
    let is_remapped = snapshot.positions().any(|(_, position)| position.mapped_from > position.first);
    let loss = replay.losses.first().copied().or(is_remapped.then_some(Loss::Remapped)).map(Why::Input);
    let doubt = loss.or(snapshot.has_forgotten_sessions().then_some(Why::SessionsExpired));
    let doubt = doubt.or(outcome.late_copies.first().map(|_| Why::LateCopy));
    let doubt = match snapshot.running(&pool()) {
        Some(_) if *subscriber == pool() => Some(Why::Pool),
        Some(pooled)
            if poolable(subscriber, found, &running, &config.input.mapping)
                .is_some_and(|it| it.records <= pooled.records) =>
        {
            Some(Why::Pooled)
        }
        _ => doubt,
    };
    Ok(Explanation { records, found, running, doubt })
}

impl Explanation {
    /// Logs what the listed records add up to, and whether any are missing. Returns `false` if they differ from the
    /// running sum for no known reason.
    pub fn conclude(&self) -> bool {
        let mut listed = Usage::default();
        self.records.iter().for_each(|record| listed.add(&record.usage));
        let show = |usage: &Usage| format!("{} records with {} bytes", usage.records, usage.total_bytes());
        info!("listed {}; the running sum has {}", show(&listed), show(&self.running));
        if self.found != self.running {
            let why =
                self.doubt.map_or("the sums differ, and `flowtally audit` says more".into(), |why| why.to_string());
            warn!("the input now has {} of this subscriber in all: {why}", show(&self.found));
        }
        self.found == self.running || self.doubt.is_some()
    }
}
