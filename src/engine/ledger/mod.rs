//! One share's running sums and open windows. It does what it is told, and never decides that a window is over.

mod alerts;
mod apply;
mod bucket;
mod closed;
mod lane;
mod live;
mod moving;
mod pool;
mod publish;
mod recall;
mod slider;
mod sweep;
mod take_back;
mod terms;
mod trail;
mod work;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use self::alerts::Watch;
pub use self::bucket::{BUCKETS, Bucket, BucketId, Buckets, Change, LaneId, Size, SliceId, bucket_of};
pub use self::lane::{Lane, Open};
pub use self::pool::Pooled;
pub use self::publish::{Closing, Part};
use self::terms::Schedule;
pub use self::trail::Hull;
pub use self::work::Output;
use super::{Quotas, Rules, Span, Summary, Window};
use crate::format::storable;
use crate::record::Millis;

/// All of a ledger's stored state that is outside the buckets.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// Only ever appended to: a lane that has left the config still knows its closed windows.
    pub lanes: Vec<Lane>,
    /// The time of the newest record so far.
    latest: Option<Millis>,
    /// Windows to publish, in order.
    closing: VecDeque<(LaneId, Closing)>,
    /// What the first of those has published so far.
    published: Summary,
    /// A running sum has reached `u64::MAX`.
    pub saturated: bool,
    /// The fingerprint of the groups that windows are published with.
    pub groups: u32,
}

storable!(Index { lanes, latest, closing, published, saturated, groups });

impl Index {
    /// The lane for a window, which counts from now on if it is new.
    pub fn lane(&mut self, window: &Window) -> LaneId {
        self.lanes.iter().position(|lane| lane.window.is_same(window)).unwrap_or_else(|| {
            self.lanes.push(Lane::new(window.clone(), self.next_time()));
            self.lanes.len() - 1
        })
    }

    /// No closed window ends after this time.
    pub fn closed_to(&self) -> Millis {
        let end = |lane: &Lane| Some(lane.window.shape.at(lane.closed.last()?).end);
        self.lanes.iter().filter_map(end).max().unwrap_or(Millis::MIN)
    }

    fn next_time(&self) -> Millis {
        self.latest.map_or(Millis::MIN, |latest| latest + 1)
    }

    /// Makes the lanes follow the config.
    fn configure(&mut self, Rules { windows, groups, .. }: &Rules) {
        let is_regrouped = std::mem::replace(&mut self.groups, groups.fingerprint()) != self.groups;
        let next_time = self.next_time();
        for lane in &mut self.lanes {
            let configured = windows.iter().find(|window| window.is_same(&lane.window));
            if is_regrouped || configured.is_some_and(|window| window.top != lane.window.top) {
                lane.trail.restyled = lane.closed.hull();
            }
            if let Some(window) = configured {
                lane.window = window.clone();
                lane.since = if lane.retired { next_time } else { lane.since };
            } else {
                // Marked at once, so that a new definition under the same name cannot open the same window again.
                let open: Vec<_> = lane.open().map(|open| open.span).collect();
                open.into_iter().for_each(|span| lane.mark_closed(span));
            }
            lane.retired = configured.is_none();
        }
        for window in windows {
            self.lane(window);
        }
    }
}

pub struct Ledger {
    pub index: Index,
    pub buckets: Arc<Buckets>,
    rules: Arc<Rules>,
    quotas: Option<Arc<dyn Quotas>>,
    /// How far event time has come for the terms. `None` until the windows have been swept under these quotas.
    time: Option<Millis>,
    /// For each lane, the open window that live figures show.
    live: BTreeMap<LaneId, (Span, Summary)>,
    /// Open windows that have had records since this was last taken.
    pub touched: BTreeSet<(LaneId, Span)>,
    pub outputs: Vec<Output>,
}

impl Ledger {
    /// Goes on from stored state, under rules and quotas that may have changed. [`Ledger::advance`] must come next.
    pub fn new(mut index: Index, buckets: Arc<Buckets>, rules: Arc<Rules>, quotas: Option<Arc<dyn Quotas>>) -> Self {
        index.configure(&rules);
        Self { quotas, ..Self::as_stored(index, buckets, rules) }
    }

    /// Leaves the lanes as they are, whatever windows the rules have.
    pub fn as_stored(index: Index, buckets: Arc<Buckets>, rules: Arc<Rules>) -> Self {
        let (live, touched, outputs) = Default::default();
        Self { index, buckets, rules, quotas: None, time: None, live, touched, outputs }
    }

    fn watch(&self, lane: LaneId) -> Watch<'_> {
        let Lane { window, retired, .. } = &self.index.lanes[lane];
        let alerts: Vec<_> = self.rules.alerts.iter().filter(|alert| alert.window == window.name && !retired).collect();
        let quotas = self.quotas.as_deref().filter(|_| alerts.iter().any(|alert| alert.needs_terms()));
        let schedule = Schedule { lane, shape: &window.shape, quotas, time: self.time() };
        Watch { lane, window, alerts, schedule }
    }
}
