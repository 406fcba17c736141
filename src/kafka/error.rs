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
    #[error("Kafka does not let this user {doing}. `flowtally check --requirements` lists the ACLs to ask for")]
    Denied { doing: String },
    #[error("topic {topic:?} does not exist at {brokers}. Create it, or name another with `--topic`{similar}")]
    MissingTopic { topic: String, brokers: String, similar: String },
    /// Nothing will change without a person.
    #[error("{0}")]
    Refused(String),
}

/// What librdkafka says when a broker has turned the login down, and the fix. Its error codes do not tell this from a
/// broker that went away during the handshake, which must be waited for. Brokers differ in letter case, so these are
/// in lower case.
const REFUSALS: &[(&str, &str)] = &[
    (
        "certificate verify failed",
        "Set ssl.ca.location to the broker's CA, and use the host name that is in its certificate",
    ),
    ("alert bad certificate", CLIENT_CERTIFICATE),
    ("alert certificate", CLIENT_CERTIFICATE),
    ("alert unknown ca", CLIENT_CERTIFICATE),
    ("unsupported sasl mechanism", "Set sasl.mechanism to one of those"),
    ("not valid in current sasl state", "This port takes no SASL: check the port and security.protocol"),
    ("authentication failed", "Check sasl.username and sasl.password"),
];
const CLIENT_CERTIFICATE: &str =
    "Set ssl.certificate.location and ssl.key.location to a certificate that the broker trusts";

impl Error {
    /// From librdkafka's last complaint about a connection, if it has made one.
    pub(super) fn connecting(brokers: &str, complaint: Option<&str>) -> Self {
        let complaint = complaint.unwrap_or("no answer");
        // Without librdkafka's own name for the broker, its timings and its advice.
        let why = complaint.split_once(": ").map_or(complaint, |(_, rest)| rest);
        let why =
            [" (after ", ": broker certificate"].iter().fold(why, |why, end| why.split(end).next().unwrap_or(why));
        if let Some((_, fix)) = REFUSALS.iter().find(|(sign, _)| why.to_lowercase().contains(sign)) {
            return Self::Refused(format!("cannot log in to Kafka at {brokers}: {why}. {fix}"));
        }
        let has_connected =
            !["Connect to", "Failed to connect", "Failed to resolve"].iter().any(|start| why.starts_with(start));
        let hint = if has_connected { " (a wrong security.protocol looks like this too)" } else { "" };
        Self::Unreachable { brokers: brokers.into(), why: format!("{why}{hint}") }
    }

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

    pub(super) fn sort(doing: String, code: Code, why: String) -> Self {
        match code {
            Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed => Self::Denied { doing },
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

#[test]
fn a_broker_that_goes_away_during_the_login_is_waited_for() {
    for complaint in [
        "ssl://k:1/1: SSL handshake failed: Disconnected: connection reset by peer (after 2ms in state SSL_HANDSHAKE)",
        "sasl_ssl://k:1/1: SASL authentication error: SaslAuthenticateRequest failed: Local: Broker transport failure",
    ] {
        assert!(Error::connecting("k:1", Some(complaint)).is_passing());
    }
}

#[test]
fn a_wrong_password_is_refused_in_any_broker_s_words() {
    for said in [
        "Authentication failed: Invalid username or password",
        "SASL authentication failed: security: Invalid credentials",
    ] {
        let complaint = format!("sasl_ssl://k:1/1: SASL authentication error: {said} (after 3ms in state AUTH_REQ)");
        let error = Error::connecting("k:1", Some(&complaint));
        assert!(!error.is_passing() && error.to_string().contains("sasl.password"), "{error}");
    }
}
