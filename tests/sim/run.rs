//! One random run: traffic, the service's steps and faults in any order, then a calm ending, then the judge.

use std::sync::Arc;

use fastrand::Rng;
use flowtally::engine::{Ending, Halt, Offset, Rules};

use crate::judge::{judge, judge_radius};
use crate::model::{Broker, Cluster, Committed, Fact, Fate, Feed, Kind, Message};
use crate::plan::{MIDNIGHT, Plan, one_in, pick};
use crate::radius::{self, Sent};

pub struct Run {
    plan: Plan,
    random: Rng,
    cluster: Cluster,
    lost: Vec<Fact>,
    /// RADIUS reports that are still to be produced, the next one last, and what all of them carried.
    reports: Vec<Sent>,
    carried: Vec<Fact>,
}

impl Run {
    pub fn of(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self::new(Plan::new(&mut random), random)
    }

    pub fn played(mut self) -> Cluster {
        self.play();
        self.cluster
    }

    pub fn new(plan: Plan, mut random: Rng) -> Self {
        let now = MIDNIGHT - random.i64(0..60_000);
        let mut cluster = Cluster::new(plan.shares, plan.partitions, plan.rules(&mut random), now);
        (cluster.knobs, cluster.quotas, cluster.is_watched) =
            (plan.knobs, plan.quotas(&mut random), one_in(&mut random, 2));
        (cluster.feed, cluster.is_one_process, cluster.broker) =
            (plan.feed, plan.is_one_process, plan.broker(&mut random));
        let mut reports = Vec::new();
        if plan.feed == Feed::Radius {
            reports = radius::history(&mut random, &plan.subscribers, now);
            radius::arrange(&mut random, &mut reports);
            reports.reverse();
        }
        let carried = reports.iter().flat_map(|sent| sent.fact.clone()).collect();
        Self { plan, random, cluster, lost: Vec::new(), reports, carried }
    }

    pub fn play(&mut self) {
        for _ in 0..self.plan.steps {
            self.step();
        }
        while !self.reports.is_empty() {
            let partition = self.random.usize(..self.cluster.inputs.len());
            self.produce(partition);
        }
        self.finish();
        if self.plan.feed == Feed::Radius {
            return judge_radius(&self.cluster, &self.carried);
        }
        // Only ordered times let anyone know which windows a gap has touched.
        judge(&self.cluster, if self.plan.is_ordered { &self.lost } else { &[] });
    }

    pub fn tell(&self) {
        println!("{:?}", self.plan);
        for (partition, log) in self.cluster.inputs.iter().enumerate() {
            log.all().for_each(|(offset, message)| println!("input {partition}@{offset}: {}", message.text));
        }
        for Committed { share, now, messages, rows, .. } in &self.cluster.history {
            println!("share {share} commits at {now}, with {messages:?}");
            rows.iter().for_each(|row| println!("  {row:?}"));
        }
    }

    fn produce(&mut self, partition: usize) {
        let Self { plan, random, cluster, reports, .. } = self;
        let message = if plan.feed == Feed::Radius {
            let lines: Vec<_> = (0..random.usize(1..12)).map_while(|_| reports.pop()).map(|sent| sent.text).collect();
            let message = Message { text: lines.join("\n"), ..Message::at(cluster.now) };
            if lines.is_empty() { message.skip() } else { message }
        } else if plan.feed == Feed::Dedup && random.bool() {
            // Ids of records with bad clocks may be forgotten by now.
            let sent = cluster.inputs.iter().flat_map(|log| log.all()).map(|(_, message)| message);
            let recent: Vec<_> = sent.filter(|old| old.facts.iter().all(|f| f.time > MIDNIGHT - 600_000)).collect();
            random.choice(recent).cloned().unwrap_or_else(|| plan.message(random, partition, cluster.now))
        } else {
            plan.message(random, partition, cluster.now)
        };
        cluster.inputs[partition].append(message);
    }

    fn step(&mut self) {
        let Self { plan, random, cluster, .. } = self;
        let (share, partition) = (random.usize(cluster.shares()), random.usize(..cluster.inputs.len()));
        let (most, again) = (pick(random, &[1, 2, Offset::MAX, Offset::MAX]), pick(random, &[0, 0, 0, 2]));
        if cluster.seats[share].node.is_none() && !one_in(random, 4) {
            cluster.start(share);
        }
        match random.u8(..64) {
            0..=15 => {
                self.produce(partition);
                self.cluster.fetch(partition, if self.random.bool() { most } else { 0 }, again);
            }
            16 => cluster.inputs[partition].append_marker(),
            17..=21 => cluster.fetch(partition, most, again),
            22..=26 => (0..random.usize(1..4)).for_each(|_| _ = cluster.step(share, most, again)),
            27 => cluster.broker = plan.broker(random),
            28 | 29 => cluster.send(share, random.usize(1..4)),
            30..=38 => cluster.now += pick(random, &[1, 300, 1000, 3000, 3000, 6000, 6000, 11_000, 11_000, 70_000]),
            // The wall clock is set back.
            39 if !plan.is_ordered => {
                let by = random.i64(0..8000);
                (cluster.now, cluster.set_back) = (cluster.now - by, cluster.set_back + by);
            }
            40..=53 => {
                cluster.advance(share, most.saturating_mul(3), again);
                cluster.send(share, random.usize(..3));
                let faults = [Fate::Unconfirmed, Fate::Aborted, Fate::Torn(random.u64(..))];
                match random.u8(..12) {
                    0 | 1 if plan.crashes => _ = cluster.end_commit(share, pick(random, &faults)),
                    2 | 3 if plan.shares > 1 => {}
                    4 => _ = cluster.end_commit(share, Fate::Untrimmed),
                    _ => _ = cluster.end_commit(share, Fate::Confirmed),
                }
            }
            54..=56 => _ = cluster.commit_all(),
            57 if plan.crashes => cluster.start(share),
            58 => {
                cluster.quotas = plan.quotas(random);
                cluster.reload_quotas(share);
            }
            59..=61 if plan.reconfigures => {
                cluster.rules = Arc::new(plan.edit(random, Rules::clone(&cluster.rules)));
                cluster.start(share);
            }
            62 if plan.expires => self.expire(partition),
            63 if one_in(random, 4) => cluster.add_partition(),
            _ => {}
        }
    }

    /// Kafka deletes records that were never read. The share must stop, and go on only when told to.
    fn expire(&mut self, partition: usize) {
        let Self { cluster, random, lost, .. } = self;
        let share = cluster.reader_of(partition);
        let commit_first = |cluster: &mut Cluster| {
            cluster.start(share);
            cluster.round(share);
        };
        cluster.broker = Broker { timeout: cluster.broker.timeout, ..Broker::default() };
        commit_first(cluster);
        let has_sent_rejects = cluster.share(share).state.bookmarks.is_empty();
        let (next, log) = (cluster.committed[partition], &mut cluster.inputs[partition]);
        // Unsent rejects would expire with their message, and the judge wants every one.
        if next < log.end() && has_sent_rejects {
            let oldest = random.i64(next + 1..=log.end());
            lost.extend(log.read(next, oldest).flat_map(|(_, message)| message.facts.iter().cloned()));
            log.oldest = oldest;
            assert!(matches!(cluster.try_start(share), Err(Halt::Expired { .. })), "a gap went unnoticed");
            cluster.accepts_gaps = true;
            commit_first(cluster);
            cluster.accepts_gaps = false;
        }
    }

    fn finish(&mut self) {
        let Self { cluster, random, .. } = self;
        cluster.broker = Broker::default();
        for share in cluster.shares() {
            if cluster.seats[share].node.as_ref().is_none_or(|node| !Arc::ptr_eq(&node.rules, &cluster.rules)) {
                cluster.start(share);
            }
        }
        catch_up(cluster);
        // Until here every window was closed by the clocks, so only a gap or the config makes one partial,
        // unless it was over before the traffic began, or so far behind that its records were taken for a backfill.
        if !self.plan.reconfigures && !self.plan.expires {
            let far_behind = |now: i64| (now - 2 * cluster.rules.timing.max_grace).max(MIDNIGHT - 60_000);
            assert!(
                cluster.rows().all(|(now, row)| !row.partial || row.span().end <= far_behind(now)),
                "a whole window is flagged as partial"
            );
        }
        if random.bool() {
            let before = cluster.rows().count();
            cluster.settle(Ending::CloseWindows);
            let summaries = cluster.rows().skip(before).filter(|(_, row)| row.kind == Some(Kind::Summary));
            summaries.for_each(|(now, row)| assert!(row.partial || row.span().end <= now, "closed early: {row:?}"));
        } else {
            // Left alone for long enough, even clocks that stand in 1970 close every window.
            cluster.now += 60 * 365 * 86_400_000;
            cluster.settle(Ending::NotYet);
            // Each leap of the wall clock is believed only at the next look.
            for _ in 0..3 {
                cluster.now += 401 * 86_400_000;
                cluster.settle(Ending::NotYet);
            }
            // Only what is known of each NAS stays.
            let remembered = cluster.shares().map(|share| cluster.share(share).ledger.buckets.size().remembered);
            assert!(remembered.sum::<u64>() <= if self.plan.feed == Feed::Radius { 3 } else { 0 });
        }
    }
}

/// With the faults over, everything is counted and published within a number of commits that follows the work left.
///
/// Even the least budget takes a message, a reject, a letter or a bucket's part of a window in each round. A round
/// is a commit of each share, and what one share has read takes a few rounds to reach all.
fn catch_up(cluster: &mut Cluster) {
    let before = cluster.history.len();
    let mail: usize = cluster.seats.iter().map(|seat| seat.exchange.all().count()).sum();
    cluster.settle(Ending::NotYet);
    assert!(cluster.inputs.iter().map(|log| log.end()).eq(cluster.committed.iter().copied()), "some input is unread");
    let commits = &cluster.history[before..];
    let work: usize = commits.iter().map(|it| it.messages.len() + it.rejects.len() + it.rows.len()).sum();
    let rounds = if cluster.knobs.rows_per_commit < 1000 { 12 + 2 * (work + mail) } else { 12 + work / 2 };
    assert!(commits.len() <= rounds * cluster.seats.len(), "{} commits for {work} pieces of work", commits.len());
}
