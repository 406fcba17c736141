//! `flowtally send`, on real Kafka.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::Stdio;

use crate::sum::{Desk, gzip, tools, utf16};
use crate::support::proxy::{Proxy, Request, Side};
use crate::support::*;

/// Sends the folder's `in` to a new topic, and returns what is on it if it came to exist.
fn send(desk: &Desk, flags: &str) -> (Finished, Option<Vec<String>>) {
    let (kafka, topic) = (Kafka::shared(), unique("send"));
    let finished = desk.sh(&format!("flowtally send in -b {} -t {topic} --partitions 1 {flags}", kafka.brokers));
    (finished, kafka.topics().contains(&topic).then(|| kafka.read(&topic).iter().map(Message::text).collect()))
}

#[test]
fn lines_arrive_decoded_and_otherwise_unchanged() {
    let desk = Desk::new()
        .with("in/1", "\u{feff}1 \t137\t\t视频 \r\n\r\nnot a record")
        .with("in/2", gzip(utf16("{\"a\": 1}\n")));
    let (finished, sent) = send(&desk, "");
    finished.succeeds().says(&["created topic", "sent 3 records"]);
    assert_eq!(sent.unwrap(), ["1 \t137\t\t视频 ", "not a record", "{\"a\": 1}"]);
}

#[test]
fn rows_below_a_header_go_as_json_and_bad_ones_are_named() {
    let file = "Report\nDown Bytes;Phone;Up Bytes;Time\n2;007;1;2026-03-01 08:00:00\nx;008;1;2026-03-01 08:00:00\n";
    let (finished, sent) = send(&Desk::new().with("in", file), "--timezone Asia/Shanghai");
    finished.exits(1).says(&["in:4: ", "sent 1 record to", "1 rejected"]);
    assert_eq!(sent.unwrap(), [r#"{"ts":1772323200000,"phone":"007","up_bytes":1,"down_bytes":2}"#]);
}

#[test]
fn a_damaged_archive_is_found_before_anything_is_sent() {
    let archive = gzip("A 1 2\n".repeat(200_000));
    let (finished, sent) = send(&Desk::new().with("in/1", "A 1 2\n").with("in/2", &archive[..archive.len() - 9]), "");
    finished.exits(1).says(&["in/2", "cut short"]);
    assert_eq!(sent, None);
}

#[test]
fn a_line_too_long_for_a_message_stops_no_other() {
    let (finished, sent) = send(&Desk::new().with("in", format!("A 1 2\n{}\nB 1 2\n", "x".repeat(3 << 20))), "");
    finished.exits(1).says(&["in:2: ", "1 MB"]);
    assert_eq!(sent.unwrap(), ["A 1 2", "B 1 2"]);
}

#[test]
fn a_live_pipe_is_sent_line_by_line() {
    let job = Job::new(1);
    let mut child = job.command(&["send"]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    for count in 1..=2 {
        child.stdin.as_mut().unwrap().write_all(b"13700000001 1 2\n").unwrap();
        wait_until("the line", || job.kafka.offsets(&job.input)[0].1 == count);
    }
    assert!(child.wait().unwrap().success());
}

/// Asserts that `sum` prints `sums` for the file, and that `send` and `run` come to the same.
#[track_caller]
fn agree(config: &str, file: impl AsRef<[u8]>, sums: &str) -> Job {
    let job = Job::new(1).with(config);
    std::fs::write(job.folder.path().join("in"), file).unwrap();
    let flags = ["--fields", "subscriber,up_bytes,down_bytes"];
    let printed = |call: &[&str]| job.call(&[call, &flags].concat()).succeeds().stdout.replace('\t', " ");
    assert_eq!(printed(&["sum", "in"]), sums);
    job.call(&["send", "in"]).succeeds();
    job.catch_up().says(&[" 0 rejected"]);
    assert_eq!(printed(&["totals"]), sums);
    job
}

#[test]
fn rows_keep_the_columns_that_filters_and_dedup_read() {
    let file = b"Phone;Kind;Log Id;Note;Up;Down\n13700000001.0;web;\xb0;a;1;2\n13700000001;web;\xb1;b;1;2\n\
        13700000001;web;\xb1;b;1;2\n13700000001;web;\xb1;c;1;2\nB;beat;3;;x;y\nTotal;;;;4;8\n";
    agree("input.keep = [{ kind = 'web' }]", file, "13700000001 4 8\n");
    agree("input = { skip = [{ kind = 'beat' }], dedup.by = ['/log/id'] }", file, "13700000001 2 4\n");
    agree("input = { skip = [{ subscriber = 'B' }], dedup.by = [] }", file, "13700000001 3 6\n");
}

#[test]
fn rows_keep_their_nested_paths_and_the_spelling_of_their_times() {
    let config = "[input]\ntime_format = '%d/%m/%Y'\n\
        fields = { subscriber = '/user/id', up_bytes = '/bytes/up', down_bytes = '/bytes/down' }";
    agree(config, "bytes.up,user.id,date,bytes.down\n1,\"A, \"\"B\"\"\",01/03/2026,2\n", "A, \"B\" 1 2\n");
}

#[test]
fn rows_of_flows_and_of_radius_keep_their_meaning() {
    let flows =
        "src,dst,bytes,sampling\n100.64.0.1,100.64.0.2,5,10\n192.0.2.1,100.64.0.2,7,0\n192.0.2.1,192.0.2.2,1,1\n";
    let config = "input = { layout = 'goflow2', flows.networks = ['100.64.0.0/10'] }";
    agree(config, flows, "100.64.0.2 0 57\n100.64.0.1 50 0\n");
    let radius = "Event-Timestamp,User-Name,Acct-Status-Type,Acct-Session-Id,Acct-Input-Octets,Acct-Output-Octets\n\
        2026-03-01 08:00,bob,Start,01,0,0\n2026-03-01 08:05,bob,Alive,01,5,6\n2026-03-01 08:06,bob,Stop,01,7,9\n";
    agree("input = { layout = 'freeradius', timezone = 'Asia/Shanghai' }", radius, "bob 7 9\n");
    // Reports carry their bytes apart from the record, so this user's rows look like totals of nothing.
    let radius = radius.to_owned() + "2026-03-01 08:07,sum,Start,02,0,0\n2026-03-01 08:08,sum,Stop,02,3,4\n";
    agree("input = { layout = 'freeradius', timezone = 'UTC' }", &radius, "bob 7 9\nsum 3 4\n");
}

#[test]
fn a_header_whose_rows_the_config_could_not_read_back_is_refused_before_anything_is_sent() {
    let desk = Desk::new().with("in/1", "A 1 2\n").with("in/2", "phone,up,down\nA,1,2\n");
    let (finished, sent) = send(&desk, "--layout simple");
    finished.exits(2).says(&["in/2", "leave out `layout`", "`columns`"]);
    assert_eq!(sent, None);
    assert_eq!(send(&desk, "--columns 'subscriber up_bytes down_bytes'").1.unwrap(), ["A 1 2", "A,1,2"]);

    let desk = Desk::new().with("in", "src,dst,bytes,sampling\n100.64.0.1,192.0.2.1,5,10\n");
    let (finished, sent) = send(&desk.with("c", "input.flows.networks = ['100.64.0.0/10']"), "-c c");
    finished.exits(2).says(&["`sampling` column", "[input.fields]"]);
    assert_eq!(sent, None);
}

#[test]
fn a_totals_row_is_not_sent_and_a_subscriber_of_that_name_is() {
    let desk = Desk::new().with("in", "A 1 2\nB 3 4\nTotal 4 6\n");
    assert_eq!(send(&desk, "").1.unwrap(), ["A 1 2", "B 3 4"]);
    assert_eq!(send(&desk, "--no-totals").1.unwrap(), ["A 1 2", "B 3 4", "Total 4 6"]);
    for (rows, code, count) in [
        ("cat in", 0, 2),
        ("echo user,ts,up,down; echo sum,1772323200,1,1; echo A,1772323200,5,5", 0, 2),
        ("cat in; sleep 0.5; echo C 1 1", 1, 3),
        ("echo total 2 2; echo A 5 5; echo total 1 1", 0, 3),
    ] {
        let job = Job::new(1);
        let call = format!("({rows}) | flowtally send -c {}", job.config_path().display());
        desk.sh(&call).exits(code).says(&[&format!("sent {count} records")]);
    }
}

#[test]
fn nothing_of_a_json_array_is_sent() {
    let record = r#"{"ts":1772323200000,"phone":"137","up_bytes":1,"down_bytes":2}"#;
    let (finished, sent) = send(&Desk::new().with("in", format!("[\n{record},\n{record}\n]\n")), "");
    finished.exits(2).says(&["JSON array", "jq -c"]);
    assert_eq!(sent, None);
}

#[test]
fn subtotals_and_the_totals_of_joined_reports_are_left_out_as_by_sum() {
    let report = |rows| format!("phone,up_bytes,down_bytes\n{rows}");
    let file =
        report("A,1,2\nB,3,4\nNorth subtotal,4,6\nTotal,4,6\n") + &report("A,5,5\nSouth subtotal,5,5\nTotal,5,5\n");
    agree("", file, "A 6 7\nB 3 4\n");
}

#[test]
fn titles_are_not_sent_and_records_with_words_like_a_headers_are() {
    agree("input.layout = 'simple'", "Usage report\n\nA,1,2\n", "A 1 2\n");
    let config = "input.columns = 'subscriber _ _ up_bytes down_bytes'";
    agree(config, "A,mobile,download,1,2\n".repeat(120), "A 120 240\n");
    agree(config, "A,\"two\nlines\",x,1,2\nA,,,1,2\n", "A 2 4\n");
}

#[test]
fn other_tools_files_come_to_the_same_sums_through_a_topic_and_pass_the_check() {
    for (config, file, sums) in tools::samples() {
        let job = agree(config, file, sums);
        job.call(&["check"]).succeeds();
    }
}

#[test]
fn check_names_the_layout_of_other_tools_rows() {
    for (config, file, sums) in tools::samples() {
        let (job, layout) = (agree(config, file, sums), config.split('\'').nth(1).unwrap());
        job.configure("");
        let printed = job.call(&["check"]).exits(1).stdout;
        assert!(printed.contains(&format!("layout = \"{layout}\"")), "{printed}");
    }
}

#[test]
fn another_tools_file_is_not_sent_without_its_layout() {
    for (_, file, _) in tools::samples().into_iter().filter(|(_, file, _)| !file.starts_with('{')) {
        let (finished, sent) = send(&Desk::new().with("in", file), "");
        finished.exits(2).says(&["this looks like", "layout"]);
        assert_eq!(sent, None);
    }
}

#[test]
fn radius_reports_are_keyed_by_their_user_with_or_without_the_config() {
    for flags in ["--layout freeradius --timezone UTC", ""] {
        let (kafka, topic) = (Kafka::shared(), unique("send"));
        let generate = "flowtally generate --layout freeradius -n 3000 --subscribers 40 --spread even";
        let send = format!("flowtally send -b {} -t {topic} --partitions 3 {flags}", kafka.brokers);
        Desk::new().sh(&format!("{generate} | {send}")).succeeds();
        let mut homes = BTreeMap::new();
        for message in kafka.read(&topic) {
            let report: serde_json::Value = serde_json::from_str(&message.text()).unwrap();
            assert_eq!(message.key.as_deref(), report["User-Name"].as_str().map(str::as_bytes));
            assert_eq!(*homes.entry(message.key).or_insert(message.partition), message.partition);
        }
        assert_eq!(homes.into_values().collect::<BTreeSet<_>>().len(), 3);
    }
}

/// Lines of which many are equal, as a bookmark must not go by their text alone.
fn numbered(range: std::ops::Range<usize>) -> String {
    range.map(|line| format!("user{} 1 2\n", line % 700)).collect()
}

fn bookmark(finished: &Finished) -> String {
    finished.stderr.split("--resume ").nth(1).unwrap().split_whitespace().next().unwrap().into()
}

#[track_caller]
fn has_each_line_once(job: &Job, text: &str) {
    let mut sent: Vec<_> = job.kafka.read(&job.input).iter().map(Message::text).collect();
    let mut lines: Vec<_> = text.lines().collect();
    sent.sort();
    lines.sort();
    assert!(sent == lines, "{} messages for {} lines", sent.len(), lines.len());
}

fn on_topic(job: &Job) -> i64 {
    job.kafka.offsets(&job.input).iter().map(|(_, end)| end).sum()
}

/// Starts `send` on a pipe that stays open.
fn start_sending(job: &Job, flags: &[&str]) -> (Service, std::io::PipeWriter) {
    let (theirs, ours) = std::io::pipe().unwrap();
    (Service::spawn(job.command(&[&["send"], flags].concat()).stdin(theirs), 0), ours)
}

#[test]
fn an_interrupted_send_says_how_to_go_on_without_loss_or_doubling() {
    for signal in ["INT", "TERM"] {
        let job = Job::new(3);
        let (sending, mut pipe) = start_sending(&job, &[]);
        pipe.write_all((numbered(0..1500) + "user100 1").as_bytes()).unwrap();
        sending.wait_until("the lines", || on_topic(&job) == 1500);
        sending.signal(signal);
        let bookmark = bookmark(&sending.wait().exits(1).says(&["first 1500 records", "interrupted"]));

        for other in [numbered(1..4000), numbered(0..1499)] {
            std::fs::write(job.folder.path().join("in"), other).unwrap();
            job.call(&["send", "in", "--resume", &bookmark]).exits(2).says(&["nothing was sent"]);
        }
        std::fs::write(job.folder.path().join("in"), numbered(0..4000)).unwrap();
        job.call(&["send", "in", "--resume", &bookmark]).succeeds().says(&["sent 2500 records"]);
        has_each_line_once(&job, &numbered(0..4000));
    }
}

#[test]
fn records_that_a_failing_broker_may_have_stored_are_sent_only_if_it_has_not() {
    let broker = Broker::start(&[]);
    for side in [Side::Before, Side::After] {
        let (job, proxy) = (Job::on(&broker.kafka(), 3), Proxy::to(&broker));
        let (sending, mut pipe) = start_sending(&job, &["-b", &proxy.address()]);
        pipe.write_all(numbered(0..1000).as_bytes()).unwrap();
        sending.wait_until("the first lines", || on_topic(&job) == 1000);
        // The broker never answers this request, and gets none after it.
        let trap = proxy.trap(side, Request::Produce);
        pipe.write_all(numbered(1000..1200).as_bytes()).unwrap();
        sending.wait_until("the trap", || trap.is_sprung());
        pipe.write_all(numbered(1200..1400).as_bytes()).unwrap();
        if side == Side::After {
            drop(pipe);
        } else {
            sending.wait_until("two signals to end it", || {
                sending.signal("INT");
                pause(300);
                sending.log().contains("--resume")
            });
        }
        let bookmark = bookmark(&sending.wait().exits(1).says(&["and perhaps some of the next"]));
        assert_eq!(on_topic(&job) > 1000, side == Side::After);

        std::fs::write(job.folder.path().join("in"), numbered(0..2000)).unwrap();
        job.call(&["send", "in", "--resume", &bookmark]).succeeds();
        has_each_line_once(&job, &numbered(0..2000));
    }
}
