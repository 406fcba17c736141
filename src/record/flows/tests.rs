//! Flows through the parser.

use std::net::IpAddr;

use super::{address, plain_ipv6};
use crate::record::tests::{MARCH, brief, file, mapping};
use crate::record::{Collected, Mapping, Parser, Separator, Usage};

const NETWORKS: &str = "flows.networks = ['100.64.0.0/10', '2001:db8::/40']";

#[test]
fn a_reply_in_the_same_record_counts_the_other_way_and_is_sampled_too() {
    let json = mapping(&format!("{NETWORKS}\nfields.sampling = 'rate'"));
    for (src, dst, expected) in [
        ("100.64.0.7", "198.51.100.9", "100.64.0.7 1000 70000"),
        ("198.51.100.9", "100.64.0.7", "100.64.0.7 70000 1000"),
        ("100.64.0.7", "100.64.0.8", "100.64.0.7 1000 70000, 100.64.0.8 70000 1000"),
        ("2001:db8::1", "2001:db8::2", "2001:db8::/64 71000 71000"),
    ] {
        let flow = format!(r#"{{"src":"{src}","dst":"{dst}","bytes":100,"reverse_bytes":7000,"rate":10}}"#);
        assert_eq!(brief(&file(&json, flow)), expected);
    }
    let flow = r#"{"dst":"100.64.0.7","bytes":100,"packets":2,"reverse_bytes":7000,"reverse_packets":5,"rate":10}"#;
    let expected = Usage { up_bytes: 70_000, down_bytes: 1000, up_packets: 50, down_packets: 20, records: 1 };
    assert_eq!(file(&json, flow).records[0].usage, expected);
}

#[test]
fn a_reply_that_is_absent_or_empty_is_0() {
    let json = mapping(NETWORKS);
    for (reply, expected) in [("null", "100.64.0.7 100 0"), ("\"\"", "100.64.0.7 100 0"), ("-1", "bad_counter")] {
        let flow = format!(r#"{{"src":"100.64.0.7","bytes":100,"reverse_bytes":{reply}}}"#);
        assert_eq!(brief(&file(&json, flow)), expected);
    }
    let columns = mapping(&format!("{NETWORKS}\ncolumns = 'src dst bytes reverse_bytes reverse_packets'"));
    let headed = json.with_header(b"Src,Dst,Bytes,Reverse Bytes,Reverse Packets", Separator::Auto).unwrap();
    let lines = "100.64.0.7,192.0.2.1,1,20,3\n100.64.0.7,192.0.2.1,4,,\n100.64.0.7,192.0.2.1,5,,6\n";
    for mapping in [columns, headed] {
        assert_eq!(brief(&file(&mapping, lines)), "100.64.0.7 1 20, 100.64.0.7 4 0, 100.64.0.7 5 0");
    }
}

#[test]
fn addresses_are_read_as_the_standard_library_reads_them() {
    let (mut random, mut plain) = (fastrand::Rng::with_seed(1), 0);
    let pieces = ["0:", "1:", "db8:", "FFFF:", "a:", "b:", ":", "7", "2001", "g", "1.2.3.4"];
    for _ in 0..200_000 {
        let text: String = (0..random.usize(..11)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert_eq!(address(text.as_bytes()), text.parse().ok().map(|ip: IpAddr| ip.to_canonical()), "{text}");
        plain += usize::from(plain_ipv6(text.as_bytes()).is_some());
    }
    assert!(plain > 1000);
}

#[test]
fn a_sampled_pmacct_record_counts_only_once_the_config_says_whether_it_is_scaled() {
    let pmacct = |setting| mapping(&format!("layout = 'pmacct'\ntimezone = 'UTC'\n{NETWORKS}\n{setting}"));
    let rates = ["", r#","sampling_rate":0"#, r#","sampling_rate":1"#, r#","sampling_rate":100"#];
    let lines = rates.map(|rate| format!(r#"{{"ip_src":"100.64.0.7","ip_dst":"192.0.2.1","bytes":5{rate}}}"#));
    for (setting, expected) in [
        ("", "5 0, 5 0, 5 0, bad_counter"),
        ("flows.default_sampling = 7", "5 0, 5 0, 5 0, bad_counter"),
        ("flows.scaled = true", "5 0, 5 0, 5 0, 5 0"),
        ("flows.scaled = false", "5 0, 5 0, 5 0, 500 0"),
        ("fields.sampling = 'sampling_rate'\nflows.default_sampling = 7", "35 0, 35 0, 5 0, 500 0"),
    ] {
        assert_eq!(brief(&file(&pmacct(setting), lines.join("\n"))).replace("100.64.0.7 ", ""), expected, "{setting}");
    }
    assert!(file(&pmacct(""), &lines[3]).rejects[0].2.contains("`scaled = true`"));
    let csv = pmacct("").with_header(b"SRC,DST,SAMPLING_RATE,BYTES", Separator::Auto).unwrap();
    assert_eq!(brief(&file(&csv, "100.64.0.7,192.0.2.1,100,5")), "bad_counter");
}

#[test]
fn scaled_counters_take_no_rate() {
    for setting in ["fields.sampling = 'rate'", "flows.default_sampling = 100"] {
        let spec = toml::from_str(&format!("{NETWORKS}\nflows.scaled = true\n{setting}")).unwrap();
        assert_eq!(Mapping::new(&spec).unwrap_err().key, "flows.scaled");
    }
}

#[test]
fn goflow2_is_read_under_the_names_of_either_version() {
    let goflow2 = mapping(&format!("layout = 'goflow2'\nkeep = [{{ sampler_address = '192.0.2.1' }}]\n{NETWORKS}"));
    let one = r#"{"Type":"SFLOW_5","TimeReceived":1772323209,"SamplingRate":64,"SamplerAddress":"192.0.2.1",
        "TimeFlowEnd":1772323200,"TimeFlowEndMs":0,"Bytes":100,"Packets":2,"SrcAddr":"::1","DstAddr":"100.64.0.7"}"#;
    let two = r#"{"type":"SFLOW_5","sampling_rate":64,"sampler_address":"192.0.2.1",
        "time_flow_end_ns":1772323200000000000,"bytes":100,"packets":2,"src_addr":"::1","dst_addr":"100.64.0.7"}"#;
    let (mut parser, mut found) = (Parser::new(&goflow2), Collected::default());
    for flow in [one, two, one, one, two] {
        parser.message(Some(flow.replace('\n', "").as_bytes()), MARCH + 60_000, &mut found);
    }
    let usage = Usage { down_bytes: 6400, down_packets: 128, records: 1, ..Usage::default() };
    assert_eq!(Vec::from_iter(found.records.iter().map(|record| (record.time, record.usage))), [(MARCH, usage); 5]);
}

#[test]
fn a_flow_that_is_dated_0_takes_its_kafka_timestamp() {
    let goflow2 = mapping(&format!("layout = 'goflow2'\n{NETWORKS}"));
    for flow in [
        r#"{"time_flow_end_ns":0,"bytes":100,"src_addr":"::1","dst_addr":"100.64.0.7"}"#,
        r#"{"time_flow_end_ns":"0","bytes":100,"src_addr":"::1","dst_addr":"100.64.0.7"}"#,
        r#"{"TimeFlowEnd":0,"Bytes":100,"SrcAddr":"::1","DstAddr":"100.64.0.7"}"#,
    ] {
        let (mut parser, mut found) = (Parser::new(&goflow2), Collected::default());
        parser.message(Some(flow.as_bytes()), MARCH, &mut found);
        parser.message(Some(flow.as_bytes()), 0, &mut found);
        assert_eq!(Vec::from_iter(found.records.iter().map(|record| record.time)), [MARCH], "{flow}");
        assert_eq!(found.rejects.len(), 1, "{flow}");
    }
}
