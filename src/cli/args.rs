//! The flags that commands share. Each set holds the one before it, and loads the config that they lead to.

use std::path::PathBuf;

use crate::config::{Config, Error, Flags, Purpose};

// How records are read. (A doc comment here would become the help text of every command that has these flags.)
#[derive(Clone, Default, clap::Args)]
pub struct Reading {
    /// The config file; flags and FLOWTALLY_* variables override it
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// How records are written: json, access-log, phone-data, counters, simple, freeradius, radacct, goflow2, pmacct,
    /// zeek or nfdump
    #[arg(long, value_name = "NAME")]
    pub layout: Option<String>,

    /// The columns of a text line, such as "_ subscriber ... up_bytes down_bytes"; _ skips one and ... any number
    #[arg(long, value_name = "ROLES", conflicts_with = "layout")]
    pub columns: Option<String>,

    /// The zone of times written without one, and of days, weeks and months [default: UTC]
    #[arg(long, value_name = "ZONE")]
    pub timezone: Option<String>,
}

// Which pipeline on which cluster, in kcat's spelling.
#[derive(Clone, Default, clap::Args)]
pub struct Cluster {
    /// Kafka brokers, separated by commas [default: localhost:9092]
    #[arg(short, long, value_name = "HOST:PORT")]
    pub brokers: Option<String>,

    /// An input topic; may be repeated [default: traffic]
    #[arg(short, long = "topic", value_name = "TOPIC")]
    pub topics: Vec<String>,

    /// A librdkafka property; may be repeated. Secrets are safer in -F or in FLOWTALLY_X_* variables
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    pub properties: Vec<String>,

    /// A file of librdkafka properties, one KEY=VALUE a line
    #[arg(short = 'F', value_name = "FILE")]
    pub properties_files: Vec<PathBuf>,

    /// The prefix of the topics, groups and transactional ids that this pipeline owns [default: flowtally]
    #[arg(long)]
    pub name: Option<String>,

    #[command(flatten)]
    pub reading: Reading,
}

// All that the service takes.
#[derive(Clone, Default, clap::Args)]
pub struct Serving {
    #[command(flatten)]
    pub cluster: Cluster,

    /// Where to serve the page, the API and /metrics [default: 127.0.0.1:9712]
    #[arg(long, value_name = "ADDRESS:PORT")]
    pub listen: Option<String>,
}

impl Reading {
    pub fn load(&self) -> Result<Config, Error> {
        Config::load(&self.clone().flags(), Purpose::Reading)
    }

    fn flags(self) -> Flags {
        let Self { config, layout, columns, timezone } = self;
        Flags { config, layout, columns, timezone, ..Flags::default() }
    }
}

impl Cluster {
    pub fn load(&self) -> Result<Config, Error> {
        Config::load(&self.clone().flags(), Purpose::Cluster)
    }

    /// For work that connects to nothing.
    pub fn load_without_secrets(&self) -> Result<Config, Error> {
        Config::load(&self.clone().flags(), Purpose::Reading)
    }

    fn flags(self) -> Flags {
        let Self { brokers, topics, properties, properties_files, name, reading } = self;
        Flags { brokers, topics, properties, properties_files, name, ..reading.flags() }
    }
}

impl Serving {
    pub fn load(&self) -> Result<Config, Error> {
        Config::load(&self.flags(), Purpose::Serving)
    }

    /// For the service, which waits for a good subscriber table where a command that ends would fail.
    pub fn load_without_table(&self) -> Result<Config, Error> {
        Config::load(&self.flags(), Purpose::Running)
    }

    fn flags(&self) -> Flags {
        Flags { listen: self.listen.clone(), ..self.cluster.clone().flags() }
    }
}
