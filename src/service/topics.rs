//! Creates the topics that flowtally owns, and refuses any whose settings would lose data.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use tracing::info;

use crate::config::Config;
use crate::engine::{Halt, Rows};
use crate::kafka::{Admin, Description, Error, Operation, Resource, Transactions};
use crate::record::Millis;

/// Kafka's default `max.message.bytes`.
const USUAL_LIMIT: usize = 1_048_588;

/// Kafka frees disk space a whole segment at a time. Smaller ones only save space, and some hosted clusters refuse them.
const SEGMENT_BYTES: &str = "segment.bytes";

/// What a producer must know of the topics.
#[derive(Clone, Copy, Debug)]
pub struct Topics {
    pub largest_reject: usize,
    /// A reject keeps its timestamp up to this age. Kafka would refuse or soon delete an older one.
    pub oldest_reject: Millis,
    /// The smallest limit of all.
    largest_batch: usize,
    /// Of the topics for rows and rejects.
    most_partitions: usize,
}

impl Default for Topics {
    fn default() -> Self {
        Self { largest_reject: USUAL_LIMIT, oldest_reject: Millis::MAX, largest_batch: USUAL_LIMIT, most_partitions: 1 }
    }
}

/// What one of flowtally's own topics must be like.
pub struct Need {
    pub topic: String,
    /// One for each share, and its records must never expire. Otherwise both are the user's choice.
    pub holds_state: bool,
    /// The least `max.message.bytes`.
    pub message_bytes: usize,
}

impl Topics {
    pub fn needs(config: &Config) -> Vec<Need> {
        const LEAST: usize = 16_384;
        let longest_row = Rows::longest(config.rules.windows.iter().map(|window| window.top).max().unwrap_or(0));
        let need = |topic: String, holds_state, message_bytes| Need { topic, holds_state, message_bytes };
        let mut needs = vec![
            need(config.state_topic(), true, LEAST),
            need(config.output.topic.clone(), false, longest_row.max(LEAST)),
            need(config.output.rejects.clone(), false, LEAST / 8),
        ];
        needs.extend((config.shares > 1).then(|| need(config.exchange_topic(), true, LEAST)));
        needs
    }

    pub fn prepare(admin: &Admin, config: &Config) -> anyhow::Result<Self> {
        let needs = Self::needs(config);
        let found = admin.describe(&needs.iter().map(|need| &need.topic).collect::<Vec<_>>())?;
        // Each creation waits for the controller, so they wait side by side.
        let found: Vec<_> = std::thread::scope(|scope| {
            let ensure = |(need, found): (_, Option<_>)| {
                scope.spawn(move || found.map_or_else(|| Need::create(need, admin, config), Ok))
            };
            let threads: Vec<_> = needs.iter().zip(found).map(ensure).collect();
            threads.into_iter().map(|thread| thread.join().expect("creating a topic does not panic")).collect()
        });
        let mut topics = Self::default();
        for (need, description) in needs.iter().zip(found) {
            let description = description?;
            let settings = admin.settings(&need.topic)?;
            let limit = need.check(config, &description, &settings)?;
            topics.largest_batch = topics.largest_batch.min(limit);
            if !need.holds_state {
                topics.most_partitions = topics.most_partitions.max(description.partition_count);
            }
            if need.topic == config.output.rejects {
                topics.largest_reject = limit;
                let ages = ["retention.ms", "message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"];
                let ages = ages.iter().filter_map(|name| settings.get(*name)?.parse().ok());
                topics.oldest_reject = ages.filter(|age| *age >= 0).min().unwrap_or(Millis::MAX) / 2;
            }
        }
        Ok(topics)
    }

    /// Refuses an input topic that Kafka compacts. Returns a warning if this user may not see whether it does.
    pub fn check_input(admin: &Admin, config: &Config, topic: &str) -> anyhow::Result<Option<String>> {
        if config.input.unique_keys {
            return Ok(None);
        }
        // Asking for settings that are forbidden takes seconds.
        let lacking = admin.lacking(&Resource::Topic(topic.into()), &[Operation::DescribeConfigs])?;
        let settings = match lacking.is_none_or(|lacking| lacking.is_empty()).then(|| admin.settings(topic)) {
            None | Some(Err(Error::Denied { .. })) => {
                return Ok(Some(format!(
                    "cannot see whether topic {topic:?} is compacted, which would lose records. Ask for DescribeConfigs on it"
                )));
            }
            Some(settings) => settings?,
        };
        if let Some(policy) = settings.get("cleanup.policy").filter(|policy| policy.contains("compact")) {
            bail!(
                "input topic {topic:?} has cleanup.policy={policy}, so Kafka keeps only the last record of each key, and the \
                 others may never be counted. {}. Or, if no two records have the same key, set `[input] unique_keys = true`",
                how_to_set(config, topic, "cleanup.policy=delete")
            );
        }
        Ok(None)
    }

    /// The share's producer, which fences whoever had it before.
    pub fn take_over(&self, admin: &Admin, config: &Config, share: u16) -> Result<Transactions, Error> {
        Transactions::take_over(
            &admin.cluster,
            &config.transactional_id(share),
            self.largest_batch,
            self.most_partitions,
        )
    }

    /// How many bytes of state go into one record. Small records also keep readers' fetches small.
    pub fn piece(&self) -> usize {
        (self.largest_batch / 2).min(256 << 10)
    }
}

impl Need {
    /// `None` leaves it to the broker.
    pub fn partitions(&self, config: &Config) -> Option<i32> {
        self.holds_state.then_some(config.shares.into())
    }

    /// The settings that flowtally creates the topic with.
    pub fn settings(&self, config: &Config) -> Vec<(&'static str, String)> {
        let retention = if self.holds_state { -1 } else { config.output.retention };
        let mut settings = vec![
            ("cleanup.policy", "delete".into()),
            ("retention.ms", retention.to_string()),
            ("retention.bytes", "-1".into()),
        ];
        if self.holds_state {
            settings.push((SEGMENT_BYTES, (64 << 20).to_string()));
        }
        settings
            .extend((self.message_bytes > USUAL_LIMIT).then(|| ("max.message.bytes", self.message_bytes.to_string())));
        settings
    }

    fn create(&self, admin: &Admin, config: &Config) -> anyhow::Result<Description> {
        let description =
            self.offer(config, |settings| admin.create(&self.topic, self.partitions(config), settings))?;
        info!("created topic {:?}", self.topic);
        Ok(description)
    }

    /// Whether the topic could be created. It creates nothing.
    pub fn could_create(&self, admin: &Admin, config: &Config) -> Result<(), Error> {
        self.offer(config, |settings| admin.could_create(&self.topic, self.partitions(config), settings))
    }

    /// Tries all settings, and if the broker refuses them, only those that are needed.
    fn offer<T>(&self, config: &Config, create: impl Fn(&[(&str, String)]) -> Result<T, Error>) -> Result<T, Error> {
        let mut settings = self.settings(config);
        match create(&settings) {
            Err(Error::Refused(_)) if self.holds_state => {
                settings.retain(|(name, _)| *name != SEGMENT_BYTES);
                create(&settings)
            }
            result => result,
        }
    }

    /// Returns the topic's limit on the size of a message, or what is wrong with it and the fix.
    pub fn check(
        &self,
        config: &Config,
        found: &Description,
        settings: &BTreeMap<String, String>,
    ) -> anyhow::Result<usize> {
        let topic = &self.topic;
        let fix = |setting: &str| how_to_set(config, topic, setting);
        if self.holds_state && found.partition_count != usize::from(config.shares) {
            let halt = Halt::ShareCount { stored: found.partition_count as u16, configured: config.shares };
            bail!("topic {topic:?} has one partition for each share, and it has {}: {halt}", found.partition_count);
        }
        let lasting = [("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
        for (name, wanted) in &lasting[..if self.holds_state { 3 } else { 1 }] {
            if let Some(value) = settings.get(*name).filter(|value| value != wanted) {
                let fix = fix(&format!("{name}={wanted}"));
                bail!("topic {topic:?} has {name}={value}, so Kafka would delete records that are needed. {fix}");
            }
        }
        let limit = settings.get("max.message.bytes").and_then(|limit| limit.parse().ok()).unwrap_or(USUAL_LIMIT);
        let fix = fix(&format!("max.message.bytes={}", self.message_bytes));
        ensure!(
            limit >= self.message_bytes,
            "topic {topic:?} takes messages of {limit} bytes, which is too few. {fix}"
        );
        Ok(limit)
    }
}

fn how_to_set(config: &Config, topic: &str, setting: &str) -> String {
    let brokers = &config.kafka.brokers;
    format!(
        "Set {setting}: `kafka-configs.sh --bootstrap-server {brokers} --alter --topic {topic} --add-config {setting}`"
    )
}
