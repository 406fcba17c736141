//! Instances that are killed, frozen and stopped at random, beside a `read_committed` reader.
//!
//! `FLOWTALLY_SOAK_SECONDS` sets the length, and `FLOWTALLY_SOAK_SEED` the traffic and the order of faults.

use std::collections::BTreeMap;

use super::BRISK;
use crate::support::naive::{Window, check_alerts};
use crate::support::*;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn soak(shares: u32, instances: usize) {
    let (seconds, seed) = (setting("FLOWTALLY_SOAK_SECONDS", 40), setting("FLOWTALLY_SOAK_SEED", 1));
    let rules = "groups.a = ['135']\nalert = [{ name = 'heavy', window = '1m', above = '5 MB' }]";
    let job = Job::new(5).with(&format!("shares = {shares}\n{BRISK}{rules}"));
    job.catch_up();
    let (downstream, feed) = (job.kafka.tail(&job.topic("results")), Feed::racing(&job, seed));
    let mut instances: Vec<_> = (0..instances).map(|_| job.start(&[])).collect();
    let (mut rng, mut faults) = (fastrand::Rng::with_seed(seed), BTreeMap::new());

    let end = now() + seconds as i64 * SECOND;
    while now() < end {
        // Usually the last fault has healed, so that the next one hits work. Sometimes it hits the recovery.
        if rng.u32(..4) > 0 {
            let before = downstream.count();
            wait_until("new rows", || {
                assert!(instances.iter().all(Service::is_running), "an instance ended by itself");
                downstream.count() > before
            });
        }
        pause(rng.i64(0..1500));
        let victim = instances.remove(rng.usize(..instances.len()));
        let fault = rng.choice(["kill", "kill", "kill", "freeze", "freeze", "stop"]).unwrap();
        *faults.entry(fault).or_insert(0) += 1;
        // A process that answers has its signal handlers in place.
        victim.get("/-/healthy");
        match fault {
            "kill" => victim.kill(),
            "stop" => drop(victim.stop()),
            _ => {
                victim.signal("STOP");
                pause(rng.i64(0..5 * SECOND));
                victim.signal("CONT");
                instances.push(victim);
                continue;
            }
        }
        instances.push(job.start(&[]));
    }
    instances.into_iter().for_each(Service::kill);

    let records = feed.stop();
    let count = job.finish_and_check(&records).len();
    wait_until("the downstream reader", || downstream.count() >= count);
    let rows = Row::parse_all(&downstream.messages());
    Window::DEFAULT.check(&rows, &records);
    check_alerts(&rows, 5_000_000);
    let corrections = rows.iter().filter(|row| row.kind == "correction").count();
    println!("{shares} shares, {faults:?}: {} records, {count} rows, {corrections} corrections", records.len());
    job.call(&["audit"]).succeeds();
}

#[test]
fn one_share_with_a_standby_survives_random_faults() {
    soak(1, 2);
}

#[test]
fn four_shares_on_three_instances_survive_random_faults() {
    soak(4, 3);
}
