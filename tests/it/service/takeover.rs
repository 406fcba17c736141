//! Two instances and one share: an owner and a standby.

use super::BRISK;
use crate::support::*;

fn counted(service: &Service) -> f64 {
    service.metric("flowtally_records_total", &[r#"outcome="counted""#])
}

/// Waits until one instance alone counts through ten commits in a row, and gives its index.
fn owner(job: &Job, instances: &[Service]) -> usize {
    wait_for("a single owner", || {
        let before: Vec<_> = instances.iter().map(counted).collect();
        (0..10).for_each(|_| job.wait_progress(&instances[0]));
        let working: Vec<_> = (0..instances.len()).filter(|&n| counted(&instances[n]) != before[n]).collect();
        (working.len() == 1).then(|| working[0])
    })
}

fn owner_and_standby() -> (Job, Feed, Service, Service) {
    let job = Job::new(3).with(BRISK);
    let feed = Feed::racing(&job, 1);
    let mut instances = vec![job.start(&[]), job.start(&[])];
    let owner = instances.remove(owner(&job, &instances));
    (job, feed, owner, instances.remove(0))
}

#[test]
fn a_standby_takes_over_from_a_killed_owner() {
    let (job, feed, owner, standby) = owner_and_standby();
    owner.kill();
    let records = feed.stop();
    job.wait_committed(&standby);
    standby.wait_ready();
    standby.stop();
    job.finish_and_check(&records);
}

#[test]
fn a_stopping_owner_hands_over_without_waiting_for_its_session_to_end() {
    // The session outlasts the test's patience, so only leaving the group can hand the share over.
    let job = Job::new(3).with(&format!(
        "{BRISK}kafka.properties = {{ 'session.timeout.ms' = '250000', 'max.poll.interval.ms' = '250000' }}"
    ));
    let feed = Feed::racing(&job, 1);
    let mut instances = vec![job.start(&[]), job.start(&[])];
    instances.remove(owner(&job, &instances)).stop();
    job.wait_progress(&instances[0]);
    instances.remove(0).stop();
    job.finish_and_check(&feed.stop());
}

#[test]
fn a_frozen_owner_that_wakes_up_does_not_fight_its_successor() {
    let (job, feed, frozen, standby) = owner_and_standby();
    frozen.signal("STOP");
    let before = counted(&standby);
    standby.wait_until("the take-over", || counted(&standby) > before);
    job.wait_progress(&standby);
    frozen.signal("CONT");

    let instances = [frozen, standby];
    owner(&job, &instances);
    let records = feed.stop();
    for instance in instances {
        instance.stop();
    }
    job.finish_and_check(&records);
}

#[test]
fn a_lone_owner_frozen_past_its_session_and_transaction_goes_on() {
    let job = Job::new(2).with(&format!("{BRISK}kafka.properties.'transaction.timeout.ms' = '5000'"));
    let (feed, service) = (Feed::racing(&job, 1), job.start(&[]));
    job.wait_progress(&service);
    service.signal("STOP");
    pause(7 * SECOND);
    service.signal("CONT");
    let records = feed.stop();
    job.wait_committed(&service);
    service.stop();
    job.finish_and_check(&records);
}
