//! Groups of subscribers by prefix.

use crate::format::{Storable, encode, storable};
use crate::record::Subscriber;

/// The longest prefix wins, and the rest is [`Groups::OTHER`]. The default has no groups, not even that one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Groups {
    names: Vec<String>,
    /// Sorted, each with the index of its name.
    prefixes: Vec<(Vec<u8>, usize)>,
}

storable!(Groups { names, prefixes });

impl Groups {
    pub const OTHER: &str = "other";

    /// Takes names with their prefixes. The error says what clashes.
    pub fn new(groups: impl IntoIterator<Item = (String, Vec<String>)>) -> Result<Self, String> {
        let (mut names, mut prefixes) = (Vec::new(), Vec::new());
        for (name, own) in groups {
            if name == Self::OTHER || names.contains(&name) {
                return Err(format!("the group name {name:?} is taken; choose another"));
            }
            prefixes.extend(own.into_iter().map(|prefix| (prefix.into_bytes(), names.len())));
            names.push(name);
        }
        prefixes.sort();
        prefixes.dedup();
        if let Some([(prefix, a), (_, b)]) = prefixes.array_windows().find(|[a, b]| a.0 == b.0) {
            let (prefix, a, b) = (String::from_utf8_lossy(prefix), &names[*a], &names[*b]);
            return Err(format!("the prefix {prefix:?} is in both {a:?} and {b:?}; keep it in one"));
        }
        if !names.is_empty() {
            names.push(Self::OTHER.into());
        }
        Ok(Self { names, prefixes })
    }

    /// Changes when the groups do.
    pub fn fingerprint(&self) -> u32 {
        let mut bytes = Vec::new();
        encode(&self.clone().store(), &mut bytes);
        crc32fast::hash(&bytes)
    }

    /// [`Groups::OTHER`] comes last.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The index of the subscriber's group in [`Groups::names`], unless there are no groups.
    #[inline]
    pub fn of(&self, subscriber: &Subscriber) -> Option<usize> {
        let other = self.names.len().checked_sub(1)?;
        Some(subscriber.with_bytes(|text| self.longest_prefix(text)).unwrap_or(other))
    }

    fn longest_prefix(&self, mut text: &[u8]) -> Option<usize> {
        loop {
            // Any prefix of the text is also a prefix of the last entry that does not sort after the text.
            let (before, group) = self.prefixes[..self.prefixes.partition_point(|(p, _)| **p <= *text)].last()?;
            if text.starts_with(before) {
                return Some(*group);
            }
            text = &text[..text.iter().zip(before).take_while(|(a, b)| a == b).count()];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_wins() {
        let group = |name: &str, prefixes: &[&str]| (name.into(), prefixes.iter().map(|&p| p.into()).collect());
        let groups = Groups::new([group("a", &["13"]), group("b", &["136", "1371"])]).unwrap();
        let name = |text| &groups.names()[groups.of(&Subscriber::new(text)).unwrap()];
        assert_eq!(["1360", "1372", "13710", "14", "1"].map(name), ["b", "a", "b", "other", "other"]);
        assert!(Groups::new([group("a", &["13"]), group("b", &["13"])]).unwrap_err().contains("both"));
    }
}
