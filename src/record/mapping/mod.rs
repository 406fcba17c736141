//! What a parser follows, and what others may ask of it.

mod build;

use std::sync::Arc;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::export::Nulls;
use super::fields::{Slot, UNMAPPED};
use super::filter::Filters;
use super::flows::Flows;
use super::json::Paths;
use super::radius::Radius;
use super::role::{Role, Subject};
use super::text::{Columns, HeaderRow};
use super::time::TimeFormat;
use super::{Case, InputSpec, Layout, MappingError, Retention, Separator, Subscriber, SubscriberTable, TableError};

/// What the records of a feed mean.
#[derive(Clone, Debug)]
pub struct Mapping {
    spec: InputSpec,
    pub(super) envelopes: Vec<Envelope>,
    pub(super) format: Format,
    /// Where each role's value is among the record's fields.
    pub(super) slots: [Slot; Role::COUNT],
    /// What messages call each role.
    pub(super) names: [String; Role::COUNT],
    /// For a text line in an envelope: the values to copy from the envelope's slots to the line's.
    pub(super) copies: Vec<(Slot, Slot)>,
    pub(super) filters: Filters,
    pub(super) times: TimeFormat,
    pub(super) flows: Option<Flows>,
    pub(super) radius: Option<Radius>,
    pub(super) nulls: Option<Nulls>,
    pub(super) table: Option<Arc<SubscriberTable>>,
    /// The fields that make a record's id, with their paths. None at all means the whole record.
    pub(super) dedup: Option<Vec<(Slot, String)>>,
    pub(super) makes_ids_of_version_1: bool,
    retention: Retention,
}

#[derive(Clone, Debug)]
pub(super) enum Envelope {
    Confluent,
    /// A JSON object that holds the record at `path`.
    Field {
        path: String,
        paths: Paths,
        slot: Slot,
    },
}

#[derive(Clone, Debug)]
pub(super) enum Format {
    Json(Paths),
    Text(Columns),
}

impl Mapping {
    /// The same settings and subscriber table under another layout.
    pub fn with_layout(&self, layout: Layout) -> Result<Self, MappingError> {
        let mapping = Self::new(&InputSpec { layout: Some(layout), columns: None, ..self.spec.clone() })?;
        Ok(Self { table: self.table.clone(), ..mapping })
    }

    /// The same settings and subscriber table for these columns.
    pub fn with_columns(&self, columns: &str) -> Result<Self, MappingError> {
        let mapping = Self::new(&InputSpec { columns: Some(columns.into()), ..self.spec.clone() })?;
        Ok(Self { table: self.table.clone(), ..mapping })
    }

    /// The same mapping for text whose columns are known to be separated in this way.
    #[must_use]
    pub fn with_separator(&self, separator: Separator) -> Self {
        let mut mapping = self.clone();
        if let Format::Text(columns) = &mut mapping.format {
            columns.separator = separator;
        }
        mapping
    }

    /// The same mapping without `skip` and `keep`.
    #[must_use]
    pub fn unfiltered(&self) -> Self {
        Self { filters: Filters::default(), ..self.clone() }
    }

    /// Reads a subscriber table, whose times are in this mapping's zone.
    pub fn parse_table(&self, file: &[u8]) -> Result<SubscriberTable, TableError> {
        SubscriberTable::parse(file, &self.times.in_any_spelling(), self.spec.case)
    }

    #[must_use]
    pub fn with_table(&self, table: Arc<SubscriberTable>) -> Self {
        Self { table: Some(table), ..self.clone() }
    }

    /// For a checkpoint that may still hold ids of format version 1, which were made from the owner.
    #[must_use]
    pub fn with_ids_of_version_1(&self) -> Self {
        Self { makes_ids_of_version_1: true, ..self.clone() }
    }

    pub fn spec(&self) -> &InputSpec {
        &self.spec
    }

    pub(super) fn subject(&self) -> Subject {
        match (&self.flows, &self.radius) {
            (Some(_), _) => Subject::Flow,
            (_, Some(_)) => Subject::Session,
            _ => Subject::Usage,
        }
    }

    pub fn header(&self) -> Option<HeaderRow<'_>> {
        if let Format::Text(columns) = &self.format { columns.header() } else { None }
    }

    pub fn is_json(&self) -> bool {
        matches!(self.format, Format::Json(_))
    }

    /// Whether a line's own fields are its record, with no step before or after.
    pub(super) fn is_plain(&self) -> bool {
        let Self { envelopes, filters, flows, radius, table, dedup, .. } = self;
        envelopes.is_empty()
            && filters.is_empty()
            && flows.is_none()
            && radius.is_none()
            && table.is_none()
            && dedup.is_none()
            && self.nulls.is_none()
            && !self.folds_case()
    }

    /// Whether subscribers are put in lower case as they are read.
    #[inline]
    pub fn folds_case(&self) -> bool {
        self.spec.case == Case::Lower
    }

    /// The subscriber that a person means by this name.
    pub fn subscriber(&self, name: &str) -> Subscriber {
        self.spec.case.subscriber(name.trim())
    }

    pub fn has_sessions(&self) -> bool {
        self.radius.is_some()
    }

    pub fn has_bytes(&self) -> bool {
        [Role::UpBytes, Role::DownBytes, Role::Bytes].into_iter().any(|role| self.has(role))
    }

    pub fn has_packets(&self) -> bool {
        [Role::UpPackets, Role::DownPackets, Role::Packets].into_iter().any(|role| self.has(role))
    }

    pub fn has_time(&self) -> bool {
        self.has(Role::Time)
    }

    pub fn table(&self) -> Option<&Arc<SubscriberTable>> {
        self.table.as_ref()
    }

    /// How long records must be remembered, if at all. If so, a sink gets readings in place of records.
    pub fn retention(&self) -> Option<Retention> {
        Some(self.retention).filter(|retention| *retention != Retention::default())
    }

    /// Whether even the sum over all time depends on records' times.
    pub(super) fn needs_time(&self) -> bool {
        self.radius.is_some() || self.table.as_ref().is_some_and(|table| table.has_dates())
    }

    #[inline]
    pub(super) fn has(&self, role: Role) -> bool {
        self.slots[role as usize] != UNMAPPED
    }

    /// Changes when the meaning of records does, and is the same on every machine and in every version.
    pub fn fingerprint(&self) -> u64 {
        let mut spec = self.spec.clone();
        spec.layout = spec.layout.filter(|&layout| layout != Layout::Json && spec.columns.is_none());
        spec.timezone = spec.timezone.filter(|zone| zone != "UTC");
        spec.time_format = spec.time_format.filter(|format| format != "auto");
        // Keys at their default are left out, so that a version with more keys gives the same result.
        let mut json = serde_json::json!(spec);
        let is_set = |_: &String, value: &mut Value| !matches!(value.to_string().as_str(), "null" | "[]" | "{}");
        // The top goes first: an empty `dedup` is not the same as none.
        for table in ["", "/dedup", "/flows", "/radius"] {
            if let Some(Value::Object(keys)) = json.pointer_mut(table) {
                keys.retain(is_set);
            }
        }
        json.sort_all_objects();
        xxh3_64_with_seed(json.to_string().as_bytes(), self.table.as_ref().map_or(0, |table| table.fingerprint()))
    }
}
