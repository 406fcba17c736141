//! Clusters that are set up otherwise than Kafka's defaults, and the properties that their users bring along.

use std::time::Duration;

use super::{BRISK, five_minutes};
use crate::support::proxy::Proxy;
use crate::support::proxy::Request::{EndTxn, InitProducerId};
use crate::support::proxy::Side::Before;
use crate::support::*;

#[test]
fn a_cluster_that_refuses_a_segment_size_works_and_another_refusal_shows_the_broker_s_reason() {
    let broker = Broker::start(&[]);
    let proxy = Proxy::to(&broker);
    let through_proxy = format!("shares = 2\nkafka.brokers = '{}'", proxy.address());
    proxy.refuse_setting("segment.bytes");
    let (job, records) = (Job::on(&broker.kafka(), 1).with(&through_proxy), five_minutes(10));
    job.produce(&records);
    job.call(&["check"]).succeeds();
    job.finish_and_check(&records);

    proxy.refuse_setting("retention.bytes");
    let job = Job::on(&broker.kafka(), 1).with(&through_proxy);
    let reason = "Unknown topic config name: RETENTION.BYTES";
    job.start(&[]).wait().exits(1).says(&[reason, "--requirements"]);
    assert!(job.call(&["check"]).exits(1).stdout.contains(reason));
}

#[test]
fn java_s_usual_timeouts_work() {
    let usual = "kafka.properties = { 'delivery.timeout.ms' = '120000', 'session.timeout.ms' = '90000', \
                 'request.timeout.ms' = '30000', 'socket.timeout.ms' = '60000', 'reconnect.backoff.ms' = '2000' }";
    let (job, records) = (Job::new(1).with(usual), five_minutes(10));
    job.produce(&records);
    job.call(&["check"]).succeeds();
    job.finish_and_check(&records);
}

#[test]
fn check_refuses_each_property_that_run_refuses() {
    let job = Job::new(1);
    for (property, named) in [
        ("max.in.flight=10", "max.in.flight"),
        ("retries=0", "retries"),
        ("max.poll.interval.ms=1000", "max.poll.interval.ms"),
        ("receive.message.max.bytes=2000000", "receive.message.max.bytes"),
        ("session.timeout.ms=300", "session"),
        ("transaction.timeout.ms=3600000", "transaction"),
    ] {
        job.start(&["-X", property]).wait().exits(1).says(&[named]);
        let said = job.call(&["check", "-X", property]).exits(1).stdout;
        assert!(said.contains(named), "{property}: {said}");
    }
}

#[test]
fn idle_connections_that_are_closed_cost_no_restore_and_hide_no_lost_commit_request() {
    let broker = Broker::start(&[]);
    let proxy = Proxy::to(&broker);
    proxy.close_idle_connections(Duration::from_millis(1500));
    let job = Job::on(&broker.kafka(), 2).with(&format!("{BRISK}kafka.properties.'session.timeout.ms' = '20000'"));
    let service = job.start(&["--brokers", &proxy.address()]);
    service.wait_ready();
    let (records, fenced) = (five_minutes(500), proxy.count(InitProducerId));
    let mut parts = records.chunks(100);
    for part in parts.by_ref().take(3) {
        pause(3 * SECOND);
        job.produce(part);
        job.wait_committed(&service);
    }
    assert_eq!(proxy.count(InitProducerId), fenced, "{}", service.log());

    // To librdkafka this is the same error as the idle connections', which it has stopped logging by now.
    let request = proxy.trap(Before, EndTxn);
    job.produce(parts.next().unwrap());
    service.wait_until("a commit request", || request.is_sprung());
    drop(request);
    job.wait_committed(&service);
    job.produce(parts.next().unwrap());
    job.wait_committed(&service);
    assert!(proxy.count(InitProducerId) > fenced, "the producer that sent its commit request twice went on");
    service.stop();
    job.finish_and_check(&records);
}
