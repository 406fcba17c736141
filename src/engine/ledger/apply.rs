//! Adds a delta's sums to the ledger: to running sums and open windows, or as corrections to closed ones.

use std::collections::BTreeMap;

use super::alerts::Watch;
use super::bucket::Grown;
use super::corrections::correct;
use super::load::Load;
use super::route::{Route, Unopened};
use super::work::{Work, each_bucket};
use super::{Change, LaneId, Ledger};
use crate::engine::rows::Correction;
use crate::engine::summary::Digest;
use crate::engine::{Parcel, Run, Span, Window};
use crate::record::{Millis, Usage};

impl Ledger {
    /// `windows` are those that the parcels' panes were cut for, and `latest` is their newest record's time.
    pub fn apply(&mut self, parcels: Vec<Parcel>, windows: &[Window], latest: Millis) {
        let mut loads = BTreeMap::<Millis, Load>::new();
        for parcel in &parcels {
            for run in &parcel.runs {
                loads.entry(run.pane).or_default().note(parcel.bucket, run.sums.len());
            }
        }
        let lanes = self.lanes_for(windows, latest);
        let routes: BTreeMap<_, _> =
            loads.keys().map(|&pane| (pane, self.route(&lanes, pane, Unopened::Open))).collect();
        for (pane, route) in routes.iter().flat_map(|(pane, routes)| routes.iter().map(move |route| (pane, route))) {
            if route.is_kept() {
                self.loads.add((route.lane, route.slice.start), &loads[pane]);
            }
            if !route.touched.is_empty() {
                self.touched.entry(route.lane).or_default().join(&route.touched);
            }
        }

        let mut outputs = std::mem::take(&mut self.outputs);
        let watches: Vec<_> = (0..self.index.lanes.len()).map(|lane| self.watch(lane)).collect();
        let rules = self.rules.clone();
        let digests = each_bucket(
            &self.buckets,
            parcels.into_iter().map(|parcel| (parcel.bucket, parcel.runs)).collect(),
            loads.values().map(|load| load.sums).sum(),
            &mut outputs,
            || -> Digests {
                self.live
                    .iter()
                    .map(|(&lane, (span, summary))| (lane, (*span, summary.digest(&rules.groups, self.live_top(lane)))))
                    .collect()
            },
            |work, digests, runs| {
                runs.into_iter().for_each(|run| add(work, &routes[&run.pane], run, &watches, digests))
            },
        );
        self.outputs = outputs;
        for (lane, (_, digest)) in digests.into_iter().flatten() {
            digest.merge_into(&mut self.live.get_mut(&lane).expect("digests are made for live windows").1);
        }
    }

    /// The lanes that a delta counts in. Another share may have cut it for other windows, while a change of config
    /// is under way; a lane that misses sums in that way notes that its windows so far are incomplete.
    fn lanes_for(&mut self, windows: &[Window], latest: Millis) -> Vec<LaneId> {
        let lanes: Vec<_> = windows.iter().map(|window| self.index.lane(window)).collect();
        self.index.latest = self.index.latest.max(Some(latest));
        for (_, lane) in self.index.lanes.iter_mut().enumerate().filter(|(id, _)| !lanes.contains(id)) {
            lane.since = lane.since.max(latest + 1);
        }
        lanes
    }

    /// One route for each of the lanes.
    pub(super) fn route(&mut self, lanes: &[LaneId], pane: Millis, unopened: Unopened) -> Vec<Route> {
        let routes: Vec<_> =
            lanes.iter().map(|&id| Route::new(&mut self.index.lanes, lanes, id, pane, unopened)).collect();
        self.is_owing |= routes.iter().any(Route::has_late);
        routes
    }
}

type Digests<'a> = BTreeMap<LaneId, (Span, Digest<'a>)>;

fn add(work: &mut Work, routes: &[Route], run: Run, watches: &[Watch], digests: &mut Digests) {
    let mut traffic = Usage::default();
    run.sums.iter().for_each(|(_, usage)| traffic.add(usage));
    work.output.counts.traffic.add(&traffic);

    let mut is_late = false;
    for route in routes {
        is_late |= correct(work, route, watches[route.lane].window, Correction::Late, &run.sums);
        if route.slice_for(work.id).is_some() {
            watches[route.lane].schedule.keep_earlier(work, route.slice, run.pane, &run.sums, Usage::add);
        }
    }
    work.output.counts.late += if is_late { traffic.records } else { 0 };

    let slices = routes.iter().filter_map(|route| route.slice_for(work.id));
    let change = Change::Add { slices: slices.collect(), sums: run.sums };
    let mut growths = Vec::new();
    work.bucket.apply_watched(&change, |grown, added, before| {
        let (lane, span) = match grown {
            Grown::Totals => {
                work.output.saturated |= added.iter().zip(before).any(|((_, added), before)| {
                    let mut sum = *before;
                    sum.add(added);
                    sum.is_saturated()
                });
                return;
            }
            Grown::Slice((lane, _)) if watches[lane].window.shape.is_hopping() => return,
            Grown::Slice((lane, _)) => (lane, routes.iter().find(|route| route.lane == lane).map(|route| route.slice)),
            Grown::Slider((lane, start)) => (lane, digests.get(&lane).map(|live| live.0).filter(|s| s.start == start)),
        };
        let Some(span) = span else { return };
        if !watches[lane].alerts.is_empty() {
            growths.push((lane, watches[lane].crossings(span, added, before)));
        }
        if let Some((_, digest)) = digests.get_mut(&lane).filter(|(live, _)| *live == span) {
            added.iter().zip(before).for_each(|((subscriber, added), before)| digest.note(subscriber, before, added));
        }
    });
    work.output.journal.change(work.id, change);
    growths.into_iter().for_each(|(lane, growth)| watches[lane].raise_all(work, growth, run.pane));
}
