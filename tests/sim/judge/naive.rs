//! Sums, windows, top lists, groups and thresholds, worked out the slow and obvious way.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use flowtally::engine::{Alert, Period, Rules, Shape, Span, Summary, Sums, Tally, Threshold};
use flowtally::record::{Millis, Subscriber, Terms, Usage};
use jiff::{Timestamp, ToSpan};

/// A sum too wide to saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wide([u128; 5]);

impl Wide {
    pub fn add(&mut self, usage: &Usage) {
        let added = [usage.up_bytes, usage.down_bytes, usage.up_packets, usage.down_packets, usage.records];
        self.0.iter_mut().zip(added).for_each(|(sum, added)| *sum += u128::from(added));
    }

    pub fn minus(self, other: Self) -> Self {
        Self(std::array::from_fn(|n| self.0[n].checked_sub(other.0[n]).expect("more was published than was read")))
    }

    pub fn usage(self) -> Usage {
        let [up_bytes, down_bytes, up_packets, down_packets, records] =
            self.0.map(|sum| u64::try_from(sum).unwrap_or(u64::MAX));
        Usage { up_bytes, down_bytes, up_packets, down_packets, records }
    }

    pub fn records(self) -> u128 {
        self.0[4]
    }

    pub fn is_within(self, other: Self) -> bool {
        self.0.iter().zip(other.0).all(|(&ours, theirs)| ours.min(u64::MAX.into()) <= theirs)
    }
}

/// The windows that hold this time.
pub fn windows(shape: &Shape, time: Millis) -> Vec<Span> {
    match shape {
        Shape::Fixed { size, every } => {
            let starts = ((time - size).div_euclid(*every)..=time.div_euclid(*every)).map(|n| n * every);
            starts.map(|start| Span { start, end: start + size }).filter(|span| time < span.end).collect()
        }
        Shape::Calendar { period, zone } => {
            let begins = |date: &jiff::civil::Date| match *period {
                Period::Day => true,
                Period::Week => date.weekday() == jiff::civil::Weekday::Monday,
                Period::Month { starts_on } => date.day() == starts_on.min(date.days_in_month()),
            };
            let today = zone.to_datetime(Timestamp::from_millisecond(time).unwrap()).date();
            let midnight = |date: jiff::civil::Date| zone.to_timestamp(date.at(0, 0, 0, 0)).unwrap().as_millisecond();
            let first = today.series(-1.days()).find(begins).unwrap();
            vec![Span { start: midnight(first), end: midnight(first.series(1.days()).skip(1).find(begins).unwrap()) }]
        }
    }
}

/// Whether the rules have a window with this name, start and end.
pub fn has_window(rules: &Rules, name: &str, span: Span) -> bool {
    rules.windows.iter().any(|window| window.name == name && windows(&window.shape, span.start).contains(&span))
}

/// Each group's name spells its prefixes, such as `136+137`.
pub fn summary(mut sums: Sums, groups: &[String], top: usize) -> Summary {
    let group_of = |subscriber: &Subscriber| {
        let prefixes = groups.iter().flat_map(|name| name.split('+').map(move |prefix| (prefix, name)));
        let fitting = prefixes.filter(|(prefix, _)| subscriber.with_str(|text| text.starts_with(prefix)));
        fitting.max_by_key(|(prefix, _)| prefix.len()).map_or("other", |(_, name)| name)
    };
    let tally = |group: Option<&str>| {
        let (mut subscribers, mut sum) = (0, Wide::default());
        for (_, usage) in sums.iter().filter(|(subscriber, _)| group.is_none_or(|name| group_of(subscriber) == name)) {
            subscribers += 1;
            sum.add(usage);
        }
        Tally { subscribers, usage: sum.usage() }
    };
    let groups: BTreeMap<_, _> = groups.iter().map(|name| (name.clone(), tally(Some(name)))).collect();
    let all = tally(None);
    sums.sort_by_cached_key(|(subscriber, usage)| (Reverse(usage.total_bytes()), subscriber.to_string()));
    sums.truncate(top);
    Summary { all, groups, top: sums }
}

pub fn threshold(alert: &Alert, &Terms { plan, quota, .. }: &Terms) -> Option<u64> {
    let applies = alert.plans.is_empty() || alert.plans.iter().any(|ours| Some(&**ours) == plan);
    let threshold = match alert.above {
        Threshold::Fixed(threshold) => threshold,
        Threshold::OfQuota(millionths) => (quota? * u64::from(millionths)).div_ceil(1_000_000),
    };
    applies.then_some(threshold)
}
