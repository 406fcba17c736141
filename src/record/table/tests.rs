//! Tables as people save them, and whom they give a record to.

use crate::record::tests::{MARCH, brief, file, mapping};
use crate::record::{Subscriber, SubscriberTable, TableError};

fn table(text: impl AsRef<[u8]>) -> Result<SubscriberTable, TableError> {
    mapping("timezone = 'Asia/Shanghai'").parse_table(text.as_ref())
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
        assert_eq!(saved.terms(&Subscriber::new("A")), (Some("basic"), Some(1_500_000_000)));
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
