//! `flowtally state export` and `state import`: nothing is lost or repeated, and what is refused changes nothing.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::audit::{RADIUS, audit, report};
use crate::support::naive::{Window, assert_same, totals, traffic};
use crate::support::*;
use crate::totals::bill;

pub const LASTING: [(&str, &str); 2] = [("retention.ms", "-1"), ("retention.bytes", "-1")];

/// Puts records into one of `shares` partitions of the job's state topic.
pub fn plant(job: &Job, share: i32, shares: i32, records: &[Vec<u8>]) {
    if share == 0 {
        job.kafka.create_topic(&job.topic("state"), shares, &LASTING);
    }
    let writer = job.kafka.writer(&[]);
    records.iter().for_each(|record| writer.send(&job.topic("state"), share, record));
    writer.flush();
}

fn is_seal(record: &[u8]) -> bool {
    record[5] == 2
}

/// Edits a state log's records, and seals each commit anew.
pub fn rewrite(records: &mut [Vec<u8>], edit: impl Fn(&mut Vec<u8>)) {
    for commit in records.split_inclusive_mut(|record| is_seal(record)) {
        let (seal, records) = commit.split_last_mut().unwrap();
        records.iter_mut().for_each(&edit);
        seal[18..].copy_from_slice(&crc32fast::hash(&records.concat()).to_le_bytes());
    }
}

pub fn export(job: &Job) -> String {
    job.call(&["state", "export", "state.bin"]).succeeds();
    job.folder.path().join("state.bin").to_str().unwrap().to_owned()
}

/// A new name for the same input.
fn successor(old: &Job, config: &str) -> Job {
    let mut new = Job::new(1);
    new.input = old.input.clone();
    new.with(config)
}

#[test]
fn the_number_of_shares_changes_with_every_row_and_alert_coming_once() {
    const WINDOWS: &str =
        "alert = [{ name = 'any', window = '1h', above = '1 B' }]\nwindow = [{ size = '1m' }, { size = '1h' }]";
    let records = traffic(1, 4000, 300, at("10:00:00")..at("10:08:00"));
    let mut job = Job::new(3).with(&format!("shares = 2\n{WINDOWS}"));
    let (mut rows, mut all) = (Vec::new(), Vec::new());
    for (records, shares) in records.chunks(1000).zip([5, 1, 3, 2]) {
        let late = [Record::new("late", at("10:00:01"), 7)];
        job.produce(&[records, &late].concat());
        all.extend([records, &late].concat());
        job.catch_up();
        let file = export(&job);
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
        rows.extend(job.rows());
        let new = successor(&job, &format!("shares = {shares}\n{WINDOWS}"));
        new.call(&["state", "import", &file]).succeeds();
        assert_same("totals", &new.totals(), &totals(&all));
        job = new;
    }
    job.finish();
    rows.extend(job.rows());
    Window::DEFAULT.check(&rows, &all);
    Window::tumbling("1h", HOUR).check(&rows, &all);
    assert_eq!(rows.iter().filter(|row| row.kind == "alert").count(), totals(&all).len());
    audit(&job, 0, &["before the import", "running sums of", "read 4004 ="]);
    bill(&job, "10:00:00").exits(1).says(&["before the import"]);
}

#[test]
fn another_topic_needs_an_explicit_start_and_sessions_go_on_in_it() {
    let old = Job::new(2).with(RADIUS);
    old.kafka.produce(&old.input, [report("A", 0, 0), report("A", 30, 700)]);
    old.catch_up();
    let file = export(&old);
    for (start, up_bytes) in [("earliest", 1050), ("latest", 1000)] {
        let new = Job::new(1).with(&format!("shares = 2\n{RADIUS}"));
        new.kafka.produce(&new.input, [report("B", 0, 0), report("B", 10, 50)]);
        new.call(&["state", "import", &file]).exits(1).says(&["id differs", "--start"]);
        assert!(!new.kafka.topics().contains(&new.topic("state")));
        new.call(&["state", "import", &file, "--start", start]).succeeds();
        new.kafka.produce(&new.input, [report("A", 50, 1000)]);
        new.finish();
        assert_eq!(new.totals().values().map(|usage| usage.up_bytes).sum::<u64>(), up_bytes);
        audit(&new, 0, &["no difference"]);
    }
}

#[test]
fn a_cut_altered_or_newer_file_is_refused_and_changes_nothing() {
    let old = Job::new(1);
    old.produce(&traffic(1, 100, 20, at("10:00:00")..at("10:02:00")));
    old.catch_up();
    let (whole, new) = (fs::read(export(&old)).unwrap(), successor(&old, ""));
    let flipped = |at: usize, bits: u8| [&whole[..at], &[whole[at] ^ bits], &whole[at + 1..]].concat();
    let files = [
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (whole[..4].to_vec(), "cut short"),
        ([&whole[..], b"\n"].concat(), "altered"),
        (flipped(whole.len() / 2, 1), "altered"),
        (flipped(4, 1), "format version 3"),
        (Vec::new(), "not a flowtally export"),
    ];
    for (bytes, phrase) in files {
        fs::write(new.folder.path().join("bad.bin"), bytes).unwrap();
        new.call(&["state", "import", "bad.bin"]).exits(1).says(&["bad.bin", phrase]);
    }
    assert!(!new.kafka.topics().iter().any(|topic| topic.starts_with(&new.topic(""))));
}

#[test]
fn a_running_service_a_used_name_and_a_used_output_topic_are_refused() {
    let job = Job::new(1);
    job.produce(&[Record::new("A", at("10:00:10"), 100)]);
    job.finish();
    let file = export(&job);
    let before = fs::read(&file).unwrap();
    let service = job.start(&[]);
    service.wait_ready();
    job.call(&["state", "export", &file]).exits(1).says(&["is running"]);
    assert_eq!(fs::read(&file).unwrap(), before);
    assert_eq!(fs::read_dir(job.folder.path()).unwrap().count(), 2, "the config and the export");
    job.call(&["state", "import", &file]).exits(1).says(&["already holds a checkpoint", "new `name`"]);
    assert!(!service.stop().stderr.contains("Going on from the last checkpoint"));

    let new = successor(&job, &format!("output.topic = '{}'", job.topic("results")));
    new.call(&["state", "import", &file]).exits(1).says(&["is not empty"]);
    job.call(&["state", "export", "no/such/folder"]).exits(1).says(&["cannot write no/such/folder"]);
}

#[test]
fn an_import_that_broke_off_is_refused_by_run_and_can_be_repeated() {
    let old = Job::new(1);
    let records = traffic(1, 500, 100, at("10:00:00")..at("10:02:00"));
    old.produce(&records);
    old.catch_up();
    let (file, whole, half) = (export(&old), successor(&old, "shares = 2"), successor(&old, "shares = 2"));
    whole.call(&["state", "import", &file]).succeeds();
    let log = whole.kafka.read(&whole.topic("state"));
    for share in 0..2 {
        let log: Vec<_> = log.iter().filter(|it| it.partition == share).map(|it| it.value.clone().unwrap()).collect();
        let commits: Vec<_> = log.split_inclusive(|record| is_seal(record)).collect();
        // Share 0 has its buckets, and share 1 only the mark that an import has begun.
        plant(&half, share, 2, &commits[..2 - share as usize].concat());
    }
    half.kafka.create_topic(&half.topic("exchange"), 2, &LASTING);
    half.start(&["--until-end"]).wait().exits(1).says(&["import", "again"]);
    half.call(&["totals"]).exits(1).says(&["import", "again"]);
    half.call(&["state", "import", &file]).succeeds();
    half.produce(&records);
    half.catch_up();
    assert_same("totals", &half.totals(), &totals(&[&records[..], &records].concat()));
}
