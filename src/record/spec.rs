//! The `[input]` keys that say what a record means, as the user wrote them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Case, Layout};

/// Checked by [`Mapping::new`](super::Mapping::new).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InputSpec {
    /// `json` if neither this nor `columns` is given.
    pub layout: Option<Layout>,
    /// Wins over `layout`.
    pub columns: Option<String>,
    /// From role to path.
    pub fields: BTreeMap<String, String>,
    pub timezone: Option<String>,
    pub time_format: Option<String>,
    #[serde(skip_serializing_if = "Case::is_keep")]
    pub case: Case,
    pub unwrap: Vec<String>,
    pub skip: Vec<Filter>,
    pub keep: Vec<Filter>,
    pub dedup: Option<DedupSpec>,
    pub flows: Option<FlowsSpec>,
    pub radius: Option<RadiusSpec>,
}

/// From path to a value or a list of values.
pub type Filter = BTreeMap<String, serde_json::Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DedupSpec {
    pub by: Vec<String>,
    pub within: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FlowsSpec {
    pub networks: Vec<String>,
    pub ipv6_prefix: Option<u8>,
    pub default_sampling: Option<u64>,
    /// Whether the collector has multiplied the counters by the sampling rate.
    pub scaled: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RadiusSpec {
    pub reversed: Vec<String>,
    pub expire: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_zero: bool,
}

/// What is wrong with an [`InputSpec`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("input.{key}: {message}")]
pub struct MappingError {
    /// Dotted, below `[input]`: `columns`, `fields.subscriber`. The key may be one that is missing.
    pub key: String,
    pub message: String,
}

impl MappingError {
    pub(super) fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into() }
    }
}
