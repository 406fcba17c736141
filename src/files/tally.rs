//! Sums the inputs on several threads.
//!
//! A thread opens the next input and reads it to its end. Once none is left to open, it helps with those still being
//! read. So many archives are unpacked side by side, and one large file is shared by all.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;

use super::sniff::{Reading, Unreadable};
use super::source::Piece;
use super::turns::{Turns, Unsettled};
use super::{Buffer, Input, Place, Rejects, Sniffer, Source};
use crate::engine::{
    Bucket, BucketId, Buckets, Change, Counts, DeltaBuilder, Settled, Shape, SliceId, Span, Table, bucket_of,
};
use crate::record::{self, Millis, NasId, Record, Rejected, Sink, Skip, Subscriber, Usage};

/// The only window there is.
const LANE: usize = 0;

#[derive(Default)]
pub struct Summed {
    buckets: Vec<Bucket>,
    window: Option<Shape>,
    pub counts: Counts,
    pub rejects: Rejects,
    /// Whether any input had such columns.
    pub has_packets: bool,
    pub has_bytes: bool,
}

impl Summed {
    /// Each window's sums, or those of all time, in parts.
    pub fn tables(&self) -> BTreeMap<Span, Vec<Cow<'_, Table>>> {
        let mut tables: BTreeMap<Span, Vec<_>> = BTreeMap::new();
        for bucket in &self.buckets {
            let Some(shape) = &self.window else {
                tables.entry(Span::ALL_TIME).or_default().push(Cow::Borrowed(bucket.totals()));
                continue;
            };
            for span in bucket.slice_starts(LANE).flat_map(|start| shape.covering(start)).collect::<BTreeSet<_>>() {
                tables.entry(span).or_default().push(bucket.window(LANE, span));
            }
        }
        tables
    }

    /// The sums of all time, in parts.
    pub fn totals(&self) -> impl Iterator<Item = &Table> {
        self.buckets.iter().map(Bucket::totals)
    }

    pub fn total_of(&self, subscriber: &Subscriber) -> Option<&Usage> {
        self.buckets[usize::from(bucket_of(subscriber))].totals().get(subscriber)
    }

    pub fn subscribers(&self) -> u64 {
        self.totals().map(|table| table.len() as u64).sum()
    }

    /// Those whose sum has reached its limit.
    pub fn saturated(&self) -> Vec<&Subscriber> {
        let rows = self.totals().filter(|_| self.counts.traffic.is_saturated()).flat_map(Table::entries);
        rows.filter(|(_, usage)| usage.is_saturated()).map(|(subscriber, _)| subscriber).collect()
    }
}

/// Uses rayon's threads. With `keeps_rejects`, bad lines are set aside for [`Rejects::write`].
pub fn tally(inputs: &[Input], sniffer: Sniffer, window: Option<Shape>, keeps_rejects: bool) -> Result<Summed> {
    let progress = super::progress(inputs);
    let mut job = Job {
        inputs,
        turns: sniffer.configured.retention().map(|retention| Turns::new(retention, window.as_ref())),
        sniffer,
        window,
        keeps_rejects,
        progress: &progress,
        usual: None,
        unopened: AtomicUsize::new(0),
        open: Mutex::default(),
        choices: Mutex::default(),
        failed: AtomicBool::new(false),
        buckets: Buckets::default(),
    };
    let first = job.open_next()?;
    let is_large = inputs.len() > 1 || first.as_ref().is_some_and(|(_, source)| source.is_large);
    job.usual = first.as_ref().map(|(_, source)| source.reading.clone()).filter(|reading| reading.choice.is_some());
    let first = Mutex::new(first);
    let work = || job.work(&first).inspect_err(|_| job.failed.store(true, Relaxed));
    let parts = if is_large { rayon::broadcast(|_| work()) } else { vec![work()] };
    let mut parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let mut doubts = Vec::new();
    if let Some(turns) = job.turns.take() {
        for (settled, of_desk) in turns.finish() {
            parts[0].settled = settled;
            parts[0].sum_settled();
            doubts.push(of_desk);
        }
        job.apply(&mut parts[0]);
        // Only now is all that they take back sure to be in the buckets.
        parts.iter_mut().for_each(|worker| job.take_back(worker));
    }

    let buckets = (0..=BucketId::MAX).map(|id| std::mem::take(&mut *job.buckets.write(id))).collect();
    let mut tally = Summed { buckets, window: job.window.clone(), ..Summed::default() };
    for part in parts {
        tally.counts.add(&part.counts);
        tally.rejects.merge(part.rejects);
        tally.has_packets |= part.has_packets;
        tally.has_bytes |= part.has_bytes;
    }
    // Doubts come and go while reports are out of order, and only those that remain are of interest.
    tally.counts.ambiguous_reports = doubts.iter().map(|doubts| doubts.ambiguous).sum();
    tally.counts.left_out_bytes = doubts.iter().fold(0, |sum, doubts| doubts.left_out.saturating_add(sum));
    Ok(tally)
}

/// A source, with its input's position.
type Open<'a> = (usize, Arc<Source<'a>>);

struct Job<'a> {
    inputs: &'a [Input],
    sniffer: Sniffer,
    window: Option<Shape>,
    keeps_rejects: bool,
    progress: &'a ProgressBar,
    /// The first input's layout. It serves for a later one that nothing fits, whose lines are then rejected.
    usual: Option<Reading>,
    unopened: AtomicUsize,
    open: Mutex<Vec<Open<'a>>>,
    /// Those that the user has been told of.
    choices: Mutex<BTreeSet<String>>,
    failed: AtomicBool,
    buckets: Buckets,
    /// For a feed whose records need remembering. Its inputs are read one after the other.
    turns: Option<Turns>,
}

impl<'a> Job<'a> {
    fn open_next(&self) -> Result<Option<Open<'a>>> {
        let index = self.unopened.fetch_add(1, Relaxed);
        let Some(input) = self.inputs.get(index) else { return Ok(None) };
        let source = Arc::new(Source::open(input, &self.sniffer, self.usual.as_ref(), false, self.progress)?);
        if let Some(choice) = &source.reading.choice
            && self.choices.lock().expect("no thread panics").insert(choice.clone())
        {
            let others = if self.inputs.len() > 1 { " and others like it" } else { "" };
            self.progress.suspend(|| tracing::info!("reading {input}{others} {choice}"));
        }
        if self.window.is_some() && !source.reading.mapping.has_time() {
            let why = "--window needs a time, and no column is one; name it with --columns 'time subscriber …'";
            return Err(anyhow!(Unreadable::Doubtful(why.into())).context(input.to_string()));
        }
        self.open.lock().expect("no thread panics").push((index, source.clone()));
        Ok(Some((index, source)))
    }

    fn work(&self, first: &Mutex<Option<Open<'a>>>) -> Result<Worker> {
        let mut worker = Worker::new(self);
        let mut buffer = Buffer::default();
        let mut first = first.lock().expect("no thread panics").take();
        let unfinished = || self.open.lock().expect("no thread panics").last().cloned();
        while !self.failed.load(Relaxed) {
            let next = match &self.turns {
                Some(turns) => turns.alone(|| unfinished().map_or_else(|| self.open_next(), |open| Ok(Some(open))))?,
                None if first.is_some() => first.take(),
                None => self.open_next()?.or_else(unfinished),
            };
            let Some((index, source)) = next else { break };
            let mapping = &source.reading.mapping;
            let mut parser = source.parser();
            let before = worker.counts.counted;
            while !self.failed.load(Relaxed)
                && let Some((ticket, piece)) = self.next_block(&source, &mut buffer)?
            {
                worker.block = (index, piece.number);
                let lines = source.parse(&piece, &mut parser, &mut worker);
                if let Some(turns) = &self.turns {
                    turns.settle(ticket, &mut worker.unsettled, &mut worker.settled);
                    worker.sum_settled();
                }
                worker.rejects.add_all(index, piece.bad_lines);
                worker.rejects.end_block(worker.block, lines).context("cannot set the rejected lines aside")?;
                if worker.delta.entries() >= DeltaBuilder::FULL {
                    self.apply(&mut worker);
                }
            }
            // An empty file has only a layout by default.
            let has_say = worker.counts.counted > before || mapping.header().is_some();
            worker.has_packets |= has_say && mapping.has_packets();
            worker.has_bytes |= mapping.has_bytes();
            self.open.lock().expect("no thread panics").retain(|(other, _)| *other != index);
        }
        self.apply(&mut worker);
        Ok(worker)
    }

    fn next_block<'b>(&self, source: &Source, buffer: &'b mut Buffer) -> Result<Option<(u64, Piece<'b>)>> {
        match &self.turns {
            Some(turns) => turns.take(|| source.next(buffer)),
            None => Ok(source.next(buffer)?.map(|block| (0, block))),
        }
    }

    fn apply(&self, worker: &mut Worker) {
        for parcel in worker.delta.take() {
            let mut bucket = self.buckets.write(parcel.bucket);
            for run in parcel.runs {
                run.sums.iter().for_each(|(_, usage)| worker.counts.traffic.add(usage));
                bucket.apply(&Change::Add { slices: self.slices(run.pane), sums: run.sums });
            }
        }
    }

    fn take_back(&self, worker: &mut Worker) {
        for parcel in worker.taken_back.take() {
            let mut bucket = self.buckets.write(parcel.bucket);
            for run in parcel.runs {
                bucket.apply(&Change::TakeBack { slices: self.slices(run.pane), sums: run.sums });
            }
        }
    }

    fn slices(&self, pane: Millis) -> Vec<SliceId> {
        self.window.iter().map(|_| (LANE, pane)).collect()
    }
}

struct Worker {
    delta: DeltaBuilder,
    taken_back: DeltaBuilder,
    unsettled: Unsettled,
    settled: Settled,
    block: Place,
    counts: Counts,
    rejects: Rejects,
    has_packets: bool,
    has_bytes: bool,
}

impl Worker {
    fn new(job: &Job) -> Self {
        Self {
            delta: DeltaBuilder::new(job.window.as_slice()),
            taken_back: DeltaBuilder::new(job.window.as_slice()),
            unsettled: Unsettled::default(),
            settled: Settled::default(),
            block: (0, 0),
            counts: Counts::default(),
            rejects: Rejects::new(job.keeps_rejects),
            has_packets: false,
            has_bytes: false,
        }
    }

    fn sum_settled(&mut self) {
        self.settled.count(&mut self.counts);
        self.settled.records.drain(..).for_each(|record| self.delta.add(record));
        self.settled.bookings.drain(..).for_each(|booking| booking.sum_into(&mut self.delta, &mut self.taken_back));
    }
}

impl Sink for Worker {
    #[inline(always)]
    fn record(&mut self, record: Record) {
        self.counts.counted += 1;
        self.other_end(record);
    }

    #[inline(always)]
    fn other_end(&mut self, record: Record) {
        self.delta.add(record);
    }

    fn reading(&mut self, reading: record::Reading) {
        self.unsettled.push(reading);
    }

    fn nas_marker(&mut self, nas: NasId, time: Millis) {
        self.unsettled.sight(nas, time, None);
    }

    fn one_ended(&mut self) {
        self.counts.one_ended += 1;
    }

    fn default_sampling(&mut self) {
        self.counts.default_sampled += 1;
    }

    fn skip(&mut self, why: Skip) {
        self.counts.skip(why, 1);
    }

    fn reject(&mut self, rejected: Rejected<'_>) {
        self.rejects.add(self.block, rejected.line.unwrap_or(1), rejected.text, rejected.message);
    }
}
