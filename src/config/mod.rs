//! Settings. The file, the variables and the flags are laid over each other as one tree, in which each value remembers
//! where it was written. That tree is validated once, into a [`Config`].

mod input;
mod kafka;
mod keys;
mod layers;
pub mod parse;
mod properties;
mod rules;
mod security;
mod service;
mod tree;

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::tz::TimeZone;
pub use layers::{Flags, Purpose};
use tree::Node;

use crate::engine::{Partition, Rules, Start};
use crate::record::{Mapping, Millis};

#[derive(Clone, Debug)]
pub struct Config {
    /// The prefix of the topics, groups and transactional ids that this pipeline owns.
    pub name: String,
    /// 1 to 256.
    pub shares: u16,
    pub kafka: Kafka,
    pub input: Input,
    pub subscribers_file: Option<PathBuf>,
    pub rules: Rules,
    pub output: Output,
    pub checkpoint_every: Duration,
    pub http: Http,
    pub metrics: Metrics,
}

#[derive(Clone)]
pub struct Kafka {
    pub brokers: String,
    /// Valid for librdkafka, under one spelling each. None of them can break exactly-once.
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Input {
    /// At least one, each once.
    pub topics: Vec<String>,
    /// The topics were given, and are not just the default.
    pub is_named: bool,
    /// No two records have the same key, so a compacted topic loses none.
    pub unique_keys: bool,
    pub start: Start,
    pub zone: TimeZone,
    pub mapping: Mapping,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub topic: String,
    /// The topic was given, and is not just the default.
    pub is_named: bool,
    pub rejects: String,
    pub retention: Millis,
}

#[derive(Clone, Debug)]
pub struct Http {
    pub listen: SocketAddr,
    pub token: Option<Secret>,
    pub public: bool,
}

#[derive(Clone, Debug)]
pub struct Metrics {
    pub subscribers: Labels,
}

/// How subscribers appear in metric labels.
#[derive(Clone, Debug)]
pub enum Labels {
    Plain,
    Pseudonym(Secret),
    Off,
}

/// Text that `Debug` does not show.
#[derive(Clone)]
pub struct Secret(String);

/// A wrong setting: where it was written, what is wrong and what to do. It never quotes a line, which may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Error {
    place: String,
    message: String,
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl Config {
    /// Reads a config file's text alone, without variables or flags.
    ///
    /// ```
    /// let config = flowtally::config::Config::from_toml("name = 'billing'").unwrap();
    /// assert_eq!(config.output.topic, "billing.results");
    /// ```
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::validate(&layers::from_file("config", text)?, Path::new(""), Purpose::Serving)
    }

    pub fn state_topic(&self) -> String {
        format!("{}.state", self.name)
    }

    pub fn exchange_topic(&self) -> String {
        format!("{}.exchange", self.name)
    }

    pub fn state_partition(&self, share: u16) -> Partition {
        Partition { topic: self.state_topic().into(), number: share.into() }
    }

    pub fn exchange_partition(&self, share: u16) -> Partition {
        Partition { topic: self.exchange_topic().into(), number: share.into() }
    }

    pub fn shares_group(&self) -> String {
        format!("{}.shares", self.name)
    }

    pub fn transactional_id(&self, share: u16) -> String {
        format!("{}.{share}", self.name)
    }

    /// `folder` is the config file's, where relative paths start.
    fn validate(root: &Node, folder: &Path, purpose: Purpose) -> Result<Self> {
        let root = root.table()?;
        let name = root.read("name", |name| name.parsed(parse::name))?.unwrap_or("flowtally".into());
        let subscribers = root.section("subscribers")?;
        let mut input = input::read(&root)?;
        let subscribers_file = subscribers.read("file", Node::text)?.map(|file| folder.join(file));
        let table = |file: &Node| file.parsed(|name| input::table(&folder.join(name), &input.mapping));
        if purpose != Purpose::Running
            && let Some(table) = subscribers.read("file", table)?
        {
            input.mapping = input.mapping.with_table(table.into());
        }
        let config = Self {
            shares: root.read("shares", |shares| shares.number(1..=256))?.unwrap_or(1),
            kafka: kafka::read(&root, purpose)?,
            rules: rules::read(&root, &input, subscribers_file.is_some())?,
            output: service::output(&root, &name)?,
            checkpoint_every: service::checkpoint_every(&root)?,
            http: service::http(&root, purpose)?,
            metrics: service::metrics(&root, purpose)?,
            name,
            input,
            subscribers_file,
        };
        service::keep_topics_apart(&root, &config)?;
        Ok(config)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::from_toml("").expect("the defaults are valid")
    }
}

impl fmt::Debug for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kafka").field("brokers", &self.brokers).field("properties", &self.properties.keys()).finish()
    }
}

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

impl Error {
    fn new(place: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self { place: place.to_string(), message: message.to_string() }
    }
}
