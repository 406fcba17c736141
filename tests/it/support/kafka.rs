//! A test's own view of a cluster: topics, writing, and reading as a careful consumer would.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, DeliveryResult, Headers};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message as _, Offset, TopicPartitionList};

use super::{PATIENCE, pause, unique, wait_for, wait_until};

/// How long one question to a broker may take before it is asked again.
const ONE_TRY: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Kafka {
    pub brokers: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub partition: i32,
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: BTreeMap<String, String>,
}

impl Message {
    fn copy(message: &BorrowedMessage) -> Self {
        let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
        Self {
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis().unwrap_or(0),
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            headers: headers.map(|h| (h.key.into(), String::from_utf8_lossy(h.value.unwrap_or(b"")).into())).collect(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.value.as_deref().unwrap_or(b"")).into_owned()
    }
}

impl Kafka {
    /// The broker that all tests share. Use unique names on it, and leave it running.
    pub fn shared() -> Self {
        Self::at(&std::env::var("FLOWTALLY_TEST_BROKERS").expect(
            "this test needs a real broker: run scripts/test, or `scripts/kafka start 19092` and \
             set FLOWTALLY_TEST_BROKERS=127.0.0.1:19092",
        ))
    }

    pub fn at(brokers: &str) -> Self {
        Self { brokers: brokers.to_owned() }
    }

    pub fn config(&self, properties: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("reconnect.backoff.max.ms", "500");
        for (key, value) in properties {
            config.set(*key, *value);
        }
        config
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config(&[]).create().unwrap()
    }

    /// A client that only asks questions. With no group, it closes at once.
    fn asker(&self, isolation: &str) -> BaseConsumer {
        self.config(&[("isolation.level", isolation)]).create().unwrap()
    }

    pub fn wait_for_brokers(&self, count: usize) {
        let asker = self.asker("read_uncommitted");
        wait_until("the brokers", || asker.fetch_metadata(None, ONE_TRY).is_ok_and(|m| m.brokers().len() >= count));
    }

    /// Waits until every copy of every partition has caught up, so that one more broker may die.
    pub fn wait_in_sync(&self) {
        let asker = self.asker("read_uncommitted");
        wait_until("all replicas", || {
            let Ok(metadata) = asker.fetch_metadata(None, ONE_TRY) else { return false };
            let mut partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
            partitions.all(|partition| partition.isr().len() == partition.replicas().len())
        });
    }

    pub fn topics(&self) -> BTreeSet<String> {
        let asker = self.asker("read_uncommitted");
        let metadata = wait_for("the list of topics", || asker.fetch_metadata(None, ONE_TRY).ok());
        metadata.topics().iter().map(|topic| topic.name().to_owned()).collect()
    }

    /// Each partition's leading node, once the topic exists and all have one.
    pub fn leaders(&self, topic: &str) -> Vec<i32> {
        let asker = self.asker("read_uncommitted");
        wait_for(&format!("topic {topic}"), || {
            let metadata = asker.fetch_metadata(Some(topic), ONE_TRY).ok()?;
            let leaders: BTreeMap<_, _> = metadata.topics()[0]
                .partitions()
                .iter()
                .map(|partition| (partition.id(), partition.leader()))
                .collect();
            (!leaders.is_empty() && leaders.values().all(|&node| node >= 0)).then(|| leaders.into_values().collect())
        })
    }

    pub fn create_topic(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) {
        let mut new = NewTopic::new(topic, partitions, TopicReplication::Fixed(-1));
        new.config = settings.to_vec();
        block_on(self.admin().create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.offsets(topic);
    }

    pub fn delete_topic(&self, topic: &str) {
        block_on(self.admin().delete_topics(&[topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
        wait_until("the topic to go", || !self.topics().contains(topic));
    }

    /// Drops a group's offsets, as their expiry would.
    pub fn delete_group(&self, group: &str) {
        block_on(self.admin().delete_groups(&[group], &AdminOptions::new())).unwrap().remove(0).unwrap();
    }

    pub fn grow_topic(&self, topic: &str, partitions: usize) {
        let more = NewPartitions::new(topic, partitions);
        block_on(self.admin().create_partitions([&more], &AdminOptions::new())).unwrap().remove(0).unwrap();
        wait_until("the new partitions", || self.offsets(topic).len() == partitions);
    }

    /// Deletes the records below `offset`, as retention would.
    pub fn delete_records(&self, topic: &str, partition: i32, offset: i64) {
        let mut below = TopicPartitionList::new();
        below.add_partition_offset(topic, partition, Offset::Offset(offset)).unwrap();
        let done = block_on(self.admin().delete_records(&below, &AdminOptions::new())).unwrap();
        done.elements()[0].error().unwrap();
    }

    /// Each partition's first offset and its end, open transactions included.
    pub fn offsets(&self, topic: &str) -> Vec<(i64, i64)> {
        let asker = self.asker("read_uncommitted");
        let ask = |partition| wait_for("offsets", || asker.fetch_watermarks(topic, partition, ONE_TRY).ok());
        (0..self.leaders(topic).len() as i32).map(ask).collect()
    }

    /// The offsets that `group` has committed on `topic`, added up. This is what a lag tool sees.
    pub fn committed(&self, group: &str, topic: &str) -> i64 {
        let partitions = self.all_partitions(topic);
        // A `read_committed` client would wait for a dead writer's open transaction to time out.
        let config = self.config(&[("group.id", group), ("isolation.level", "read_uncommitted")]);
        let asker: BaseConsumer = config.create().unwrap();
        let offsets = wait_for("the group's offsets", || asker.committed_offsets(partitions.clone(), ONE_TRY).ok());
        offsets.elements().iter().map(|entry| entry.offset().to_raw().unwrap_or(0).max(0)).sum()
    }

    fn all_partitions(&self, topic: &str) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for partition in 0..self.leaders(topic).len() as i32 {
            list.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
        }
        list
    }

    pub fn writer(&self, properties: &[(&str, &str)]) -> Writer {
        let mut config = self.config(properties);
        config.set("enable.idempotence", "true").set("delivery.report.only.error", "true");
        Writer { producer: config.create_with_context(LoseNothing).unwrap() }
    }

    /// Writes the values to the topic's partitions in turn.
    pub fn produce<V: AsRef<[u8]>>(&self, topic: &str, values: impl IntoIterator<Item = V>) {
        let writer = self.writer(&[]);
        for (value, partition) in values.into_iter().zip((0..self.leaders(topic).len() as i32).cycle()) {
            writer.send(topic, partition, value);
        }
        writer.flush();
    }

    fn reader(&self, topic: &str) -> BaseConsumer {
        let mut config = self.config(&[
            ("isolation.level", "read_committed"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
        ]);
        let reader: BaseConsumer = config.set("group.id", unique("reader")).create().unwrap();
        reader.assign(&self.all_partitions(topic)).unwrap();
        reader
    }

    /// All committed messages, in order of partition and offset. It first waits for the transactions now open to end.
    pub fn read(&self, topic: &str) -> Vec<Message> {
        let asker = self.asker("read_committed");
        let mut unread = BTreeSet::new();
        for (partition, (_, end)) in (0..).zip(self.offsets(topic)) {
            let settled = || asker.fetch_watermarks(topic, partition, ONE_TRY).is_ok_and(|(_, stable)| stable >= end);
            wait_until("open transactions to end", settled);
            unread.insert(partition);
        }
        let reader = self.reader(topic);
        let (mut messages, started) = (Vec::new(), Instant::now());
        while !unread.is_empty() {
            assert!(started.elapsed() < PATIENCE, "gave up reading {topic}");
            match reader.poll(ONE_TRY) {
                Some(Ok(message)) => messages.push(Message::copy(&message)),
                Some(Err(KafkaError::PartitionEOF(partition))) => drop(unread.remove(&partition)),
                _ => {}
            }
        }
        messages.sort_by_key(|message| (message.partition, message.offset));
        messages
    }

    /// Follows a topic from its start, as a `read_committed` consumer downstream would.
    pub fn tail(&self, topic: &str) -> Tail {
        let reader = self.reader(topic);
        let (seen, stop) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicBool::new(false)));
        let thread = std::thread::spawn({
            let (seen, stop) = (seen.clone(), stop.clone());
            move || {
                while !stop.load(Ordering::Relaxed) {
                    if let Some(Ok(message)) = reader.poll(Duration::from_millis(50)) {
                        seen.lock().unwrap().push(Message::copy(&message));
                    }
                }
            }
        });
        Tail { seen, stop, thread: Some(thread) }
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

pub struct Tail {
    seen: Arc<Mutex<Vec<Message>>>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Tail {
    /// What has come so far, in the order of arrival.
    pub fn messages(&self) -> Vec<Message> {
        self.seen.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.seen.lock().unwrap().len()
    }
}

impl Drop for Tail {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Fails the test on a message that did not arrive, which would otherwise look like a loss in the product.
pub struct LoseNothing;

impl ClientContext for LoseNothing {}

impl ProducerContext for LoseNothing {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            assert!(std::thread::panicking(), "the test could not write its input: {error}");
        }
    }
}

pub struct Writer {
    pub producer: BaseProducer<LoseNothing>,
}

impl Writer {
    pub fn send(&self, topic: &str, partition: i32, value: impl AsRef<[u8]>) {
        self.send_record(BaseRecord::to(topic).partition(partition).payload(value.as_ref()));
    }

    /// For a key, a timestamp or no value.
    pub fn send_record(&self, mut record: BaseRecord<'_, [u8], [u8]>) {
        while let Err((error, unsent)) = self.producer.send(record) {
            assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull), "{error}");
            self.producer.poll(Duration::from_millis(10));
            record = unsent;
        }
    }

    pub fn flush(&self) {
        let started = Instant::now();
        while self.producer.in_flight_count() > 0 {
            assert!(started.elapsed() < PATIENCE, "gave up writing the input");
            self.producer.poll(Duration::ZERO);
            pause(2);
        }
    }
}
