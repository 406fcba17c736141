//! The `json` layout, messages and times.

use super::*;

const A: &str = r#"{"phone":"A","up_bytes":1,"down_bytes":2}"#;

#[test]
fn counters_are_exact_in_any_spelling() {
    for (up, expected) in [
        ("120", "A 120 0"),
        ("\"120\"", "A 120 0"),
        ("120.0", "A 120 0"),
        ("1.2e2", "A 120 0"),
        ("1200E-1", "A 120 0"),
        ("-0", "A 0 0"),
        ("9007199254740993", "A 9007199254740993 0"),
        ("9007199254740993.0", "A 9007199254740993 0"),
        ("72057594037927936", "A 72057594037927936 0"),
        ("72057594037927937", "bad_counter"),
        ("18446744073709551615", "bad_counter"),
        ("1e999999999999999999999", "bad_counter"),
        ("1.5", "bad_counter"),
        ("1.00000000000000000001", "bad_counter"),
        ("-5", "bad_counter"),
        ("true", "bad_counter"),
        ("[1]", "bad_counter"),
        ("null", "missing_field"),
        ("\"\"", "missing_field"),
        ("012", "bad_json"),
    ] {
        check(&mapping(""), &[(&format!(r#"{{"phone":"A","up_bytes":{up},"down_bytes":0}}"#), expected)]);
    }
}

#[test]
fn a_subscriber_is_its_text() {
    let (longest, too_long) = ("x".repeat(128), format!("\"{}\"", "x".repeat(129)));
    for (phone, expected) in [
        ("13700000001", "13700000001 1 2"),
        ("13700000001.0", "13700000001 1 2"),
        (r#""\u0031""#, "1 1 2"),
        (r#"" +86 007 ""#, "+86 007 1 2"),
        (r#""a\"\n""#, "bad_subscriber"),
        (&format!("\"{longest}\""), &format!("{longest} 1 2")),
        (&too_long, "bad_subscriber"),
        (r#""\ud800""#, "bad_subscriber"),
        ("1.5", "bad_subscriber"),
        ("{}", "bad_subscriber"),
        ("true", "bad_subscriber"),
        ("\" \"", "missing_field"),
        ("null", "missing_field"),
    ] {
        check(&mapping(""), &[(&format!(r#"{{"phone":{phone},"up_bytes":1,"down_bytes":2}}"#), expected)]);
    }
}

#[test]
fn a_message_is_one_record_or_one_in_each_line() {
    check(
        &mapping(""),
        &[
            ("{\n  \"phone\": \"A\",\n  \"up_bytes\": 1,\n  \"down_bytes\": 2\n}\n", "A 1 2"),
            (&format!("{A}\r\n\n{A}\n"), "A 1 2, A 1 2"),
            (&format!("\u{feff}{A}"), "A 1 2"),
            (&format!("{A}{A}"), "bad_json"),
            ("", "empty"),
            (" \n\n", "empty"),
            ("\u{feff}\n,,\n", "empty"),
            ("\x08\x04\n\x01\x02\n\x03", "binary_format"),
        ],
    );
    assert_eq!(message(&mapping(""), format!("{A}\n{{bad\n{A}")).rejects[0].0, Some(2));
    assert_eq!(message(&mapping(""), "{bad\n").rejects[0].0, None);
    let mut found = Collected::default();
    Parser::new(&mapping("")).message(None, STAMP, &mut found);
    assert_eq!(brief(&found), "empty");
}

#[test]
fn records_past_a_limit_are_rejected() {
    let with = |extra: &str| format!(r#"{{"phone":"A","up_bytes":1,"down_bytes":2,"x":{extra}}}"#);
    let nested = |depth: usize| with(&("[".repeat(depth - 1) + &"]".repeat(depth - 1)));
    let long = |len: usize| with(&format!("\"{}\"", "x".repeat(len - with("\"\"").len())));
    check(&mapping(""), &[(&nested(128), "A 1 2"), (&nested(129), "bad_json"), (&nested(400_000), "bad_json")]);
    check(&mapping(""), &[(&long(MAX_LINE), "A 1 2"), (&long(MAX_LINE + 1), "too_long")]);
}

#[test]
fn unread_strings_may_be_in_any_encoding() {
    let line = b"{\"site\":\"\xd6\xd0\",\"ph\\u006fne\":\"A\",\"up_bytes\":1,\"down_bytes\":2}";
    assert_eq!(brief(&message(&mapping(""), line)), "A 1 2");
}

fn time_of(input: &str, ts: &str) -> Result<(Millis, bool), Reason> {
    let found = message(&mapping(input), format!(r#"{{"ts":{ts},"phone":"A","up_bytes":1,"down_bytes":2}}"#));
    found.records.first().map(|record| (record.time, record.future_dated)).ok_or_else(|| found.rejects[0].1)
}

#[test]
fn every_spelling_of_a_time_is_the_same_time() {
    for ts in [
        "1772323200",
        "1772323200.0004",
        "1772323200000",
        "\"1772323200000\"",
        "1.7723232e12",
        "1772323200000999",
        "1772323200000999999",
        "20260301080000",
        "\"2026-03-01T00:00:00Z\"",
        "\"2026-02-28T19:00:00.0001-05:00\"",
        "\"2026-03-01 08:00:00\"",
        "\"2026-03-01 00:00:00 UTC\"",
        "\"2026/3/1 8:00\"",
        "\"01.03.2026 08:00:00\"",
        "\"1 Mar 2026 08:00:00\"",
        "\"Mar  1 2026 08:00:00 CST\"",
        "\"Mar  1 2026 03:00:00 +03\"",
        "\"01/Mar/2026:01:00:00 +0100\"",
        "\"Sun, 01 Mar 2026 00:00:00 GMT\"",
    ] {
        assert_eq!(time_of("timezone = 'Asia/Shanghai'", ts), Ok((MARCH, false)), "{ts}");
    }
    assert_eq!(time_of("time_format = '%d.%m.%Y %H:%M'", "\"01.03.2026 00:00\""), Ok((MARCH, false)));
    assert_eq!(time_of("time_format = 'ms'", "15000"), Ok((15_000, false)));
}

#[test]
fn doubtful_times_are_rejected() {
    for ts in ["-1", "1e30", "\"1969-12-31T23:59:59Z\"", "\"01/03/2026\"", "\"01/03/26 08:00\"", "true", "\"1.77E+12\""]
    {
        assert_eq!(time_of("", ts), Err(Reason::Time), "{ts}");
    }
    assert_eq!(time_of("timezone = 'Europe/Berlin'", "\"Mar  1 2026 08:00:00 CST\""), Err(Reason::Time));
}

#[test]
fn an_abbreviation_tells_the_repeated_hours_apart() {
    let at = |zone| time_of("timezone = 'Europe/Berlin'", &format!("\"Oct 26 2025 02:30:00 {zone}\"")).unwrap().0;
    assert_eq!(at("CET") - at("CEST"), 3_600_000);
}

#[test]
fn the_kafka_timestamp_stands_in_for_a_missing_or_future_time() {
    assert_eq!(time_of("", "null"), Ok((STAMP, false)));
    assert_eq!(time_of("", &(STAMP + 3_600_000).to_string()), Ok((STAMP + 3_600_000, false)));
    assert_eq!(time_of("", &(STAMP + 3_600_001).to_string()), Ok((STAMP, true)));
}

#[test]
fn a_file_needs_times_only_when_asked() {
    let (mut parser, mut found) = (Parser::new(&mapping("")), Collected::default());
    parser.lines(A.as_bytes(), &mut found);
    parser.read_times(Times::Needed);
    parser.lines(A.as_bytes(), &mut found);
    assert_eq!(brief(&found), "A 1 2, missing_field");
}

#[test]
fn a_kafka_timestamp_in_another_unit_is_none() {
    for stamp in [0, 1, MARCH / 1000, MARCH * 1000] {
        let (mut parser, mut found) = (Parser::new(&mapping("")), Collected::default());
        // The second of each shape is read the quick way.
        for ts in [MARCH.to_string(), MARCH.to_string(), "null".into(), "null".into()] {
            let record = format!(r#"{{"ts":{ts},"phone":"A","up_bytes":1,"down_bytes":2}}"#);
            parser.message(Some(record.as_bytes()), stamp, &mut found);
        }
        assert_eq!(brief(&found), "A 1 2, A 1 2, bad_time, bad_time", "{stamp}");
        assert!(found.records.iter().all(|record| record.time == MARCH && !record.future_dated));
        assert!(found.rejects[0].2.contains(&format!("Kafka timestamp {stamp} ")));
    }
}
