//! The producer of one share. After any error it must be dropped, and the share restored.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rdkafka::Offset as Position;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::Producer;

use super::admin::list;
use super::outbox::writing;
use super::{Admin, Cluster, Error, Operation, Outbox, Resource};
use crate::config::Config;
use crate::engine::Offsets;
use crate::record::Millis;

const TIMEOUT: Duration = Duration::from_secs(10);
/// In milliseconds, unless the user has set another.
pub(super) const TRANSACTION_TIMEOUT: &str = "30000";
const NUDGE: Duration = Duration::from_millis(500);

pub struct Transactions {
    outbox: Outbox,
    id: String,
    /// The last commit request may have been sent twice.
    may_have_resent: bool,
}

impl Transactions {
    /// How long Kafka lets a transaction stay open.
    pub fn lifetime(config: &Config) -> Millis {
        let own = config.kafka.properties.get("transaction.timeout.ms").and_then(|text| text.parse().ok());
        own.unwrap_or_else(|| TRANSACTION_TIMEOUT.parse().expect("it is a number"))
    }

    /// Fences whoever had this id before, and ends their open transaction. Only a share's owner may call it.
    ///
    /// No batch of messages will be larger than `largest_batch` bytes, unless one message is. `partitions` is
    /// the most that a topic for rows or rejects has.
    pub fn take_over(cluster: &Cluster, id: &str, largest_batch: usize, partitions: usize) -> Result<Self, Error> {
        let outbox = Self::producer(cluster, id, largest_batch, partitions)?.connect(&cluster.own_topic, false)?;
        let doing = format!("write as transactional id {id:?}");
        outbox.producer().init_transactions(TIMEOUT).map_err(|error| Error::new(doing, &error))?;
        Ok(Self { outbox, id: id.to_owned(), may_have_resent: false })
    }

    /// Fences nobody yet.
    pub(super) fn producer(
        cluster: &Cluster,
        id: &str,
        largest_batch: usize,
        partitions: usize,
    ) -> Result<Outbox, Error> {
        let batch = largest_batch.min(512 << 10).to_string();
        // librdkafka's thread spins while a batch that has lingered waits for the answer to the one before. Over many
        // partitions, though, the queue is full before any batch is, and only the end of lingering makes room.
        let linger = if partitions <= 4 { "300" } else { "20" };
        Outbox::with(
            cluster,
            &[
                ("linger.ms", linger),
                ("transaction.timeout.ms", TRANSACTION_TIMEOUT),
                ("batch.size", &batch),
                ("statistics.interval.ms", "1000"),
            ],
            // Only the debug log names every broken connection: the usual one leaves out repeats for 30 s.
            &[("transactional.id", id), ("debug", "broker")],
        )
    }

    /// Commits all that `write` sends, with these input offsets for lag tools. An error may mean either outcome.
    pub fn commit(
        &mut self,
        admin: &Admin,
        offsets: &Offsets,
        write: impl FnOnce(&mut Outbox) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // librdkafka resends a commit request by itself. The last one's first copy could still arrive and end this
        // transaction halfway, unless a new producer has raised the epoch.
        if self.may_have_resent {
            return Err(Error::Failed {
                doing: "go on with this producer".into(),
                why: "a connection to Kafka broke during a commit".into(),
            });
        }
        let failed = |error| Error::new(format!("commit as transactional id {:?}", self.id), &error);
        self.outbox.producer().begin_transaction().map_err(failed)?;
        write(&mut self.outbox).and_then(|()| self.outbox.flush()).map_err(|error| self.cause(admin, error))?;
        self.send_offsets(admin, offsets)?;
        // A connection that broke earlier, as an idle one does, carried no commit request.
        self.take_disturbance()?;
        self.outbox.producer().commit_transaction(TIMEOUT).map_err(failed)?;
        self.may_have_resent = self.take_disturbance()?;
        Ok(())
    }

    /// After a broken connection, librdkafka's call ignores its timeout and waits for a connection that nothing asks
    /// for. So it runs on a thread of its own, while this one asks for a connection and keeps the time.
    fn send_offsets(&self, admin: &Admin, offsets: &Offsets) -> Result<(), Error> {
        let Some(group) = admin.consumer().group_metadata().filter(|_| !offsets.is_empty()) else { return Ok(()) };
        let offsets = list(offsets.iter().map(|(partition, &offset)| (partition, Position::Offset(offset))));
        let (producer, (done, answer)) = (self.outbox.producer().clone(), crossbeam_channel::bounded(1));
        std::thread::spawn(move || _ = done.send(producer.send_offsets_to_transaction(&offsets, &group, TIMEOUT)));
        let (doing, started) = (format!("commit offsets for group {:?}", admin.cluster.group), Instant::now());
        while started.elapsed() < TIMEOUT {
            if let Ok(result) = answer.recv_timeout(NUDGE) {
                return result.map_err(|error| Error::new(doing, &error));
            }
            _ = self.outbox.producer().client().fetch_metadata(Some(&admin.cluster.own_topic), NUDGE);
        }
        Err(Error::from_code(doing, Code::OperationTimedOut))
    }

    /// When a topic is forbidden, the transaction fails first, and its messages only report that they were purged.
    fn cause(&self, admin: &Admin, error: Error) -> Error {
        // Within a transaction this call changes nothing, and answers with what has failed it.
        let failure = self.outbox.producer().begin_transaction().err();
        let Some(denied @ Error::Denied { .. }) =
            failure.as_ref().map(|failure| Error::new("write its topics", failure))
        else {
            return error;
        };
        let is_forbidden = |topic: &&String| {
            let lacking = admin.lacking(&Resource::Topic(topic.to_string()), &[Operation::Write]);
            lacking.is_ok_and(|lacking| lacking.is_some_and(|lacking| !lacking.is_empty()))
        };
        let forbidden = self.outbox.topics().find(is_forbidden);
        forbidden.map_or(denied, |topic| Error::from_code(writing(topic), Code::TopicAuthorizationFailed))
    }

    /// Whether a broker has held the producer back since the last call. Statistics pile up unless this is called.
    pub fn was_throttled(&self) -> bool {
        // After a failed commit this also counts messages, which may never leave. Each poll serves one event.
        for _ in 0..self.outbox.producer().in_flight_count() {
            self.outbox.producer().poll(Duration::ZERO);
        }
        self.outbox.producer().context().throttled.swap(false, Ordering::Relaxed)
    }

    /// Whether the connection to the coordinator has broken since the last call.
    fn take_disturbance(&self) -> Result<bool, Error> {
        // With no message under way, this counts events. Each poll serves one.
        while self.outbox.producer().in_flight_count() > 0 {
            self.outbox.poll(Duration::ZERO)?;
        }
        Ok(self.outbox.producer().context().disturbed.swap(false, Ordering::Relaxed))
    }
}
