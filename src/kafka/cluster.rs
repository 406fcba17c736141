//! Makes clients: flowtally's tuning first, then the user's properties, then what exactness depends on.

use std::sync::{Arc, Mutex, PoisonError};

use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use super::Error;
use crate::config::Config;

pub(super) type Properties<'a> = &'a [(&'a str, &'a str)];

/// How to connect.
#[derive(Clone)]
pub struct Cluster {
    base: ClientConfig,
    pub(super) brokers: String,
    /// The group under which input offsets are shown to lag tools.
    pub(super) group: String,
    /// A topic that flowtally may always ask about, for when a request is needed only to get a connection.
    pub(super) own_topic: String,
    pub(super) isolation: &'static str,
}

impl Cluster {
    pub fn new(config: &Config) -> Self {
        let mut base = ClientConfig::new();
        base.extend(config.kafka.properties.clone());
        base.set("bootstrap.servers", &config.kafka.brokers);
        // Or looking up the state topic would create it, with a week's retention.
        base.set("allow.auto.create.topics", "false");
        Self {
            base,
            brokers: config.kafka.brokers.clone(),
            group: config.name.clone(),
            own_topic: config.state_topic(),
            isolation: "read_committed",
        }
    }

    /// For clients that are made only to see whether librdkafka takes their properties.
    pub(super) fn without_brokers(&self) -> Self {
        let mut cluster = self.clone();
        cluster.base.remove("bootstrap.servers");
        cluster
    }

    /// One of the user's properties.
    pub(super) fn property(&self, key: &str) -> Option<&str> {
        self.base.get(key)
    }

    /// For a look at open and aborted transactions.
    pub(super) fn uncommitted(&self) -> Self {
        Self { isolation: "read_uncommitted", ..self.clone() }
    }

    pub(super) fn client<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        tuning: Properties,
        fixed: Properties,
        log_level: RDKafkaLogLevel,
        context: C,
    ) -> Result<T, Error> {
        const COMMON: Properties = &[
            ("client.id", "flowtally"),
            ("socket.nagle.disable", "true"),
            // A new client waits half of this between its first connection and its second.
            ("reconnect.backoff.ms", "20"),
            ("reconnect.backoff.max.ms", "1000"),
        ];
        let mut config = self.base.clone();
        for (key, value) in tuning.iter().chain(COMMON) {
            if config.get(key).is_none() {
                config.set(*key, *value);
            }
        }
        config.extend(fixed.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        self.fit_timeouts(&mut config);
        config.set_log_level(log_level).create_with_context(context).map_err(|error| {
            // The error's own text would show the property's value, which may be a secret.
            let why = match error {
                KafkaError::ClientConfig(_, why, ..) | KafkaError::ClientCreation(why) => why,
                other => other.to_string(),
            };
            let what = match why.split(' ').next() {
                Some("ssl.key.location") => "that the key is PEM, and ssl.key.password",
                Some("ssl.ca.location" | "ssl.certificate.location") => "that the file is PEM",
                _ => "the Kafka properties",
            };
            Error::Refused(format!("cannot set up a Kafka client: {why}. Check {what}"))
        })
    }

    /// librdkafka wants some timeouts in order, and the user may have set only one of a pair.
    fn fit_timeouts(&self, config: &mut ClientConfig) {
        let number = |config: &ClientConfig, key| config.get(key).and_then(|value| value.parse::<u64>().ok());
        for (shorter, longer) in
            [("session.timeout.ms", "max.poll.interval.ms"), ("reconnect.backoff.ms", "reconnect.backoff.max.ms")]
        {
            if let (Some(least), Some(ours)) = (number(config, shorter), number(config, longer))
                && self.base.get(longer).is_none()
            {
                config.set(longer, ours.max(least).to_string());
            }
        }
        // Nothing can outlast its transaction. A longer transaction would hold up readers for longer after a crash.
        if config.get("transactional.id").is_some() {
            for key in ["message.timeout.ms", "socket.timeout.ms"] {
                if let (Some(wanted), Some(most)) = (number(config, key), number(config, "transaction.timeout.ms")) {
                    config.set(key, wanted.min(most).to_string());
                }
            }
        }
    }
}

/// Keeps librdkafka's log to itself, apart from the last complaint about a connection.
#[derive(Clone, Default)]
pub(super) struct Quiet(Arc<Mutex<Option<String>>>);

impl Quiet {
    pub fn take_complaint(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl ClientContext for Quiet {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(rdkafka::error::RDKafkaErrorCode::AllBrokersDown) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Quiet {}
