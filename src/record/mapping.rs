//! An [`InputSpec`], checked and turned into what a parser follows.

use std::sync::Arc;

use jiff::tz::TimeZone;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::fields::{Slot, UNMAPPED};
use super::filter::{Filters, Pattern};
use super::flows::Flows;
use super::json::Paths;
use super::layout::{Preset, Role, Subject};
use super::radius::Radius;
use super::text::{Columns, Header};
use super::time::TimeFormat;
use super::{
    Filter, HeaderError, InputSpec, Layout, MappingError, Millis, Retention, Separator, SubscriberTable, TableError,
    parse_duration,
};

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
    pub(super) table: Option<Arc<SubscriberTable>>,
    /// The fields that make a record's id, with their paths. None at all means the whole record.
    pub(super) dedup: Option<Vec<(Slot, String)>>,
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
    pub fn new(spec: &InputSpec) -> Result<Self, MappingError> {
        let (preset, subject) = preset(spec)?;
        let format = match spec.columns.as_deref().or(preset.columns) {
            Some(list) => Format::Text(Columns::parse(list, subject).map_err(at("columns"))?),
            None => Format::Json(Paths::new(preset.wrapper)),
        };
        Self::with_format(spec, format, false)
    }

    /// The same settings and subscriber table under another layout.
    pub fn with_layout(&self, layout: Layout) -> Result<Self, MappingError> {
        let mapping = Self::new(&InputSpec { layout: Some(layout), columns: None, ..self.spec.clone() })?;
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

    /// The mapping for the lines below a header row. It passes over repeats of the header.
    pub fn with_header(&self, line: &[u8], separator: Separator) -> Result<Self, HeaderError> {
        let unusable = |error: MappingError| HeaderError::Unusable(error.to_string());
        if !self.envelopes.is_empty() || line.trim_ascii_start().starts_with(b"{") {
            return Err(HeaderError::NotAHeader);
        }
        let (preset, subject) = preset(&self.spec).map_err(unusable)?;
        let columns = Header { subject, fields: &self.spec.fields, preset: preset.paths }.columns(line, separator)?;
        let mapping = Self::with_format(&self.spec, Format::Text(columns), true).map_err(unusable)?;
        Ok(Self { table: self.table.clone(), ..mapping })
    }

    /// Reads a subscriber table, whose times are in this mapping's zone.
    pub fn parse_table(&self, file: &[u8]) -> Result<SubscriberTable, TableError> {
        SubscriberTable::parse(file, &self.times.in_any_spelling())
    }

    #[must_use]
    pub fn with_table(&self, table: Arc<SubscriberTable>) -> Self {
        Self { table: Some(table), ..self.clone() }
    }

    fn with_format(spec: &InputSpec, format: Format, from_header: bool) -> Result<Self, MappingError> {
        let (preset, subject) = preset(spec)?;
        let (is_radius, radius) = (subject == Subject::Session, spec.radius.clone().unwrap_or_default());
        let mut mapping = Self {
            spec: spec.clone(),
            envelopes: spec.unwrap.iter().map(|step| envelope(step)).collect::<Result<_, _>>().map_err(at("unwrap"))?,
            format,
            slots: [UNMAPPED; Role::COUNT],
            names: Default::default(),
            copies: Vec::new(),
            filters: Filters::default(),
            times: TimeFormat::new(spec.time_format.as_deref(), zone(spec, &preset)?).map_err(at("time_format"))?,
            flows: (subject == Subject::Flow)
                .then(|| Flows::new(&spec.flows.clone().unwrap_or_default()))
                .transpose()?,
            radius: is_radius.then(|| Radius::new(&radius)).transpose()?,
            table: None,
            dedup: None,
            retention: Retention {
                ids: spec.dedup.as_ref().map(|dedup| duration("dedup.within", &dedup.within, "10m")).transpose()?,
                sessions: is_radius.then(|| duration("radius.expire", &radius.expire, "7d")).transpose()?,
            },
        };
        mapping.place_roles(&preset, subject, from_header)?;
        if let Some(flows) = &mut mapping.flows
            && preset.prescaled
            && mapping.slots[Role::Sampling as usize] == UNMAPPED
        {
            flows.default_sampling = 1;
        }
        let mut patterns = |key, filters: &[Filter]| -> Result<Vec<_>, _> {
            let pattern = |filter| Pattern::new(filter, |path| mapping.want(path, subject)).map_err(at(key));
            filters.iter().map(pattern).collect()
        };
        let markers = preset.markers.filter(|_| !from_header);
        let markers = markers.map(|(path, values)| Filter::from([(path.into(), values.into())]));
        mapping.filters = Filters {
            markers: patterns("layout", markers.as_slice())?.pop(),
            skip: patterns("skip", &spec.skip)?,
            keep: patterns("keep", &spec.keep)?,
        };
        if let Some(dedup) = &spec.dedup {
            let by = dedup.by.iter().map(|path| Ok((mapping.want(path, subject)?, path.clone())));
            mapping.dedup = Some(by.collect::<Result<_, _>>().map_err(at("dedup.by"))?);
        }
        Ok(mapping)
    }

    fn place_roles(&mut self, preset: &Preset, subject: Subject, from_header: bool) -> Result<(), MappingError> {
        for name in self.spec.fields.keys() {
            subject.role(name).map_err(at(&format!("fields.{name}")))?;
        }
        for &role in subject.roles() {
            let key = format!("fields.{}", role.name());
            let given = self.spec.fields.get(role.name()).filter(|_| !from_header).cloned();
            let (slot, path) = match (&self.format, given) {
                (Format::Text(columns), None) => (columns.slot(role).unwrap_or(UNMAPPED), None),
                (Format::Text(_), Some(_)) if !self.paths_address_envelope() => {
                    let message = "fields name the keys of JSON or of a header row, but this layout goes by position: \
                                   leave out `layout`, or say where the column is with `columns`";
                    return Err(MappingError::new(key, message));
                }
                (_, Some(path)) => (self.want(&path, subject).map_err(at(&key))?, Some(path)),
                (Format::Json(_), None) => match preset.paths.iter().find(|(ours, _)| *ours == role) {
                    Some(&(_, path)) => (self.want(path, subject).map_err(at(&key))?, Some(path.into())),
                    None => (UNMAPPED, None),
                },
            };
            self.slots[role as usize] = slot;
            self.names[role as usize] = path.unwrap_or_else(|| role.name().into());
        }
        let needed = match subject {
            Subject::Flow if self.has(Role::Src) || self.has(Role::Dst) => Role::Bytes,
            Subject::Flow => Role::Src,
            Subject::Usage | Subject::Session => Role::Subscriber,
        };
        if !self.has(needed) {
            return Err(MappingError::new("columns", format!("no column is `{}`: name one", needed.name())));
        }
        Ok(())
    }

    /// The slot among the record's fields for a path.
    fn want(&mut self, path: &str, subject: Subject) -> Result<Slot, String> {
        match (&mut self.format, innermost(&mut self.envelopes)) {
            (Format::Json(paths), _) => paths.want(path),
            (Format::Text(columns), Some(envelope)) => {
                self.copies.push((envelope.want(path)?, columns.slots() + self.copies.len()));
                Ok(columns.slots() + self.copies.len() - 1)
            }
            (Format::Text(columns), None) => columns
                .want(path, subject)
                .ok_or_else(|| format!("the lines have no column `{path}`: use a name from `columns` or the header")),
        }
    }

    /// Whether paths address an envelope, because the record in it is text.
    fn paths_address_envelope(&self) -> bool {
        !self.is_json() && self.envelopes.iter().any(|envelope| matches!(envelope, Envelope::Field { .. }))
    }

    pub fn spec(&self) -> &InputSpec {
        &self.spec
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
        if let Some(keys) = json.as_object_mut() {
            keys.retain(|_, value| !matches!(value.to_string().as_str(), "null" | "[]" | "{}"));
        }
        json.sort_all_objects();
        xxh3_64_with_seed(json.to_string().as_bytes(), self.table.as_ref().map_or(0, |table| table.fingerprint()))
    }
}

fn at(key: &str) -> impl Fn(String) -> MappingError {
    move |message| MappingError::new(key, message)
}

fn duration(key: &str, text: &Option<String>, default: &str) -> Result<Millis, MappingError> {
    match parse_duration(text.as_deref().unwrap_or(default)).map_err(at(key))? {
        0 => Err(MappingError::new(key, format!("0 would remember nothing: give a time, such as \"{default}\""))),
        duration => Ok(duration),
    }
}

fn preset(spec: &InputSpec) -> Result<(Preset, Subject), MappingError> {
    let layout = spec.layout.filter(|_| spec.columns.is_none()).unwrap_or_default();
    let preset = layout.preset();
    let subject = match (preset.subject, &spec.flows) {
        (Subject::Usage, Some(_)) if preset.columns.is_none() => Subject::Flow,
        (Subject::Usage | Subject::Session, Some(_)) => {
            return Err(MappingError::new("flows", format!("the layout {layout} has no flows: remove [input.flows]")));
        }
        (subject, _) => subject,
    };
    if spec.radius.is_some() && subject != Subject::Session {
        return Err(MappingError::new(
            "radius",
            "these settings are for layout = \"freeradius\": set it, or remove them",
        ));
    }
    Ok((preset, subject))
}

fn zone(spec: &InputSpec, preset: &Preset) -> Result<TimeZone, MappingError> {
    let example = "such as timezone = \"Asia/Shanghai\" or \"UTC\"";
    match &spec.timezone {
        Some(name) => TimeZone::get(name.trim()).map_err(|_| format!("`{name}` is not a time zone, {example}")),
        None if preset.local_times => Err(format!(
            "{} writes local times: set the zone of the machine that it runs on, {example}",
            spec.layout.unwrap_or_default()
        )),
        None => Ok(TimeZone::UTC),
    }
    .map_err(at("timezone"))
}

fn envelope(step: &str) -> Result<Envelope, String> {
    if step == "confluent" {
        return Ok(Envelope::Confluent);
    }
    let mut paths = Paths::new(None);
    Ok(Envelope::Field { path: step.into(), slot: paths.want(step)?, paths })
}

fn innermost(envelopes: &mut [Envelope]) -> Option<&mut Paths> {
    envelopes.iter_mut().rev().find_map(|envelope| match envelope {
        Envelope::Field { paths, .. } => Some(paths),
        Envelope::Confluent => None,
    })
}
