//! The sets of sums that an audit compares.

use std::collections::BTreeMap;

use crate::engine::{Span, Table, timestamp};
use crate::proof::rows::Signed;
use crate::record::{Measure, Subscriber, Usage};

/// A set of sums by subscriber.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Account<'a> {
    Running,
    Window(&'a str, Span),
    /// All windows of one name together. It is held against the running sums, and needs no input.
    AllWindows(&'a str),
}

impl std::fmt::Display for Account<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Running => write!(f, "running sums"),
            Self::Window(name, span) => write!(f, "window {name:?} from {}", timestamp(span.start)),
            Self::AllWindows(name) => write!(f, "all windows {name:?} together"),
        }
    }
}

/// The sums of some accounts. What is added to any other is dropped.
pub struct Tables<'a>(pub BTreeMap<Account<'a>, Table>);

impl<'a> Tables<'a> {
    pub fn new(accounts: &[Account<'a>]) -> Self {
        Self(accounts.iter().map(|&account| (account, Table::default())).collect())
    }

    #[inline]
    pub fn book(&mut self, account: Account<'a>, subscriber: &Subscriber, sums: Signed) {
        if let Some(table) = self.0.get_mut(&account) {
            sums.apply(table, subscriber);
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (account, table) in other.0 {
            table.entries().for_each(|(subscriber, usage)| self.book(account, subscriber, Signed::Added(*usage)));
        }
        self
    }
}

/// The measures in which two sums differ, as ` up_bytes=7 records=1` for each.
pub fn contrast(one: &Usage, other: &Usage) -> (String, String) {
    let differing = || Measure::ALL.into_iter().filter(|measure| measure.of(one) != measure.of(other));
    let show = |usage| differing().map(|measure| format!(" {}={}", measure.name(), measure.of(usage))).collect();
    (show(one), show(other))
}
