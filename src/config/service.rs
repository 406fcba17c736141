//! `[output]`, `[checkpoint]`, `[http]` and `[metrics]`: where the service writes and what it shows.

use std::net::Ipv4Addr;
use std::time::Duration;

use super::tree::{Node, Table};
use super::{Config, Error, Http, Labels, Metrics, Output, Purpose, Result, Secret, parse};

pub fn output(root: &Table, name: &str) -> Result<Output> {
    let table = root.section("output")?;
    let topic = |key| table.read(key, |topic| topic.parsed(parse::topic));
    let retention = |text: &str| match parse::duration(text)? {
        0 => Err(format!("with a retention of {text:?} Kafka would delete rows at once; write one such as \"400d\"")),
        retention => Ok(retention),
    };
    Ok(Output {
        topic: topic("topic")?.unwrap_or_else(|| format!("{name}.results")),
        is_named: table.get("topic").is_some(),
        rejects: topic("rejects")?.unwrap_or_else(|| format!("{name}.rejects")),
        retention: table.read("retention", |node| node.parsed(retention))?.unwrap_or(400 * 86_400_000),
    })
}

/// A topic with two jobs would feed rows back in as records, or mix them with the checkpoint.
pub fn keep_topics_apart(root: &Table, config: &Config) -> Result<()> {
    let (state, exchange) = (config.state_topic(), config.exchange_topic());
    let mut jobs = vec![
        (&state, "the checkpoint's topic", None),
        (&exchange, "the shares' exchange topic", None),
        (&config.output.topic, "the output topic", root.find("output", "topic")),
        (&config.output.rejects, "the rejects topic", root.find("output", "rejects")),
    ];
    let own = jobs.len();
    jobs.extend(config.input.topics.iter().map(|topic| (topic, "an input topic", root.find("input", "topics"))));
    for (n, (topic, job, node)) in jobs.iter().enumerate() {
        if let Some((_, other_job, other)) = jobs[..n.min(own)].iter().find(|other| other.0 == *topic) {
            let place = other.or(*node).map_or("the defaults", |node| &node.place);
            return Err(Error::new(place, format!("{topic:?} is both {other_job} and {job}; give each its own topic")));
        }
    }
    Ok(())
}

pub fn checkpoint_every(root: &Table) -> Result<Duration> {
    let every = |text: &str| match parse::duration(text)? {
        millis @ 1..=3_600_000 => Ok(Duration::from_millis(millis as u64)),
        _ => Err(format!("cannot commit every {text:?}; write a duration from \"1ms\" to \"1h\"")),
    };
    let table = root.section("checkpoint")?;
    Ok(table.read("every", |node| node.parsed(every))?.unwrap_or(Duration::from_secs(1)))
}

pub fn http(root: &Table, purpose: Purpose) -> Result<Http> {
    let table = root.section("http")?;
    let token = |text: &str| match text.trim() {
        token if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Secret::new(token)),
        _ => Err("the token is empty, or cannot go in a header; make one with `openssl rand -hex 32`"),
    };
    let http = Http {
        listen: table.read("listen", |node| node.parsed(parse::address))?.unwrap_or((Ipv4Addr::LOCALHOST, 9712).into()),
        token: table.read("token", |node| node.parsed(token))?,
        public: table.read("public", Node::boolean)?.unwrap_or(false),
    };
    let is_exposed = !http.listen.ip().is_loopback() && http.token.is_none() && !http.public;
    match table.get("listen") {
        Some(listen) if is_exposed && purpose >= Purpose::Serving => Err(listen.error(format!(
            "listening on {} would show subscribers to the network; set `[http] token` (FLOWTALLY_HTTP_TOKEN), \
             or `[http] public = true` to allow that",
            http.listen
        ))),
        _ => Ok(http),
    }
}

pub fn metrics(root: &Table, purpose: Purpose) -> Result<Metrics> {
    let table = root.section("metrics")?;
    let key = table.read("key", Node::text)?.filter(|key| !key.is_empty());
    let labels = |node: &Node| match (node.choice(&["plain", "pseudonym", "off"].map(|name| (name, name)))?, key) {
        ("plain", _) => Ok(Labels::Plain),
        ("pseudonym", Some(key)) => Ok(Labels::Pseudonym(Secret::new(key))),
        ("pseudonym", None) if purpose >= Purpose::Serving => {
            Err(node.error("pseudonyms need a secret key; set `[metrics] key` or FLOWTALLY_METRICS_KEY"))
        }
        _ => Ok(Labels::Off),
    };
    Ok(Metrics { subscribers: table.read("subscribers", labels)?.unwrap_or(Labels::Plain) })
}
