//! Where windows begin and end.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::format::storable;
use crate::record::Millis;

/// One window: `start` is inclusive and `end` exclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: Millis,
    pub end: Millis,
}

storable!(Span { start, end });

impl Span {
    pub const ALL_TIME: Self = Self { start: Millis::MIN, end: Millis::MAX };

    /// One millisecond.
    pub fn at(time: Millis) -> Self {
        Self { start: time, end: time + 1 }
    }

    /// The shortest span that holds both.
    #[must_use]
    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    #[inline]
    pub fn contains(&self, time: Millis) -> bool {
        self.start <= time && time < self.end
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// How time is cut into windows.
///
/// ```
/// use flowtally::engine::Shape;
/// let hopping = Shape::Fixed { size: 16, every: 7 };
/// let starts: Vec<_> = hopping.covering(15).map(|window| window.start).collect();
/// assert_eq!(starts, [0, 7, 14]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Starts at each multiple of `every` since the epoch. `0 < every <= size`; tumbling when they are equal.
    Fixed {
        size: Millis,
        every: Millis,
    },
    Calendar {
        period: Period,
        zone: TimeZone,
    },
}

storable! { enum Shape { Fixed { size, every }, Calendar { period, zone } } }

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Day,
    /// From Monday.
    Week,
    /// A month too short for `starts_on` (1 to 31) begins on its last day.
    Month {
        starts_on: i8,
    },
}

storable! { enum Period { Day, Week, Month { starts_on } } }

impl Shape {
    pub fn tumbling(size: Millis) -> Self {
        Self::Fixed { size, every: size }
    }

    pub fn is_hopping(&self) -> bool {
        matches!(self, Self::Fixed { size, every } if every < size)
    }

    /// Whether a day or more passes from one window's start to the next.
    pub fn steps_by_days(&self) -> bool {
        !matches!(self, Self::Fixed { every, .. } if *every < 86_400_000)
    }

    /// The newest window that holds `time`.
    pub fn at(&self, time: Millis) -> Span {
        match self {
            Self::Fixed { size, every } => {
                let start = time - time.rem_euclid(*every);
                Span { start, end: start + size }
            }
            Self::Calendar { period, zone } => period.around(time, zone).unwrap_or(Span { start: time, end: time + 1 }),
        }
    }

    /// Every window that holds `time`, oldest first.
    pub fn covering(&self, time: Millis) -> impl DoubleEndedIterator<Item = Span> + use<> {
        let newest = self.at(time);
        let step = self.step(newest);
        let older = (newest.end - 1 - time) / step;
        (0..=older).rev().map(move |n| Span { start: newest.start - n * step, end: newest.end - n * step })
    }

    /// The starts of every window that holds `time`, as a [`WindowSet`](super::WindowSet) keeps them.
    pub fn covering_range(&self, time: Millis) -> Span {
        let oldest = self.covering(time).next().expect("a window holds every time");
        Span { start: oldest.start, end: self.range(self.at(time)).end }
    }

    /// The same for one window.
    pub fn range(&self, window: Span) -> Span {
        Span { start: window.start, end: window.start + self.step(window) }
    }

    /// The time from the start of `window` to the start of the next.
    pub fn step(&self, window: Span) -> Millis {
        match self {
            Self::Fixed { every, .. } => *every,
            Self::Calendar { .. } => window.end - window.start,
        }
    }

    /// The stretch around `time` in which no window starts or ends. For tumbling windows it is the window.
    pub fn slice(&self, time: Millis) -> Span {
        let newest = self.at(time);
        let step = self.step(newest);
        let last_end = time - (time - newest.end).rem_euclid(step);
        Span { start: newest.start.max(last_end), end: (newest.start + step).min(last_end + step) }
    }
}

impl Period {
    /// `None` only at the very end of the year 9999.
    fn around(self, time: Millis, zone: &TimeZone) -> Option<Span> {
        let date = zone.to_datetime(Timestamp::from_millisecond(time).ok()?).date();
        let start = |periods_later| {
            let first_day = self.first_day(date, periods_later)?;
            Some(zone.to_timestamp(first_day.at(0, 0, 0, 0)).ok()?.as_millisecond())
        };
        // A month may not have begun yet, and clocks set back at midnight show yesterday's date again.
        [0, -1, 1]
            .into_iter()
            .find_map(|n| Some(Span { start: start(n)?, end: start(n + 1)? }).filter(|s| s.contains(time)))
    }

    fn first_day(self, date: Date, periods_later: i32) -> Option<Date> {
        match self {
            Self::Day => date.checked_add(periods_later.days()).ok(),
            Self::Week => {
                date.checked_add((7 * periods_later - i32::from(date.weekday().to_monday_zero_offset())).days()).ok()
            }
            Self::Month { starts_on } => {
                let month = date.first_of_month().checked_add(periods_later.months()).ok()?;
                Date::new(month.year(), month.month(), starts_on.min(month.days_in_month())).ok()
            }
        }
    }
}

/// RFC 3339 in UTC when displayed. Times past the year 9999 show as its end.
pub fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or(if time < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(period: Period, zone: &str, time: &str) -> String {
        let shape = Shape::Calendar { period, zone: TimeZone::get(zone).unwrap() };
        let span = shape.at(time.parse::<Timestamp>().unwrap().as_millisecond());
        format!("{} {}", timestamp(span.start), timestamp(span.end))
    }

    #[test]
    fn days_follow_the_zone_and_its_daylight_saving() {
        let day = |zone, time| window(Period::Day, zone, time);
        assert_eq!(day("Asia/Shanghai", "2026-03-01T15:59:59Z"), "2026-02-28T16:00:00Z 2026-03-01T16:00:00Z");
        assert_eq!(day("Asia/Shanghai", "2026-03-01T16:00:00Z"), "2026-03-01T16:00:00Z 2026-03-02T16:00:00Z");
        assert_eq!(day("Europe/Berlin", "2026-03-29T12:00:00Z"), "2026-03-28T23:00:00Z 2026-03-29T22:00:00Z");
        // Midnight did not exist on this day, and on the next the clocks went from 00:01 back to 23:01.
        assert_eq!(day("America/Sao_Paulo", "2017-10-15T12:00:00Z"), "2017-10-15T03:00:00Z 2017-10-16T02:00:00Z");
        assert_eq!(day("America/St_Johns", "2010-11-07T03:00:00Z"), "2010-11-07T02:30:00Z 2010-11-08T03:30:00Z");
    }

    #[test]
    fn weeks_start_on_monday() {
        assert_eq!(window(Period::Week, "UTC", "2026-03-01T12:00:00Z"), "2026-02-23T00:00:00Z 2026-03-02T00:00:00Z");
    }

    #[test]
    fn a_short_billing_month_begins_on_its_last_day() {
        let month = |time| window(Period::Month { starts_on: 31 }, "UTC", time);
        assert_eq!(month("2026-02-27T12:00:00Z"), "2026-01-31T00:00:00Z 2026-02-28T00:00:00Z");
        assert_eq!(month("2026-02-28T00:00:00Z"), "2026-02-28T00:00:00Z 2026-03-31T00:00:00Z");
    }

    #[test]
    fn all_times_of_a_slice_lie_in_the_same_windows() {
        for (size, every) in [(16, 7), (10, 5), (4, 4), (9, 1)] {
            let shape = Shape::Fixed { size, every };
            let naive = |t: i64| (-40..60).filter(|s| s % every == 0 && *s <= t && t < s + size).collect::<Vec<_>>();
            for time in 0..40 {
                assert_eq!(shape.covering(time).map(|w| w.start).collect::<Vec<_>>(), naive(time));
                let slice = shape.slice(time);
                assert!(slice.contains(time) && (slice.start..slice.end).all(|t| naive(t) == naive(time)));
                assert!(naive(slice.start - 1) != naive(time) && naive(slice.end) != naive(time));
            }
        }
    }
}
