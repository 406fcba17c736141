//! Share 0's extra job: deciding when windows close, and summing up all shares' parts of them.

use std::collections::{BTreeMap, BTreeSet};

use super::exchange::Progress;
use super::memory::{Pacer, Recall};
use super::time::{Ending, Survey, Timekeeper};
use super::view::TimeView;
use super::{Index, Lane, LaneId, Part, Partition, Rows, Span, Summary, Timing};
use crate::format::storable;
use crate::record::{Millis, Retention};

/// Bounds the `top` and `summary` rows of one transaction.
const MOST_CLOSING: usize = 20_000;

#[derive(Clone, Debug, Default)]
pub struct Coordinator {
    pub time: Timekeeper,
    pub pacer: Pacer,
    /// Windows in which some share has sums.
    open: BTreeSet<(LaneId, Span)>,
    /// Windows that are closed, and wait for parts. A share reports a window only before it sends its part, so one
    /// that has left here never enters `open` again.
    closing: BTreeMap<(LaneId, Span), Gathering>,
    /// Each lane's newest published window.
    newest: BTreeMap<LaneId, (Span, Summary)>,
    paused: BTreeSet<Partition>,
    /// The shares that hold more in open windows than a replay should.
    full: BTreeSet<u16>,
    /// From each share's last progress.
    touched: BTreeMap<u16, Vec<(LaneId, Span)>>,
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
    pub close: BTreeMap<LaneId, Vec<Span>>,
    /// The partitions to pause, if they are not the same as before.
    pub pause: Option<BTreeSet<Partition>>,
}

impl Coordinator {
    pub fn progress(&mut self, sender: u16, progress: Progress, index: &mut Index, timing: &Timing, now: Millis) {
        self.time.note(&progress.reads, &progress.times, timing, now);
        let mut touched = Vec::new();
        for (window, spans) in progress.touched {
            let lane = index.lane(&window);
            touched.extend(spans.into_iter().map(|span| (lane, span)).filter(|id| !self.closing.contains_key(id)));
        }
        self.open.extend(&touched);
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
        let touched: BTreeSet<_> = self.touched.values().flatten().collect();
        let watermark = time.watermark.map(|watermark| watermark.min(self.pacer.booked_to()));
        let mut decision = Decision::default();
        let lacks_records = self.time.lacks_records(timing);
        let mut room = MOST_CLOSING.saturating_sub(self.closing.len());
        for (id, lane) in lanes.iter().enumerate() {
            let is_forced = lane.retired || survey.ending == Ending::CloseWindows;
            let behind = |span: &Span| watermark.map_or(Millis::MIN, |watermark| watermark.saturating_sub(span.end));
            // A window far behind may be in a backfill, which the watermark does not wait for.
            let is_filling = |span: &Span| behind(span) > timing.max_grace && touched.contains(&(id, *span));
            let open = self.open.range((id, Span::ALL_TIME)..(id + 1, Span::ALL_TIME)).map(|(_, span)| *span);
            let due = open.take_while(|span| is_forced || behind(span) >= time.grace);
            let due: Vec<_> = due.filter(|span| is_forced || !is_filling(span)).take(room).collect();
            room -= due.len();
            // After the last record of all, a window is whole if any clock has passed it.
            let whole_to = if lane.retired { time.watermark } else { time.highest_clock() };
            for &span in &due {
                let partial = whole_to < Some(span.end) || lacks_records(span);
                self.open.remove(&(id, span));
                let (top, summary) = (lane.window.top, Summary::default());
                self.closing.insert((id, span), Gathering { missing: shares, top, partial, summary });
            }
            decision.close.extend((!due.is_empty()).then_some((id, due)));
        }
        let paused = if self.full.is_empty() { BTreeSet::new() } else { self.time.ahead(&time, survey) };
        if paused != self.paused {
            self.paused.clone_from(&paused);
            decision.pause = Some(paused);
        }
        self.view = Some(time);
        decision
    }

    /// With the last part of a window, writes its `top`, `group` and `summary` rows.
    pub fn part(&mut self, id: LaneId, lane: &Lane, part: Part, rows: &mut Rows) {
        let Some(gathering) = self.closing.get_mut(&(id, part.span)) else { return };
        gathering.summary.merge(part.summary, gathering.top);
        gathering.partial |= part.partial;
        gathering.missing -= 1;
        if gathering.missing == 0
            && let Some(Gathering { summary, partial, .. }) = self.closing.remove(&(id, part.span))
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
        let is_empty = |last: &Span| !self.open.contains(&(id, *last)) && !self.closing.contains_key(&(id, *last));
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
    pub fn awaits(&self, lane: LaneId, span: Span) -> bool {
        self.open.contains(&(lane, span)) || self.closing.contains_key(&(lane, span))
    }

    /// Whether windows that are closed still lack their `summary`.
    pub fn is_gathering(&self) -> bool {
        !self.closing.is_empty()
    }
}
