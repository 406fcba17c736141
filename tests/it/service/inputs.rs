//! Input topics that grow, expire, vanish, or hold transactions and outsized messages.

use rdkafka::producer::Producer;

use super::{BRISK, five_minutes, record};
use crate::support::*;

#[test]
fn partitions_added_while_it_runs_are_read_from_their_start() {
    let job = Job::new(1).with(&format!("{BRISK}input.start = 'latest'"));
    let service = job.start(&[]);
    service.wait_ready();
    job.kafka.grow_topic(&job.input, 3);
    let records = five_minutes(900);
    job.produce(&records);
    job.wait_committed(&service);
    service.stop();
    job.finish_and_check(&records);
}

#[test]
fn only_committed_transactions_are_counted_and_until_end_waits_for_an_open_one() {
    let job = Job::new(2);
    let writer = job.kafka.writer(&[("transactional.id", &unique("upstream"))]);
    writer.producer.init_transactions(PATIENCE).unwrap();
    let write = |records: &[Record]| {
        writer.producer.begin_transaction().unwrap();
        (0..).zip(records).for_each(|(n, record)| writer.send(&job.input, n % 2, record.json()));
        writer.flush();
    };
    let (records, aborted) = (five_minutes(200), vec![record("aborted", "10:00:10", 1); 10]);
    write(&records[..100]);
    writer.producer.commit_transaction(PATIENCE).unwrap();
    write(&aborted);
    writer.producer.abort_transaction(PATIENCE).unwrap();
    job.kafka.read(&job.input);
    write(&records[100..]);
    let run = job.start(&["--until-end"]);
    run.wait_for_log("open transaction");
    writer.producer.commit_transaction(PATIENCE).unwrap();
    run.wait().succeeds();
    assert_eq!(job.totals(), naive::totals(&records));

    write(&aborted);
    writer.producer.abort_transaction(PATIENCE).unwrap();
    job.kafka.read(&job.input);
    job.finish_and_check(&records);
    let service = job.start(&[]);
    service.wait_ready();
    service.wait_until("the lag to be zero", || service.metric("flowtally_lag_records", &[]) == 0.0);
}

#[test]
fn expired_offsets_stop_it_until_the_gap_is_accepted() {
    let job = Job::new(1);
    let records: Vec<_> = (0..120).map(|n| record("A", "10:00:10", 1 + n)).collect();
    job.produce(&records[..10]);
    job.catch_up();
    job.produce(&records[10..100]);
    job.kafka.delete_records(&job.input, 0, 50);
    for flags in [&[][..], &["--until-end"]] {
        job.start(flags).wait().exits(1).says(&[&job.input, "40 ", "--accept-gap"]);
    }

    job.start(&["--until-end", "--accept-gap", &job.input]).wait().succeeds();
    let rows = job.finish_and_check(&[&records[..10], &records[50..100]].concat());
    assert!(rows.iter().any(|row| row.kind == "summary" && row.is_partial()));

    job.produce(&records[100..]);
    job.kafka.delete_records(&job.input, 0, 107);
    job.start(&[]).wait().exits(1).says(&["7 ", "--accept-gap"]);
}

#[test]
fn records_that_expire_under_a_running_service_stop_it_even_after_an_accepted_gap() {
    let job = Job::new(1).with(BRISK);
    job.produce(&five_minutes(10));
    job.catch_up();
    job.produce(&five_minutes(10));
    job.kafka.delete_records(&job.input, 0, 15);
    let service = job.start(&["--accept-gap", &job.input]);
    job.wait_committed(&service);

    service.signal("STOP");
    // A fetch that is waiting at the broker would still carry the records out.
    pause(3 * SECOND);
    job.produce(&five_minutes(100));
    job.kafka.delete_records(&job.input, 0, 100);
    service.signal("CONT");
    service.wait().exits(1).says(&["80 ", "--accept-gap"]);
}

#[test]
fn a_topic_created_anew_stops_it_though_the_old_offset_is_valid_again() {
    let job = Job::new(1);
    let (old, new) = (five_minutes(10), five_minutes(20));
    job.produce(&old);
    job.catch_up();
    job.kafka.delete_topic(&job.input);
    job.kafka.create_topic(&job.input, 1, &[]);
    job.produce(&new);
    job.start(&[]).wait().exits(1).says(&[&job.input, "--accept-gap"]);

    job.start(&["--until-end", "--accept-gap", &job.input]).wait().succeeds();
    job.finish_and_check(&[old, new].concat());
}

#[test]
fn a_topic_created_anew_under_a_running_service_stops_it_before_anything_is_committed_from_it() {
    let job = Job::new(1).with(&format!("{BRISK}kafka.properties.'session.timeout.ms' = '10000'"));
    let (old, new) = (five_minutes(10), five_minutes(20));
    job.produce(&old);
    let service = job.start(&[]);
    job.wait_committed(&service);
    service.signal("STOP");
    job.kafka.delete_topic(&job.input);
    job.kafka.create_topic(&job.input, 1, &[]);
    job.produce(&new);
    service.signal("CONT");
    service.wait().exits(1).says(&[&job.input, "--accept-gap"]);

    job.start(&["--until-end", "--accept-gap", &job.input]).wait().succeeds();
    job.finish_and_check(&[old, new].concat());
}

#[test]
fn start_latest_is_fixed_at_the_first_start_even_if_no_record_came() {
    let job = Job::new(2).with("input.start = 'latest'");
    job.produce(&five_minutes(30));
    let service = job.start(&[]);
    service.wait_ready();
    service.kill();
    let records = five_minutes(50);
    job.produce(&records);
    job.finish_and_check(&records);
}

#[test]
fn start_at_a_time_leaves_out_what_kafka_got_earlier() {
    let job = Job::new(2);
    job.produce(&five_minutes(30));
    let start = (now() / SECOND + 1) * SECOND;
    pause(start - now() + 1);
    let records = five_minutes(50);
    job.produce(&records);
    job.configure(&format!("input.start = '{}'", jiff::Timestamp::from_millisecond(start).unwrap()));
    job.finish_and_check(&records);
}

#[test]
fn a_reject_too_large_for_its_topic_is_cut_short_and_stops_nothing() {
    for (limit, size) in [(None, 3_000_000), (Some("10000"), 50_000)] {
        let job = Job::new(1);
        job.kafka.delete_topic(&job.input);
        job.kafka.create_topic(&job.input, 1, &[("max.message.bytes", "5000000")]);
        if let Some(limit) = limit {
            job.kafka.create_topic(&job.topic("rejects"), 1, &[("max.message.bytes", limit)]);
        }
        // Random letters, so that compression cannot make it fit.
        let junk: String = std::iter::repeat_with(fastrand::alphanumeric).take(size).collect();
        let good = [record("A", "10:00:10", 1), record("A", "10:00:10", 2)];
        let writer = job.kafka.writer(&[("message.max.bytes", "5000000")]);
        for value in [&good[0].json(), &junk, &junk, &junk, &good[1].json()] {
            writer.send(&job.input, 0, value);
        }
        writer.flush();

        job.finish_and_check(&good);
        let rejects = job.rejects();
        assert_eq!(rejects.len(), 3);
        assert!(rejects[0].text().len() < size && junk.starts_with(&rejects[0].text()));
        assert!(rejects[0].headers.contains_key("flowtally.truncated"), "{:?}", rejects[0].headers);
    }
}
