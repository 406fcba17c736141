//! Times and durations as feeds and people spell them.

use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, SpanRelativeTo, Timestamp};

use super::Millis;
use super::number::{self, Decimal};

/// The start of the year 9999. Any window around an earlier time ends on a date that can be written.
pub(super) const END_OF_TIME: u64 = 253_370_764_800_000;

/// Whether a Kafka timestamp is a time. Producers also write 0, or count seconds or microseconds, and as milliseconds
/// those lie before March 1973 or after the year 9999.
#[inline]
pub fn is_kafka_time(timestamp: Millis) -> bool {
    (100_000_000_000..END_OF_TIME as Millis).contains(&timestamp)
}

/// Spellings that cannot be misread, beyond ISO 8601. What follows a match is the zone.
const PATTERNS: [&str; 12] = [
    "%b %d %Y %H:%M:%S",
    "%Y/%m/%d %H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y.%m.%d %H:%M:%S%.f",
    "%d/%b/%Y:%H:%M:%S",
    "%a, %d %b %Y %H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%Y-%m-%d %H:%M",
    "%d %b %Y %H:%M:%S",
    "%d-%b-%Y %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%d.%m.%Y %H:%M",
];

const DATES: [&str; 5] = ["%Y/%m/%d", "%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y"];

const UNKNOWN: &str =
    "is not a time in a known spelling: set `time_format` to its pattern, such as \"%d/%m/%Y %H:%M:%S\"";
const OUT_OF_RANGE: &str = "is not between the years 1970 and 9999: check `time_format`";

#[derive(Clone, Debug, PartialEq)]
enum Spelling {
    Auto,
    /// A count of 10^this milliseconds.
    Epoch(i64),
    Pattern(String),
}

/// How a feed writes its times.
#[derive(Clone, Debug)]
pub(super) struct TimeFormat {
    spelling: Spelling,
    zone: TimeZone,
}

impl TimeFormat {
    pub fn new(format: Option<&str>, zone: TimeZone) -> Result<Self, String> {
        let spelling = match format.unwrap_or("auto") {
            "auto" => Spelling::Auto,
            "s" => Spelling::Epoch(3),
            "ms" => Spelling::Epoch(0),
            "us" => Spelling::Epoch(-3),
            "ns" => Spelling::Epoch(-6),
            pattern => {
                let sample = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
                let written = strtime::format(pattern, &sample).unwrap_or_default();
                if by_pattern(pattern, written.as_bytes(), &TimeZone::UTC).is_err() {
                    return Err(format!(
                        "`{pattern}` cannot give a time: use auto, s, ms, us, ns or a strftime pattern with a year, \
                         month and day, such as \"%d/%m/%Y %H:%M:%S\""
                    ));
                }
                Spelling::Pattern(pattern.into())
            }
        };
        Ok(Self { spelling, zone })
    }

    pub fn in_any_spelling(&self) -> Self {
        Self { spelling: Spelling::Auto, zone: self.zone.clone() }
    }

    /// Whether this may be a spreadsheet's count of days, from 1954 to 2119. It would pass for a second in 1970.
    pub fn is_day_number(&self, cell: &[u8]) -> bool {
        let is_in_range = |count: Decimal<'_>| (20_000..80_000).contains(&count.scaled(0).0);
        self.spelling == Spelling::Auto && Decimal::parse(cell).is_some_and(is_in_range)
    }

    /// The usual case, a count of seconds or milliseconds in this era. `None` leaves it to [`Self::parse`].
    #[inline]
    pub fn usual_epoch(&self, count: u64) -> Option<Millis> {
        match (&self.spelling, count) {
            (Spelling::Auto | Spelling::Epoch(0), 1_000_000_000_000..10_000_000_000_000) => Some(count as Millis),
            (Spelling::Auto | Spelling::Epoch(3), 1_000_000_000..10_000_000_000) => Some(count as Millis * 1000),
            _ => None,
        }
    }

    /// The time, or the end of a sentence that says what is wrong with it.
    pub fn parse(&self, text: &[u8]) -> Result<Millis, String> {
        let text = text.trim_ascii();
        if number::is_rounded(text) {
            return Err(number::ROUNDED.into());
        }
        let time = match (&self.spelling, Decimal::parse(text)) {
            (Spelling::Pattern(pattern), _) => by_pattern(pattern, text, &self.zone)?,
            (Spelling::Epoch(_), None) => return Err("is not a number, as `time_format` says it is".into()),
            (Spelling::Epoch(unit), Some(count)) => return epoch(&count, *unit),
            (Spelling::Auto, Some(count)) => match compact(text) {
                Some(civil) => in_zone(civil, b"", &self.zone)?,
                None => return epoch(&count, unit_by_size(count.scaled(0).0)),
            },
            (Spelling::Auto, None) => written(text, &self.zone)?,
        };
        in_range(u64::try_from(time.as_millisecond()).ok())
    }
}

fn unit_by_size(count: u64) -> i64 {
    match count {
        0..100_000_000_000 => 3,
        100_000_000_000..100_000_000_000_000 => 0,
        100_000_000_000_000..100_000_000_000_000_000 => -3,
        _ => -6,
    }
}

fn epoch(count: &Decimal<'_>, unit: i64) -> Result<Millis, String> {
    in_range((!count.is_negative()).then(|| count.scaled(unit).0))
}

fn in_range(time: Option<u64>) -> Result<Millis, String> {
    time.filter(|&time| time < END_OF_TIME).map(|time| time as Millis).ok_or_else(|| OUT_OF_RANGE.into())
}

/// `20260301235900`, as call records have it. As an epoch, it would be centuries ahead or in the 1970s.
fn compact(text: &[u8]) -> Option<DateTime> {
    let pattern = match text.len() {
        _ if !text.starts_with(b"20") => return None,
        8 => "%Y%m%d",
        12 => "%Y%m%d%H%M",
        14 => "%Y%m%d%H%M%S",
        _ => return None,
    };
    DateTime::strptime(pattern, text).ok()
}

fn written(text: &[u8], zone: &TimeZone) -> Result<Timestamp, String> {
    if text.get(4) == Some(&b'-')
        && let Ok(pieces) = Pieces::parse(text)
    {
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        return match pieces.to_numeric_offset() {
            Some(offset) => at_offset(civil, offset),
            None => in_zone(civil, b"", zone),
        };
    }
    let date = |pattern| DateTime::strptime(pattern, text).ok().filter(|civil| civil.year() >= 1000);
    let (civil, length) = PATTERNS
        .iter()
        .find_map(|pattern| {
            let (parsed, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
            Some((parsed.to_datetime().ok().filter(|civil| civil.year() >= 1000)?, length))
        })
        .or_else(|| Some((DATES.iter().find_map(date)?, text.len())))
        .ok_or(UNKNOWN)?;
    in_zone(civil, text[length..].trim_ascii(), zone)
}

fn by_pattern(pattern: &str, text: &[u8], zone: &TimeZone) -> Result<Timestamp, String> {
    let misfit = |error| format!("does not fit `time_format` \"{pattern}\": {error}");
    // An abbreviation can be written but not parsed by a pattern, since many zones share one.
    let (parsed, length) = match pattern.strip_suffix("%Z") {
        Some(pattern) => BrokenDownTime::parse_prefix(pattern, text),
        None => BrokenDownTime::parse(pattern, text).map(|parsed| (parsed, text.len())),
    }
    .map_err(misfit)?;
    if parsed.offset().is_some() || parsed.timestamp().is_some() {
        return parsed.to_timestamp().map_err(misfit);
    }
    in_zone(parsed.to_datetime().map_err(misfit)?, text[length..].trim_ascii(), zone)
}

fn at_offset(civil: DateTime, offset: Offset) -> Result<Timestamp, String> {
    offset.to_timestamp(civil).map_err(|_| OUT_OF_RANGE.into())
}

/// `label` is what followed the time: nothing, an offset or an abbreviation. An abbreviation names no zone (CST is
/// three), but it picks between the two readings of the hour that clocks repeat, and it shows up a wrong `timezone`.
fn in_zone(civil: DateTime, label: &[u8], zone: &TimeZone) -> Result<Timestamp, String> {
    let local = || zone.to_ambiguous_timestamp(civil);
    match label {
        b"" => local().compatible().map_err(|_| OUT_OF_RANGE.into()),
        b"Z" | b"UTC" | b"GMT" => at_offset(civil, Offset::UTC),
        [b'+' | b'-', ..] => {
            let offset = ["%z", "%:::z"].iter().find_map(|pattern| strtime::parse(pattern, label).ok()?.offset());
            at_offset(civil, offset.ok_or(UNKNOWN)?)
        }
        _ if label.len() < 3 || !label.iter().all(u8::is_ascii_alphabetic) => Err(UNKNOWN.into()),
        _ => {
            let fits = |time: &Timestamp| {
                let info = zone.to_offset_info(*time);
                info.abbreviation().as_bytes() == label || info.abbreviation().starts_with(['+', '-'])
            };
            local().earlier().ok().filter(fits).or_else(|| local().later().ok().filter(fits)).ok_or_else(|| {
                let name = zone.iana_name().unwrap_or("the configured zone");
                format!("is not a time in {name}: set `timezone` to the zone of the machine that wrote it")
            })
        }
    }
}

/// A time in any spelling that records may have. `zone` is for one written without an offset.
pub fn parse_time(text: &str, zone: &TimeZone) -> Result<Millis, String> {
    let format = TimeFormat { spelling: Spelling::Auto, zone: zone.clone() };
    format.parse(text.as_bytes()).map_err(|_| {
        format!(
            "`{text}` is not a time from 1970 on: write it like 2026-03-01, 2026-03-01 08:00 or 2026-03-01T00:00:00Z"
        )
    })
}

/// A length of time such as `500ms`, `10m`, `1h30m` or `7d`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<Millis, String> {
    // A last `M` may be minutes or months, so it stays as it is and is refused.
    let spelling = if text.trim().ends_with('M') { text.into() } else { text.to_lowercase() };
    let span = spelling.trim().parse::<Span>().ok();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .and_then(|duration| u64::try_from(duration.as_millis()).ok())
        .and_then(|millis| in_range(Some(millis)).ok())
        .ok_or_else(|| format!("`{text}` is not a duration: write it like 500ms, 10s, 5m, 1h30m or 7d"))
}
