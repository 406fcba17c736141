//! Share 0's part in remembering: it alone sees every partition, so it sets the origin and says when to forget.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Recall;
use crate::engine::{Partition, Read};
use crate::record::{Millis, Retention};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pacer {
    /// The earliest of the partitions' first record times.
    origin: Option<Millis>,
    /// The partitions that have had their first record.
    begun: BTreeSet<Partition>,
    /// Every partition that had records at the first start has been heard, so the origin stays.
    is_fixed: bool,
    /// The origin that the shares were last told.
    told: Option<Millis>,
    /// The watermark of the last sweep.
    swept: Option<Millis>,
}

impl Pacer {
    /// The origin that the shares go by, once they have read their letters.
    pub fn told(&self) -> Option<Millis> {
        self.told
    }

    pub fn note(&mut self, reads: &[Read], retention: Option<Retention>) {
        if self.is_fixed || retention.is_none_or(|retention| retention.sessions.is_none()) {
            return;
        }
        for read in reads {
            if let Some(first) = read.marker.or(read.first).filter(|_| self.begun.insert(read.partition.clone())) {
                self.origin = Some(first.min(self.origin.unwrap_or(Millis::MAX)));
            }
        }
    }

    /// What every share must be told now. There is a watermark only once no partition's first record is unread.
    pub fn due(&mut self, watermark: Option<Millis>, retention: Option<Retention>) -> Vec<Recall> {
        let mut due = Vec::new();
        if std::mem::replace(&mut self.told, self.origin) != self.origin {
            due.extend(self.origin.map(Recall::Origin));
        }
        // What was remembered under an earlier config is swept too.
        let retention = retention.or(self.swept.map(|_| Retention::default()));
        let (Some(watermark), Some(retention)) = (watermark, retention) else { return due };
        if self.origin.is_some() {
            self.is_fixed = true;
            self.begun.clear();
        }
        // A sweep looks at everything, so there are only a few in each thing's life.
        let step = retention.ids.into_iter().chain(retention.sessions).min().unwrap_or(3_600_000) / 4;
        if self.swept.is_none_or(|swept| (watermark - swept).abs() > step) {
            self.swept = Some(watermark);
            due.push(Recall::Forget { watermark, retention });
        }
        due
    }
}
