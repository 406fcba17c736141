//! A subscriber's plan and quota through time.

use crate::record::Millis;

/// What holds for a subscriber from one change to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms<'a> {
    /// In lower case.
    pub plan: Option<&'a str>,
    pub quota: Option<u64>,
    /// `Millis::MIN` for the first terms.
    pub from: Millis,
    /// Exclusive, and `Millis::MAX` for the last terms.
    pub until: Millis,
}

impl Terms<'_> {
    pub const NONE: Self = Self { plan: None, quota: None, from: Millis::MIN, until: Millis::MAX };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quota {
    Bytes(u64),
    Unlimited,
}

/// What the rows with one `from` say. A `None` leaves that value as it was.
#[derive(Clone, Copy)]
pub struct Step {
    pub from: Millis,
    /// A position in the table's plans.
    pub plan: Option<u32>,
    pub quota: Option<Quota>,
}

pub struct History {
    /// From the rows without a `from`. Most subscribers have no others.
    first: Step,
    /// Oldest first.
    later: Vec<Step>,
}

impl Default for History {
    fn default() -> Self {
        Self { first: Step { from: Millis::MIN, plan: None, quota: None }, later: Vec::new() }
    }
}

impl History {
    pub fn add(&mut self, new: Step) -> Result<(), &'static str> {
        let old = match self.later.binary_search_by_key(&new.from, |step| step.from) {
            _ if new.from == Millis::MIN => &mut self.first,
            Ok(same) => &mut self.later[same],
            Err(place) => {
                self.later.insert(place, new);
                return Ok(());
            }
        };
        if old.plan.zip(new.plan).is_some_and(|(a, b)| a != b) || old.quota.zip(new.quota).is_some_and(|(a, b)| a != b)
        {
            return Err("an earlier row gives this subscriber another plan or quota: make them agree, or set `from`");
        }
        (old.plan, old.quota) = (old.plan.or(new.plan), old.quota.or(new.quota));
        Ok(())
    }

    /// After the last row: fills in what each step leaves as it was, and drops the steps that change nothing.
    pub fn complete(&mut self) {
        let mut before = self.first;
        self.later.retain_mut(|step| {
            (step.plan, step.quota) = (step.plan.or(before.plan), step.quota.or(before.quota));
            let is_change = (step.plan, step.quota) != (before.plan, before.quota);
            before = *step;
            is_change
        });
    }

    pub fn changes(&self) -> impl Iterator<Item = Millis> {
        self.later.iter().map(|step| step.from)
    }

    #[inline]
    pub fn at<'a>(&self, time: Millis, plans: &'a [String]) -> Terms<'a> {
        let (begun, to_come) = self.later.split_at(self.later.partition_point(|step| step.from <= time));
        let step = begun.last().unwrap_or(&self.first);
        Terms {
            plan: step.plan.map(|plan| plans[plan as usize].as_str()),
            quota: if let Some(Quota::Bytes(bytes)) = step.quota { Some(bytes) } else { None },
            from: step.from,
            until: to_come.first().map_or(Millis::MAX, |next| next.from),
        }
    }
}
