//! Envelopes, filters and flows.

use super::*;

const FLOWS: &str = "flows = { networks = ['100.64.0.0/10', '2001:db8::/40'], ipv6_prefix = 56 }";

#[test]
fn paths_reach_into_objects_and_arrays() {
    let nested = mapping("fields = { subscriber = '/user/a~1b', up_bytes = '/bytes/0', down_bytes = '/bytes/1' }");
    check(
        &nested,
        &[(r#"{"user":{"a/b":"A"},"bytes":[5,6]}"#, "A 5 6"), (r#"{"user":"A","bytes":[5,6]}"#, "missing_field")],
    );
}

#[test]
fn skip_wins_over_keep() {
    check(
        &mapping("skip = [{ type = 'heartbeat' }]\nkeep = [{ router = 'r1', port = [1, 2] }]"),
        &[
            (r#"{"router":"r1","port":"2","phone":"A","up_bytes":1,"down_bytes":2}"#, "A 1 2"),
            (r#"{"router":"r1","port":3,"phone":"A","up_bytes":1,"down_bytes":2}"#, "filtered"),
            (r#"{"port":1,"phone":"A","up_bytes":1,"down_bytes":2}"#, "filtered"),
            (r#"{"router":"r1","port":1,"type":"heartbeat"}"#, "filtered"),
        ],
    );
}

#[test]
fn paths_address_the_envelope_of_a_text_line() {
    let shipped =
        mapping("layout = 'simple'\nunwrap = ['/message']\nskip = [{ '/host/name' = 'lab' }]\nfields.time = 'at'");
    check(
        &shipped,
        &[
            (r#"{"host":{"name":"gw"},"message":"A\t5\t6\n"}"#, "A 5 6"),
            (r#"{"host":{"name":"lab"},"message":"starting up"}"#, "filtered"),
            (r#"{"host":{"name":"lab"}}"#, "filtered"),
            (r#"{"message":"A 5 6\nB 7 8"}"#, "bad_envelope"),
            (r#"{"line":"A 5 6"}"#, "bad_envelope"),
            ("A 5 6", "bad_json"),
        ],
    );
    assert_eq!(message(&shipped, r#"{"at":"2026-03-01T00:00:00Z","message":"A 5 6"}"#).records[0].time, MARCH);
}

#[test]
fn json_in_an_envelope_may_be_a_string_or_an_object() {
    check(
        &mapping("unwrap = ['payload']"),
        &[
            (r#"{"payload":{"phone":"A","up_bytes":1,"down_bytes":2}}"#, "A 1 2"),
            (r#"{"payload":"{\"phone\":\"A\",\"up_bytes\":1,\"down_bytes\":2}"}"#, "A 1 2"),
        ],
    );
}

#[test]
fn confluents_header_may_hold_a_line_end() {
    let (framed, record) = (mapping("unwrap = ['confluent']"), r#"{"phone":"A","up_bytes":1,"down_bytes":2}"#);
    let one = format!("\0\0\0\r\n{record}");
    check(&framed, &[(&one, "A 1 2"), (record, "bad_envelope"), ("\0\0\0\0\n\x02A\n\x04", "binary_format")]);
    assert_eq!(brief(&file(&framed, format!("{one}\n{one}\n"))), "A 1 2, A 1 2");
    check(&mapping(""), &[(&one, "bad_envelope")]);
}

#[test]
fn a_flow_belongs_to_its_ends_in_our_networks() {
    let goflow2 = mapping(&format!("layout = 'goflow2'\n{FLOWS}"));
    for (src, dst, rate, expected) in [
        ("100.64.0.7", "198.51.100.9", 100u64, "100.64.0.7 150000 0"),
        ("198.51.100.9", "::ffff:100.64.0.7", 0, "100.64.0.7 0 1500"),
        ("100.64.0.7", "100.127.255.255", 1, "100.64.0.7 1500 0, 100.127.255.255 0 1500"),
        ("2001:db8:0:701::1", "2001:DB8:0:7ff::2", 1, "2001:db8:0:700::/56 1500 1500"),
        ("100.128.0.0", "100.63.255.255", 1, "foreign"),
        ("", "", 1, "foreign"),
        ("100.64.0.7", "nowhere", 1, "bad_address"),
        ("100.64.0.7", "198.51.100.9", 1 << 55, "bad_counter"),
    ] {
        let flow = format!(r#"{{"sampling_rate":{rate},"bytes":1500,"src_addr":"{src}","dst_addr":"{dst}"}}"#);
        check(&goflow2, &[(&flow, expected)]);
    }
}

#[test]
fn pmacct_has_markers_and_local_times() {
    let pmacct = mapping(&format!("layout = 'pmacct'\ntimezone = 'Asia/Shanghai'\n{FLOWS}"));
    let flow =
        r#"{"event_type": "purge", "ip_dst": "100.64.0.7", "stamp_inserted": "2026-03-01 08:00:00", "bytes": 9}"#;
    let found = message(&pmacct, format!("{{\"event_type\": \"purge_init\"}}\n{flow}\n{flow}"));
    assert_eq!(brief(&found), "100.64.0.7 0 9, 100.64.0.7 0 9, marker");
    assert_eq!(found.records[0].time, MARCH);
}

#[test]
fn freeradius_has_two_shapes_and_escapes_twice() {
    let radius = mapping("layout = 'freeradius'\ntimezone = 'UTC'");
    let request = |user, status| format!(r#"{{"User-Name":{user},"Acct-Session-Id":"1","Acct-Status-Type":{status}}}"#);
    check(
        &radius,
        &[
            (&request(r#"{"type":"string","value":"CORP\\\\bob\\\/1"}"#, r#"{"value":"Start"}"#), "CORP\\bob/1 0 0"),
            (&request(r#""CORP\\bob/1""#, "3"), "CORP\\bob/1 0 0"),
            (&request("null", r#""Accounting-Off""#), "marker"),
            (&request(r#""bob""#, r#""Begin""#), "bad_status"),
        ],
    );
}
