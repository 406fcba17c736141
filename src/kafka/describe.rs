//! Topic ids, which alone tell a re-created topic from the old one. The rdkafka crate has no safe call for them.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{ClientContext, bindings as c};

use super::Error;
use crate::engine::Partition;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub topic: Arc<str>,
    /// Zero if the cluster gives topics no ids.
    pub id: u128,
    pub partition_count: usize,
}

impl Description {
    pub fn partitions(&self) -> impl Iterator<Item = Partition> {
        (0..self.partition_count as i32).map(|number| Partition { topic: self.topic.clone(), number })
    }
}

pub fn describe<C: ClientContext>(
    client: &Client<C>,
    topics: &[&str],
    timeout: Duration,
) -> Result<Vec<Option<Description>>, Error> {
    let names: Vec<_> = topics.iter().map(|topic| CString::new(*topic).unwrap_or_default()).collect();
    // SAFETY: each description is valid while the closure runs.
    let mut answers = each_topic(client, &names, false, timeout, |topic| unsafe { copy(topic) })
        .map_err(|code| Error::from_code(format!("describe topics {topics:?}"), code))?;
    let find = |topic: &&str| match answers
        .iter()
        .position(|(_, found)| *found.topic == **topic)
        .map(|at| answers.swap_remove(at))
    {
        Some((Code::NoError, description)) => Ok(Some(description)),
        Some((Code::UnknownTopicOrPartition, _)) => Ok(None),
        other => Err(Error::from_code(
            format!("describe topic {topic:?}"),
            other.map_or(Code::InvalidTopic, |(code, _)| code),
        )),
    };
    topics.iter().map(find).collect()
}

/// `each` gets descriptions that are valid until it returns.
pub(super) fn each_topic<C: ClientContext, T>(
    client: &Client<C>,
    names: &[CString],
    with_rights: bool,
    timeout: Duration,
    each: impl Fn(*const c::rd_kafka_TopicDescription_t) -> T,
) -> Result<Vec<T>, Code> {
    let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the client and the names outlive the call, which copies the collection.
    let send = |options: *mut _, queue| unsafe {
        let collection = c::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
        c::rd_kafka_DescribeTopics(client.native_ptr(), collection, options, queue);
        c::rd_kafka_TopicCollection_destroy(collection);
    };
    // SAFETY: the event answers that request, and holds as many topics as it says.
    let read = |event| unsafe {
        let mut count = 0;
        let topics =
            c::rd_kafka_DescribeTopics_result_topics(c::rd_kafka_event_DescribeTopics_result(event), &mut count);
        (0..count).map(|n| each(*topics.add(n))).collect()
    };
    ask(client, with_rights, timeout, send, read)
}

/// One admin request. `send` gets its options and the queue for the answer, and `read` the event unless it failed.
pub(super) fn ask<C: ClientContext, T>(
    client: &Client<C>,
    with_rights: bool,
    timeout: Duration,
    send: impl FnOnce(*mut c::rd_kafka_AdminOptions_t, *mut c::rd_kafka_queue_t),
    read: impl FnOnce(*mut c::rd_kafka_event_t) -> T,
) -> Result<T, Code> {
    let milliseconds = timeout.as_millis() as i32;
    // SAFETY: the client outlives the call. Each object made here is destroyed once, and the event only after `read`.
    unsafe {
        let queue = c::rd_kafka_queue_new(client.native_ptr());
        let options = c::rd_kafka_AdminOptions_new(client.native_ptr(), c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
        c::rd_kafka_AdminOptions_set_request_timeout(options, milliseconds, std::ptr::null_mut(), 0);
        c::rd_kafka_AdminOptions_set_include_authorized_operations(options, with_rights.into());
        send(options, queue);
        let event = c::rd_kafka_queue_poll(queue, 2 * milliseconds);
        let answer = match event.as_mut().map(|event| Code::from(c::rd_kafka_event_error(event))) {
            Some(Code::NoError) => Ok(read(event)),
            code => Err(code.unwrap_or(Code::OperationTimedOut)),
        };
        c::rd_kafka_event_destroy(event);
        c::rd_kafka_AdminOptions_destroy(options);
        c::rd_kafka_queue_destroy(queue);
        answer
    }
}

/// # Safety
/// `topic` must belong to an event that has not been destroyed.
unsafe fn copy(topic: *const c::rd_kafka_TopicDescription_t) -> (Code, Description) {
    // SAFETY: the caller vouches for `topic`. Its name and id are always set, and a null error has the code zero.
    unsafe {
        let id = c::rd_kafka_TopicDescription_topic_id(topic);
        let (high, low) = (c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id));
        let mut partition_count = 0;
        c::rd_kafka_TopicDescription_partitions(topic, &mut partition_count);
        let name = CStr::from_ptr(c::rd_kafka_TopicDescription_name(topic)).to_string_lossy().into();
        let id = u128::from(high as u64) << 64 | u128::from(low as u64);
        (
            c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(topic)).into(),
            Description { topic: name, id, partition_count },
        )
    }
}
