//! Share 0's extra job: deciding when windows close, and summing up all shares' parts of them.

use std::collections::{BTreeMap, BTreeSet};

use super::exchange::Progress;
use super::memory::{Pacer, Recall};
use super::time::{Due, Ending, Survey, Timekeeper, Touch};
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
        let mut rule = self.time.due(&time, survey, &self.touches(lanes), lanes, !self.full.is_empty(), timing);
        rule.to = rule.to.min(self.pacer.booked_to().saturating_sub(time.grace));
        let mut decision = Decision::default();
        let lacks_records = self.time.lacks_records(timing);
        let mut room = MOST_CLOSING.saturating_sub(self.closing.len());
        for (id, lane) in lanes.iter().enumerate() {
            let until = self.until(id, lane, time.watermark);
            if until != lane.until {
                decision.until.push((id, until));
            }
            let is_over = until == Millis::MIN;
            let is_forced = is_over || survey.ending == Ending::CloseWindows;
            let due = if is_forced {
                self.open(id, &lane.window.shape, Millis::MIN).take(room).collect()
            } else {
                self.due(id, &lane.window.shape, &rule, timing, room)
            };
            room = room.saturating_sub(due.len());
            // After the last record of all, a window is whole if any clock has passed it.
            let whole_to = if is_over { time.watermark } else { time.highest_clock() };
            for &span in &due {
                let may_be_short = !is_forced && rule.may_be_short.contains(&(id, span));
                let partial = whole_to < Some(span.end) || lacks_records(span) || may_be_short;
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
    fn due(&self, id: LaneId, shape: &Shape, rule: &Due, timing: &Timing, room: usize) -> Vec<Span> {
        let Some(open) = self.open.get(&id) else { return Vec::new() };
        // The start of the first window that ends after a time.
        let after = |time: Millis| shape.covering_range(time).start;
        let mut over = WindowSet::default();
        open.within(Span { start: Millis::MIN, end: after(rule.to.max(0)) }).for_each(|range| over.insert(range));
        for (_, ends) in rule.held.iter().filter(|(lane, _)| *lane == id) {
            over.remove(Span { start: after(ends.start() - 1), end: after(*ends.end()) });
        }
        let near = after(rule.to.saturating_sub(timing.max_grace).max(0));
        let far = over.from(shape, Millis::MIN).take_while(|span| span.start < near).take(room);
        far.chain(over.from(shape, near).take(MOST_CLOSING)).take_while(|span| span.end <= rule.to).collect()
    }

    /// The windows that got records in the shares' last commits.
    fn touches(&self, lanes: &[Lane]) -> Vec<Touch> {
        let mut touches = Vec::new();
        for (&lane, touched) in self.touched.values().flatten() {
            let shape = &lanes[lane].window.shape;
            for range in touched.ranges() {
                touches.push(Touch { lane, first: shape.at(range.start), last: shape.at(range.end - 1) });
            }
        }
        touches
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
