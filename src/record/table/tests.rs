//! Tables as people save them, and whom they give a record to.

use crate::record::tests::{MARCH, brief, file, mapping};
use crate::record::{Millis, Subscriber, SubscriberTable, TableError};

const DAY: Millis = 86_400_000;

/// The start of 1 March in the tables' zone.
const FIRST: Millis = MARCH - 8 * 3_600_000;

fn table(text: impl AsRef<[u8]>) -> Result<SubscriberTable, TableError> {
    mapping("timezone = 'Asia/Shanghai'").parse_table(text.as_ref())
}

fn terms(table: &SubscriberTable, time: Millis) -> (Option<&str>, Option<u64>) {
    let terms = table.terms(&Subscriber::new("A"), time);
    (terms.plan, terms.quota)
}

/// The owners of `ip` at the first and last moment of 1, 2, 3 and 4 March, where those agree.
fn owners_by_day(rows: &[&str]) -> String {
    let by_day = |rows: Vec<&str>, offset: Millis| {
        let lines = [0, 1, 2, 3].map(|day| format!("{} 10.0.0.1 1", FIRST + day * DAY + offset)).join("\n");
        let rows = format!("match,subscriber,from,until\n{}", rows.join("\n").replace("ip,", "10.0.0.1,"));
        owners("columns = 'time subscriber up_bytes'", &rows, &lines).replace(" 1 0", "").replace("10.0.0.1", "-")
    };
    let found = by_day(rows.to_vec(), 0);
    assert_eq!(by_day(rows.iter().rev().copied().collect(), DAY - 1), found, "the order of {rows:?} matters");
    found
}

fn owners(input: &str, rows: &str, lines: &str) -> String {
    brief(&file(&mapping(input).with_table(table(rows).unwrap().into()), lines))
}

#[test]
fn the_longest_match_wins_and_the_rest_keep_their_keys() {
    let rows = "match,subscriber\n100.64.0.0/24,pool\n100.64.0.7,A\n2001:db8:0:700::/56,A\n007,B";
    let keys = "100.64.0.7 1 0\n100.64.0.8 2 0\n2001:db8:0:701::/64 3 0\n2001:db8::/32 4 0\n007 5 0\n7 6 0";
    assert_eq!(owners("layout = 'simple'", rows, keys), "A 1 0, pool 2 0, A 3 0, 2001:db8::/32 4 0, B 5 0, 7 6 0");
    let flows = "columns = 'src dst bytes'\nflows.networks = ['100.64.0.0/10', '2001:db8::/32']";
    let lines = "100.64.0.7 2001:db8:0:7ff::1 1\n192.0.2.1 2001:db8::1 2";
    assert_eq!(owners(flows, rows, lines), "A 1 1, 2001:db8::/64 0 2");
}

#[test]
fn phone_numbers_that_a_data_frame_wrote_as_floats_match_as_they_do_in_records() {
    let rows = "match,subscriber\n13700000001.0,13800000002.0\n7.0,A";
    let lines = "13700000001 1 0\n13700000001.0 2 0\n7.0 3 0";
    assert_eq!(owners("layout = 'simple'", rows, lines), "13800000002 1 0, 13800000002 2 0, A 3 0");
}

#[test]
fn a_late_record_belongs_to_the_owner_at_its_time() {
    let rows = "match,subscriber,from\n100.64.0.7,B,2026-03-01 08:00\n100.64.0.7,A,2026-02-01\n100.64.0.0/10,pool,";
    let lines = [MARCH, MARCH - 1, 1_000_000_000_000].map(|time| format!("{time} 100.64.0.7 1")).join("\n");
    assert_eq!(owners("columns = 'time subscriber up_bytes'", rows, &lines), "B 1 0, A 1 0, pool 1 0");
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = table("match,subscriber,plan,quota\n007,A,basic,1500000000\n008,A,,\n").unwrap();
    let utf16: Vec<u8> = "\u{feff}match\tsubscriber\tplan\tquota\r\n008\tA\r\n007\tA\tbasic\t1.5 GB"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        &b"\xef\xbb\xbfCustomers;;;\r\n;;;\r\nQuota; Plan ;SUBSCRIBER;Match;Note\r\n1,5 GB;basic;A;007;\"\xe9\r\nx\"\r\n;;;\r\n;;A;008"[..],
        b"match,subscriber,plan,Quota (MB)\r=\"007\", \"A\",basic,1500\r008,A,Basic,,,\r008,A",
        b"match,subscriber,plan,quota\n007,A\n008,A\n,A,basic,\"1,500,000,000\"",
        &utf16,
    ] {
        let saved = table(saved).unwrap();
        assert_eq!(saved.fingerprint(), clean.fingerprint());
        assert_eq!(terms(&saved, MARCH), (Some("basic"), Some(1_500_000_000)));
    }
    assert_ne!(table("match,subscriber\n007,A\n008,B").unwrap().fingerprint(), clean.fingerprint());
}

#[test]
fn a_doubtful_row_refuses_the_file_and_names_its_line() {
    for (row, cause) in [
        ("007,B", "another subscriber"),
        ("008,A,,2 GB", "another plan or quota"),
        ("008,B\tC", "control character"),
        ("008,", "`subscriber` is empty"),
        (",B", "`match` is empty"),
        ("100.64.0.256,B", "not a valid address"),
        ("4.47701E+11,B", "rounded"),
        ("008,B,,\"1,500 MB\"", "thousands"),
        ("008,B,,lots", "not a size"),
        ("008,B,,,01/03/2026", "`from`"),
        ("008,B,,,46082", "`from`"),
        ("008,Doe, J,,,,x", "more columns"),
        ("008,B,,,,\"open\n009,C,,,,", "not closed"),
    ] {
        let error =
            table(format!("Title\r\nmatch,subscriber,plan,quota,from,note\r\n007,A,,1 GB\r\n\r\n{row}")).unwrap_err();
        assert!(error.line == 5 && error.message.contains(cause), "{row}: {error}");
    }
    assert!(table("").unwrap_err().message.contains("no header"));
}

#[test]
fn a_lease_ends_at_its_until_or_where_the_next_begins() {
    for (rows, expected) in [
        (&["ip,A,2026-03-02,2026-03-04"][..], "-, A, A, -"),
        (&["ip,A,,2026-03-02", "10.0.0.0/8,pool"], "A, pool, pool, pool"),
        (&["ip,A,,2026-03-03", "ip,B,2026-03-03,9999-12-31"], "A, A, B, B"),
        (&["ip,A,,2026-03-03", "ip,B,2026-03-02,NULL"], "A, B, B, B"),
        (&["ip,A,,2026-03-03", "ip,A,2026-03-02,2026-03-04"], "A, A, A, -"),
        (&["ip,A", "ip,B,2026-03-02,2026-03-03"], "A, B, -, -"),
        (&["ip,A", "ip,,2026-03-02", "ip,B,2026-03-04"], "A, -, -, B"),
        (&["ip,A", "ip,,2026-03-02", "ip,B,2026-03-02"], "A, B, B, B"),
    ] {
        assert_eq!(owners_by_day(rows), expected, "{rows:?}");
    }
}

#[test]
fn a_doubtful_lease_refuses_the_file() {
    for (row, cause) in [
        ("8,B,2026-03-02,2026-03-02", "not after `from`"),
        ("8,B,,03/04/2026", "`until` is not a time"),
        ("7,A,2026-03-02,2026-03-09", "another `until`"),
        ("7,B,2026-03-03,2026-03-04", "one inside the other"),
        ("7,B,2026-03-01,2026-03-09", "one inside the other"),
        (",A,,2026-03-09,5 GB", "`until` ends a `match`"),
        ("7,,2026-03-09,,5 GB", "`subscriber` is empty"),
        ("7,,,2026-03-09", "`subscriber` is empty"),
    ] {
        let error = table(format!("match,subscriber,from,until,quota\n7,A,2026-03-02,2026-03-05\n{row}")).unwrap_err();
        assert!(error.line == 3 && error.message.contains(cause), "{row}: {error}");
    }
}

#[test]
fn the_fingerprint_follows_the_ends_of_leases() {
    let of = |rows| table(format!("match,subscriber,from,until\n{rows}")).unwrap().fingerprint();
    assert_ne!(of("7,A"), of("7,A,,2026-03-01"));
    assert_ne!(of("7,A"), of("7,A\n7,,2026-03-01"));
}

#[test]
fn plan_and_quota_each_hold_from_their_own_row() {
    let rows = ["A,,unlimited,2026-03-04", "A,gold,,2026-03-03", "A,,20,2026-03-02", "A,basic,,", "A,gold,,2026-03-09"];
    let table = table(format!("subscriber,plan,quota,from\n{}\nB", rows.join("\n"))).unwrap();
    let expected = [(Some("basic"), None), (Some("basic"), Some(20)), (Some("gold"), Some(20)), (Some("gold"), None)];
    for offset in [0, DAY - 1] {
        assert_eq!([0, 1, 2, 3].map(|day| terms(&table, FIRST + day * DAY + offset)), expected);
    }
    assert_eq!(table.changes(), [1, 2, 3].map(|day| (FIRST + day * DAY, Subscriber::new("A"))));
    let second = table.terms(&Subscriber::new("A"), FIRST + DAY + 5);
    assert_eq!((second.from, second.until), (FIRST + DAY, FIRST + 2 * DAY));
    assert!(!table.has_dates(), "no owner depends on the time");
}

#[test]
fn a_quota_may_have_an_exponent() {
    for (header, cell) in
        [("quota", "5.0E+10"), ("quota", "5E+10"), ("quota", "5,00E+10"), ("quota", "5e10"), ("Quota (kB)", "5E+07")]
    {
        let table = table(format!("subscriber;{header}\nA;{cell}")).unwrap();
        assert_eq!(terms(&table, MARCH).1, Some(50_000_000_000), "{cell}");
    }
}

#[test]
fn a_totals_row_is_passed_over_and_a_subscriber_called_total_is_not() {
    for total in ["Total,,,3 GB", "TOTAL:,,2,\"3,000\"", ",Grand Total", "合计"] {
        let rows = format!("match,subscriber,plan,quota\n1,total,,1 GB\nsum,A,,2 GB\n{total}\n");
        assert_eq!(table(&rows).unwrap().rows(), 2, "{total}");
        assert_eq!(owners("layout = 'simple'", &rows, "1 1 0\nsum 2 0"), "total 1 0, A 2 0");
    }
    assert!(table("match,subscriber,quota\ntotal,A,lots").is_err());
    assert!(table("match,subscriber,quota\n,Total Gym,lots").is_err());
    assert_eq!(terms(&table("subscriber,quota\nA,5\nTotal,5").unwrap(), MARCH).1, Some(5));
}

#[test]
fn a_missing_column_is_named() {
    for (header, column) in [
        ("match,customer,quota", "`subscriber`"),
        ("match;plan", "`subscriber`"),
        ("ip,subscriber,quota", "`match`"),
        ("subscriber", "`match`"),
    ] {
        let error = table(format!("Quota by subscriber and plan\n{header}\n1,2")).unwrap_err();
        assert!(error.line == 2 && error.message.contains(&format!("no column {column}")), "{header}: {error}");
    }
}
