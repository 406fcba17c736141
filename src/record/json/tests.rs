//! Holds the fast readers equal to serde_json. `PROPTEST_CASES` makes the run longer.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

const POINTERS: [&str; 7] = ["/a", "/b", "/b/a", "/c/a", "/c/0", "/c/1/b", "/a_key_of_more_than_16_bytes"];
const KEYS: &[&str] = &["a", "b", "c", "d", "value", "0", "\\u0061", "é", "a_key_of_more_than_16_bytes"];
#[rustfmt::skip]
const SCALARS: &[&str] = &[
    "0", "7", "120", "-0", "-5", "1.5", "1.2e2", "1E-2", "12345678901234567890123", "null", "true", "false",
    r#""""#, r#""text""#, r#""é, and more than sixteen bytes""#, r#""\t\"\\\/""#, r#""a\n\u0031\ud83d\ude00""#, r#""}]""#,
];

/// JSON with `$` for each scalar.
fn skeleton() -> impl Strategy<Value = String> {
    fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        let member = (select(KEYS), select(&["", "", " ", "\t\r\n"][..]), value);
        let member = member.prop_map(|(key, gap, value)| format!("{gap}\"{key}\"{gap}:{gap}{value}{gap}"));
        prop::collection::vec(member, 0..5).prop_map(|members| format!("{{{}}}", members.join(",")))
    }
    object(Just("$".to_owned()).prop_recursive(3, 12, 3, |value| {
        let array = prop::collection::vec(value.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(", ")));
        prop_oneof![object(value), array]
    }))
}

/// Lines with the same keys, so that shapes are used; some of them damaged.
fn lines() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let damage = (any::<Index>(), 0..2usize, prop::option::of(select(&b"\"\\{}[],:0-.eEu \n\0\x1f\xff"[..])));
    let line = (prop::collection::vec(select(SCALARS), 8), prop::collection::vec(damage, 0..3));
    (skeleton(), prop::collection::vec(line, 12)).prop_map(|(skeleton, lines)| {
        let build = |(scalars, damages): (Vec<&str>, Vec<(Index, usize, _)>)| {
            let fill = |text: String, scalar: &&str| text.replacen('$', scalar, 1);
            let mut line = scalars.iter().cycle().take(skeleton.len()).fold(skeleton.clone(), fill).into_bytes();
            for (place, removed, added) in damages {
                let at = place.index(line.len() + 1);
                line.splice(at..line.len().min(at + removed), added);
            }
            line
        };
        lines.into_iter().map(build).collect()
    })
}

type Found = Result<Vec<(Kind, Vec<u8>)>, Fault>;

fn found(paths: &Paths, line: &[u8], read: impl FnOnce(&mut Fields) -> Result<(), Fault>) -> Found {
    let mut fields = Fields::new(paths.slots());
    fields.load(line);
    read(&mut fields)?;
    Ok(fields.values.iter().map(|&value| (value.kind, fields.text(value).to_vec())).collect())
}

fn paths(wrapper: Option<&'static str>) -> Paths {
    let mut paths = Paths::new(wrapper);
    POINTERS.iter().for_each(|pointer| _ = paths.want(pointer).unwrap());
    paths
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_fast_readers_agree_with_the_authority(batches in prop::collection::vec(lines(), 8), wrapped: bool) {
        let paths = paths(wrapped.then_some("value"));
        let mut reader = Reader::new(&paths);
        for line in batches.iter().flatten() {
            let slow = found(&paths, line, |fields| authority::read(&paths, fields).map(|()| unescape(fields)));
            prop_assert_eq!(found(&paths, line, |fields| reader.read(fields)), slow, "{}", line.escape_ascii());
        }
    }

    #[test]
    fn values_are_those_of_serde_jsons_own_tree(lines in lines()) {
        let paths = paths(None);
        let mut reader = Reader::new(&paths);
        for line in &lines {
            let Ok(tree @ serde_json::Value::Object(_)) = serde_json::from_slice(line) else { continue };
            let values = found(&paths, line, |fields| reader.read(fields)).unwrap();
            for (pointer, (kind, text)) in POINTERS.iter().zip(&values[1..]) {
                let ours = match kind {
                    Kind::Missing => None,
                    Kind::String => Some(str::from_utf8(text).unwrap().into()),
                    _ => Some(serde_json::from_slice(text).unwrap()),
                };
                prop_assert_eq!(ours.as_ref(), tree.pointer(pointer));
            }
        }
    }
}
