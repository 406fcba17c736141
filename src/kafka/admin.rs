//! Looks up and manages topics and offsets.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::Client;
use rdkafka::config::RDKafkaLogLevel::Emerg;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset as Position, TopicPartitionList};

use super::cluster::Quiet;
use super::describe::{Description, describe};
use super::{Cluster, Error, drop_in_background};
use crate::engine::{Offset, Offsets, Partition};
use crate::record::Millis;

pub(super) const TIMEOUT: Duration = Duration::from_secs(5);

/// A place in a partition.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Oldest,
    /// The end as a `read_committed` reader sees it: before the first open transaction.
    End,
    /// The end of all that was written, open transactions included.
    Written,
    /// The first record stamped with this time or later, or else the end.
    At(Millis),
}

pub struct Admin {
    pub cluster: Cluster,
    /// The first reads uncommitted, the second committed and in the group for lag tools. `None` only while dropping.
    clients: Option<(AdminClient<Quiet>, BaseConsumer<Quiet>)>,
    /// Why no broker has answered lately. librdkafka repeats a complaint only every 30 s, so it is kept in between.
    outage: Mutex<Option<String>>,
}

impl Admin {
    /// Connects to nothing yet.
    pub fn new(cluster: Cluster) -> Result<Self, Error> {
        let admin = cluster.client(&[], &[("isolation.level", "read_uncommitted")], Emerg, Quiet::default())?;
        let fixed =
            [("isolation.level", "read_committed"), ("group.id", &cluster.group), ("enable.auto.commit", "false")];
        let consumer = cluster.client(&[], &fixed, Emerg, Quiet::default())?;
        Ok(Self { cluster, clients: Some((admin, consumer)), outage: Mutex::default() })
    }

    /// For commands that end: gives a broker 30 s to answer, and says that it is waiting.
    pub fn connect(cluster: Cluster) -> Result<Self, Error> {
        let (admin, started) = (Self::new(cluster)?, Instant::now());
        let mut has_warned = false;
        loop {
            match admin.reach() {
                Err(error) if error.is_passing() && started.elapsed() < Duration::from_secs(29) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!("{error}. Trying for 30 s");
                    }
                }
                result => return result.map(|()| admin),
            }
        }
    }

    pub(super) fn admin(&self) -> &AdminClient<Quiet> {
        &self.clients.as_ref().expect("set until dropped").0
    }

    pub(super) fn consumer(&self) -> &BaseConsumer<Quiet> {
        &self.clients.as_ref().expect("set until dropped").1
    }

    /// Fails within a few seconds unless a broker answers.
    pub fn reach(&self) -> Result<(), Error> {
        let outage = || self.outage.lock().unwrap_or_else(PoisonError::into_inner);
        // A broker that is slow to answer gets longer than one that refuses.
        for patience in [Duration::from_secs(1), TIMEOUT] {
            let answer = self.consumer().fetch_metadata(Some(&self.cluster.own_topic), patience);
            let complaint = self.complaint();
            if answer.is_ok() {
                *outage() = None;
                return Ok(());
            } else if complaint.is_some() {
                *outage() = complaint;
                break;
            }
        }
        Err(Error::connecting(&self.cluster.brokers, outage().as_deref()))
    }

    /// Also keeps events from piling up in the consumer.
    fn complaint(&self) -> Option<String> {
        while self.consumer().poll(Duration::ZERO).is_some() {}
        self.consumer().context().take_complaint()
    }

    /// `None` for a topic that does not exist.
    pub fn describe(&self, topics: &[impl AsRef<str>]) -> Result<Vec<Option<Description>>, Error> {
        self.complaint();
        let topics: Vec<_> = topics.iter().map(AsRef::as_ref).collect();
        // A request can meet a connection that the broker is just closing as idle.
        retry(|| describe(self.admin().inner(), &topics, TIMEOUT))
    }

    /// Like [`Admin::describe`], for topics that must exist.
    pub fn require(&self, topics: &[impl AsRef<str>]) -> Result<Vec<Description>, Error> {
        self.describe(topics)?
            .into_iter()
            .zip(topics)
            .map(|(found, topic)| found.ok_or_else(|| self.missing(topic.as_ref())))
            .collect()
    }

    fn missing(&self, topic: &str) -> Error {
        let all = self.consumer().fetch_metadata(None, TIMEOUT);
        let names = all.iter().flat_map(|all| all.topics()).map(|topic| topic.name());
        let similar =
            names.map(|name| (strsim::damerau_levenshtein(name, topic), name)).min().filter(|(slips, _)| *slips <= 2);
        let similar = similar.map(|(_, name)| format!(", such as {name:?}")).unwrap_or_default();
        Error::MissingTopic { topic: topic.into(), brokers: self.cluster.brokers.clone(), similar }
    }

    /// An existing topic's settings, with those that it has by default.
    pub fn settings(&self, topic: &str) -> Result<BTreeMap<String, String>, Error> {
        let doing = || format!("describe the configs of topic {topic:?}");
        // A missing or forbidden topic gives no entries and no error, and a new one is missing on some brokers.
        for _ in 0..20 {
            let results = wait(self.admin().describe_configs([&ResourceSpecifier::Topic(topic)], &options()));
            for result in results.map_err(|error| Error::new(doing(), &error))? {
                let entries = result.map_err(|code| Error::from_code(doing(), code))?.entries;
                if !entries.is_empty() {
                    return Ok(entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect());
                }
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Err(Error::from_code(doing(), Code::TopicAuthorizationFailed))
    }

    /// One broker's settings. They are empty unless the user may describe the cluster's configs.
    pub(super) fn broker_settings(&self) -> BTreeMap<String, String> {
        let metadata = self.consumer().fetch_metadata(Some(&self.cluster.own_topic), TIMEOUT);
        let Some(broker) = metadata.ok().and_then(|metadata| metadata.brokers().first().map(|it| it.id())) else {
            return BTreeMap::new();
        };
        let results = wait(self.admin().describe_configs([&ResourceSpecifier::Broker(broker)], &options()));
        let entries = results.into_iter().flatten().flatten().flat_map(|resource| resource.entries);
        entries.filter_map(|entry| Some((entry.name, entry.value?))).collect()
    }

    /// Tries again for a few seconds while leaders change.
    pub fn offsets<'a>(
        &self,
        partitions: impl IntoIterator<Item = &'a Partition>,
        mark: Mark,
    ) -> Result<Offsets, Error> {
        let partitions: Vec<_> = partitions.into_iter().collect();
        let Some(first) = partitions.first() else { return Ok(Offsets::new()) };
        let wanted = match mark {
            Mark::Oldest => Position::Beginning,
            Mark::End | Mark::Written => Position::End,
            Mark::At(time) => Position::Offset(time.max(0)),
        };
        let mut found = retrying(&format!("look up offsets in topic {:?}", first.topic), || {
            // Kafka answers by the isolation level of the client that asks.
            let client = if matches!(mark, Mark::Written) { self.admin().inner() } else { self.consumer().client() };
            let answer = offsets_for_times(client, list(partitions.iter().map(|p| (*p, wanted))));
            answer.and_then(|list| offsets_in(&list)).inspect_err(|_| refresh(client, &partitions))
        })?;
        let unanswered: Vec<_> = partitions.into_iter().filter(|partition| !found.contains_key(partition)).collect();
        match (mark, unanswered.first()) {
            (_, None) => {}
            (Mark::At(_), _) => found.extend(self.offsets(unanswered, Mark::End)?),
            (_, Some(partition)) => {
                return Err(Error::from_code(format!("look up {partition}"), Code::OffsetNotAvailable));
            }
        }
        Ok(found)
    }

    /// From the oldest offset to the end of all that was written, open transactions included.
    pub fn extent(&self, partition: &Partition) -> Result<std::ops::Range<Offset>, Error> {
        let client = self.admin().inner();
        let look_up = || {
            client
                .fetch_watermarks(&partition.topic, partition.number, TIMEOUT)
                .inspect_err(|_| refresh(client, &[partition]))
        };
        retrying(&format!("look up the end of {partition}"), look_up).map(|(oldest, end)| oldest..end)
    }

    /// The offsets that the group for lag tools has for these partitions.
    pub fn committed<'a>(&self, partitions: impl IntoIterator<Item = &'a Partition>) -> Result<Offsets, Error> {
        let wanted = list(partitions.into_iter().map(|partition| (partition, Position::Invalid)));
        if wanted.count() == 0 {
            return Ok(Offsets::new());
        }
        let look_up = || offsets_in(&self.consumer().committed_offsets(wanted.clone(), TIMEOUT)?);
        retrying(&format!("read the offsets of group {:?}", self.cluster.group), look_up)
    }

    pub fn delete_before(&self, partition: &Partition, offset: Offset) -> Result<(), Error> {
        let deleted = wait(self.admin().delete_records(&list([(partition, Position::Offset(offset))]), &options()));
        let doing = format!("delete old records from topic {:?}", partition.topic);
        deleted.and_then(|list| offsets_in(&list)).map(drop).map_err(|error| Error::new(doing, &error))
    }
}

impl Drop for Admin {
    fn drop(&mut self) {
        drop_in_background(self.clients.take());
    }
}

/// The rdkafka crate offers this only on consumers.
#[allow(unsafe_code)]
fn offsets_for_times(client: &Client<Quiet>, list: TopicPartitionList) -> Result<TopicPartitionList, KafkaError> {
    let timeout = TIMEOUT.as_millis() as i32;
    // SAFETY: the client and the list outlive the call, which writes its answers into the list.
    match unsafe { rdkafka::bindings::rd_kafka_offsets_for_times(client.native_ptr(), list.ptr(), timeout) }.into() {
        Code::NoError => Ok(list),
        code => Err(KafkaError::MetadataFetch(code)),
    }
}

/// Offset look-ups go by a cache that keeps a dead leader, or lacks a new partition, for minutes. This renews it.
fn refresh(client: &Client<Quiet>, partitions: &[&Partition]) {
    for own in partitions.chunk_by(|a, b| a.topic == b.topic) {
        if client.fetch_metadata(Some(&own[0].topic), Duration::from_secs(1)).is_err() {
            return;
        }
    }
}

fn retrying<T>(doing: &str, attempt: impl Fn() -> Result<T, KafkaError>) -> Result<T, Error> {
    retry(|| attempt().map_err(|error| Error::new(doing, &error)))
}

fn retry<T>(attempt: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error) if error.is_passing() && started.elapsed() < TIMEOUT => {
                std::thread::sleep(Duration::from_millis(20))
            }
            result => return result,
        }
    }
}

pub(super) fn list<'a>(positions: impl IntoIterator<Item = (&'a Partition, Position)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, position) in positions {
        list.add_partition(&partition.topic, partition.number).set_offset(position).expect("offsets are not negative");
    }
    list
}

fn offsets_in(list: &TopicPartitionList) -> Result<Offsets, KafkaError> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        element.error()?;
        if let Position::Offset(offset) = element.offset() {
            offsets.insert(Partition { topic: element.topic().into(), number: element.partition() }, offset);
        }
    }
    Ok(offsets)
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(2 * TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .expect("a runtime without drivers needs no resources")
        .block_on(future)
}
