//! `flowtally check`, and a new user's first mistakes: each message must lead to the fix.

use std::net::TcpListener;

use crate::sum::Desk;
use crate::support::*;

#[track_caller]
fn shows(said: Finished, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(said.stdout.contains(phrase), "expected {phrase:?} in:\n{}", said.stdout));
}

#[test]
fn a_sound_setup_passes_each_stage_and_nothing_is_written() {
    let job = Job::new(2);
    shows(job.call(&["check"]).succeeds(), &["none yet"]);
    // Ten subscribers, and a record a second: 1440 windows of 10 usage rows, a top list and a summary.
    let record = |n: i64| Record::new(&format!("S{}", n % 10), at("10:00:00") + n * SECOND, 7);
    job.produce(&Vec::from_iter((0..1000).map(record)));
    job.kafka.produce(&job.input, ["{bad"]);
    let marks = ["✓ config", "✓ connection", "✓ rights", "✓ topics", "✓ records", "✓ output"];
    let findings =
        ["2 partitions", "will be created", "S9 at 2024-05-06T10:16:39Z, 7 bytes up", "bad_json", "17,000 rows"];
    shows(job.call(&["check"]).succeeds(), &[&marks[..], &findings].concat());
    assert_eq!(job.kafka.topics().iter().filter(|topic| topic.starts_with(&job.name)).count(), 1);
    assert_eq!(job.committed(), 0);
}

#[test]
fn it_does_not_disturb_a_running_service() {
    let job = Job::new(1);
    let service = job.start(&[]);
    service.wait_ready();
    shows(job.call(&["check"]).succeeds(), &["the right settings"]);
    job.produce(&[Record::new("A", at("10:00:00"), 1)]);
    job.wait_committed(&service);
    let log = service.stop().stderr;
    assert!(!log.contains("warning"), "{log}");
}

#[test]
fn a_state_topic_that_would_expire_is_shown_with_its_fix() {
    let job = Job::new(1);
    job.kafka.create_topic(&job.topic("state"), 1, &[]);
    shows(job.call(&["check"]).exits(1).says(&["topics"]), &["✗ topics", "--add-config retention.ms=-1"]);
}

#[test]
fn the_settings_suggested_for_records_that_do_not_fit_make_them_fit() {
    let flow = r#"{"type":"NETFLOW_V9","time_flow_end_ns":1714989600000000000,"sampling_rate":1,"bytes":9,"packets":1,
        "src_addr":"100.64.0.1","dst_addr":"192.0.2.1"}"#;
    let radius = r#"{"Acct-Status-Type":"Stop","User-Name":"A","Acct-Session-Id":"1","NAS-IP-Address":"192.0.2.1",
        "Acct-Input-Octets":5,"Acct-Output-Octets":6}"#;
    for (record, suggested, read) in [
        ("13700000001 10 20", "simple", "10 bytes up and 20 down"),
        ("7\t13700000001\t192.0.2.1\texample.com\t10\t20\t200", "phone-data", "subscriber 13700000001"),
        (r#"{"user":{"MSISDN":"A"},"bytes":{"up":1,"down":2}}"#, "/user/MSISDN", "1 bytes up and 2 down"),
        (r#"{"host":"web 1","message":"13700000001 10 20"}"#, "/message", "10 bytes up"),
        ("\0\0\0\0\x01{\"phone\":\"A\",\"up_bytes\":1,\"down_bytes\":2}", "confluent", "subscriber A"),
        (&radius.replace('\n', ""), "freeradius", "5 bytes up and 6 down"),
        (&flow.replace('\n', ""), "goflow2", "subscriber 100.64.0.1"),
    ] {
        let job = Job::new(1);
        job.kafka.produce(&job.input, [record; 3]);
        let said = job.call(&["check"]).exits(1).stdout;
        let (_, settings) = said.split_once("they fit these settings:").expect(&said);
        assert!(said.contains("✗ records") && settings.contains(suggested), "{said}");
        shows(job.with(settings).call(&["check"]).succeeds(), &[read]);
    }
}

#[test]
fn fields_and_columns_that_cannot_be_guessed_are_listed() {
    for (record, phrases) in [
        (r#"{"phone":"A","rx":1,"tx":2}"#, ["phone, rx, tx", r#"fields.up_bytes = "?""#]),
        ("a b c 1 d 2 e f", ["4  1", "--columns"]),
    ] {
        let job = Job::new(1);
        job.kafka.produce(&job.input, [record; 3]);
        shows(job.call(&["check"]).exits(1), &phrases);
    }
}

#[test]
fn a_wrong_port_is_named_and_given_up_on() {
    let broker = format!("127.0.0.1:{}", free_port());
    let said = run(flowtally().args(["check", "-b", &broker])).exits(1).says(&["Trying for 30 s"]);
    shows(said, &["✗ connection", &broker, "refused", "--brokers"]);
}

#[test]
fn a_wrong_topic_is_named_with_the_one_that_was_meant() {
    let job = Job::new(1);
    let slip = job.input.replace("-in", "-ni");
    job.start(&["-t", &slip]).wait().exits(1).says(&[&slip, "--topic", &format!("{:?}", job.input)]);
    shows(job.call(&["check", "-t", &slip]).exits(1), &["✗ topics", "does not exist"]);
}

#[test]
fn a_wrong_layout_leads_to_the_command_that_finds_the_right_one() {
    let job = Job::new(1);
    job.start(&["--layout", "acess-log"]).wait().exits(2).says(&["--layout", "access-log"]);
    let desk = Desk::new().with("in", "13700000001 10 20\n");
    desk.sh("flowtally sum in --layout counters").exits(1).says(&["no line fits", "without `--layout`"]);
    job.kafka.produce(&job.input, ["13700000001 10 20"; 200]);
    job.start(&[]).wait().exits(1).says(&["layout", "flowtally check"]);
}

#[test]
fn a_wrong_zone_is_answered_with_the_right_one() {
    let slips = [("Asia/Shangai", "Asia/Shanghai"), ("new york", "America/New_York")];
    for (zone, meant) in
        slips.into_iter().chain(["+08:00", "UTC+8", "GMT+8", "CST"].map(|zone| (zone, "a name such as")))
    {
        run(flowtally().args(["check", "--offline", "--timezone", zone])).exits(2).says(&["--timezone", meant]);
    }
}

#[test]
fn a_port_in_use_is_named_with_the_flag_that_changes_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let job = Job::new(1);
    job.call(&["run", "--listen", &address]).exits(1).says(&[&address, "in use", "--listen"]);
    shows(job.call(&["check", "--listen", &address]).succeeds(), &[&address, "in use", "--listen"]);
}

#[test]
fn a_reader_that_leaves_early_does_not_turn_a_failure_into_success() {
    let job = Job::new(1);
    let to_nobody = |args: &[&str]| {
        let (_, pipe) = std::io::pipe().unwrap();
        job.command(args).stdout(pipe).output().unwrap().status.code()
    };
    assert_eq!(to_nobody(&["check"]), Some(0));
    assert_eq!(to_nobody(&["check", "-t", "never-created"]), Some(1));
    job.produce(&[Record::new("A", at("10:00:00"), 1)]);
    job.finish();
    assert_eq!(to_nobody(&["audit"]), Some(0));
    job.kafka.produce(&job.topic("results"), ["not a row"]);
    assert_eq!(to_nobody(&["audit"]), Some(1));
}
