//! Values as users type them, in the file or after a flag. Each error names the value and shows a good one.

use std::net::{Ipv4Addr, SocketAddr};

use jiff::tz::TimeZone;

use crate::engine::{Period, Shape, Start};
pub use crate::record::{parse_duration as duration, parse_time as time};

/// A tumbling window: a duration, or a `day`, `week` or `month` of the zone's calendar.
pub fn shape(text: &str, zone: &TimeZone) -> Result<Shape, String> {
    let period = match &*text.to_lowercase().replace(' ', "") {
        "day" | "1d" | "1day" => Period::Day,
        "week" | "1w" | "1week" => Period::Week,
        "month" | "1mo" | "1month" => Period::Month { starts_on: 1 },
        _ => {
            return duration(text).ok().filter(|&size| size > 0).map(Shape::tumbling).ok_or_else(|| {
                format!("{text:?} is not a window size; write a duration such as 10s, 1m or 1h, or day, week or month")
            });
        }
    };
    Ok(Shape::Calendar { period, zone: zone.clone() })
}

/// A name from the IANA database, in any letter case.
pub fn zone(text: &str) -> Result<TimeZone, String> {
    // Looking a name up lists the system's zones, which takes longer than all the rest of a start.
    if text.eq_ignore_ascii_case("UTC") {
        return Ok(TimeZone::UTC);
    }
    let name = text.trim().replace(' ', "_");
    TimeZone::get(&name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let names: Vec<_> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let city = format!("/{}", name.to_lowercase());
        let in_city = names.iter().map(String::as_str).find(|known| known.to_lowercase().ends_with(&city));
        // What looks most like an abbreviation or an offset, such as MST for CST, is another zone.
        let places = names.iter().map(String::as_str).filter(|known| known.contains('/') && !known.starts_with("Etc/"));
        let is_offset = name.contains(|letter: char| letter.is_ascii_digit());
        match in_city.or_else(|| nearest(&name, places)).filter(|_| !is_offset) {
            Some(known) => format!("unknown time zone {text:?}; did you mean {known:?}?"),
            None => format!("unknown time zone {text:?}; write a name such as Asia/Shanghai, Europe/Berlin or UTC"),
        }
    })
}

/// `500 MB` (10^6), `2 GiB` (2^30) or a plain number.
pub fn bytes(text: &str) -> Result<u64, String> {
    let size = text.parse::<bytesize::ByteSize>().map(|size| size.as_u64());
    size.map_err(|_| format!("{text:?} is not a size; write it as 500 MB, 1.5 GiB or a number of bytes"))
}

/// `ADDRESS:PORT`, where the address may be `localhost`. A port alone is on loopback.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    let port = text.to_lowercase().trim_start_matches("localhost:").parse().ok();
    let address = port.map(|port: u16| (Ipv4Addr::LOCALHOST, port).into()).or_else(|| text.parse().ok());
    address
        .ok_or_else(|| format!("{text:?} is not an address to listen on; write it as 127.0.0.1:9712 or 0.0.0.0:9712"))
}

pub(super) fn topic(text: &str) -> Result<String, String> {
    kafka_name(text, "topic", 249)
}

/// Short enough for the suffixes that make topics of it.
pub(super) fn name(text: &str) -> Result<String, String> {
    kafka_name(text, "name", 200)
}

fn kafka_name(text: &str, what: &str, longest: usize) -> Result<String, String> {
    let name = text.trim();
    let is_legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if is_legal && name.len() <= longest && !matches!(name, "" | "." | "..") {
        return Ok(name.into());
    }
    Err(format!("Kafka does not allow the {what} {text:?}; use 1 to {longest} letters, digits, '.', '_' or '-'"))
}

/// The candidate that `word` may be a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| strsim::normalized_damerau_levenshtein(&word, &candidate.to_lowercase());
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// Where reading begins.
pub fn start(text: &str, zone: &TimeZone) -> Result<Start, String> {
    match &*text.trim().to_lowercase() {
        "earliest" => Ok(Start::Earliest),
        "latest" => Ok(Start::Latest),
        _ => time(text, zone)
            .map(Start::At)
            .map_err(|_| format!("start is {text:?}; write earliest, latest or a time such as 2026-03-01T00:00:00Z")),
    }
}
