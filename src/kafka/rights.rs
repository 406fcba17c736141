//! What the broker says this user may do. Asking changes nothing, and the rdkafka crate has no safe call for it.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fmt;

use rdkafka::bindings::{self as c, rd_kafka_AclOperation_t as Acl};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::admin::TIMEOUT;
use super::describe::{ask, each_topic};
use super::{Admin, Error};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resource {
    Topic(String),
    Group(String),
    TransactionalId(String),
}

/// `Debug` spells them as `kafka-acls.sh` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Operation {
    Read = Acl::RD_KAFKA_ACL_OPERATION_READ as u32,
    Write = Acl::RD_KAFKA_ACL_OPERATION_WRITE as u32,
    Delete = Acl::RD_KAFKA_ACL_OPERATION_DELETE as u32,
    DescribeConfigs = Acl::RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS as u32,
}

/// A resource's error, and the operations allowed on it if the broker has told them.
type Answer = (Code, Option<Vec<u32>>);

impl Admin {
    /// Those of `wanted` that the user may not do. `None` where Kafka does not tell: for a topic that does not exist,
    /// and for a transactional id, which only fencing its owner would test.
    pub fn lacking(&self, resource: &Resource, wanted: &[Operation]) -> Result<Option<Vec<Operation>>, Error> {
        let answer = match resource {
            Resource::Topic(topic) => self.on_topic(CString::new(&**topic).unwrap_or_default()),
            Resource::Group(group) => self.on_group(CString::new(&**group).unwrap_or_default()),
            Resource::TransactionalId(_) => return Ok(None),
        };
        match answer.map(|mut answers| answers.pop().unwrap_or((Code::Fail, None))).unwrap_or_else(|code| (code, None))
        {
            (Code::NoError, Some(allowed)) => {
                Ok(Some(wanted.iter().copied().filter(|&operation| !allowed.contains(&(operation as u32))).collect()))
            }
            // Not even Describe is allowed, which all but DescribeConfigs imply.
            (Code::TopicAuthorizationFailed | Code::GroupAuthorizationFailed, _) => {
                Ok(Some(wanted.iter().copied().filter(|&operation| operation != Operation::DescribeConfigs).collect()))
            }
            // A cluster that has never had a group has no coordinator to ask yet, or one that is still loading.
            (
                Code::NoError
                | Code::UnknownTopicOrPartition
                | Code::GroupIdNotFound
                | Code::CoordinatorNotAvailable
                | Code::CoordinatorLoadInProgress
                | Code::NotCoordinator,
                _,
            ) => Ok(None),
            (code, _) => Err(Error::from_code(format!("look up the rights on {resource}"), code)),
        }
    }

    fn on_topic(&self, name: CString) -> Result<Vec<Answer>, Code> {
        // SAFETY: the description is valid while the closure runs, and owns its error and its operations.
        each_topic(self.admin().inner(), &[name], true, TIMEOUT, |topic| unsafe {
            let mut count = 0;
            let operations = c::rd_kafka_TopicDescription_authorized_operations(topic, &mut count);
            copy(c::rd_kafka_TopicDescription_error(topic), operations, count)
        })
    }

    fn on_group(&self, name: CString) -> Result<Vec<Answer>, Code> {
        let client = self.admin().inner();
        // SAFETY: the client and the name outlive the call, which copies the name.
        let send = |options: *mut _, queue| unsafe {
            c::rd_kafka_DescribeConsumerGroups(client.native_ptr(), &mut name.as_ptr(), 1, options, queue);
        };
        // SAFETY: the event answers that request, and owns its groups with their errors and operations.
        let read = |event| unsafe {
            let (result, mut count) = (c::rd_kafka_event_DescribeConsumerGroups_result(event), 0);
            let groups = c::rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
            let answer = |group| {
                let mut count = 0;
                let operations = c::rd_kafka_ConsumerGroupDescription_authorized_operations(group, &mut count);
                copy(c::rd_kafka_ConsumerGroupDescription_error(group), operations, count)
            };
            (0..count).map(|n| answer(*groups.add(n))).collect()
        };
        ask(client, true, TIMEOUT, send, read)
    }
}

/// # Safety
/// Each pointer must be null or valid, `operations` for `count` entries.
unsafe fn copy(error: *const c::rd_kafka_error_t, operations: *const Acl, count: usize) -> Answer {
    // SAFETY: the caller vouches for both. The entries are read as numbers, as a newer broker has more than the enum.
    unsafe {
        let allowed = (!operations.is_null()).then(|| std::slice::from_raw_parts(operations.cast(), count).to_vec());
        (c::rd_kafka_error_code(error).into(), allowed)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(f, "topic {name:?}"),
            Self::Group(name) => write!(f, "group {name:?}"),
            Self::TransactionalId(name) => write!(f, "transactional id {name:?}"),
        }
    }
}
