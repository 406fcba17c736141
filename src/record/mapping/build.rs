//! Checks an [`InputSpec`], and gives a slot to each value that it asks for.

use jiff::tz::TimeZone;

use super::{Envelope, Format, Mapping};
use crate::record::export::Nulls;
use crate::record::fields::{Slot, UNMAPPED};
use crate::record::filter::{Filters, Pattern};
use crate::record::flows::Flows;
use crate::record::json::Paths;
use crate::record::layout::Preset;
use crate::record::radius::Radius;
use crate::record::role::{Role, Subject};
use crate::record::text::{Columns, Header};
use crate::record::time::TimeFormat;
use crate::record::{
    Case, Filter, HeaderError, InputSpec, Layout, MappingError, Millis, RadiusSpec, Retention, Separator, SessionRules,
    parse_duration,
};

impl Mapping {
    pub fn new(spec: &InputSpec) -> Result<Self, MappingError> {
        let (preset, subject) = preset(spec)?;
        let format = match spec.columns.as_deref().or(preset.columns) {
            Some(list) => Format::Text(Columns::parse(list, subject).map_err(at("columns"))?),
            None => Format::Json(Paths::new(preset.wrapper)),
        };
        Self::with_format(spec, format, false)
    }

    /// The mapping for the lines below a header row. It passes over repeats of the header.
    pub fn with_header(&self, line: &[u8], separator: Separator) -> Result<Self, HeaderError> {
        let unusable = |error: MappingError| HeaderError::Unusable(error.to_string());
        if !self.envelopes.is_empty() || line.trim_ascii_start().starts_with(b"{") {
            return Err(HeaderError::NotAHeader);
        }
        let (preset, subject) = preset(&self.spec).map_err(unusable)?;
        let header = Header { subject, fields: &self.spec.fields, preset: preset.paths, prefix: preset.header_prefix };
        let mut columns = header.columns(line, separator)?;
        columns.has_nulls = !preset.nulls.is_empty();
        let mapping = Self::with_format(&self.spec, Format::Text(columns), true).map_err(unusable)?;
        Ok(Self { table: self.table.clone(), ..mapping })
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
            flows: (subject == Subject::Flow).then(|| Flows::new(spec, preset.may_be_scaled)).transpose()?,
            radius: is_radius.then(|| Radius::new(&radius)).transpose()?,
            nulls: None,
            table: None,
            dedup: None,
            makes_ids_of_version_1: false,
            retention: Retention {
                ids: spec.dedup.as_ref().map(|dedup| duration("dedup.within", &dedup.within, "10m")).transpose()?,
                sessions: is_radius.then(|| session_rules(spec, &radius)).transpose()?,
            },
        };
        mapping.place_roles(&preset, subject, from_header)?;
        if !preset.nulls.is_empty() {
            let is_a_time = |(role, _): &&(Role, _)| *role == Role::Time && !spec.fields.contains_key("time");
            let paths = preset.paths.iter().filter(is_a_time).skip(1);
            // An export need not have them all.
            let other_times = paths.filter_map(|&(_, path)| Some((mapping.want(path, subject).ok()?, path))).collect();
            mapping.nulls = Some(Nulls { spellings: preset.nulls, other_times });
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
        if let Format::Json(paths) = &mut mapping.format {
            preset.older_names.iter().for_each(|(key, older)| paths.alias(key, older));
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
                let slot = columns.slots() + self.copies.len();
                self.copies.push((envelope.want(path)?, slot));
                Ok(slot)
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

fn session_rules(spec: &InputSpec, radius: &RadiusSpec) -> Result<SessionRules, MappingError> {
    let expire = duration("radius.expire", &radius.expire, "7d")?;
    Ok(SessionRules { expire, from_zero: radius.from_zero, folds_case: spec.case == Case::Lower })
}

fn preset(spec: &InputSpec) -> Result<(Preset, Subject), MappingError> {
    let layout = spec.layout.filter(|_| spec.columns.is_none()).unwrap_or_default();
    let preset = layout.preset();
    let subject = match (preset.subject, &spec.flows) {
        (Subject::Usage, Some(_)) if layout == Layout::Json => Subject::Flow,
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
