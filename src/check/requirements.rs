//! What a Kafka team has to provide, as commands that they can run.

use std::fmt::Write;

use crate::config::Config;
use crate::kafka::Operation::{self, Delete, DescribeConfigs, Read, Write as Produce};
use crate::kafka::Resource;
use crate::service::Topics;

/// Every right that a command needs, if someone else creates the topics. Read, Write and Delete each imply Describe.
pub fn acls(config: &Config) -> Vec<(Resource, &'static [Operation])> {
    let mut acls: Vec<(_, &[_])> = Vec::new();
    acls.extend(config.input.topics.iter().map(|topic| (Resource::Topic(topic.clone()), &[Read][..])));
    for need in Topics::needs(config) {
        let operations: &[_] = match need.holds_state {
            true => &[Read, Produce, Delete, DescribeConfigs],
            false if need.topic == config.output.topic => &[Read, Produce, DescribeConfigs],
            false => &[Produce, DescribeConfigs],
        };
        acls.push((Resource::Topic(need.topic), operations));
    }
    acls.extend([config.name.clone(), config.shares_group()].map(|group| (Resource::Group(group), &[Read][..])));
    acls.extend((0..config.shares).map(|n| (Resource::TransactionalId(config.transactional_id(n)), &[Produce][..])));
    acls
}

/// A shell script. Kafka's names need no quotes.
pub fn requirements(config: &Config) -> String {
    let user = config.kafka.properties.get("sasl.username").map_or("flowtally", String::as_str);
    let mut script = format!(
        "# What the flowtally pipeline {:?} needs. Add your own --command-config to each command.\n\
         BROKERS={}\nPRINCIPAL={}  # with mutual TLS, \"User:\" and the certificate's subject\n\n\
         # Its own topics. The state and exchange topics need exactly these partitions and must never expire:\n\
         # flowtally deletes their old records itself. Results and rejects may have any partitions and retention.\n\
         # segment.bytes only saves disk space: leave it out if the cluster refuses it.\n",
        config.name,
        quoted(&config.kafka.brokers),
        quoted(&format!("User:{user}")),
    );
    for need in Topics::needs(config) {
        let partitions = if need.holds_state { format!(" --partitions {}", config.shares) } else { String::new() };
        let settings: String =
            need.settings(config).iter().map(|(key, value)| format!(" --config {key}={value}")).collect();
        let topic = &need.topic;
        _ = writeln!(
            script,
            "kafka-topics.sh --bootstrap-server \"$BROKERS\" --create --topic {topic}{partitions}{settings}"
        );
    }
    script +=
        "\n# Its rights. Delete is for those old records; Read on the results is for `audit` and `totals --at`.\n";
    for same in acls(config).chunk_by(|a, b| a.1 == b.1) {
        script += "kafka-acls.sh --bootstrap-server \"$BROKERS\" --add --allow-principal \"$PRINCIPAL\"";
        script.extend(same[0].1.iter().map(|operation| format!(" --operation {operation:?}")));
        script.extend(same.iter().map(|(resource, _)| match resource {
            Resource::Topic(name) => format!(" --topic {name}"),
            Resource::Group(name) => format!(" --group {name}"),
            Resource::TransactionalId(name) => format!(" --transactional-id {name}"),
        }));
        script.push('\n');
    }
    script += "\n# Optional: with this, flowtally refuses an input topic that is compacted, and so loses records.\n";
    script += "kafka-acls.sh --bootstrap-server \"$BROKERS\" --add --allow-principal \"$PRINCIPAL\" --operation DescribeConfigs";
    script.extend(config.input.topics.iter().map(|topic| format!(" --topic {topic}")));
    script + "\n"
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
