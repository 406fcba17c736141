//! Reads assigned partitions in batches. The safe `poll` reads about half as many messages a second.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::{CStr, c_void};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel::Emerg;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset as Position, bindings as c};

use super::admin::list;
use super::cluster::Quiet;
use super::{Cluster, Error, drop_in_background};
use crate::engine::{Input, Offset, Partition, prefetch};

const BATCH: usize = 1024;
/// How many messages a fetch waits for. Beyond those it takes only what librdkafka has queued, which is limited in bytes.
const AWAITED: usize = 16;

pub enum Fetched<'a> {
    Message(Input<'a>),
    /// Nothing more will come from below this offset. Markers and aborted records take offsets too.
    Passed(Offset),
}

/// Partitions are known by their position in the list that it was made with.
pub struct Fetcher {
    /// Declared first, because its messages must be destroyed before their client.
    batch: Batch,
    shared: Arc<Shared>,
    /// Each with the offset of the next message to deliver, and whether it is being fetched.
    partitions: Vec<(Partition, Offset, bool)>,
    /// librdkafka's handle of a topic is stable while any of its partitions is assigned.
    known: foldhash::HashMap<(usize, i32), usize>,
    /// librdkafka looks the group up, although this client never joins it.
    group: String,
}

/// Messages that were taken from librdkafka, and are not yet delivered.
#[derive(Default)]
struct Batch(VecDeque<*mut c::rd_kafka_message_t>);

// SAFETY: a message may be read and destroyed on any thread.
unsafe impl Send for Batch {}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: each entry is a message that is ours to destroy.
        self.0.drain(..).for_each(|message| unsafe { c::rd_kafka_message_destroy(message) });
    }
}

/// Ends a fetch's wait from another thread.
pub struct Waker(Arc<Shared>);

struct Shared {
    queue: *mut c::rd_kafka_queue_t,
    /// `None` only while dropping.
    consumer: Option<BaseConsumer<Quiet>>,
}

// SAFETY: librdkafka's queues may be used from any thread.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Fetcher {
    pub fn new(cluster: &Cluster, starts: impl IntoIterator<Item = (Partition, Offset)>) -> Result<Self, Error> {
        let tuning = [
            ("fetch.queue.backoff.ms", "1"),
            ("fetch.error.backoff.ms", "50"),
            ("queued.min.messages", "20000"),
            ("queued.max.messages.kbytes", "16384"),
            ("max.partition.fetch.bytes", "262144"),
            ("fetch.max.bytes", "2097152"),
        ];
        let fixed = [
            ("group.id", &*cluster.group),
            ("isolation.level", cluster.isolation),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
            ("check.crcs", "true"),
            // It limits nothing that a consumer reads, but must not exceed the size of a fetch.
            ("message.max.bytes", "1000000"),
        ];
        let consumer: BaseConsumer<_> = cluster.client(&tuning, &fixed, Emerg, Quiet::default())?;
        // SAFETY: the consumer is alive, and has a queue because it has a group id.
        let queue = unsafe { c::rd_kafka_queue_get_consumer(consumer.client().native_ptr()) };
        let partitions = starts.into_iter().map(|(partition, offset)| (partition, offset, false)).collect();
        let shared = Arc::new(Shared { queue, consumer: Some(consumer) });
        let (batch, known) = Default::default();
        let mut fetcher = Self { batch, shared, partitions, known, group: cluster.group.clone() };
        fetcher.fetch_only(|_| true)?;
        Ok(fetcher)
    }

    pub fn waker(&self) -> Waker {
        Waker(self.shared.clone())
    }

    /// The offset below which everything has been delivered.
    pub fn next(&self, partition: usize) -> Offset {
        self.partitions[partition].1
    }

    /// Pauses and resumes by assigning anew: librdkafka's own resume loses its place if nothing was read before.
    pub fn fetch_only(&mut self, wanted: impl Fn(&Partition) -> bool) -> Result<(), Error> {
        let (mut start, mut stop) = (Vec::new(), Vec::new());
        for (partition, next, is_on) in &mut self.partitions {
            if wanted(partition) != *is_on {
                *is_on = !*is_on;
                if *is_on { &mut start } else { &mut stop }.push((&*partition, Position::Offset(*next)));
            }
        }
        if start.is_empty() && stop.is_empty() {
            return Ok(());
        }
        self.known.clear();
        let consumer = self.shared.consumer();
        let assigned =
            consumer.incremental_unassign(&list(stop)).and_then(|()| consumer.incremental_assign(&list(start)));
        assigned.map_err(|error| Error::new("assign partitions", &error))
    }

    /// Delivers up to one batch, each message once and in order. Waits until the batch is full, `timeout` is over or
    /// a waker is used. After an error the fetcher must be dropped.
    pub fn fetch(&mut self, timeout: Duration, mut each: impl FnMut(usize, Fetched)) -> Result<(), Error> {
        self.fetch_while(timeout, |index, fetched| {
            each(index, fetched);
            ControlFlow::Continue(())
        })
    }

    /// The same, until `each` breaks. The next call then delivers the rest of the batch, without a wait.
    pub fn fetch_while(
        &mut self,
        timeout: Duration,
        mut each: impl FnMut(usize, Fetched) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let has_run_dry = self.batch.0.is_empty() && self.take_batch(timeout);
        while let Some(message) = self.batch.0.pop_front() {
            // SAFETY: each entry is a message that is ours to destroy, and `deliver` keeps no reference to it.
            let flow = unsafe {
                // Another core has just unpacked the batch, so ask early for a later message's first three cache lines.
                if let Some(&later) = self.batch.0.get(7) {
                    let payload = (*later).payload.cast::<[u8; 65]>();
                    prefetch(payload);
                    prefetch(payload.wrapping_byte_add(128).cast::<u8>());
                }
                let flow = self.deliver(&*message, &mut each);
                c::rd_kafka_message_destroy(message);
                flow
            };
            if flow?.is_break() {
                return Ok(());
            }
        }
        if !has_run_dry {
            return Ok(());
        }
        // The end of a partition is reported only after a further fetch has waited in vain. The position knows now.
        let positions = self.shared.consumer().position().map_err(|error| Error::new("look up positions", &error))?;
        for (index, (partition, next, _)) in self.partitions.iter_mut().enumerate().filter(|(_, (.., is_on))| *is_on) {
            let position = positions.find_partition(&partition.topic, partition.number).map(|element| element.offset());
            if let Some(Position::Offset(offset)) = position.filter(|position| position.to_raw() > Some(*next)) {
                *next = offset;
                if each(index, Fetched::Passed(offset)).is_break() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Returns whether there were fewer messages than it asked for.
    fn take_batch(&mut self, timeout: Duration) -> bool {
        let (queue, mut batch) = (self.shared.queue, [std::ptr::null_mut(); BATCH]);
        // SAFETY: the queue is alive, and the array has room for as many messages as are asked for.
        let (wanted, count) = unsafe {
            let wanted = c::rd_kafka_queue_length(queue).clamp(AWAITED, BATCH);
            (wanted, c::rd_kafka_consume_batch_queue(queue, timeout.as_millis() as i32, batch.as_mut_ptr(), wanted))
        };
        self.batch.0.extend(&batch[..count.max(0) as usize]);
        self.batch.0.len() < wanted
    }

    /// # Safety
    /// `message` must come from librdkafka, and not have been destroyed.
    #[inline]
    unsafe fn deliver(
        &mut self,
        message: &c::rd_kafka_message_t,
        each: &mut impl FnMut(usize, Fetched) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Error> {
        let place = (message.rkt as usize, message.partition);
        let index = self.known.get(&place).copied().or_else(|| {
            // SAFETY: a message keeps its topic, and so the name, alive.
            let topic = unsafe { CStr::from_ptr(c::rd_kafka_topic_name(message.rkt.as_ref()?)) }.to_bytes();
            let index = self
                .partitions
                .iter()
                .position(|(p, ..)| p.number == message.partition && p.topic.as_bytes() == topic)?;
            self.known.insert(place, index);
            Some(index)
        });
        let is_message = message.err == c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;
        if !is_message && Code::from(message.err) != Code::PartitionEOF {
            let place = index.map_or("a topic".into(), |index| self.partitions[index].0.to_string());
            return Err(match message.err.into() {
                Code::AutoOffsetReset | Code::LogTruncation => Error::OutOfRange(place),
                code @ Code::GroupAuthorizationFailed => Error::from_code(format!("read group {:?}", self.group), code),
                code => Error::from_code(format!("read {place}"), code),
            });
        }
        let Some((index, next)) = index.map(|index| (index, &mut self.partitions[index].1)) else {
            return Ok(ControlFlow::Continue(()));
        };
        if message.offset < *next {
            return Ok(ControlFlow::Continue(()));
        }
        *next = message.offset + i64::from(is_message);
        // SAFETY: the key and the payload are null or have the stated lengths, and live as long as the message.
        let fetched = unsafe {
            let bytes = |start: *mut c_void, length| {
                (!start.is_null()).then(|| std::slice::from_raw_parts(start.cast(), length))
            };
            let timestamp = c::rd_kafka_message_timestamp(message, std::ptr::null_mut());
            Input {
                offset: message.offset,
                timestamp,
                key: bytes(message.key, message.key_len),
                value: bytes(message.payload, message.len),
            }
        };
        Ok(each(index, if is_message { Fetched::Message(fetched) } else { Fetched::Passed(message.offset) }))
    }
}

impl Waker {
    pub fn wake(&self) {
        // SAFETY: the queue is alive as long as `Shared` is.
        unsafe { c::rd_kafka_queue_yield(self.0.queue) }
    }
}

impl Shared {
    fn consumer(&self) -> &BaseConsumer<Quiet> {
        self.consumer.as_ref().expect("set until dropped")
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: this is the last use of the queue, and it comes before the consumer is closed.
        unsafe { c::rd_kafka_queue_destroy(self.queue) }
        drop_in_background(self.consumer.take());
    }
}
