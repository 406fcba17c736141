//! Whole lines and messages through the parser.

mod feeds;
mod fuzz;
mod json;
mod text;

use super::*;

/// 2026-03-01T00:00:00Z.
pub const MARCH: Millis = 1_772_323_200_000;

/// The Kafka timestamp of every message here.
const STAMP: Millis = MARCH + 60_000;

fn try_mapping(input: &str) -> Result<Mapping, MappingError> {
    Mapping::new(&toml::from_str(input).unwrap())
}

/// From the TOML under `[input]`.
pub fn mapping(input: &str) -> Mapping {
    try_mapping(input).unwrap()
}

fn message(mapping: &Mapping, value: impl AsRef<[u8]>) -> Collected {
    let mut found = Collected::default();
    Parser::new(mapping).message(Some(value.as_ref()), STAMP, &mut found);
    found
}

pub fn file(mapping: &Mapping, text: impl AsRef<[u8]>) -> Collected {
    let mut found = Collected::default();
    Parser::new(mapping).lines(text.as_ref(), &mut found);
    found
}

/// Each record as `subscriber up down`, then the label of each skip, then that of each reject.
pub fn brief(found: &Collected) -> String {
    let record =
        |Record { subscriber, usage, .. }: &Record| format!("{subscriber} {} {}", usage.up_bytes, usage.down_bytes);
    let skips = found.skips.iter().map(|skip| skip.label().into());
    let rejects = found.rejects.iter().map(|(_, reason, _)| reason.label().into());
    found.records.iter().map(record).chain(skips).chain(rejects).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn check(mapping: &Mapping, cases: &[(&str, &str)]) {
    for (value, expected) in cases {
        let found = message(mapping, value);
        assert_eq!(brief(&found), *expected, "{value:?} gave {found:?}");
    }
}

#[test]
fn a_bad_setting_is_named_by_its_key() {
    for (input, key) in [
        ("columns = 'phone up_bytes'", "columns"),
        ("columns = 'subscriber ... up_bytes ...'", "columns"),
        ("columns = 'subscriber up_bytes up_bytes'", "columns"),
        ("columns = 'up_bytes down_bytes'", "columns"),
        ("fields = { subscriper = 'x' }", "fields.subscriper"),
        ("fields = { subscriber = '' }", "fields.subscriber"),
        ("layout = 'simple'\nfields = { subscriber = 'x' }", "fields.subscriber"),
        ("timezone = 'Mars/Olympus'", "timezone"),
        ("layout = 'freeradius'", "timezone"),
        ("time_format = 'millis'", "time_format"),
        ("time_format = '%H:%M'", "time_format"),
        ("layout = 'goflow2'", "flows.networks"),
        ("flows = { networks = ['10.0.0.0/33'] }", "flows.networks"),
        ("flows = { networks = ['10.0.0.0/8'], ipv6_prefix = 129 }", "flows.ipv6_prefix"),
        ("radius = {}", "radius"),
        ("layout = 'freeradius'\ntimezone = 'UTC'\nradius.reversed = ['192.0.2']", "radius.reversed"),
        ("dedup = { by = [], within = '0s' }", "dedup.within"),
        ("layout = 'simple'\ndedup.by = ['id']", "dedup.by"),
        ("skip = [{}]", "skip"),
        ("layout = 'simple'\nkeep = [{ kind = 1 }]", "keep"),
    ] {
        assert_eq!(try_mapping(input).unwrap_err().key, key, "{input}");
    }
}

#[test]
fn the_fingerprint_follows_the_meaning() {
    let of = |input| mapping(input).fingerprint();
    assert_eq!(of(""), 1_389_868_326_933_519_382, "checkpoints hold this value");
    assert_eq!(of(""), of("layout = 'json'\ntimezone = 'UTC'"));
    assert_ne!(of(""), of("fields = { subscriber = 'user' }"));
    assert_ne!(of(""), of("layout = 'simple'"));
    assert_ne!(of(""), of("dedup = {}"));
}

#[test]
fn durations_are_read_as_people_write_them() {
    for (text, millis) in [("0s", 0), ("100ms", 100), ("10m", 600_000), ("1h30m", 5_400_000), ("7 days", 604_800_000)] {
        assert_eq!(parse_duration(text), Ok(millis));
    }
    for text in ["", "10", "-1s", "1 month", "soon"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}
