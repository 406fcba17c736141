//! Kafka's failures, sorted into those that waiting can mend and those that need a person.

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach Kafka at {brokers}: {why}. Check `--brokers`, and that the broker is up")]
    Unreachable { brokers: String, why: String },
    /// Another try may work, though the failed one may have taken effect.
    #[error("cannot {doing}: {why}")]
    Failed { doing: String, why: String },
    /// Records were deleted under a reader, or the topic was replaced.
    #[error("the offset being read in {0} is no longer there")]
    OutOfRange(String),
    #[error("Kafka does not let this user {doing} ({why}). `flowtally check --requirements` lists the ACLs to ask for")]
    Denied { doing: String, why: String },
    #[error("topic {topic:?} does not exist at {brokers}. Create it, or name another with `--topic`")]
    MissingTopic { topic: String, brokers: String },
    /// Nothing will change without a person.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Failed { .. } | Self::OutOfRange(_))
    }

    /// `doing` completes "cannot …", and names the topic or group.
    pub(super) fn from_code(doing: impl Into<String>, code: Code) -> Self {
        Self::sort(doing.into(), code, code.to_string())
    }

    pub(super) fn new(doing: impl Into<String>, error: &KafkaError) -> Self {
        match (error, error.rdkafka_error_code()) {
            (KafkaError::Transaction(error), _) => Self::sort(doing.into(), error.code(), error.string()),
            (KafkaError::AdminOp(code), _) => Self::from_code(doing, *code),
            (_, Some(code)) => Self::from_code(doing, code),
            (_, None) => Self::Failed { doing: doing.into(), why: error.to_string() },
        }
    }

    fn sort(doing: String, code: Code, why: String) -> Self {
        match code {
            Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed => Self::Denied { doing, why },
            Code::MessageSizeTooLarge
            | Code::InvalidTopic
            | Code::InvalidRecord
            | Code::InvalidConfig
            | Code::InvalidSessionTimeout
            | Code::InvalidTransactionTimeout
            | Code::PolicyViolation
            | Code::BadMessage
            | Code::BadCompression
            | Code::NotImplemented => Self::Refused(format!("cannot {doing}: {why}")),
            _ => Self::Failed { doing, why },
        }
    }
}
