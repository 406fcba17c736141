//! Subscribers' letter case. Many RADIUS servers accept `Mara` for `mara`, and report the name as it was typed.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Subscriber;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Case {
    #[default]
    Keep,
    Lower,
}

impl Case {
    pub fn is_keep(&self) -> bool {
        *self == Self::Keep
    }

    /// The subscriber that a name stands for.
    pub fn subscriber(self, name: &str) -> Subscriber {
        match self {
            Self::Keep => Subscriber::new(name),
            Self::Lower => Subscriber::new(&name.to_lowercase()),
        }
    }
}

/// The name in lower case, unless it is so already.
#[inline]
pub(super) fn lowered(name: &Subscriber) -> Option<Subscriber> {
    let may_change = |byte: &u8| byte.is_ascii_uppercase() || !byte.is_ascii();
    if !name.may_have_letters() || !name.with_bytes(|bytes| bytes.iter().any(may_change)) {
        return None;
    }
    let lower = name.with_str(|name| Case::Lower.subscriber(name));
    (lower != *name).then_some(lower)
}

/// Advice, if some of the names differ only in letter case. `is_known` says whether a name is among them.
pub fn case_advice<'a>(
    names: impl Iterator<Item = &'a Subscriber>,
    is_known: impl Fn(&Subscriber) -> bool,
) -> Option<String> {
    // Only names with capitals are held, each under its lower case.
    let (mut capitalised, mut twins) = (HashMap::default(), Vec::new());
    for name in names {
        let Some(lower) = lowered(name) else { continue };
        if is_known(&lower) {
            twins.push((name, lower));
        } else if let Some(other) = capitalised.insert(lower, name) {
            twins.push((name.min(other), name.max(other).clone()));
        }
    }
    let (one, other) = twins.into_iter().min()?;
    Some(format!(
        "{one:?} and {other:?} differ only in letter case, and are counted apart: if they are one subscriber, set \
         case = \"lower\" under [input]"
    ))
}

#[cfg(test)]
mod tests {
    use crate::record::tests::{brief, file, mapping};

    #[test]
    fn names_are_folded_in_text_and_in_json_however_tidy() {
        let names = ["Mara", "mara", "MARA", "ÉLODIE", "Ωmega.Of.More.Than.16.Bytes", "137"];
        let lower = "mara 1 2, mara 1 2, mara 1 2, élodie 1 2, ωmega.of.more.than.16.bytes 1 2, 137 1 2";
        let text = names.map(|name| format!("{name}\t1\t2\n")).concat();
        let json = names.map(|name| format!("{{\"phone\":\"{name}\",\"up_bytes\":1,\"down_bytes\":2}}\n")).concat();
        for (layout, lines) in [("simple", text), ("json", json)] {
            let read = |case| brief(&file(&mapping(&format!("layout = '{layout}'\ncase = '{case}'")), lines.repeat(9)));
            assert_eq!(read("lower"), [lower; 9].join(", "));
            assert!(read("keep").starts_with("Mara 1 2, mara 1 2, MARA 1 2, ÉLODIE"));
        }
    }

    #[test]
    fn a_name_that_grows_past_the_limit_is_rejected() {
        let found = file(&mapping("layout = 'simple'\ncase = 'lower'"), format!("{} 1 2", "İ".repeat(64)));
        assert!(found.records.is_empty() && found.rejects[0].2.contains("128 bytes"));
    }

    #[test]
    fn the_table_is_folded_too() {
        let mapping = mapping("layout = 'simple'\ncase = 'lower'");
        let table = mapping.parse_table(b"match,subscriber\nSIM-A,Mara\nsim-a,MARA").unwrap();
        assert_eq!(brief(&file(&mapping.with_table(table.into()), "Sim-a 1 0\nmARA 2 0")), "mara 1 0, mara 2 0");
    }

    #[test]
    fn only_folding_changes_the_fingerprint() {
        assert_eq!(mapping("case = 'keep'").fingerprint(), mapping("").fingerprint());
        assert_ne!(mapping("case = 'lower'").fingerprint(), mapping("").fingerprint());
    }
}
