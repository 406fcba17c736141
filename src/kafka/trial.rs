//! Tries the user's properties on each kind of client that the service makes, without joining or fencing anything.

use super::cluster::Quiet;
use super::membership::{self, SESSION_TIMEOUT};
use super::transaction::TRANSACTION_TIMEOUT;
use super::{Admin, Cluster, Error, Fetcher, Transactions, drop_in_background};

impl Cluster {
    /// librdkafka refuses some properties only together with others, and only for one kind of client.
    pub fn try_clients(&self) -> Result<(), Error> {
        let cluster = self.without_brokers();
        Admin::new(cluster.clone())?;
        Fetcher::new(&cluster, [])?;
        Transactions::producer(&cluster, &self.group, usize::MAX, 1)?;
        membership::consumer(&cluster, &self.group, Quiet::default()).map(drop_in_background)
    }
}

impl Admin {
    /// Holds the timeouts against the broker's limits, if this user may see those.
    pub fn try_timeouts(&self) -> Result<(), Error> {
        let settings = self.broker_settings();
        let limit = |name: &str| settings.get(name).and_then(|value| value.parse::<u64>().ok());
        let session = (limit("group.min.session.timeout.ms"), limit("group.max.session.timeout.ms"));
        let transaction = (Some(0), limit("transaction.max.timeout.ms"));
        for (key, default, limits) in [
            ("session.timeout.ms", SESSION_TIMEOUT, session),
            ("transaction.timeout.ms", TRANSACTION_TIMEOUT, transaction),
        ] {
            if let (Ok(value), (Some(least), Some(most))) =
                (self.cluster.property(key).unwrap_or(default).parse(), limits)
                && !(least..=most).contains(&value)
            {
                return Err(Error::Refused(format!(
                    "the broker refuses {key}={value}. Set that Kafka property to a value from {least} to {most}"
                )));
            }
        }
        Ok(())
    }
}
