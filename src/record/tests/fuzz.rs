//! Damaged records through every parser. `FLOWTALLY_FUZZ_ROUNDS` makes the run longer.

use super::*;

const FLOWS: &str = "flows.networks = ['100.64.0.0/10', '2001:db8::/32']";

const TABLE: &str =
    "Title\nmatch;subscriber;plan;quota;from\n100.64.0.0/24;\"A\";x;1,5 GB;\n2001:db8::/56;B;;;2026-03-01\n137;C";

/// Settings, and a record that fits them.
fn feeds() -> Vec<(String, &'static str)> {
    let json =
        r#"{"ts":"2026-03-01T00:00:00Z","phone":"137","x":[1,{"y":"\u00e9"}],"up_bytes":1.2e2,"down_bytes":"7"}"#;
    vec![
        (String::new(), json),
        ("# without a table".into(), r#"{"ts":1772323200000,"phone":"137","x":[1],"up_bytes":120,"down_bytes":"7"}"#),
        ("layout = 'access-log'".into(), "1772323200000 \t137\t02-00-00-00-00-01:W\t192.0.2.1\t\t\t3\t4\t700\t9000\t200"),
        ("layout = 'access-log'".into(), "2026/3/1 0:00 137 192.0.2.1   3 4 700 9000 200"),
        ("layout = 'phone-data'".into(), r#"1,"137","a,""b""",,700,="9000",200,"#),
        ("columns = '... subscriber up_bytes'".into(), "x;137;700"),
        ("columns = 'subscriber'".into(), "137"),
        (
            "layout = 'simple'\nunwrap = ['confluent', '/a/0']\nfields.time = 't'\nskip = [{ k = 1 }]\ndedup.by = ['k']".into(),
            "\0\0\0\0\n{\"t\":20260301000000,\"k\":2,\"a\":[\"137\\t7\\t9\"]}",
        ),
        (
            format!("layout = 'goflow2'\n{FLOWS}"),
            r#"{"time_flow_end_ns":1772323200000000000,"sampling_rate":9,"bytes":7,"src_addr":"100.64.0.7","dst_addr":"2001:db8::1"}"#,
        ),
        (
            "layout = 'freeradius'\ntimezone = 'Europe/Berlin'".into(),
            concat!(
                r#"{"User-Name":{"value":"a\\\/b"},"Acct-Session-Id":"1","Acct-Status-Type":"Stop","Acct-Session-Time":9,"#,
                r#""Event-Timestamp":"Mar  1 2026 01:00:00 CET","Acct-Input-Octets":7,"Acct-Input-Gigawords":1}"#
            ),
        ),
    ]
}

fn damaged(random: &mut fastrand::Rng, sound: &str) -> Vec<u8> {
    let marks = b"\"\\{}[],:;|\t\r\n 09-+./eE\0\x1f\xff\xc3";
    let mut bytes = sound.as_bytes().to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let end = bytes.len().min(at + random.usize(..3).pow(random.u32(1..6)));
        let new = match random.u8(..4) {
            0 => Vec::new(),
            1 => bytes[at..end].repeat(random.usize(2..20)),
            _ => vec![marks[random.usize(..marks.len())]; random.usize(1..3).pow(random.u32(..5))],
        };
        bytes.splice(at..end, new);
    }
    bytes
}

fn rounds() -> usize {
    std::env::var("FLOWTALLY_FUZZ_ROUNDS").map_or(3_000, |rounds| rounds.parse().unwrap())
}

#[test]
fn a_damaged_message_has_an_outcome_that_does_not_depend_on_earlier_ones() {
    let mut random = fastrand::Rng::with_seed(1);
    for (input, sound) in feeds() {
        let mapping = mapping(&input);
        let with_table = mapping.with_table(mapping.parse_table(TABLE.as_bytes()).unwrap().into());
        let mapping = if input.starts_with('#') { mapping } else { with_table };
        assert!(!message(&mapping, sound).records.is_empty(), "{sound}");
        let mut used = Parser::new(&mapping);
        for _ in 0..rounds() {
            let (bytes, mut found) = (damaged(&mut random, sound), Collected::default());
            let shown = bytes.escape_ascii();
            used.lines(&bytes, &mut Collected::default());
            // Enough for the quick reader to be tried again.
            (0..18).for_each(|_| used.message(Some(sound.as_bytes()), STAMP, &mut Collected::default()));
            used.message(Some(&bytes), STAMP, &mut found);
            assert_eq!(found, message(&mapping, &bytes), "{shown}");
            assert_ne!(found, Collected::default(), "{shown}");
            for Record { time, subscriber, usage, .. } in &found.records {
                assert!(subscriber.with_str(|text| (1..=Subscriber::MAX_LEN).contains(&text.len())), "{shown}");
                assert!(*time >= 0 && usage.up_bytes.max(usage.down_bytes) <= MAX_COUNTER, "{shown}");
            }
        }
    }
}

#[test]
fn a_damaged_table_or_header_is_read_or_refused() {
    let (mut random, mapping) = (fastrand::Rng::with_seed(2), mapping(""));
    for _ in 0..rounds() {
        let table = damaged(&mut random, TABLE);
        if let Err(error) = mapping.parse_table(&table) {
            assert!(error.line <= 1 + table.iter().filter(|byte| b"\r\n".contains(byte)).count());
        }
        let header = damaged(&mut random, "\"Phone\";Up Bytes;down_bytes;note");
        if let Ok(mapping) = mapping.with_header(&header, Separator::Auto) {
            assert!(file(&mapping, damaged(&mut random, "137;1;2;x")).skips.is_empty());
        }
    }
}
