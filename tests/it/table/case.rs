//! `[input] case`.

use super::{TABLE, totals, write};
use crate::support::*;

const LOWER: &str = "input.case = 'lower'\n";

fn spellings() -> [Record; 3] {
    [("Émile", 1), ("ÉMILE", 20), ("bob", 300)].map(|(name, bytes)| Record::new(name, at("10:00:00"), bytes))
}

#[test]
fn all_spellings_share_a_bill_and_a_quota_and_find_it() {
    let alert = "alert = [{ name = 'quota', above = '100%' }]\ngroups = { french = 'É' }";
    let job = Job::new(2).with(&format!("{TABLE}{LOWER}{alert}"));
    write(&job, "subscriber,quota\néMILE,21\n");
    job.produce(&spellings());
    job.finish();
    assert_eq!(totals(&job), "bob 300, émile 21");
    assert_eq!(job.rows_of("alert")[0].subscriber, "émile");
    assert!(job.rows_of("group").iter().any(|row| row.json["group"] == "french" && row.json["total_bytes"] == 21));
    assert_eq!(job.call(&["totals", "Émile", "--fields", "total_bytes"]).succeeds().stdout, "21\n");
    assert_eq!(job.call(&["explain", "ÉMILE"]).succeeds().stdout.lines().count(), 2);
    let service = job.start(&[]);
    service.wait_ready();
    assert_eq!(service.json("/api/v1/subscribers/BOB")["total"]["total_bytes"], 300);
}

#[test]
fn a_session_and_a_copy_are_recognised_in_another_spelling() {
    let sum = |config: &str, lines: &str| {
        let job = Job::new(1).with(&format!("{LOWER}{config}"));
        std::fs::write(job.folder.path().join("in.json"), lines).unwrap();
        job.call(&["sum", "in.json", "--fields", "subscriber,up_bytes"]).succeeds().stdout
    };
    let report = |(user, status, age, up): (&str, &str, i64, u64)| {
        let time = at("10:00:00") / 1000 + age;
        format!(
            "{{\"User-Name\":\"{user}\",\"Acct-Status-Type\":\"{status}\",\"Acct-Session-Id\":\"s\",\
             \"Event-Timestamp\":{time},\"Acct-Session-Time\":{age},\"Acct-Input-Octets\":{up},\"Acct-Output-Octets\":0}}\n"
        )
    };
    let reports = [("mara", "Start", 0, 0), ("mara", "Interim-Update", 60, 70), ("Mara", "Stop", 90, 100)].map(report);
    assert_eq!(sum("input.layout = 'freeradius'\ninput.timezone = 'UTC'", &reports.concat()), "mara\t100\n");
    let copy = |name| format!("{{\"phone\":\"{name}\",\"id\":7,\"up_bytes\":5,\"down_bytes\":0}}\n");
    assert_eq!(sum("input.dedup.by = ['id']", &["Mara", "MARA"].map(copy).concat()), "mara\t5\n");
}

#[test]
fn check_and_sum_point_to_the_setting_when_names_differ_only_in_case() {
    let job = Job::new(1);
    job.produce(&spellings());
    let found = job.call(&["check"]).succeeds().stdout;
    assert!(found.contains("\"ÉMILE\" and \"Émile\"") && found.contains("case = \"lower\""), "{found}");
    let sum = |lines: &str| {
        std::fs::write(job.folder.path().join("in.txt"), lines).unwrap();
        job.call(&["sum", "in.txt", "--layout", "simple"]).succeeds()
    };
    sum("mara 1 2\nMara 1 2\n").says(&["\"Mara\" and \"mara\"", "case = \"lower\""]);
    assert!(!sum("Mara 1 2\nBob 1 2\n137 1 2\n").stderr.contains("case"));
    job.configure(LOWER);
    assert!(!sum("mara 1 2\nMara 1 2\n").stderr.contains("case"));
    assert!(!job.call(&["check"]).succeeds().stdout.contains("case"));
}
