//! The keys of each table, and what to say about one that is not among them.

use super::parse::nearest;

/// Each table's own key, its heading and its keys.
const TABLES: &[(&str, &str, &str)] = &[
    ("", "", "name shares kafka input subscribers time window alert groups limits output checkpoint http metrics"),
    ("kafka", "[kafka]", "brokers properties"),
    (
        "input",
        "[input]",
        "topics start unique_keys layout columns timezone time_format case unwrap skip keep dedup fields flows radius",
    ),
    ("dedup", "[input.dedup]", "by within"),
    ("flows", "[input.flows]", "networks ipv6_prefix default_sampling scaled"),
    ("radius", "[input.radius]", "reversed expire from_zero"),
    ("subscribers", "[subscribers]", "file"),
    ("time", "[time]", "grace max_grace idle"),
    ("window", "[[window]]", "name size every timezone starts_on top usage_rows"),
    ("alert", "[[alert]]", "name window above of plans"),
    ("limits", "[limits]", "entries replay_entries"),
    ("output", "[output]", "topic rejects retention"),
    ("checkpoint", "[checkpoint]", "every"),
    ("http", "[http]", "listen token public"),
    ("metrics", "[metrics]", "subscribers key"),
];

pub fn check(table: &str, key: &str) -> Result<(), String> {
    let &(_, heading, keys) = TABLES.iter().find(|known| known.0 == table).expect("every fixed table is listed");
    let holds_it = |keys: &str| keys.split(' ').any(|known| known == key);
    if holds_it(keys) {
        return Ok(());
    }
    let slip = nearest(key, keys.split(' '));
    let home = TABLES.iter().find(|other| holds_it(other.2)).map(|other| other.1);
    let advice = match (slip, home) {
        (Some(meant), _) if home.is_none() || meant.starts_with(key) => format!("did you mean {meant:?}?"),
        (_, Some("")) => "move it to the top of the file".into(),
        (_, Some(home)) => format!("move it below {home}"),
        _ => format!("the keys there are {}", keys.replace(' ', ", ")),
    };
    let within = if heading.is_empty() { "at the top level".into() } else { format!("in {heading}") };
    Err(format!("unknown key {key:?} {within}; {advice}"))
}

#[test]
fn the_reference_has_every_key() {
    let reference = include_str!("../../docs/config.md");
    for key in TABLES.iter().flat_map(|table| table.2.split(' ')) {
        assert!(reference.contains(&format!("{key}`")) || reference.contains(&format!("{key}]")), "{key}");
    }
}
