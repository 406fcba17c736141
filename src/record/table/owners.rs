//! Who has held one id or network, and when.

use crate::record::{Millis, Subscriber};

pub enum Owners {
    Always(Subscriber),
    /// In the order of [`Lease::rank`].
    Dated(Vec<Lease>),
}

/// What one row says of its `match`. It holds until its own end or the next lease's start, whichever comes first.
#[derive(Clone, PartialEq)]
pub struct Lease {
    /// `Millis::MIN` if the row has none.
    pub from: Millis,
    pub until: Option<Millis>,
    /// `None` releases the match.
    pub owner: Option<Subscriber>,
}

impl Lease {
    pub fn is_dated(&self) -> bool {
        self.from != Millis::MIN || self.until.is_some()
    }

    /// A match that is released and given out at the same moment is the new owner's.
    fn rank(&self) -> (Millis, bool) {
        (self.from, self.owner.is_some())
    }
}

impl Owners {
    pub fn new(lease: Lease) -> Self {
        match lease {
            Lease { from: Millis::MIN, until: None, owner: Some(owner) } => Self::Always(owner),
            lease => Self::Dated(vec![lease]),
        }
    }

    pub fn at(&self, time: Millis) -> Option<&Subscriber> {
        match self {
            Self::Always(owner) => Some(owner),
            Self::Dated(leases) => {
                let lease = leases[..leases.partition_point(|lease| lease.from <= time)].last()?;
                if lease.until.is_some_and(|until| until <= time) { None } else { lease.owner.as_ref() }
            }
        }
    }

    /// Returns whether the lease says anything new.
    pub fn add(&mut self, new: Lease) -> Result<bool, &'static str> {
        if let Self::Always(first) = self {
            *self = Self::Dated(vec![Lease { from: Millis::MIN, until: None, owner: Some(first.clone()) }]);
        }
        let Self::Dated(leases) = self else { unreachable!("it has just been made so") };
        let place = match leases.binary_search_by_key(&new.rank(), Lease::rank) {
            Ok(same) if leases[same] == new => return Ok(false),
            Ok(same) if leases[same].owner == new.owner => {
                return Err("an earlier row gives this `match` the same `from` and another `until`: remove one");
            }
            Ok(_) => return Err("an earlier row gives this `match` to another subscriber: remove one, or set `from`"),
            Err(place) => place,
        };
        // Whose the time after the inner lease is would be a guess.
        let is_inside = |inner: &Lease, outer: &Lease| inner.until.is_some() && inner.until < outer.until;
        if leases[..place].last().is_some_and(|outer| is_inside(&new, outer))
            || leases.get(place).is_some_and(|inner| is_inside(inner, &new))
        {
            return Err("this row and an earlier one give this `match` two times, one inside the other: end the \
                        outer one where the inner one begins");
        }
        leases.insert(place, new);
        Ok(true)
    }
}
