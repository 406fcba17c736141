//! One share's running sums and open windows. It does what it is told, and never decides that a window is over.

mod alerts;
mod apply;
mod bucket;
mod corrections;
mod lane;
mod live;
mod load;
mod moving;
mod pool;
mod publish;
mod recall;
mod route;
mod slider;
mod sweep;
mod take_back;
mod terms;
mod trail;
mod work;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use self::alerts::Watch;
pub use self::bucket::{BUCKETS, Bucket, BucketId, Buckets, Change, LaneId, Size, SliceId, bucket_of};
pub use self::corrections::Debt;
pub use self::lane::{Lane, Open};
use self::load::Loads;
pub use self::pool::Pooled;
pub use self::publish::{Closing, Part};
use self::terms::Schedule;
pub use self::trail::Hull;
pub use self::work::Output;
use super::{Quotas, Rules, Span, Summary, Window, WindowSet};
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
    /// The lane for a window, which counts from now on if it is new. Another share's config may have brought it.
    pub fn lane(&mut self, window: &Window) -> LaneId {
        self.lanes.iter().position(|lane| lane.window.is_same(window)).unwrap_or_else(|| {
            self.lanes.push(Lane::new(window.clone(), self.next_time(), true));
            self.lanes.len() - 1
        })
    }

    pub fn set_until(&mut self, window: &Window, until: Millis) {
        let id = self.lane(window);
        self.lanes[id].until = until;
    }

    /// The windows that readers must cut their panes for.
    pub fn counting(&self) -> Vec<Window> {
        self.lanes.iter().filter(|lane| lane.is_counting()).map(|lane| lane.window.clone()).collect()
    }

    /// No closed window ends after this time.
    pub fn closed_to(&self) -> Millis {
        let newest = |lane: &Lane| lane.closed.before(&lane.window.shape, Millis::MAX).next();
        self.lanes.iter().filter_map(newest).map(|span| span.end).max().unwrap_or(Millis::MIN)
    }

    fn next_time(&self) -> Millis {
        self.latest.map_or(Millis::MIN, |latest| latest + 1)
    }

    /// Makes the lanes follow the config.
    fn configure(&mut self, Rules { windows, groups, .. }: &Rules) {
        let is_regrouped = std::mem::replace(&mut self.groups, groups.fingerprint()) != self.groups;
        windows.iter().for_each(|window| _ = self.lane(window));
        for lane in &mut self.lanes {
            let configured = windows.iter().find(|window| window.is_same(&lane.window));
            if is_regrouped || configured.is_some_and(|window| window.top != lane.window.top) {
                lane.trail.restyled = lane.closed_hull();
            }
            if let Some(window) = configured {
                lane.window = window.clone();
            }
            lane.retired = configured.is_none();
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
    loads: Loads,
    /// Whether a bucket may have a [`Debt`].
    is_owing: bool,
    /// The windows and buckets that have still to be looked at under new thresholds.
    unswept: VecDeque<(LaneId, Span, BucketId)>,
    /// Open windows that have had records since this was last taken.
    pub touched: BTreeMap<LaneId, WindowSet>,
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
        let (quotas, time, live, unswept, touched, outputs) = Default::default();
        let (loads, is_owing) = (Loads::of(&buckets), buckets.size().owed > 0);
        Self { index, buckets, rules, quotas, time, live, loads, is_owing, unswept, touched, outputs }
    }

    fn watch(&self, lane: LaneId) -> Watch<'_> {
        let Lane { window, retired, .. } = &self.index.lanes[lane];
        // A new definition under the same name may cut the open windows alike, as another name for a zone does.
        let is_alike = |new: &Window| {
            let is_tumbling = !new.shape.is_hopping() && !window.shape.is_hopping();
            is_tumbling && self.index.lanes[lane].open().all(|open| new.shape.at(open.span.start) == open.span)
        };
        let is_watched = !retired || self.rules.windows.iter().any(|new| new.name == window.name && is_alike(new));
        let alerts = self.rules.alerts.iter().filter(|alert| alert.window == window.name && is_watched);
        let alerts: Vec<_> = alerts.collect();
        let quotas = self.quotas.as_deref().filter(|_| alerts.iter().any(|alert| alert.needs_terms()));
        let schedule = Schedule { lane, shape: &window.shape, quotas, time: self.time() };
        Watch { lane, window, alerts, schedule }
    }
}
