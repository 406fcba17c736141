//! The text layouts and header rows.

use super::*;

#[test]
fn an_access_log_reads_the_same_with_any_separator() {
    let cells =
        ["1772323200000 ", "0071", "02-00-00-00-00-01:WLAN", "192.0.2.1", "", "", "3", "4", "700", "9000", "200"];
    let usage = Usage { up_bytes: 700, down_bytes: 9000, up_packets: 3, down_packets: 4, records: 1 };
    let expected = [Record { time: MARCH, subscriber: Subscriber::new("0071"), usage, future_dated: false }];
    let log = mapping("layout = 'access-log'");
    for separator in ["\t", " \t ", " ", "   ", ",", ", ", ";", "|"] {
        let plain = cells.join(separator);
        assert_eq!(message(&log, &plain).records, expected, "{plain}");
        assert_eq!(message(&log, format!("\u{feff}{plain}{separator}{separator}\r\n")).records, expected, "{plain}");
    }
    for separator in ["\t", ",", ";"] {
        let quoted = cells.map(|cell| format!("\"{cell}\"")).join(separator);
        assert_eq!(message(&log, &quoted).records, expected, "{quoted}");
        assert_eq!(message(&log, format!("{quoted}{separator}\"\"")).records, expected, "{quoted}");
    }
    assert_eq!(message(&log, "2026-03-01 00:00:00 0071 a,b 3 4 700 9000 200").records, expected);
}

#[test]
fn an_empty_column_never_shifts_another() {
    check(
        &mapping("layout = 'phone-data'"),
        &[
            ("1\tA\t192.0.2.1\t\t\t5\t6\t200", "A 5 6"),
            ("1\tA\t192.0.2.1\t7\t\t6\t200", "missing_field"),
            ("1\t\t192.0.2.1\thost\t5\t6\t200", "missing_field"),
            ("1,A,192.0.2.1,7,5,,200", "missing_field"),
            ("1\tA\t192.0.2.1\thost\t5\t6\t", "bad_counter"),
            ("1 A 192.0.2.1 host  6 200", "bad_counter"),
            ("1  192.0.2.1 host 5 6 200", "bad_columns"),
        ],
    );
    check(&mapping("layout = 'access-log'"), &[("1  02-00-00-00-00-01:WLAN 192.0.2.1 3 4 5 6 200", "bad_columns")]);
    check(
        &mapping("layout = 'simple'"),
        &[("A\t\t5\t6", "bad_columns"), ("A 5", "bad_columns"), ("\t5\t6", "missing_field"), ("A 5\t6", "A 5 6")],
    );
}

#[test]
fn quotes_hide_separators() {
    check(
        &mapping("columns = '_ subscriber up_bytes down_bytes _'"),
        &[
            (r#""a,b","Doe, ""J""",5,6,"c,d""#, "Doe, \"J\" 5 6"),
            (r#"x,="007",5,6,"#, "007 5 6"),
            ("\"x\tA\t5\t6\ty", "A 5 6"),
            (r#"x,A,5,6,"never closed"#, "bad_columns"),
        ],
    );
}

#[test]
fn what_a_spreadsheet_made_ambiguous_is_rejected() {
    check(
        &mapping("layout = 'simple'"),
        &[
            ("A;1.000;0", "bad_counter"),
            ("A,\"1,000\",0", "bad_counter"),
            ("A,1.23457E+11,0", "bad_counter"),
            ("1.37E+10,1,0", "bad_subscriber"),
            ("1E+10,1,0", "bad_subscriber"),
            ("A,1E+11,0", "bad_counter"),
            ("A,120.00,3.000E+03", "A 120 3000"),
            ("13700000001.0,1,0", "13700000001 1 0"),
        ],
    );
    check(&mapping("columns = 'time subscriber'"), &[("46082.41667,A", "bad_time")]);
}

#[test]
fn a_key_alone_counts_records() {
    check(&mapping("columns = 'subscriber'"), &[("A", "A 0 0"), ("A\tx", "A 0 0"), ("A B", "bad_columns")]);
    check(&mapping("columns = 'subscriber ...'"), &[("A,x", "A 0 0"), ("A B", "A 0 0")]);
}

#[test]
fn lines_are_numbered_with_the_blank_ones() {
    let mut found = Collected::default();
    let chunk = b"A\t1\t2\r\n\r\n\t\t\n,,\nB\t\xff\t2\nC\t3\t4\rD\t5\t6";
    assert_eq!(Parser::new(&mapping("layout = 'simple'")).lines(chunk, &mut found), 7);
    assert_eq!(brief(&found), "A 1 2, C 3 4, D 5 6, bad_counter");
    assert_eq!(found.rejects[0].0, Some(5));
}

#[test]
fn a_header_names_the_columns_in_any_spelling() {
    let below = |input, header: &str, rows: &str| {
        let mapping = mapping(input).with_header(header.as_bytes(), Separator::Auto).unwrap();
        brief(&file(&mapping, format!("{rows}\n{header}\n")))
    };
    assert_eq!(
        below("", "\u{feff}Down Bytes;Note;\"PHONE\";up-bytes;Site", "6;;A;5\n6;x;y;A;5;z"),
        "A 5 6, bad_columns"
    );
    assert_eq!(below("", "Phone  Up Bytes  Down Bytes  Note", "A 5 6 x\nA 6 7"), "A 5 6, bad_columns");
    assert_eq!(below("fields = { subscriber = 'imsi' }", "phone,IMSI,up,down", "A,B,5,6"), "B 5 6");
    assert_eq!(below("skip = [{ apn = 'ims' }]", "phone,up,down,APN", "A,1,2,ims\nA,5,6"), "A 5 6, filtered");
}

#[test]
fn titles_and_records_are_not_headers() {
    let error = |line: &str| mapping("").with_header(line.as_bytes(), Separator::Auto).unwrap_err();
    for line in ["Traffic by phone", "Phone,,,", "user\t5\t6", "", "1\t2\t3"] {
        assert_eq!(error(line), HeaderError::NotAHeader, "{line}");
    }
    assert!(error("phone,up_bytes,other").to_string().contains("down_bytes"));
    assert!(error("phone,up,down,Up").to_string().contains("twice"));
}
