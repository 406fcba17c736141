//! The consumer group that hands shares to instances: a share is a partition of the state topic.
//!
//! The group only says who should work on a share. What keeps two writers apart is the transactional id.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset as Position, TopicPartitionList};

use super::admin::list;
use super::{Cluster, Error};
use crate::engine::{Offset, Partition};

/// The shares held, each with a number that changes when it is lost and given back.
pub type Assignment = BTreeMap<u16, u64>;

pub struct Membership {
    consumer: Option<Arc<BaseConsumer<Member>>>,
    /// Has a message when the assignment has changed.
    pub changed: Receiver<()>,
    /// Disconnects once the group has been left.
    left: Receiver<()>,
    group: String,
}

struct Member {
    state: Mutex<State>,
    changed: Sender<()>,
    is_leaving: AtomicBool,
}

#[derive(Default)]
struct State {
    /// `None` until the group has answered.
    assignment: Option<Assignment>,
    rebalances: u64,
    refusal: Option<Error>,
}

impl Member {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientContext for Member {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, _: KafkaError, _: &str) {}
}

impl ConsumerContext for Member {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let is_gain = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        // These fail only while the consumer is closing. It is a member, and must not fetch.
        if is_gain {
            _ = partitions.set_all_offsets(Position::End);
            _ = consumer.incremental_assign(partitions).and_then(|()| consumer.pause(partitions));
        } else {
            _ = consumer.incremental_unassign(partitions);
        }
        let State { assignment, rebalances, .. } = &mut *self.state();
        *rebalances += 1;
        let assignment = assignment.get_or_insert_default();
        for share in partitions.elements().iter().map(|element| element.partition() as u16) {
            _ = if is_gain { assignment.insert(share, *rebalances) } else { assignment.remove(&share) };
        }
        _ = self.changed.try_send(());
    }
}

/// In milliseconds, unless the user has set another. It is the least that brokers allow by default.
pub(super) const SESSION_TIMEOUT: &str = "6000";

/// Joins nothing yet.
pub(super) fn consumer<C: ConsumerContext>(
    cluster: &Cluster,
    group: &str,
    context: C,
) -> Result<BaseConsumer<C>, Error> {
    let tuning =
        [("session.timeout.ms", SESSION_TIMEOUT), ("heartbeat.interval.ms", "500"), ("max.poll.interval.ms", "60000")];
    let fixed = [
        ("group.id", group),
        ("group.protocol", "classic"),
        ("partition.assignment.strategy", "cooperative-sticky"),
        ("enable.auto.commit", "false"),
    ];
    cluster.client(&tuning, &fixed, RDKafkaLogLevel::Emerg, context)
}

impl Membership {
    pub fn join(cluster: &Cluster, group: &str, state_topic: &str) -> Result<Self, Error> {
        let ((notify, changed), (leaving, left)) = (bounded(1), bounded(0));
        let member = Member { state: Mutex::default(), changed: notify, is_leaving: AtomicBool::new(false) };
        let consumer = Arc::new(consumer(cluster, group, member)?);
        let doing = format!("join group {group:?}");
        consumer.subscribe(&[state_topic]).map_err(|error| Error::new(&doing, &error))?;
        let polled = consumer.clone();
        // Its own thread, so that a long restore does not cost the membership.
        std::thread::spawn(move || {
            let member = polled.context().clone();
            while !member.is_leaving.load(Ordering::Relaxed) {
                if let Some(Err(error)) = polled.poll(Duration::from_millis(100)) {
                    member.state().refusal = Some(Error::new(&doing, &error)).filter(|error| !error.is_passing());
                    _ = member.changed.try_send(());
                }
            }
            _ = polled.close_queue();
            while !polled.closed() {
                polled.poll(Duration::from_millis(5));
            }
            drop::<Sender<()>>(leaving);
        });
        Ok(Self { consumer: Some(consumer), changed, left, group: group.to_owned() })
    }

    fn consumer(&self) -> &BaseConsumer<Member> {
        self.consumer.as_ref().expect("set until dropped")
    }

    /// `None` until the group has answered.
    pub fn assignment(&self) -> Result<Option<Assignment>, Error> {
        let state = self.consumer().context().state();
        state.refusal.clone().map_or(Ok(state.assignment.clone()), Err)
    }

    /// Fails unless the group still counts this instance as a member, which one that was frozen cannot know by
    /// itself. The coordinator checks that for an offset commit, so this commits the end of the share's log.
    pub fn confirm(&self, share: &Partition, end: Offset) -> Result<(), Error> {
        let committed = self.consumer().commit(&list([(share, Position::Offset(end))]), CommitMode::Sync);
        committed.map_err(|error| Error::new(format!("confirm membership of group {:?}", self.group), &error))
    }
}

impl Drop for Membership {
    /// Leaves the group, so that a standby takes over at once. Without a broker it does not wait long.
    fn drop(&mut self) {
        self.consumer().context().is_leaving.store(true, Ordering::Relaxed);
        self.consumer = None;
        _ = self.left.recv_timeout(Duration::from_secs(2));
    }
}
