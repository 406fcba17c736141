//! Looks for settings under which records that were rejected would be read.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::sample::{Message, fits, read};
use crate::config::Config;
use crate::files::{Purpose, Sniffer};
use crate::record::{FlowsSpec, InputSpec, Layout, Mapping, guess_roles};
use crate::report::printable;

/// A JSON Pointer, its last key, and the value there.
type Field<'a> = (String, &'a str, &'a Json);

pub fn settings(configured: &InputSpec, messages: &[Message]) -> String {
    let values = || messages.iter().rev().flat_map(|message| &message.value);
    let is_framed = values().next().is_some_and(|value| value.starts_with(&[0]));
    let body = |value| Vec::as_slice(value).get(if is_framed { 5 } else { 0 }..).unwrap_or_default();
    let first_object = |value| serde_json::Deserializer::from_slice(body(value)).into_iter::<Json>().next()?.ok();
    let example = values().filter_map(first_object).find(Json::is_object).unwrap_or_default();
    let mut fields = Vec::new();
    flatten("", &example, &mut fields);

    let unwrap = Vec::from_iter(is_framed.then(|| "confluent".to_owned()));
    let base = InputSpec { unwrap, timezone: configured.timezone.clone(), ..InputSpec::default() };
    let guess = guessed_fields(&fields);
    if let Some(spec) = candidates(&base, &fields, &guess).find(|spec| reads(spec, messages)) {
        return format!("they fit these settings:\n{}", as_toml(&spec, &base));
    }
    if !fields.is_empty() {
        let paths: Vec<_> = fields.iter().filter(|field| !field.2.is_object()).take(40).map(|f| path(&f.0)).collect();
        let mut guess = guess;
        for role in ["subscriber", "up_bytes", "down_bytes"] {
            guess.entry(role.into()).or_insert("?".into());
        }
        let settings = as_toml(&InputSpec { fields: guess, ..base.clone() }, &base);
        return format!("their fields are {}\nsay which is which:\n{settings}", printable(&paths.join(", ")));
    }
    if is_framed {
        return "they have Confluent's header but no JSON; Avro and protobuf must be turned into JSON first".into();
    }
    let lines: Vec<_> = values().flat_map(|value| value.iter().chain(b"\n")).copied().collect();
    match Sniffer::new(&Config::default().input.mapping, Purpose::Sums, false).read(&lines) {
        Ok(reading) if reads(reading.mapping.spec(), messages) => {
            format!("they fit these settings:\n{}", as_toml(reading.mapping.spec(), &base))
        }
        Ok(_) => "no layout fits them; give --columns, or `[input] time_format` for their times".into(),
        Err(why) => why.to_string(),
    }
}

/// For JSON, the likeliest first: a tool's layout, other field names, and a record inside one of the fields.
fn candidates(base: &InputSpec, fields: &[Field], guess: &BTreeMap<String, String>) -> impl Iterator<Item = InputSpec> {
    let with_layout = |spec: &InputSpec, layout: Layout| {
        let everywhere = FlowsSpec { networks: vec!["0.0.0.0/0".into(), "::/0".into()], ..FlowsSpec::default() };
        InputSpec {
            layout: Some(layout),
            flows: layout.has_flows().then_some(everywhere),
            timezone: spec.timezone.clone().or(layout.has_local_times().then(|| "UTC".into())),
            ..spec.clone()
        }
    };
    let tools = [
        Layout::Json,
        Layout::Freeradius,
        Layout::Goflow2,
        Layout::Pmacct,
        Layout::Radacct,
        Layout::Zeek,
        Layout::Nfdump,
    ];
    let mut specs = Vec::from(tools.map(|layout| with_layout(base, layout)));
    specs.push(InputSpec { fields: guess.clone(), ..with_layout(base, Layout::Json) });
    let holds_record =
        |value: &Json| value.is_object() || value.as_str().is_some_and(|text| text.contains([' ', '\t', '{']));
    for (pointer, ..) in fields.iter().filter(|field| holds_record(field.2)).take(50) {
        let inner = InputSpec { unwrap: [&base.unwrap[..], std::slice::from_ref(pointer)].concat(), ..base.clone() };
        specs.extend(Layout::SNIFFED.iter().chain(&tools[1..]).map(|&layout| with_layout(&inner, layout)));
    }
    specs.into_iter()
}

fn reads(spec: &InputSpec, messages: &[Message]) -> bool {
    let found = Mapping::new(spec).map(|mapping| read(&mapping, messages));
    found.is_ok_and(|found| fits(&found) && !found.records.is_empty())
}

fn flatten<'a>(above: &str, value: &'a Json, fields: &mut Vec<Field<'a>>) {
    for (key, value) in value.as_object().into_iter().flatten() {
        let pointer = format!("{above}/{}", key.replace('~', "~0").replace('/', "~1"));
        fields.push((pointer.clone(), key, value));
        flatten(&pointer, value, fields);
    }
}

/// Goes by a field's own name, and failing that by its whole path, as in `/bytes/up`.
fn guessed_fields(fields: &[Field]) -> BTreeMap<String, String> {
    let leaves: Vec<_> = fields.iter().filter(|field| !field.2.is_object()).collect();
    let names: Vec<_> = leaves.iter().map(|leaf| leaf.1).chain(leaves.iter().map(|leaf| &*leaf.0)).collect();
    let found = guess_roles(&names).into_iter().filter_map(|(role, at)| Some((role, leaves[at? % leaves.len()])));
    found.map(|(role, leaf)| (role.to_owned(), path(&leaf.0).to_owned())).collect()
}

/// A top-level key needs no pointer.
fn path(pointer: &str) -> &str {
    pointer.strip_prefix('/').filter(|key| !key.contains(['/', '~'])).unwrap_or(pointer)
}

fn as_toml(spec: &InputSpec, base: &InputSpec) -> String {
    let text = |text: &str| printable(&Json::from(text).to_string()).to_string();
    let mut lines = vec!["[input]".into(), format!("layout = \"{}\"", spec.layout.unwrap_or_default())];
    if !spec.unwrap.is_empty() {
        lines.push(format!("unwrap = [{}]", spec.unwrap.iter().map(|step| text(step)).collect::<Vec<_>>().join(", ")));
    }
    if base.timezone.is_none() && spec.timezone.is_some() {
        lines.push("timezone = \"UTC\"  # put the zone of the machine that writes them".into());
    }
    if spec.flows.is_some() {
        lines.push("flows.networks = [\"100.64.0.0/10\"]  # put your subscribers' networks".into());
    }
    lines.extend(spec.fields.iter().map(|(role, path)| format!("fields.{role} = {}", text(path))));
    format!("  {}", lines.join("\n  "))
}
