//! Creates topics. The rdkafka crate's call would drop the broker's reason for a refusal.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use rdkafka::bindings as c;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::admin::TIMEOUT;
use super::describe::ask;
use super::{Admin, Description, Error};

/// A topic's settings, by name.
type Settings<'a> = &'a [(&'a str, String)];

impl Admin {
    /// With the broker's default replication, and its default partitions unless given. It may exist already.
    pub fn create(&self, topic: &str, partitions: Option<i32>, settings: Settings) -> Result<Description, Error> {
        self.ask_to_create(topic, partitions, settings, false)?;
        // Brokers learn of it a moment after the controller has answered.
        let started = Instant::now();
        while started.elapsed() < TIMEOUT {
            if let Some(description) = self.describe(&[topic])?.pop().flatten() {
                return Ok(description);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(Error::from_code(format!("create topic {topic:?}"), Code::OperationTimedOut))
    }

    /// Whether [`Admin::create`] would succeed. It creates nothing.
    pub fn could_create(&self, topic: &str, partitions: Option<i32>, settings: Settings) -> Result<(), Error> {
        self.ask_to_create(topic, partitions, settings, true)
    }

    fn ask_to_create(
        &self,
        topic: &str,
        partitions: Option<i32>,
        settings: Settings,
        validate_only: bool,
    ) -> Result<(), Error> {
        let (client, text) = (self.admin().inner(), |text: &str| CString::new(text).unwrap_or_default());
        // SAFETY: the client outlives the call, and every text is copied. The request copies the topic too, which is
        // then destroyed once.
        let send = |options, queue| unsafe {
            c::rd_kafka_AdminOptions_set_validate_only(options, validate_only.into(), null_mut(), 0);
            c::rd_kafka_AdminOptions_set_operation_timeout(options, TIMEOUT.as_millis() as i32, null_mut(), 0);
            let mut new = c::rd_kafka_NewTopic_new(text(topic).as_ptr(), partitions.unwrap_or(-1), -1, null_mut(), 0);
            assert!(!new.is_null(), "librdkafka takes any name, and as many partitions as there can be shares");
            for (name, value) in settings {
                c::rd_kafka_NewTopic_set_config(new, text(name).as_ptr(), text(value).as_ptr());
            }
            c::rd_kafka_CreateTopics(client.native_ptr(), &mut new, 1, options, queue);
            c::rd_kafka_NewTopic_destroy(new);
        };
        // SAFETY: the event answers that request, and owns its results and their texts, which may be null.
        let read = |event| unsafe {
            let (result, mut count) = (c::rd_kafka_event_CreateTopics_result(event), 0);
            let topics = c::rd_kafka_CreateTopics_result_topics(result, &mut count);
            if count == 0 {
                return (Code::Fail, None);
            }
            let reason = c::rd_kafka_topic_result_error_string(*topics);
            let reason = reason.as_ref().map(|reason| CStr::from_ptr(reason).to_string_lossy().into_owned());
            (c::rd_kafka_topic_result_error(*topics).into(), reason)
        };
        let (code, reason) = ask(client, false, 2 * TIMEOUT, send, read).unwrap_or_else(|code| (code, None));
        let (doing, why) = (format!("create topic {topic:?}"), reason.unwrap_or_else(|| code.to_string()));
        let refused = |why: &str| {
            let fix = "`flowtally check --requirements` prints the topics to ask for";
            Err(Error::Refused(format!("cannot {doing}: {}. {fix}", why.trim_end_matches('.'))))
        };
        match code {
            Code::NoError | Code::TopicAlreadyExists => Ok(()),
            Code::UnsupportedFeature => refused("the broker is older than Kafka 2.4"),
            Code::InvalidConfig | Code::PolicyViolation | Code::InvalidRequest | Code::InvalidPartitions => {
                refused(&why)
            }
            _ => Err(Error::sort(doing, code, why)),
        }
    }
}
