//! Brokers that die.

use super::{BRISK, five_minutes};
use crate::support::*;

#[test]
fn the_service_waits_for_a_broker_that_is_down_at_start_or_killed_later() {
    // A lone broker that ends a transaction while it is still starting can lose the marker, and the transaction then
    // hangs. So this one times none out, and gets to write its markers before it is killed.
    let broker = Broker::start(&["transaction.abort.timed.out.transaction.cleanup.interval.ms=600000"]);
    let job = Job::on(&broker.kafka(), 2).with(BRISK);
    broker.kill(1);
    let service = job.start(&[]);
    service.wait_for_log("Waiting");
    assert_eq!((service.get("/-/healthy").0, service.get("/-/ready").0), (200, 503));
    broker.resume(1);

    let feed = Feed::racing(&job, 1);
    job.wait_for_rows(&service, "summary", 2);
    let said = service.log().len();
    service.signal("STOP");
    pause(1000);
    broker.kill(1);
    service.signal("CONT");
    service.wait_until("a word about the broker", || service.log()[said..].contains("broker"));
    broker.resume(1);
    job.wait_progress(&service);

    let records = feed.stop();
    job.wait_committed(&service);
    let log = service.stop().stderr;
    assert!(log.lines().count() < 40, "two outages took a page of log:\n{log}");
    job.finish_and_check(&records);
}

#[test]
fn until_end_gives_up_on_an_unreachable_broker_with_one_plain_message() {
    let nobody = format!("127.0.0.1:{}", free_port());
    let service = Service::start(flowtally().args(["run", "--until-end", "-b", &nobody, "-t", "traffic"]));
    let log = service.wait().exits(1).says(&[&nobody]).stderr;
    assert!(log.lines().count() < 8, "{log}");
}

#[test]
fn sigterm_ends_a_service_that_waits_for_its_broker() {
    let nobody = format!("127.0.0.1:{}", free_port());
    let service = Service::start(flowtally().args(["run", "-b", &nobody, "-t", "traffic"]));
    service.wait_for_log("Waiting");
    service.stop();
}

#[test]
fn a_cluster_that_loses_its_coordinator_and_leaders_in_turn_stays_exact() {
    let cluster = Broker::cluster(&["broker.heartbeat.interval.ms=500", "broker.session.timeout.ms=5000"]);
    let kafka = cluster.kafka();
    let job = Job::on(&kafka, 6).with(BRISK);
    let mut records = five_minutes(1000);
    job.produce(&records);
    let (feed, service) = (Feed::racing(&job, 1), job.start(&[]));
    job.wait_progress(&service);

    // The broker's internal topics have one partition here, so their leaders are the coordinators.
    for topic in ["__transaction_state", &job.topic("state"), &job.topic("results"), "__consumer_offsets"] {
        kafka.wait_in_sync();
        let leader = kafka.leaders(topic)[0];
        cluster.kill(leader);
        (0..3).for_each(|_| job.wait_progress(&service));
        cluster.resume(leader);
    }
    records.extend(feed.stop());
    job.wait_committed(&service);
    service.stop();
    job.finish_and_check(&records);
}
