//! `[kafka]`: the brokers, and client properties that librdkafka accepts and that leave exactly-once intact.

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::properties::{Properties, is_secret, java_login, usual_name};
use super::security::{self, FILES};
use super::tree::{Node, Table};
use super::{Kafka, Purpose, Result, parse};

/// Properties that flowtally sets itself: the values that agree with it, and what another would do.
const OURS: &[(&str, &[&str], &str)] = &[
    ("acks", &["all", "-1"], "a commit could be lost"),
    ("allow.auto.create.topics", &["false"], "the checkpoint's topic could be created with a retention"),
    ("auto.offset.reset", &["error"], "records could be skipped unseen; `[input] start` says where to begin"),
    ("check.crcs", &["true"], "damaged records could be counted"),
    ("delivery.report.only.error", &["true"], "flowtally handles delivery reports itself"),
    ("enable.auto.commit", &["false"], "offsets must be committed with the sums"),
    ("enable.auto.offset.store", &["false"], "offsets must be committed with the sums"),
    ("enable.idempotence", &["true"], "rows could be written twice"),
    ("enable.partition.eof", &[], "flowtally must know when a partition is read to its end"),
    ("group.id", &[], "groups take their names from `name` (--name)"),
    ("group.protocol", &[], "all instances must hand over shares the same way"),
    ("isolation.level", &["read_committed"], "aborted records would be counted"),
    ("partition.assignment.strategy", &[], "all instances must hand over shares the same way"),
    ("partitioner", &["murmur2_random"], "a subscriber's rows must stay in one partition"),
    ("transactional.id", &[], "transactional ids come from `name` (--name)"),
];

/// Beginnings of the Java client's properties, and what to do instead.
const JAVA: &[(&str, &str)] = &[
    ("sasl.jaas.", "set sasl.username and sasl.password instead"),
    ("ssl.truststore.", "export the CA as PEM (keytool -exportcert -rfc) and set ssl.ca.location instead"),
    ("ssl.keystore.", "set ssl.certificate.location and ssl.key.location, or a PKCS#12 ssl.keystore.location"),
    ("ssl.enabled.protocols", "remove it"),
    ("ssl.protocol", "remove it"),
    ("key.", "remove it"),
    ("value.", "remove it"),
    ("schema.registry.", "remove it"),
    ("basic.auth.", "remove it"),
];

/// Suggested for slips, along with [`FILES`].
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "bootstrap.servers", "client.id", "client.rack", "compression.type", "linger.ms", "message.max.bytes",
    "sasl.mechanism", "sasl.password", "sasl.username", "security.protocol", "session.timeout.ms",
    "ssl.endpoint.identification.algorithm", "ssl.key.password", "ssl.keystore.password", "transaction.timeout.ms",
];

pub fn read(root: &Table, purpose: Purpose) -> Result<Kafka> {
    let section = root.section("kafka")?;
    let brokers = section.read("brokers", brokers)?.unwrap_or("localhost:9092".into());
    let mut properties = Properties::new();
    for node in section.read("properties", Node::entries)?.unwrap_or_default() {
        let (key, value) = (usual_name(&node.key), node.text()?);
        if key == "sasl.jaas.config"
            && let Some((username, password)) = java_login(value)
        {
            properties.extend([("sasl.username".into(), (username, node)), ("sasl.password".into(), (password, node))]);
        } else {
            let value = match &*key {
                "sasl.mechanism" => value.to_uppercase(),
                // Java turns the host name check off with an empty value.
                "ssl.endpoint.identification.algorithm" if value.is_empty() => "none".into(),
                _ => value.into(),
            };
            properties.insert(key, (value, node));
        }
    }
    for (key, (value, node)) in &properties {
        check(key, value).map_err(|why| node.error(why))?;
    }
    properties.retain(|key, _| ours(key).is_none());
    if purpose >= Purpose::Cluster {
        security::check_files(&properties)?;
        security::check_protocol(&properties)?;
    }
    Ok(Kafka { brokers, properties: properties.into_iter().map(|(key, (value, _))| (key, value)).collect() })
}

fn brokers(node: &Node) -> Result<String> {
    let joined = node.texts()?.join(",");
    let brokers: Vec<_> = joined.split([',', ' ']).filter(|broker| !broker.is_empty()).collect();
    if joined.contains('@') {
        return Err(node.error("a broker's address holds no login; set the properties sasl.username and sasl.password"));
    }
    let is_wrong = |broker: &str| {
        let (scheme, address) = broker.split_once("://").unwrap_or(("plaintext", broker));
        let port = address.rsplit_once(':').filter(|_| !address.ends_with(']')).map(|(_, port)| port.parse::<u16>());
        !["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"].contains(&&*scheme.to_lowercase())
            || matches!(port, Some(Err(_) | Ok(0)))
    };
    match brokers.iter().copied().find(|broker| is_wrong(broker)).or(brokers.is_empty().then_some("")) {
        Some(broker) => Err(node.error(format!("{broker:?} is not a broker; write HOST:PORT, as in localhost:9092"))),
        None => Ok(brokers.join(",")),
    }
}

fn ours(key: &str) -> Option<&'static (&'static str, &'static [&'static str], &'static str)> {
    // librdkafka also takes a topic's properties with this prefix.
    let key = usual_name(key.strip_prefix("topic.").unwrap_or(key));
    OURS.iter().find(|ours| ours.0 == key)
}

fn check(key: &str, value: &str) -> Result<(), String> {
    if let Some((_, agreeing, why)) = ours(key) {
        let agrees = agreeing.contains(&&*value.to_lowercase());
        return if agrees { Ok(()) } else { Err(format!("remove {key}, which flowtally sets itself: {why}")) };
    }
    if key.contains(char::is_whitespace) {
        return Err(unknown(key));
    }
    match ClientConfig::new().set(key, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(_) if let Some((_, fix)) = JAVA.iter().find(|(start, _)| key.starts_with(start)) => {
            Err(format!("{key} belongs to the Java client; {fix}"))
        }
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => Err(unknown(key)),
        Err(KafkaError::ClientConfig(_, why, ..)) if !is_secret(key) => Err(match key {
            "security.protocol" => format!("{key} is {value:?}; write one of plaintext, ssl, sasl_plaintext, sasl_ssl"),
            _ => format!("librdkafka refuses {key}={value} ({}); correct or remove it", why.trim()),
        }),
        Err(_) => Err(format!("librdkafka refuses the value of {key}; correct or remove it")),
    }
}

fn unknown(key: &str) -> String {
    // What is not shaped like a name may be a piece of a secret that spilled onto a line of its own.
    let is_name =
        key.contains(['.', '_', '-']) && key.bytes().all(|byte| byte.is_ascii_lowercase() || b"._-".contains(&byte));
    let key_if_safe = if is_name { format!(" {key:?}") } else { String::new() };
    match parse::nearest(key, COMMON.iter().chain(FILES).copied()) {
        Some(meant) => format!("unknown Kafka property{key_if_safe}; did you mean {meant:?}?"),
        None => format!(
            "unknown Kafka property{key_if_safe}; write key=value with a key from librdkafka's CONFIGURATION.md"
        ),
    }
}
