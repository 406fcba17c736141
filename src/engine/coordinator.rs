//! Share 0's extra job: deciding when windows close, and summing up all shares' parts of them.

use std::collections::{BTreeMap, BTreeSet};

use super::exchange::Progress;
use super::memory::{Pacer, Recall};
use super::time::{Ending, Survey, Timekeeper};
use super::view::TimeView;
use super::{Index, Lane, LaneId, Part, Partition, Rows, Shape, Span, Summary, Timing, WindowSet};
use crate::format::storable;
use crate::record::{Millis, Retention};

/// Bounds the `top` and `summary` rows of one transaction.
const MOST_CLOSING: usize = 20_000;

#[derive(Clone, Debug, Default)]
pub struct Coordinator {
    pub time: Timekeeper,
    pub pacer: Pacer,
    /// Windows in which some share has sums.
    open: BTreeMap<LaneId, WindowSet>,
    /// Windows that are closed, and wait for parts, by lane and start. A share reports a window only before it sends its part, so one
    /// that has left here never enters `open` again.
    closing: BTreeMap<(LaneId, Millis), Gathering>,
    /// Each lane's newest published window.
    newest: BTreeMap<LaneId, (Span, Summary)>,
    paused: BTreeSet<Partition>,
    /// The shares that hold more in open windows than a replay should.
    full: BTreeSet<u16>,
    /// From each share's last progress.
    touched: BTreeMap<u16, BTreeMap<LaneId, WindowSet>>,
    pub view: Option<TimeView>,
}

storable!(Coordinator { time, pacer, open, closing, newest, paused, full } unstored { touched, view });

#[derive(Clone, Debug)]
struct Gathering {
    missing: u16,
    /// The length of the top list, as it was when the window closed.
    top: usize,
    partial: bool,
    summary: Summary,
}

storable!(Gathering { missing, top, partial, summary });

#[derive(Debug, Default)]
pub struct Decision {
    /// The lanes whose [`Lane::until`] changes.
    pub until: Vec<(LaneId, Millis)>,
    pub close: BTreeMap<LaneId, Vec<Span>>,
    /// The partitions to pause, if they are not the same as before.
    pub pause: Option<BTreeSet<Partition>>,
}

impl Coordinator {
    pub fn progress(&mut self, sender: u16, progress: Progress, index: &mut Index, timing: &Timing, now: Millis) {
        self.time.note(&progress.reads, &progress.times, timing, now);
        let mut touched = BTreeMap::new();
        for (window, mut windows) in progress.touched {
            let (lane, shape) = (index.lane(&window), &window.shape);
            let closing = self.closing.range((lane, Millis::MIN)..(lane, Millis::MAX));
            closing.for_each(|((_, start), _)| windows.remove(shape.range(shape.at(*start))));
            self.open.entry(lane).or_default().join(&windows);
            touched.insert(lane, windows);
        }
        self.touched.insert(sender, touched);
        _ = if progress.is_full { self.full.insert(sender) } else { self.full.remove(&sender) };
    }

    /// Reads the clocks, and says what the buckets' memories must be told before any window closes.
    pub fn survey(
        &mut self,
        survey: &Survey,
        timing: &Timing,
        retention: Option<Retention>,
        now: Millis,
    ) -> (TimeView, Vec<Recall>) {
        let time = self.time.survey(survey, timing, now);
        let recalls = self.pacer.due(&time, survey.ending, retention, timing, now);
        (time, recalls)
    }

    pub fn decide(
        &mut self,
        time: TimeView,
        survey: &Survey,
        lanes: &[Lane],
        shares: u16,
        timing: &Timing,
    ) -> Decision {
        let watermark = time.watermark.map(|watermark| watermark.min(self.pacer.booked_to()));
        let mut decision = Decision::default();
        let lacks_records = self.time.lacks_records(timing);
        let mut room = MOST_CLOSING.saturating_sub(self.closing.len());
        for (id, lane) in lanes.iter().enumerate() {
            let until = self.until(id, lane, time.watermark);
            if until != lane.until {
                decision.until.push((id, until));
            }
            let is_over = until == Millis::MIN;
            let due = if is_over || survey.ending == Ending::CloseWindows {
                self.open(id, &lane.window.shape, Millis::MIN).take(room).collect()
            } else {
                watermark
                    .map_or(Vec::new(), |watermark| self.due(id, &lane.window.shape, watermark, &time, timing, room))
            };
            room = room.saturating_sub(due.len());
            // After the last record of all, a window is whole if any clock has passed it.
            let whole_to = if is_over { time.watermark } else { time.highest_clock() };
            for &span in &due {
                let partial = whole_to < Some(span.end) || lacks_records(span);
                self.open.entry(id).or_default().remove(lane.window.shape.range(span));
                let (top, summary) = (lane.window.top, Summary::default());
                self.closing.insert((id, span.start), Gathering { missing: shares, top, partial, summary });
            }
            if !due.is_empty() {
                decision.close.insert(id, due);
            }
        }
        let paused = if self.full.is_empty() { BTreeSet::new() } else { self.time.ahead(&time, survey) };
        if paused != self.paused {
            self.paused.clone_from(&paused);
            decision.pause = Some(paused);
        }
        self.view = Some(time);
        decision
    }

    fn open<'a>(&'a self, id: LaneId, shape: &'a Shape, from: Millis) -> impl Iterator<Item = Span> + 'a {
        self.open.get(&id).into_iter().flat_map(move |open| open.from(shape, from))
    }

    /// The lane's windows that are over, oldest first. Only `room` of them are far behind the watermark. Those near it
    /// do not wait for room, so that a flood of old windows holds up no current one.
    fn due(
        &self,
        id: LaneId,
        shape: &Shape,
        watermark: Millis,
        time: &TimeView,
        timing: &Timing,
        room: usize,
    ) -> Vec<Span> {
        let Some(open) = self.open.get(&id) else { return Vec::new() };
        // The windows that start before this one ended over `max_grace` ago.
        let near = shape.covering_range(watermark.saturating_sub(timing.max_grace + 1).max(0)).start;
        let mut far = WindowSet::default();
        open.within(Span { start: Millis::MIN, end: near }).for_each(|range| far.insert(range));
        // A window far behind may be in a backfill, which the watermark does not wait for.
        let touched = self.touched.values().filter_map(|of_share| of_share.get(&id));
        touched.flat_map(WindowSet::ranges).for_each(|range| far.remove(range));
        let is_over = |span: &Span| watermark.saturating_sub(span.end) >= time.grace;
        far.from(shape, Millis::MIN)
            .take(room)
            .chain(open.from(shape, near).take(MOST_CLOSING))
            .take_while(is_over)
            .collect()
    }

    /// What [`Lane::until`] should be now.
    fn until(&self, id: LaneId, lane: &Lane, watermark: Option<Millis>) -> Millis {
        let (shape, Some(watermark)) = (&lane.window.shape, watermark) else {
            return if lane.retired { lane.until } else { Millis::MAX };
        };
        if !lane.retired {
            Millis::MAX
        } else if lane.until == Millis::MAX {
            // Other shares may have opened the watermark's window already. A stray from the far future does not count.
            let open = self.open.get(&id).and_then(|open| open.before(shape, watermark + 86_400_000).next());
            open.map_or(Millis::MIN, |open| open.end).max(shape.at(watermark).end)
        } else if watermark < lane.until
            || self.open(id, shape, Millis::MIN).next().is_some_and(|it| it.end <= lane.until)
        {
            lane.until
        } else {
            Millis::MIN
        }
    }

    /// With the last part of a window, writes its `top`, `group` and `summary` rows.
    pub fn part(&mut self, id: LaneId, lane: &Lane, part: Part, rows: &mut Rows) {
        let Some(gathering) = self.closing.get_mut(&(id, part.span.start)) else { return };
        gathering.summary.merge(part.summary, gathering.top);
        gathering.partial |= part.partial;
        gathering.missing -= 1;
        if gathering.missing == 0
            && let Some(Gathering { summary, partial, .. }) = self.closing.remove(&(id, part.span.start))
        {
            rows.summary(&lane.window.name, part.span, &summary, partial);
            if self.newest.get(&id).is_none_or(|(newest, _)| *newest < part.span) {
                self.newest.insert(id, (part.span, summary));
            }
        }
    }

    /// The lane's newest window that is over, which is all zeros once traffic has stopped.
    pub fn last_closed(&self, id: LaneId, lane: &Lane) -> Option<(Span, Summary)> {
        let (span, summary) = self.newest.get(&id)?;
        let over = self.view.as_ref().and_then(|time| Some(time.watermark? - time.grace));
        let shape = &lane.window.shape;
        let last = over.and_then(|over| shape.covering(over).next()).map(|open| shape.at(open.start - 1));
        let is_empty = |last: &Span| !self.awaits(id, shape, *last);
        Some(
            last.filter(|last| last > span && is_empty(last))
                .map_or((*span, summary.clone()), |last| (last, Summary::default())),
        )
    }

    /// Each lane's newest published window.
    pub fn newest(&self) -> impl Iterator<Item = (LaneId, Span, &Summary)> {
        self.newest.iter().map(|(&lane, (span, summary))| (lane, *span, summary))
    }

    /// For new shares, none of which has been told to pause.
    pub fn unpaused(self) -> Self {
        Self { paused: BTreeSet::new(), full: BTreeSet::new(), ..self }
    }

    /// Whether this window's `summary` is still to come.
    pub fn awaits(&self, lane: LaneId, shape: &Shape, span: Span) -> bool {
        let is_open = self.open.get(&lane).is_some_and(|open| open.contains(shape, span));
        shape.at(span.start) == span && (is_open || self.closing.contains_key(&(lane, span.start)))
    }

    /// Whether windows that are closed still lack their `summary`.
    pub fn is_gathering(&self) -> bool {
        !self.closing.is_empty()
    }
}
