//! Lays the variables over the file, and the flags over both.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::tree::{Node, Value};
use super::{Config, Error, Result, parse, properties};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Each variable, with the section and the key that it sets.
const VARIABLES: &[(&str, &[&str], &str)] = &[
    ("FLOWTALLY_NAME", &[], "name"),
    ("FLOWTALLY_BROKERS", &["kafka"], "brokers"),
    ("FLOWTALLY_TOPIC", &["input"], "topics"),
    ("FLOWTALLY_TOPICS", &["input"], "topics"),
    ("FLOWTALLY_LAYOUT", &["input"], "layout"),
    ("FLOWTALLY_COLUMNS", &["input"], "columns"),
    ("FLOWTALLY_TIMEZONE", &["input"], "timezone"),
    ("FLOWTALLY_LISTEN", &["http"], "listen"),
    ("FLOWTALLY_HTTP_LISTEN", &["http"], "listen"),
    ("FLOWTALLY_HTTP_TOKEN", &["http"], "token"),
    ("FLOWTALLY_HTTP_PUBLIC", &["http"], "public"),
    ("FLOWTALLY_METRICS_KEY", &["metrics"], "key"),
];

/// How much of the config a command uses. It is not asked for the secrets of the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Reading,
    Cluster,
    Serving,
    /// Serving until it is stopped. The service then reads the subscriber table itself, and waits for a good one.
    Running,
}

/// What the command line says.
#[derive(Default)]
pub struct Flags {
    pub config: Option<PathBuf>,
    pub name: Option<String>,
    pub brokers: Option<String>,
    pub topics: Vec<String>,
    /// Each is `key=value`.
    pub properties: Vec<String>,
    pub properties_files: Vec<PathBuf>,
    pub layout: Option<String>,
    pub columns: Option<String>,
    pub timezone: Option<String>,
    pub listen: Option<String>,
}

impl Config {
    /// Defaults, then the config file, then this process's `FLOWTALLY_*` variables, then the flags.
    pub fn load(flags: &Flags, purpose: Purpose) -> Result<Self> {
        let variables = variables()?;
        let named = variables.iter().find(|(name, _)| name == "FLOWTALLY_CONFIG").map(|(_, path)| Path::new(path));
        let file = flags.config.as_deref().or(named);
        let mut root = match file {
            Some(file) => from_file(&file.display().to_string(), &read_text(file)?)?,
            None => Node::new("the defaults", "", Value::Table(Vec::new())),
        };
        add_variables(&mut root, &variables)?;
        add_flags(&mut root, flags)?;
        Self::validate(&root, file.and_then(Path::parent).unwrap_or(Path::new("")), purpose)
    }
}

pub fn from_file(name: &str, text: &str) -> Result<Node> {
    let mut root = Node::from_toml(name, text)?;
    let written = std::mem::take(root.entries_at(&["kafka", "properties"])?);
    add_properties(&mut root, properties::flatten(written))?;
    Ok(root)
}

/// An empty variable counts as unset, as compose files leave them so.
fn variables() -> Result<Vec<(String, String)>> {
    let named = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    let mut ours: Vec<_> = named.filter(|(name, value)| name.starts_with("FLOWTALLY_") && !value.is_empty()).collect();
    ours.sort();
    ours.into_iter()
        .map(|(name, value)| match value.into_string() {
            Ok(value) => Ok((name, value)),
            Err(_) => Err(Error::new(name, "the value is not UTF-8; set it again as text")),
        })
        .collect()
}

fn add_variables(root: &mut Node, variables: &[(String, String)]) -> Result<()> {
    let mut properties = Vec::new();
    for (name, value) in variables {
        if let Some(property) = name.strip_prefix("FLOWTALLY_X_") {
            let key = property.to_lowercase().replace('_', ".");
            properties.push(Node::new(name, &key, Value::Text(value.clone())));
        } else if let Some((_, section, key)) = VARIABLES.iter().find(|known| known.0 == name) {
            set(root, section, Node::new(name, key, Value::Text(value.clone())))?;
        } else {
            // No error: Kubernetes sets FLOWTALLY_PORT and more for a service of that name.
            let short = |name| str::trim_start_matches(name, "FLOWTALLY_");
            let meant = parse::nearest(short(name), VARIABLES.iter().map(|known| short(known.0)));
            if let Some(meant) = meant.filter(|meant| strsim::damerau_levenshtein(meant, short(name)) <= 2) {
                tracing::warn!("the variable {name} is not read; did you mean FLOWTALLY_{meant}?");
            }
        }
    }
    add_properties(root, properties)
}

fn add_flags(root: &mut Node, flags: &Flags) -> Result<()> {
    for file in &flags.properties_files {
        add_properties(root, properties::from_file(&file.display().to_string(), &read_text(file)?)?)?;
    }
    for pair in &flags.properties {
        let (key, value) =
            pair.split_once('=').ok_or_else(|| Error::new("-X", "a property lacks its '='; write -X key=value"))?;
        add_properties(root, vec![Node::new("-X", key.trim(), Value::Text(value.into()))])?;
    }
    let topics = (!flags.topics.is_empty()).then(|| flags.topics.join(","));
    let settings: [(&str, &[&str], &str, &Option<String>); _] = [
        ("--name", &[], "name", &flags.name),
        ("--brokers", &["kafka"], "brokers", &flags.brokers),
        ("--topic", &["input"], "topics", &topics),
        ("--layout", &["input"], "layout", &flags.layout),
        ("--columns", &["input"], "columns", &flags.columns),
        ("--timezone", &["input"], "timezone", &flags.timezone),
        ("--listen", &["http"], "listen", &flags.listen),
    ];
    for (flag, section, key, value) in settings {
        if let Some(value) = value {
            set(root, section, Node::new(flag, key, Value::Text(value.clone())))?;
        }
    }
    Ok(())
}

/// `bootstrap.servers` is the same setting as `brokers`, so that the higher layer wins.
fn add_properties(root: &mut Node, properties: Vec<Node>) -> Result<()> {
    for property in properties {
        let key = properties::usual_name(&property.key);
        // Such a value would be shown in errors, and the password with it.
        if !properties::is_secret(&key) && property.text()?.to_lowercase().contains("password=") {
            return Err(property.error("several properties have run together; give each its own line, or its own -X"));
        } else if key == "bootstrap.servers" {
            set(root, &["kafka"], Node { key: "brokers".into(), ..property })?;
        } else {
            root.entries_at(&["kafka", "properties"])?.push(property);
        }
    }
    Ok(())
}

fn set(root: &mut Node, section: &[&str], setting: Node) -> Result<()> {
    // Both say how a record is laid out, so each replaces the other.
    let group = |key| if key == "columns" { "layout" } else { key };
    let entries = root.entries_at(section)?;
    if let Some(replaced) = entries.iter().position(|entry| group(&entry.key) == group(&setting.key)) {
        entries.remove(replaced);
    }
    entries.push(setting);
    Ok(())
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let decoded = File::open(path).map(|file| DecodeReaderBytesBuilder::new().strip_bom(true).build(file));
    match decoded.and_then(|text| text.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) => Err(Error::new(path.display(), format!("cannot read this file: {error}; check the path"))),
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(Error::new(path.display(), "over 16 MiB is too large for settings; check the path"))
        }
        Ok(_) => String::from_utf8(bytes).map_err(|error| {
            let line = memchr::memchr_iter(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()]).count() + 1;
            Error::new(format!("{}, line {line}", path.display()), "this is not UTF-8; save the file as UTF-8")
        }),
    }
}
