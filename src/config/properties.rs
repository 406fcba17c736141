//! The spellings of client properties: `-F` files, TOML's dotted keys, librdkafka's aliases and Java's login line.

use std::collections::BTreeMap;

use super::tree::{Node, Value};
use super::{Error, Result};

/// Each property's value, and where it was set.
pub type Properties<'a> = BTreeMap<String, (String, &'a Node)>;

/// librdkafka's other names for a property. With both set, which one wins would be chance.
const ALIASES: &[(&str, &str)] = &[
    ("metadata.broker.list", "bootstrap.servers"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("request.required.acks", "acks"),
    ("auto.commit.enable", "enable.auto.commit"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("compression.codec", "compression.type"),
    ("message.send.max.retries", "retries"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    // A variable's underscores have become dots.
    ("log.level", "log_level"),
];

pub fn usual_name(key: &str) -> String {
    let key = key.to_lowercase();
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, usual)| (*usual).into())
}

pub fn is_secret(key: &str) -> bool {
    ["password", "secret", "passphrase", "pem", "config", "key"].iter().any(|end| key.ends_with(end))
}

/// Without quotes, TOML reads `security.protocol = "ssl"` as a table in a table.
pub fn flatten(entries: Vec<Node>) -> Vec<Node> {
    let dotted = |entry: Node| match entry.value {
        Value::Table(inner) => {
            flatten(inner).into_iter().map(|node| Node { key: format!("{}.{}", entry.key, node.key), ..node }).collect()
        }
        _ => vec![entry],
    };
    entries.into_iter().flat_map(dotted).collect()
}

/// `key=value` lines. As in Java, `#` and `!` begin comments and a last `\` continues a line; as in kcat, any other
/// backslash is itself.
pub fn from_file(file: &str, text: &str) -> Result<Vec<Node>> {
    let mut properties = Vec::new();
    let text = text.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(str::trim).zip(1..);
    while let Some((first, number)) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let mut line = first.to_owned();
        while line.ends_with('\\')
            && let Some((next, _)) = lines.next()
        {
            line.pop();
            line.push_str(next);
        }
        let place = format!("{file}, line {number}");
        let Some((key, value)) = line.split_once(['=', ':']) else {
            return Err(Error::new(place, "this line lacks its '='; write key=value"));
        };
        properties.push(Node::new(place, key.trim(), Value::Text(value.trim().into())));
    }
    Ok(properties)
}

/// The user name and password in a `sasl.jaas.config` for PLAIN or SCRAM.
pub fn java_login(config: &str) -> Option<(String, String)> {
    let (_, mut rest) = config.split_once("PlainLoginModule").or_else(|| config.split_once("ScramLoginModule"))?;
    let (mut username, mut password) = (None, None);
    while let Some((before, after)) = rest.split_once('=') {
        let quote = after.trim_start().chars().next().filter(|quote| ['"', '\''].contains(quote))?;
        // Java would undo two layers of escapes. A value with any is left for the user to write plainly.
        let (value, after) = after.trim_start()[1..].split_once(quote).filter(|(value, _)| !value.contains('\\'))?;
        match before.split_whitespace().last()? {
            "username" => username = Some(value.into()),
            "password" => password = Some(value.into()),
            _ => return None,
        }
        rest = after;
    }
    username.zip(password)
}
