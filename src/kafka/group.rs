//! Looks at a consumer group from outside.

use std::time::Duration;

use rdkafka::consumer::Consumer;

use super::{Admin, Error};

impl Admin {
    /// A member that was killed counts until its session times out.
    pub fn has_members(&self, group: &str) -> Result<bool, Error> {
        let list = self.consumer().fetch_group_list(Some(group), Duration::from_secs(10));
        let list = list.map_err(|error| Error::new(format!("describe group {group:?}"), &error))?;
        Ok(list.groups().iter().any(|group| !matches!(group.state(), "Empty" | "Dead")))
    }
}
