//! The main job, with nothing going wrong but the records.

use rdkafka::producer::BaseRecord;

use super::{brief, five_minutes, record};
use crate::support::naive::{Window, totals, traffic};
use crate::support::*;

fn line(phone: &str, up_bytes: &str) -> String {
    format!(r#"{{"ts":{},"phone":{phone},"up_bytes":{up_bytes},"down_bytes":0}}"#, at("10:00:10"))
}

#[test]
fn a_replay_gives_exact_rows_and_no_corrections_on_any_number_of_threads() {
    let records = traffic(1, 100_000, 5000, at("10:00:00")..at("10:20:00"));
    for threads in ["1", "3"] {
        let job = Job::new(5).with("checkpoint.every = '100ms'");
        job.produce(&records);
        job.start(&["--until-end", "--threads", threads]).wait().succeeds();
        let rows = job.finish_and_check(&records);
        assert_eq!(brief(&rows, "correction"), []);
        assert_eq!(job.committed(), 100_000, "what a lag tool sees");
    }
}

#[test]
fn the_top_list_is_global_and_not_merged_from_each_partitions_leaders() {
    let job = Job::new(2).with("[[window]]\nsize = '1m'\ntop = 1");
    job.produce_to(0, &[record("A", "10:00:10", 10), record("C", "10:00:10", 6)]);
    job.produce_to(1, &[record("B", "10:00:10", 9), record("C", "10:00:10", 6)]);
    job.finish();
    let top = job.rows_of("top")[0].top();
    assert_eq!(top.iter().map(|(who, usage)| (who.as_str(), usage.total())).collect::<Vec<_>>(), [("C", 12)]);
}

#[test]
fn sums_stay_exact_past_32_and_53_bits_and_minus_one_is_rejected() {
    let job = Job::new(1);
    let good = [("A", 2_000_000_000), ("A", 2_000_000_000), ("B", 9_007_199_254_740_993)];
    let good = good.map(|(who, bytes)| record(who, "10:00:10", bytes));
    job.produce(&good);
    job.produce(&[record("C", "10:00:10", u64::MAX)]);
    job.finish_and_check(&good);
    assert_eq!(job.rejects().len(), 1);
}

#[test]
fn a_bad_record_is_rejected_once_with_its_place_and_reason() {
    let job = Job::new(1);
    let good = [record("A", "10:00:10", 100), record("A", "10:00:10", 50)];
    let nobody = r#"{"ts":1714989610,"up_bytes":1,"down_bytes":1}"#.to_owned();
    let bad = [Some("{bad".to_owned()), None, Some(line(r#""A""#, "-5")), Some(nobody)];
    let writer = job.kafka.writer(&[]);
    writer.send(&job.input, 0, good[0].json());
    for value in &bad {
        writer.send_record(BaseRecord { payload: value.as_deref().map(str::as_bytes), ..BaseRecord::to(&job.input) });
    }
    writer.send(&job.input, 0, good[1].json());
    writer.flush();

    job.catch_up();
    job.finish_and_check(&good);
    let mut rejects = job.rejects();
    rejects.sort_by_key(|reject| reject.headers["flowtally.offset"].clone());
    assert_eq!(rejects.len(), 4);
    for ((reject, value), offset) in rejects.iter().zip(bad).zip(1..) {
        assert_eq!(reject.value, value.map(String::into_bytes));
        assert_eq!(reject.headers["flowtally.topic"], job.input);
        assert_eq!(reject.headers["flowtally.partition"], "0");
        assert_eq!(reject.headers["flowtally.offset"], offset.to_string());
        assert!(!reject.headers["flowtally.reason"].is_empty() && !reject.headers["flowtally.message"].is_empty());
    }
}

#[test]
fn a_number_or_a_subscriber_means_the_same_in_any_json_spelling() {
    let job = Job::new(2);
    let lines = [
        line("13700000001", r#""120""#),
        line(r#""13700000001""#, "120.0"),
        line(r#""\u0031""#, "1.2e2"),
        line(r#""1""#, "120"),
        line(r#""1""#, "1.5"),
    ];
    job.kafka.produce(&job.input, lines);
    job.finish_and_check(&["13700000001", "13700000001", "1", "1"].map(|who| record(who, "10:00:10", 120)));
    assert_eq!(job.rejects().iter().map(Message::text).collect::<Vec<_>>(), [line(r#""1""#, "1.5")]);
}

#[test]
fn ties_go_by_subscriber_and_none_is_dropped() {
    let job = Job::new(2).with("[[window]]\nsize = '1m'\ntop = 2");
    let records = [("D", 5), ("B", 5), ("Z", 9), ("C", 5), ("A", 1)].map(|(who, bytes)| record(who, "10:00:10", bytes));
    job.produce(&records);
    job.finish();
    Window { top: 2, ..Window::DEFAULT }.check(&job.rows(), &records);
    assert_eq!(job.call(&["totals", "--fields", "subscriber"]).succeeds().stdout, "Z\nB\nC\nD\nA\n");
}

#[test]
fn each_text_layout_is_read_and_a_record_without_a_time_takes_kafkas() {
    for layout in ["access-log", "phone-data", "counters", "simple"] {
        let job = Job::new(2).with(&format!("input.layout = '{layout}'"));
        let mut records = five_minutes(500);
        let writer = job.kafka.writer(&[]);
        for (n, Record { subscriber, time, usage }) in records.iter_mut().enumerate() {
            let packets = format!("{}\t{}", usage.up_packets, usage.down_packets);
            let bytes = format!("{}\t{}", usage.up_bytes, usage.down_bytes);
            let ragged = ["192.0.2.1", "192.0.2.1\texample.com"][n % 2];
            let (line, stamp) = match layout {
                "access-log" => (format!("{time}\t{subscriber}\t{ragged}\t{packets}\t{bytes}\t200"), now()),
                "phone-data" => (format!("{n}\t{subscriber}\t{ragged}\t{bytes}\t200"), *time),
                "counters" => (format!("{subscriber}\t{packets}\t{bytes}"), *time),
                _ => (format!("{subscriber} {} {}", usage.up_bytes, usage.down_bytes), *time),
            };
            if matches!(layout, "phone-data" | "simple") {
                (usage.up_packets, usage.down_packets) = (0, 0);
            }
            writer.send_record(BaseRecord::to(&job.input).payload(line.as_bytes()).timestamp(stamp));
        }
        // Retention goes by the newest timestamp, and would delete a partition that has only old ones.
        (0..2).for_each(|partition| writer.send(&job.input, partition, "not a record"));
        writer.flush();
        job.finish_and_check(&records);
    }
}

#[test]
fn a_sent_log_with_a_bom_and_crlf_is_counted_whole() {
    let job = Job::new(3).with("input.layout = 'access-log'");
    let records: Vec<_> = (0..22).map(|n| record(&format!("137000000{:02}", n % 21), "10:00:10", 100 + n)).collect();
    let line =
        |r: &Record| format!("{} \t{}\tmac\tip\t\t\t0\t0\t{}\t0\t200\r\n", r.time, r.subscriber, r.usage.up_bytes);
    let text: String = records.iter().map(line).collect();
    std::fs::write(job.folder.path().join("access.dat"), format!("\u{feff}{text}")).unwrap();
    job.call(&["send", "access.dat"]).succeeds();
    job.finish_and_check(&records);
}

#[test]
fn every_compression_is_read() {
    let job = Job::new(2);
    let records = five_minutes(5000);
    for (codec, part) in ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().zip(records.chunks(1000)) {
        let writer = job.kafka.writer(&[("compression.type", codec), ("linger.ms", "50")]);
        (0..).zip(part).for_each(|(n, record)| writer.send(&job.input, n % 2, record.json()));
        writer.flush();
    }
    job.finish_and_check(&records);
}

#[test]
fn several_topics_add_up() {
    let job = Job::new(3);
    let second = unique("second");
    job.kafka.create_topic(&second, 2, &[]);
    job.configure(&format!("input.topics = ['{}', '{second}']", job.input));
    let (ours, theirs) = (five_minutes(3000), five_minutes(2000));
    job.produce(&ours);
    job.kafka.produce(&second, theirs.iter().map(Record::json));
    job.finish_and_check(&[ours, theirs].concat());
}

#[test]
fn of_a_message_with_several_lines_only_the_bad_one_is_rejected() {
    let job = Job::new(1);
    let good = [record("A", "10:00:10", 1), record("B", "10:00:10", 2)];
    job.kafka.produce(&job.input, [format!("{}\n{{bad\n{}\n", good[0].json(), good[1].json())]);
    job.finish_and_check(&good);
    let rejects = job.rejects();
    assert_eq!(rejects.iter().map(Message::text).collect::<Vec<_>>(), ["{bad"]);
    assert_eq!(rejects[0].headers["flowtally.line"], "2");
}

#[test]
fn a_subscribers_rows_go_to_the_partition_that_java_would_choose() {
    let job = Job::new(1);
    job.kafka.create_topic(&job.topic("results"), 10, &[]);
    // From the test vectors of Kafka's own murmur2: the hashes are -973932308, -790332482 and 479470107.
    let expected = [("21", 0), ("foobar", 6), ("abc", 7)];
    job.produce(&expected.map(|(who, _)| record(who, "10:00:10", 1)));
    job.finish();
    let messages = job.kafka.read(&job.topic("results"));
    for (who, partition) in expected {
        let row = messages.iter().find(|message| message.key.as_deref() == Some(who.as_bytes())).unwrap();
        assert_eq!(row.partition, partition, "{who}");
    }
}

#[test]
fn flags_alone_are_enough_to_run() {
    let job = Job::new(1);
    let records = five_minutes(100);
    job.produce(&records);
    let flags = ["run", "-b", &job.kafka.brokers, "-t", &job.input, "--name", &job.name, "--until-end"];
    let finished = Service::start(flowtally().args(flags)).wait().succeeds();
    assert_eq!(job.totals(), totals(&records));
    assert_eq!(finished.stdout, "");
    assert!(records.iter().all(|record| !finished.stderr.contains(&record.subscriber)), "a subscriber is in the log");
}
