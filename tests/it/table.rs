//! The subscriber table in the service, on real Kafka: how its file is taken up, and whose terms hold when.

mod case;
mod file;
mod terms;

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::support::*;

const TABLE: &str = "subscribers.file = 'subscribers.csv'\n";

fn write(job: &Job, rows: &str) {
    fs::write(job.folder.path().join("subscribers.csv"), rows).unwrap();
}

/// Makes it look as if the table had been written this long ago.
fn age(job: &Job, seconds: u64) {
    let file = File::options().write(true).open(job.folder.path().join("subscribers.csv")).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(seconds)).unwrap();
}

/// Each subscriber with their bytes.
fn totals(job: &Job) -> String {
    let totals = job.totals().into_iter().map(|(who, usage)| format!("{who} {}", usage.up_bytes + usage.down_bytes));
    totals.collect::<Vec<_>>().join(", ")
}
