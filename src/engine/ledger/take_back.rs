//! Takes sums back: out of running sums and open windows, or as negative corrections to closed ones.

use std::collections::BTreeMap;

use super::alerts::Watch;
use super::corrections::correct;
use super::route::{Route, Unopened};
use super::work::{Work, each_bucket};
use super::{Change, LaneId, Ledger};
use crate::engine::rows::Correction;
use crate::engine::{Parcel, Run, Window};
use crate::record::{Millis, Usage};

impl Ledger {
    /// The sums must have been added before, and `windows` are those that the parcels' panes were cut for.
    pub fn take_back(&mut self, parcels: Vec<Parcel>, windows: &[Window]) {
        let lanes: Vec<LaneId> = windows.iter().map(|window| self.index.lane(window)).collect();
        let (mut routes, mut sums) = (BTreeMap::<Millis, Vec<Route>>::new(), 0);
        for run in parcels.iter().flat_map(|parcel| &parcel.runs) {
            routes.entry(run.pane).or_insert_with(|| self.route(&lanes, run.pane, Unopened::Leave));
            sums += run.sums.len() as u64;
        }
        let mut outputs = std::mem::take(&mut self.outputs);
        let watches: Vec<_> = (0..self.index.lanes.len()).map(|lane| self.watch(lane)).collect();
        let run = |work: &mut Work, _: &mut (), runs: Vec<Run>| {
            runs.into_iter().for_each(|run| take(work, &routes[&run.pane], run, &watches));
        };
        let jobs = parcels.into_iter().map(|parcel| (parcel.bucket, parcel.runs)).collect();
        each_bucket(&self.buckets, jobs, sums, &mut outputs, || (), run);
        self.outputs = outputs;
        // A top list is kept up on the assumption that sums only grow, so the next refresh makes it anew.
        self.live.clear();
    }
}

fn take(work: &mut Work, routes: &[Route], Run { pane, sums }: Run, watches: &[Watch]) {
    sums.iter().for_each(|(_, usage)| work.output.counts.taken_back.add(usage));
    for route in routes {
        let watch = &watches[route.lane];
        correct(work, route, watch.window, Correction::Moved, &sums);
        if route.slice_for(work.id).is_some() {
            watch.schedule.keep_earlier(work, route.slice, pane, &sums, Usage::subtract);
        }
    }
    let slices = routes.iter().filter_map(|route| route.slice_for(work.id)).collect();
    work.change(Change::TakeBack { slices, sums });
}
