//! `skip`, `keep` and a feed's markers: which records are left out on purpose.

use serde_json::Value as Json;

use super::Skip;
use super::fields::{Fields, Slot};
use super::spec::Filter;

/// Matches a record whose every listed field has one of its values. Values are compared as text, so 1 matches "1".
#[derive(Clone, Debug)]
pub(super) struct Pattern(Vec<(Slot, Vec<String>)>);

impl Pattern {
    pub fn new(filter: &Filter, mut want: impl FnMut(&str) -> Result<Slot, String>) -> Result<Self, String> {
        if filter.is_empty() {
            return Err("an empty table would match every record: name a field, as in { type = \"heartbeat\" }".into());
        }
        let mut conditions = Vec::new();
        for (path, values) in filter {
            let text = |value: &Json| match value {
                Json::String(text) => Ok(text.clone()),
                Json::Number(_) | Json::Bool(_) => Ok(value.to_string()),
                _ => Err(format!(
                    "`{path}` must be a text, a number, true or false, or a list of those; \
                     for a nested field, write a pointer: {{ \"/{path}/name\" = \"value\" }}"
                )),
            };
            let values = match values {
                Json::Array(list) if list.is_empty() => {
                    return Err(format!("`{path}` has an empty list: give a value"));
                }
                Json::Array(list) => list.iter().map(text).collect::<Result<_, _>>()?,
                value => vec![text(value)?],
            };
            conditions.push((want(path)?, values));
        }
        Ok(Self(conditions))
    }

    fn matches(&self, fields: &Fields) -> bool {
        self.0.iter().all(|(slot, values)| {
            !fields.values[*slot].is_absent() && values.iter().any(|value| value.as_bytes() == fields.get(*slot))
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Filters {
    pub markers: Option<Pattern>,
    pub skip: Vec<Pattern>,
    pub keep: Vec<Pattern>,
}

impl Filters {
    pub fn is_empty(&self) -> bool {
        self.markers.is_none() && self.skip.is_empty() && self.keep.is_empty()
    }

    pub fn verdict(&self, fields: &Fields) -> Option<Skip> {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(fields));
        if any(self.markers.as_slice()) {
            return Some(Skip::Marker);
        }
        (any(&self.skip) || !(self.keep.is_empty() || any(&self.keep))).then_some(Skip::Filtered)
    }
}
