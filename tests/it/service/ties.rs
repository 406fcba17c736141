//! A start that would publish twice, publish to the wrong place or count another feed is refused by every command.

use super::{BRISK, five_minutes, record};
use crate::state::export;
use crate::support::*;
use crate::totals::bill;

const READERS: [&[&str]; 4] = [&["totals"], &["audit"], &["explain", "A"], &["state", "export", "state.bin"]];

#[track_caller]
fn run_and_check_refuse(job: &Job, phrases: &[&str]) {
    let own = || Vec::from_iter(job.kafka.topics().into_iter().filter(|topic| topic.starts_with(&job.name)));
    let before = own();
    job.start(&[]).wait().exits(1).says(phrases);
    let said = job.call(&["check"]).exits(1).stdout;
    assert!(phrases.iter().all(|phrase| said.contains(phrase)), "{said}");
    assert_eq!(own(), before);
}

/// A has 100 bytes in a published window.
fn billed(job: Job) -> Job {
    job.produce(&[record("A", "10:00:10", 100)]);
    job.finish();
    job
}

#[test]
fn another_output_topic_is_refused_until_a_flag_says_so_and_no_bill_is_short() {
    for shares in [1, 3] {
        let job = billed(Job::new(1).with(&format!("shares = {shares}")));
        let (old, new) = (job.topic("results"), job.topic("other"));
        job.produce(&[record("A", "10:00:20", 9000), record("A", "10:01:00", 5)]);
        job.configure(&format!("shares = {shares}\noutput.topic = '{new}'"));
        run_and_check_refuse(&job, &[&old, &format!("--new-output {new}")]);
        for command in READERS {
            job.call(command).exits(1).says(&[&old, &new]);
        }
        job.kafka.create_topic(&new, 1, &[]);
        run_and_check_refuse(&job, &[&old, "--new-output"]);
        job.start(&["--new-output", &old]).wait().exits(2).says(&[&new]);

        job.start(&["--until-end", "--new-output", &new]).wait().succeeds();
        job.finish();
        assert_eq!(bill(&job, "10:00:00").exits(1).says(&["--new-output"]).stdout, "");
        assert_eq!(bill(&job, "10:01:00").succeeds().stdout, "A\t5\n");
        job.call(&["audit"]).succeeds();

        // The old topic lacks the correction, so there is no way back to it.
        job.configure(&format!("shares = {shares}"));
        assert_eq!(bill(&job, "10:00:00").exits(1).stdout, "");
        job.start(&["--new-output", &old]).wait().exits(1).says(&["never had rows"]);
    }
}

#[test]
fn a_new_name_is_refused_on_an_output_topic_that_has_rows() {
    let old = billed(Job::new(1));
    let rows = old.rows();
    let new = Job::new(1).with(&format!("input.topics = ['{}']\noutput.topic = '{}'", old.input, old.topic("results")));
    run_and_check_refuse(&new, &[&old.topic("results"), "publish everything again"]);
    new.start(&["--new-output", &old.topic("results")]).wait().exits(1);
    assert_eq!(old.rows(), rows);
}

#[test]
fn a_deleted_state_topic_is_refused_though_the_group_s_offsets_are_gone() {
    let job = billed(Job::new(1));
    job.kafka.delete_topic(&job.topic("state"));
    job.kafka.delete_group(&job.name);
    assert_eq!(job.committed(), 0);
    run_and_check_refuse(&job, &["holds no checkpoint", "publish everything again"]);
}

fn a_deleted_output_stops_it(job: &Job) {
    let output = job.topic("results");
    let lost = ["was deleted", "up to 2024-05-06T10:01:00Z", "--new-output"];
    let service = job.start(&[]);
    service.wait_ready();
    job.kafka.delete_topic(&output);
    service.wait().exits(1).says(&lost);
    run_and_check_refuse(job, &lost);
    job.kafka.create_topic(&output, 1, &[]);
    run_and_check_refuse(job, &lost);
    bill(job, "10:00:00").exits(1).says(&lost);
    assert_eq!(job.totals()["A"].total(), 100);

    job.kafka.delete_topic(&output);
    job.produce(&[record("A", "10:01:00", 5)]);
    job.start(&["--until-end", "--new-output", &output]).wait().succeeds();
    job.finish();
    bill(job, "10:00:00").exits(1);
    assert_eq!(bill(job, "10:01:00").succeeds().stdout, "A\t5\n");
}

#[test]
fn a_deleted_output_topic_stops_it_and_says_what_was_lost() {
    a_deleted_output_stops_it(&billed(Job::new(1).with(BRISK)));
}

#[test]
fn another_feed_under_the_name_is_refused_by_a_standby_and_by_every_command() {
    for (shares, has_read) in [(1, true), (1, false), (2, true), (2, false)] {
        let (job, other) = (Job::new(2).with(&format!("shares = {shares}")), Job::new(1).input);
        let service = job.start(&[]);
        service.wait_ready();
        if has_read {
            job.produce(&five_minutes(10));
            job.wait_committed(&service);
        }
        job.start(&["-t", &other]).wait().exits(1).says(&[&job.input, "`name`"]);
        assert!(job.call(&["check", "-t", &other]).exits(1).stdout.contains("shares no topic"));
        service.stop();
        for command in READERS {
            job.call(&[command, &["-t", &other]].concat()).exits(1).says(&[&job.input, "`name`"]);
        }
        run(flowtally().args(["totals", "-b", &job.kafka.brokers, "--name", &job.name])).succeeds();
        // A topic from which nothing was read can still be put right.
        job.start(&["--until-end", "-t", &other]).wait().exits(has_read.into());
    }
}

#[test]
fn a_compacted_input_is_refused_unless_its_keys_are_unique() {
    for policy in ["compact", "compact,delete"] {
        let job = Job::new(1);
        job.kafka.delete_topic(&job.input);
        job.kafka.create_topic(&job.input, 1, &[("cleanup.policy", policy)]);
        let (writer, value) = (job.kafka.writer(&[]), record("A", "10:00:10", 100).json());
        writer.send_record(rdkafka::producer::BaseRecord::to(&job.input).key(&b"1"[..]).payload(value.as_bytes()));
        writer.flush();
        run_and_check_refuse(&job, &[&job.input, "--add-config cleanup.policy=delete", "unique_keys = true"]);
        job.configure("input.unique_keys = true");
        job.call(&["check"]).succeeds();
        job.finish_and_check(&[record("A", "10:00:10", 100)]);
    }
}

#[test]
fn without_topic_ids_a_new_topic_is_noticed_and_an_upgrade_is_not_taken_for_one() {
    let broker = Broker::of_release("2.4.1");
    a_deleted_output_stops_it(&billed(Job::on(&broker.kafka(), 1).with(BRISK)));

    let job = Job::on(&broker.kafka(), 1).with(BRISK);
    let records = five_minutes(100);
    let service = job.start(&[]);
    service.wait_ready();
    job.produce(&records[..10]);
    job.wait_committed(&service);
    service.stop();
    job.kafka.delete_topic(&job.input);
    job.kafka.create_topic(&job.input, 1, &[]);
    job.produce(&records[10..40]);
    run_and_check_refuse(&job, &["re-created", "--accept-gap"]);
    job.start(&["--until-end", "--accept-gap", &job.input]).wait().succeeds();

    // The export's offsets mean nothing in a topic of the same name that has other records.
    let (elsewhere, moved) = (Job::on(&broker.kafka(), 1), Job::on(&broker.kafka(), 1));
    elsewhere.produce(&records[..10]);
    elsewhere.catch_up();
    let file = export(&elsewhere);
    moved.kafka.delete_topic(&elsewhere.input);
    moved.kafka.create_topic(&elsewhere.input, 1, &[]);
    moved.kafka.produce(&elsewhere.input, records[..20].iter().map(Record::json));
    moved.call(&["state", "import", &file, "-t", &elsewhere.input]).exits(1).says(&["--start"]);

    job.kafka.delete_records(&job.input, 0, 20);
    job.produce(&records[40..60]);
    job.finish();
    broker.upgrade("2.8.2");
    job.produce(&records[60..]);
    job.finish_and_check(&records);
    job.call(&["audit"]).succeeds();
}
