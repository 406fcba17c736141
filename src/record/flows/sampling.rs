//! By how much a flow's counters are multiplied to make up for the packets that the exporter left out.

use crate::record::role::Role;
use crate::record::{InputSpec, MappingError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sampling {
    /// By the record's rate, or by this one where it has none.
    Unscaled { default_rate: u64 },
    /// The collector has multiplied them already.
    Scaled,
    /// The collector may have, and the config does not say. Only a record that was not sampled can be counted.
    Unknown,
}

impl Sampling {
    /// `may_be_scaled` says whether the layout's collector has a setting that scales counters.
    pub fn new(spec: &InputSpec, may_be_scaled: bool) -> Result<Self, MappingError> {
        let flows = spec.flows.clone().unwrap_or_default();
        let default_rate = flows.default_sampling.unwrap_or(1);
        if default_rate == 0 {
            return Err(MappingError::new("flows.default_sampling", "0 would count nothing: 1 means not sampled"));
        }
        let names_rate = spec.fields.contains_key(Role::Sampling.name());
        match flows.scaled {
            Some(true) if names_rate || default_rate > 1 => Err(MappingError::new(
                "flows.scaled",
                "scaled counters are not multiplied again: remove it, or `fields.sampling` and `default_sampling`",
            )),
            Some(true) => Ok(Self::Scaled),
            None if may_be_scaled && !names_rate => Ok(Self::Unknown),
            Some(false) | None => Ok(Self::Unscaled { default_rate }),
        }
    }

    /// The factor for a record with this rate, which is 0 if it has none. `None` if that cannot be told.
    #[inline]
    pub fn factor(self, rate: u64) -> Option<u64> {
        match (self, rate) {
            (Self::Unscaled { default_rate }, 0) => Some(default_rate),
            (Self::Unscaled { .. }, rate) => Some(rate),
            (Self::Scaled, _) | (Self::Unknown, 0 | 1) => Some(1),
            (Self::Unknown, _) => None,
        }
    }
}
