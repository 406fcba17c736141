//! Produces messages in batches, and loses none unnoticed: a send that librdkafka refuses does not fail a
//! transaction by itself, so every refusal and every failed delivery comes back as an error.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};
use rdkafka::{ClientContext, Message, bindings as c};
use serde::Deserialize;

use super::cluster::Properties;
use super::{Cluster, Error, drop_in_background};
use crate::engine::Partition;

/// How long the broker may go without taking a message.
const PATIENCE: Duration = Duration::from_secs(20);
const BATCH: usize = 512;
/// In milliseconds. A shorter delay makes no row late.
const NOTABLE_THROTTLE: i64 = 100;

pub struct Outbox {
    /// `None` only while dropping.
    producer: Option<Arc<BaseProducer<Reports>>>,
    topics: BTreeMap<String, Topic>,
}

struct Topic(*mut c::rd_kafka_topic_t);

// SAFETY: librdkafka's topic handles may be used from any thread.
unsafe impl Send for Topic {}

#[derive(Default)]
pub(super) struct Reports {
    failure: Mutex<Option<Error>>,
    /// A connection to the transaction coordinator broke or timed out, so librdkafka may have sent something twice.
    pub disturbed: AtomicBool,
    /// A broker has held this producer back, because it wrote more than its quota.
    pub throttled: AtomicBool,
}

/// The part of librdkafka's statistics that tells of throttling. It has no other way that the `rdkafka` crate offers.
#[derive(Deserialize)]
struct Statistics {
    brokers: BTreeMap<String, BrokerStatistics>,
}

#[derive(Deserialize)]
struct BrokerStatistics {
    throttle: Delays,
}

/// In milliseconds, since the last statistics.
#[derive(Deserialize)]
struct Delays {
    max: i64,
}

impl ClientContext for Reports {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, text: &str) {
        if matches!(facility, "REQTMOUT" | "FAIL") && text.contains("TxnCoordinator") {
            self.disturbed.store(true, Ordering::Relaxed);
        }
    }

    fn stats_raw(&self, json: &[u8]) {
        let Ok(Statistics { brokers }) = serde_json::from_slice(json) else { return };
        if brokers.values().any(|broker| broker.throttle.max >= NOTABLE_THROTTLE) {
            self.throttled.store(true, Ordering::Relaxed);
        }
    }

    fn error(&self, _: KafkaError, _: &str) {}
}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, message)) = result {
            let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
            failure.get_or_insert_with(|| Error::new(writing(message.topic()), error));
        }
    }
}

impl Outbox {
    /// Without transactions: each message is written once, and in order within its partition.
    pub fn new(cluster: &Cluster, topic: &str) -> Result<Self, Error> {
        Self::with(cluster, &[], &[])?.connect(topic, true)
    }

    pub(super) fn with(cluster: &Cluster, tuning: Properties, fixed: Properties) -> Result<Self, Error> {
        const TUNING: Properties = &[
            ("compression.type", "lz4"),
            ("linger.ms", "20"),
            ("batch.size", "524288"),
            ("queue.buffering.max.messages", "50000"),
            ("queue.buffering.max.kbytes", "131072"),
            ("retry.backoff.ms", "5"),
            // Checked before compression. The topic's own limit is the one that counts.
            ("message.max.bytes", "120000000"),
        ];
        const FIXED: Properties = &[
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
            ("delivery.report.only.error", "true"),
        ];
        let (tuning, fixed) = ([tuning, TUNING].concat(), [fixed, FIXED].concat());
        let producer = cluster.client(&tuning, &fixed, RDKafkaLogLevel::Debug, Reports::default())?;
        Ok(Self { producer: Some(Arc::new(producer)), topics: BTreeMap::new() })
    }

    /// librdkafka drops its first connection once it knows the brokers, and sleeps for 500 ms if it wants a producer
    /// id before the next is up. Asking about a topic waits for that one. A failure to connect shows again later.
    pub(super) fn connect(mut self, topic: &str, compress: bool) -> Result<Self, Error> {
        // First, or asking would fix the topic's settings at their defaults.
        self.topic(topic, compress)?;
        for _ in 0..3 {
            let answer = self.producer().client().fetch_metadata(Some(topic), Duration::from_millis(500));
            if answer.is_err() || answer.is_ok_and(|answer| answer.orig_broker_id() >= 0) {
                break;
            }
        }
        Ok(self)
    }

    pub(super) fn producer(&self) -> &Arc<BaseProducer<Reports>> {
        self.producer.as_ref().expect("set until dropped")
    }

    /// Those that something was sent to.
    pub(super) fn topics(&self) -> impl Iterator<Item = &String> {
        self.topics.keys()
    }

    /// Queues keys and values, waiting for room. Without a partition they go by key, as Java's producer sends them.
    pub fn send<'a>(
        &mut self,
        topic: &str,
        partition: Option<i32>,
        messages: impl IntoIterator<Item = (Option<&'a [u8]>, &'a [u8])>,
    ) -> Result<(), Error> {
        let handle = self.topic(topic, true)?;
        let mut messages = messages.into_iter().map(|(key, value)| c::rd_kafka_message_t {
            err: c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR,
            rkt: std::ptr::null_mut(),
            partition: 0,
            payload: value.as_ptr().cast_mut().cast(),
            len: value.len(),
            key: key.map_or(std::ptr::null_mut(), |key| key.as_ptr().cast_mut().cast()),
            key_len: key.map_or(0, <[u8]>::len),
            offset: 0,
            _private: std::ptr::null_mut(),
        });
        let (mut batch, mut taken) = (Vec::with_capacity(BATCH), Instant::now());
        loop {
            batch.extend(messages.by_ref().take(BATCH - batch.len()));
            if batch.is_empty() {
                return self.poll(Duration::ZERO);
            }
            // SAFETY: the handle is alive, and the entries point at borrowed bytes, which the call only copies.
            let queued = unsafe {
                c::rd_kafka_produce_batch(
                    handle,
                    partition.unwrap_or(-1),
                    c::RD_KAFKA_MSG_F_COPY,
                    batch.as_mut_ptr(),
                    batch.len() as i32,
                )
            };
            if queued > 0 {
                taken = Instant::now();
            }
            // Once the queue is full the call takes no later entry, so trying the rest again keeps the order.
            batch.retain(|message| message.err != c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR);
            if let Some(refused) = batch.first() {
                self.wait_for_room(topic, refused.err.into(), taken)?;
            }
        }
    }

    /// Queues values that are packed already, so that compressing them would only take time.
    pub fn send_packed(&mut self, to: &Partition, values: impl IntoIterator<Item = Vec<u8>>) -> Result<(), Error> {
        self.topic(&to.topic, false)?;
        values.into_iter().try_for_each(|value| self.send(&to.topic, Some(to.number), [(None, &value[..])]))
    }

    /// Queues one message with text headers. Without a timestamp it gets the present.
    pub fn send_with_headers(
        &mut self,
        topic: &str,
        timestamp: Option<i64>,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: Properties,
    ) -> Result<(), Error> {
        self.topic(topic, true)?;
        let mut record = BaseRecord::<[u8], [u8]>::to(topic);
        record.timestamp = timestamp;
        let add = |all: OwnedHeaders, &(key, value): &(&str, &str)| all.insert(Header { key, value: Some(value) });
        (record.key, record.payload, record.headers) =
            (key, value, Some(headers.iter().fold(OwnedHeaders::new(), add)));
        let started = Instant::now();
        while let Err((error, returned)) = self.producer().send(record) {
            self.wait_for_room(topic, error.rdkafka_error_code().unwrap_or(Code::Fail), started)?;
            record = returned;
        }
        Ok(())
    }

    /// Returns once the broker has confirmed everything.
    pub fn flush(&self) -> Result<(), Error> {
        let (mut waiting, mut taken) = (0, Instant::now());
        loop {
            // SAFETY: the producer is alive. The safe call would poll for 100 ms at a time, however soon it is done.
            let flushed = Code::from(unsafe { c::rd_kafka_flush(self.producer().client().native_ptr(), 20) });
            self.poll(Duration::ZERO)?;
            if flushed == Code::NoError {
                return Ok(());
            } else if std::mem::replace(&mut waiting, self.producer().in_flight_count()) > waiting {
                taken = Instant::now();
            } else if taken.elapsed() > PATIENCE {
                return Err(Error::from_code("deliver messages", Code::OperationTimedOut));
            }
        }
    }

    fn wait_for_room(&self, topic: &str, refusal: Code, since: Instant) -> Result<(), Error> {
        self.poll(Duration::from_millis(1))?;
        match refusal {
            Code::QueueFull if since.elapsed() < PATIENCE => Ok(()),
            code => Err(Error::from_code(writing(topic), code)),
        }
    }

    /// Serves the events that are waiting, and returns the first failed delivery.
    pub(super) fn poll(&self, timeout: Duration) -> Result<(), Error> {
        self.producer().poll(timeout);
        self.producer().context().failure.lock().unwrap_or_else(PoisonError::into_inner).clone().map_or(Ok(()), Err)
    }

    /// The first call for a topic decides whether it is compressed.
    fn topic(&mut self, name: &str, compress: bool) -> Result<*mut c::rd_kafka_topic_t, Error> {
        if !self.topics.contains_key(name) {
            let (client, text) = (self.producer().client().native_ptr(), CString::new(name).unwrap_or_default());
            let codec = if compress { c"inherit" } else { c"none" };
            // SAFETY: the producer is alive, texts are copied, and the new topic takes the settings over.
            let handle = unsafe {
                let settings = c::rd_kafka_default_topic_conf_dup(client);
                c::rd_kafka_topic_conf_set(
                    settings,
                    c"compression.codec".as_ptr(),
                    codec.as_ptr(),
                    std::ptr::null_mut(),
                    0,
                );
                c::rd_kafka_topic_new(client, text.as_ptr(), settings)
            };
            if handle.is_null() {
                return Err(Error::from_code(writing(name), Code::InvalidTopic));
            }
            self.topics.insert(name.to_owned(), Topic(handle));
        }
        Ok(self.topics[name].0)
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        for Topic(handle) in self.topics.values() {
            // SAFETY: this is the last use of the handle, and it comes before the producer is closed.
            unsafe { c::rd_kafka_topic_destroy(*handle) }
        }
        drop_in_background(self.producer.take());
    }
}

pub(super) fn writing(topic: &str) -> String {
    format!("write to topic {topic:?}")
}
