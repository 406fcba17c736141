//! Tells rows that retention may have taken from rows that were deleted before their time, which is a loss.

use crate::config::Config;
use crate::kafka::Admin;
use crate::proof::Snapshot;
use crate::proof::published::{AHEAD, expired_until};
use crate::proof::replay::Replay;
use crate::record::Millis;
use crate::service::now;

pub struct Expiry {
    /// See [`expired_until`].
    deleted_until: Option<Millis>,
    /// The output topic's settings keep every row that was written since.
    kept_from: Millis,
    /// No row was written before this.
    began: Millis,
}

impl Expiry {
    pub fn find(admin: &Admin, config: &Config, snapshot: &Snapshot, replay: &Replay) -> anyhow::Result<Self> {
        let deleted_until = expired_until(admin, snapshot)?;
        let mut expiry = Self { deleted_until, kept_from: Millis::MAX, began: Millis::MIN };
        if expiry.is_trimmed() {
            let settings = admin.settings(&config.output.topic)?;
            let number = |name: &str| settings.get(name).and_then(|value| value.parse::<i64>().ok());
            if let (Some(length), Some(..0)) = (number("retention.ms"), number("retention.bytes")) {
                expiry.kept_from = if length < 0 { Millis::MIN } else { now() - length };
            }
            expiry.began = replay.first_timestamp()?.map_or(Millis::MIN, |first| first - AHEAD);
        }
        Ok(expiry)
    }

    /// Whether any partition of the output has lost its start.
    pub fn is_trimmed(&self) -> bool {
        self.deleted_until.is_some()
    }

    /// Whether rows that were written at `from` or later may have expired.
    pub fn may_have_taken(&self, from: Millis) -> bool {
        self.deleted_until >= Some(from) && from.max(self.began) < self.kept_from
    }
}
