//! Stored state that format version 1 wrote must open whole, and a newer version must be refused.

use std::fs;

use crate::audit::{RADIUS, report};
use crate::state::{LASTING, export, plant, rewrite};
use crate::support::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1");
const USERS: usize = 8;

fn job() -> Job {
    Job::new(2).with(&format!(
        "shares = 2\n{RADIUS}input.dedup = {{ by = [], within = '1h' }}
        groups.low = ['user0', 'user1']
        alert = [{{ name = 'heavy', window = 'day', above = '500 B' }}]
        window = [{{ size = '1m' }}, {{ name = 'hop', size = '10m', every = '5m' }}, {{ name = 'day', size = 'day', timezone = 'Europe/Berlin' }}]"
    ))
}

/// Every user's session reports these ages and counters.
fn produce(job: &Job, readings: &[(i64, u64)]) {
    let of = |&(age, up): &(i64, u64)| (0..USERS).map(move |user| report(&format!("user{user}"), age, up));
    job.kafka.produce(&job.input, readings.iter().flat_map(of));
}

/// A share's state log, stored as records that each follow their 32-bit length.
fn log(share: i32) -> Vec<Vec<u8>> {
    let (file, mut records) = (fs::read(format!("{FIXTURES}/state-{share}.bin")).unwrap(), Vec::new());
    let mut rest = &file[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let record;
        (record, rest) = after.split_at(u32::from_le_bytes(*length) as usize);
        records.push(record.to_vec());
    }
    records
}

/// Its config names the input topic that the checkpoint counts, which is not on the broker.
fn planted(edit: impl Fn(&mut Vec<u8>)) -> Job {
    let job = job();
    let config = fs::read_to_string(job.config_path()).unwrap();
    fs::write(job.config_path(), config.replace(&job.input, "job-6bcc96d3-0-in")).unwrap();
    job.kafka.create_topic(&job.topic("exchange"), 2, &LASTING);
    for share in 0..2 {
        let mut records = log(share);
        rewrite(&mut records, &edit);
        plant(&job, share, 2, &records);
    }
    job
}

#[track_caller]
fn assert_each_user_has(job: &Job, flags: &[&str], bytes: u64) {
    let found = job.call(&[&["totals", "--fields", "subscriber,up_bytes"], flags].concat()).succeeds().stdout;
    assert_eq!(found, String::from_iter((0..USERS).map(|user| format!("user{user}\t{bytes}\n"))), "{flags:?}");
}

/// The sums, the open and the closed windows, the sessions, the remembered ids and the fired alerts are all there.
fn assert_goes_on_from(file: &str) {
    let job = job();
    job.call(&["state", "import", file, "--start", "earliest"]).succeeds();
    assert_each_user_has(&job, &[], 900);
    produce(&job, &[(130, 900), (140, 1000)]);
    job.finish();
    let rows = job.rows();
    let sums = |window: &str, kind: &str| {
        let rows = rows.iter().filter(|row| row.window == window && row.kind == kind && row.subscriber == "user5");
        rows.map(|row| (row.usage.up_bytes, row.usage.records)).collect::<Vec<_>>()
    };
    assert_eq!((sums("1m", "usage"), sums("hop", "usage")), (vec![(300, 2)], vec![(1000, 4); 2]));
    assert_eq!((sums("day", "usage"), sums("day", "alert")), (vec![(1000, 4)], vec![]));
    assert_each_user_has(&job, &[], 1000);
}

#[test]
fn a_checkpoint_of_version_1_opens_whole() {
    let job = planted(|_| {});
    assert_each_user_has(&job, &[], 900);
    assert_each_user_has(&job, &["--window", "1m"], 200);
    assert_each_user_has(&job, &["--window", "day"], 900);
    assert_goes_on_from(&export(&job));
}

#[test]
fn an_export_of_version_1_opens_whole() {
    assert_goes_on_from(&format!("{FIXTURES}/export.bin"));
}

#[test]
fn a_newer_version_is_refused() {
    let job = planted(|record| record[4] = 3);
    let says = ["newer flowtally", "format version 3"];
    job.call(&["totals"]).exits(1).says(&says);
    job.start(&["--until-end", "-t", &job.input]).wait().exits(1).says(&says);
    let mut file = fs::read(format!("{FIXTURES}/export.bin")).unwrap();
    file[4] = 3;
    fs::write(job.folder.path().join("newer.bin"), file).unwrap();
    job.call(&["state", "import", "newer.bin"]).exits(1).says(&says);
}
