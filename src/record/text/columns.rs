//! Which column holds what.

use super::Separator;
use super::quick::Column;
use crate::record::fields::{Slot, UNMAPPED};
use crate::record::role::{Role, Subject};

/// A role's slot is its number plus one. Further columns of a header come after those.
#[derive(Clone, Debug)]
pub(in crate::record) struct Columns {
    /// Counted from the line's start; [`UNMAPPED`] for a column that is not read.
    pub(super) left: Vec<Slot>,
    /// If there is a `...`: the columns after it, last first.
    pub(super) right: Option<Vec<Slot>>,
    /// For messages.
    pub(super) description: String,
    /// The header's names and how it was written, if the columns come from one.
    header: Option<(Vec<String>, Vec<u8>)>,
    pub separator: Separator,
    /// Whether a row's last cells may be empty even if they are read.
    pub has_nulls: bool,
}

/// The header row that a mapping comes from.
pub struct HeaderRow<'a> {
    pub names: &'a [String],
    pub separator: Separator,
    /// Whether its first name is that of a role.
    pub starts_with_role: bool,
}

#[inline(always)]
pub(super) const fn slot_of(role: Role) -> Slot {
    role as Slot + 1
}

impl Columns {
    /// From a list such as `time subscriber ... up_bytes down_bytes _`.
    pub fn parse(list: &str, subject: Subject) -> Result<Self, String> {
        let (mut left, mut right) = (Vec::new(), None::<Vec<Slot>>);
        for name in list.split([' ', ',', '\t']).filter(|name| !name.is_empty()) {
            let slot = match name {
                "..." | "…" if right.is_some() => return Err(format!("`{list}` has two `...`: keep one")),
                "..." | "…" => {
                    right = Some(Vec::new());
                    continue;
                }
                "_" => UNMAPPED,
                name => slot_of(subject.role(name).map_err(|error| format!("{error}; `_` skips a column"))?),
            };
            if slot != UNMAPPED && left.iter().chain(right.iter().flatten()).any(|&taken| taken == slot) {
                return Err(format!("`{list}` names {name} twice: write `_` for a column that is not read"));
            }
            match &mut right {
                Some(right) => right.insert(0, slot),
                None => left.push(slot),
            }
        }
        Ok(Self {
            left,
            right,
            description: format!("`{list}`"),
            header: None,
            separator: Separator::Auto,
            has_nulls: false,
        })
    }

    /// From a header row's names, and the role of each.
    pub fn from_header(line: &[u8], names: Vec<String>, roles: &[Option<Role>], separator: Separator) -> Self {
        let left = roles.iter().map(|role| role.map_or(UNMAPPED, slot_of)).collect();
        Self {
            left,
            right: None,
            description: "the header".into(),
            header: Some((names, line.to_vec())),
            separator,
            has_nulls: false,
        }
    }

    pub fn slot(&self, role: Role) -> Option<Slot> {
        self.left.iter().chain(self.right.iter().flatten()).copied().find(|&slot| slot == slot_of(role))
    }

    /// The slot of the column that a role or the header calls `name`.
    pub fn want(&mut self, name: &str, subject: Subject) -> Option<Slot> {
        let named = |(names, _): &(Vec<String>, _)| {
            names.iter().position(|ours| super::simplify(ours) == super::simplify(name))
        };
        let Some(position) = self.header.as_ref().and_then(named) else { return self.slot(subject.role(name).ok()?) };
        if self.left[position] == UNMAPPED {
            self.left[position] = Role::COUNT + 1 + position;
        }
        Some(self.left[position])
    }

    pub(super) fn place(&self, role: Role) -> Column {
        let within = |slots: &[Slot]| slots.iter().position(|&slot| slot == slot_of(role));
        let right = || self.right.as_deref().and_then(within).map(Column::Right);
        within(&self.left).map(Column::Left).or_else(right).unwrap_or(Column::None)
    }

    /// The fewest and most cells of a line that has them all.
    pub(super) fn width(&self) -> (usize, usize) {
        let left = self.left.len();
        self.right.as_ref().map_or((left, left), |right| (left + right.len(), usize::MAX))
    }

    /// The separator to try first, if that is one byte and needs no look at the line.
    pub(super) fn first_separator(&self) -> Option<u8> {
        let needed = self.left.iter().chain(self.right.iter().flatten()).filter(|&&slot| is_summed(slot)).count();
        match self.separator {
            Separator::Auto if needed < 2 => None,
            Separator::Spaces => None,
            separator => Some(separator.byte()),
        }
    }

    pub fn slots(&self) -> usize {
        Role::COUNT + 1 + self.left.len()
    }

    pub fn header(&self) -> Option<HeaderRow<'_>> {
        let starts_with_role = self.left.first().is_some_and(|slot| (1..=Role::COUNT).contains(slot));
        self.header.as_ref().map(|(names, _)| HeaderRow { names, separator: self.separator, starts_with_role })
    }

    pub fn is_header(&self, line: &[u8]) -> bool {
        self.header.as_ref().is_some_and(|(_, header)| header.trim_ascii() == line.trim_ascii())
    }
}

/// Whether a line must have this column, as opposed to one that is skipped, only filtered on or optional.
#[inline(always)]
pub(super) fn is_summed(slot: Slot) -> bool {
    const OPTIONAL: [Slot; 3] = [slot_of(Role::Time), slot_of(Role::ReverseBytes), slot_of(Role::ReversePackets)];
    (1..=Role::COUNT).contains(&slot) && !OPTIONAL.contains(&slot)
}
