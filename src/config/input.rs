//! `[input]`: which topics, from where, and how their records are read.

use std::path::Path;

use jiff::tz::TimeZone;
use serde_json::Value as Json;

use super::tree::{Node, Table, Value};
use super::{Error, Input, Result, parse};
use crate::record::{Case, DedupSpec, Filter, FlowsSpec, InputSpec, Layout, Mapping, RadiusSpec, SubscriberTable};

pub fn read(root: &Table) -> Result<Input> {
    let table = root.section("input")?;
    let zone = table.read("timezone", |zone| zone.parsed(parse::zone))?.unwrap_or(TimeZone::UTC);
    let spec = spec(table, &zone)?;
    let mapping = Mapping::new(&spec).map_err(|error| Error::new(place(root, &error.key), error.message))?;
    Ok(Input {
        topics: table.read("topics", topics)?.unwrap_or(vec!["traffic".into()]),
        is_named: table.get("topics").is_some(),
        unique_keys: table.read("unique_keys", Node::boolean)?.unwrap_or(false),
        start: table.read("start", |node| node.parsed(|text| parse::start(text, &zone)))?.unwrap_or_default(),
        zone,
        mapping,
    })
}

pub fn table(path: &Path, mapping: &Mapping) -> Result<SubscriberTable, String> {
    let file = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    mapping.parse_table(&file).map_err(|error| format!("{}, {error}", path.display()))
}

/// Where a dotted key below `[input]` was written. A key that is missing was asked for by the layout.
fn place<'a>(root: &Table<'a>, key: &str) -> &'a str {
    let (outer, inner) = key.split_once('.').unwrap_or((key, ""));
    let outer = root.find("input", outer).or(root.find("input", "layout")).or(root.get("input"));
    let inner = outer.and_then(|outer| outer.entries().ok()?.iter().find(|entry| entry.key == inner));
    inner.or(outer).map_or("[input]", |node| &node.place)
}

/// A topic named twice is read once.
fn topics(node: &Node) -> Result<Vec<String>> {
    let mut topics = Vec::new();
    for item in node.list() {
        for topic in item.text()?.split(',') {
            let topic = parse::topic(topic).map_err(|why| item.error(why))?;
            if !topics.contains(&topic) {
                topics.push(topic);
            }
        }
    }
    if topics.is_empty() {
        Err(node.error("there is no input topic; write topics = [\"traffic\"]"))
    } else {
        Ok(topics)
    }
}

fn spec(table: Table, zone: &TimeZone) -> Result<InputSpec> {
    if let (Some(_), Some(columns)) = (table.get("layout"), table.get("columns")) {
        return Err(columns.error("both layout and columns say how a line is laid out; remove one"));
    }
    let field = |field: &Node| Ok((field.key.clone(), field.text()?.to_owned()));
    let filters = |key| table.list(key).iter().map(filter).collect::<Result<_>>();
    Ok(InputSpec {
        layout: table.read("layout", |layout| layout.parsed(str::parse::<Layout>))?,
        columns: table.read("columns", Node::texts)?.map(|columns| columns.join(" ")),
        fields: table.read("fields", |fields| fields.entries()?.iter().map(field).collect())?.unwrap_or_default(),
        timezone: text(table, "timezone")?.map(|written| zone.iana_name().map_or(written, Into::into)),
        time_format: text(table, "time_format")?,
        case: table
            .read("case", |case| case.choice(&[("keep", Case::Keep), ("lower", Case::Lower)]))?
            .unwrap_or_default(),
        unwrap: texts(table, "unwrap")?,
        skip: filters("skip")?,
        keep: filters("keep")?,
        dedup: table.read("dedup", |node| {
            let table = node.table()?;
            Ok(DedupSpec { by: texts(table, "by")?, within: text(table, "within")? })
        })?,
        flows: table.read("flows", |node| {
            let table = node.table()?;
            Ok(FlowsSpec {
                networks: texts(table, "networks")?,
                ipv6_prefix: table.read("ipv6_prefix", |bits| bits.number(1..=128))?,
                default_sampling: table.read("default_sampling", |rate| rate.number(1..=u32::MAX.into()))?,
                scaled: table.read("scaled", Node::boolean)?,
            })
        })?,
        radius: table.read("radius", |node| {
            let table = node.table()?;
            let from_zero = table.read("from_zero", Node::boolean)?.unwrap_or(false);
            Ok(RadiusSpec { reversed: texts(table, "reversed")?, expire: text(table, "expire")?, from_zero })
        })?,
    })
}

fn text(table: Table, key: &str) -> Result<Option<String>> {
    Ok(table.read(key, Node::text)?.map(Into::into))
}

fn texts(table: Table, key: &str) -> Result<Vec<String>> {
    Ok(table.read(key, Node::texts)?.unwrap_or_default())
}

fn filter(node: &Node) -> Result<Filter> {
    let wrong = |_| node.error(format!("{0} is a list of tables; write {0} = [{{ type = \"heartbeat\" }}]", node.key));
    node.entries().map_err(wrong)?.iter().map(|field| Ok((field.key.clone(), json(field)?))).collect()
}

fn json(node: &Node) -> Result<Json> {
    match &node.value {
        Value::Text(text) => Ok(text.as_str().into()),
        Value::Literal(literal) => Ok(literal.parse().unwrap_or_else(|_| literal.as_str().into())),
        Value::List(items) => items.iter().map(json).collect(),
        Value::Table(_) => Err(node.error(format!("name a nested field by its path, as in \"/{}/name\"", node.key))),
    }
}
