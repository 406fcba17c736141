//! Faults at an exact step of a commit, placed by a proxy that reads the requests.

use super::{BRISK, five_minutes};
use crate::support::proxy::Request::*;
use crate::support::proxy::Side::*;
use crate::support::proxy::{Proxy, Request};
use crate::support::*;

const COMMIT: [Request; 6] = [AddPartitionsToTxn, Produce, AddOffsetsToTxn, TxnOffsetCommit, EndTxn, DeleteRecords];

/// A job whose service reaches its broker through a proxy, and soon gives up on a request.
struct Rig {
    job: Job,
    proxy: Proxy,
    _broker: Broker,
}

impl Rig {
    fn new() -> Self {
        let broker = Broker::start(&[]);
        let impatient = "kafka.properties = { 'transaction.timeout.ms' = '8000', 'socket.timeout.ms' = '3000' }";
        let job = Job::on(&broker.kafka(), 2).with(&format!("{BRISK}{impatient}"));
        Self { job, proxy: Proxy::to(&broker), _broker: broker }
    }

    fn start(&self, flags: &[&str]) -> Service {
        self.job.start(&[&["--brokers", &self.proxy.address()], flags].concat())
    }
}

#[test]
fn a_kill_before_or_after_any_step_of_a_commit_leaves_each_row_once() {
    let rig @ Rig { job, proxy, .. } = &Rig::new();
    let feed = Feed::racing(job, 1);
    for side in [Before, After] {
        for request in [InitProducerId].into_iter().chain(COMMIT) {
            let service = rig.start(&[]);
            if request != InitProducerId {
                job.wait_progress(&service);
            }
            let trap = proxy.trap(side, request);
            service.wait_until(&format!("{side:?} {request:?}"), || trap.is_sprung());
            service.kill();
            if request == EndTxn {
                // Stays down until the broker has timed the transaction out, if it is open.
                job.rows();
            }
        }
    }
    job.finish_and_check(&feed.stop());
}

#[test]
fn a_connection_cut_before_or_after_any_step_of_a_commit_leaves_each_row_once() {
    let rig @ Rig { job, proxy, .. } = &Rig::new();
    let (feed, service) = (Feed::racing(job, 2), rig.start(&[]));
    for side in [Before, After] {
        for request in COMMIT {
            let trap = proxy.trap(side, request);
            service.wait_until(&format!("{side:?} {request:?}"), || trap.is_sprung());
            drop(trap);
            job.wait_progress(&service);
        }
    }
    let records = feed.stop();
    service.stop();
    job.finish_and_check(&records);
}

#[test]
fn a_commit_request_that_arrives_during_the_next_transaction_does_not_tear_it() {
    let rig @ Rig { job, proxy, .. } = &Rig::new();
    let (feed, service) = (Feed::racing(job, 3), rig.start(&[]));
    for _ in 0..3 {
        job.wait_progress(&service);
        let stale = proxy.trap(Before, EndTxn);
        service.wait_until("a commit request", || stale.is_sprung());
        let half_written = proxy.trap(After, Produce);
        service.wait_until("the next transaction", || half_written.is_sprung());

        let answered = proxy.trap(After, EndTxn);
        stale.release();
        service.wait_until("the broker's answer", || answered.is_sprung());
        half_written.release();
    }
    job.wait_progress(&service);
    let records = feed.stop();
    service.kill();
    job.finish_and_check(&records);
}

#[test]
fn a_restore_that_outlasts_the_poll_interval_finishes_once() {
    let rig @ Rig { job, proxy, .. } = &Rig::new();
    let records = five_minutes(2000);
    job.produce(&records[..1000]);
    job.catch_up();
    job.produce(&records[1000..]);

    let slow = proxy.trap(Before, Fetch);
    let limits = ["session.timeout.ms=4000", "max.poll.interval.ms=4000"];
    let patient = ["transaction.timeout.ms=60000", "socket.timeout.ms=30000"];
    let service = rig.start(&limits.iter().chain(&patient).flat_map(|setting| ["-X", setting]).collect::<Vec<_>>());
    service.wait_until("the restore", || slow.is_sprung());
    let fenced = proxy.count(InitProducerId);
    pause(10 * SECOND);
    assert_eq!(service.get("/-/ready").0, 503);
    slow.release();
    job.wait_committed(&service);
    assert_eq!(proxy.count(InitProducerId), fenced, "it began again");
    service.stop();
    job.finish_and_check(&records);
}
