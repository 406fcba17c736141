//! Reads one field as a subscriber, a counter, an address or a time, and says what is wrong if it is none.

use std::net::IpAddr;

use super::fields::{Fields, Kind, Value};
use super::number::{self, Decimal};
use super::outcome::{Fault, quote};
use super::role::Role;
use super::time::TimeFormat;
use super::{Mapping, Millis, Reason, Subscriber, case, flows, is_kafka_time};

/// A record dated further than this after its Kafka timestamp has a bad clock.
const FUTURE: Millis = 3_600_000;

/// Where a record's time may come from.
#[derive(Clone, Copy)]
pub(super) enum Dating {
    /// Nobody asks for it.
    Unneeded,
    /// Nobody asks for it, but one that is there must be a time, as it must in a Kafka message.
    Checked,
    /// Only from the record.
    Own,
    /// From the record, or else from this Kafka timestamp, if that is a time.
    Kafka(Millis),
}

/// The last time that was spelled out. Neighbouring records often share it.
#[derive(Default)]
pub(super) struct LastTime {
    text: Vec<u8>,
    time: Option<Millis>,
}

impl LastTime {
    /// The error is that of [`TimeFormat::parse`].
    pub fn parse(&mut self, text: &[u8], format: &TimeFormat) -> Result<Millis, String> {
        if let Some(time) = self.time.filter(|_| self.text == text) {
            return Ok(time);
        }
        let time = format.parse(text)?;
        text.clone_into(&mut self.text);
        self.time = Some(time);
        Ok(time)
    }

    /// Whether the text is the last time but for other minutes and seconds, and so a time too. It saves parsing.
    #[inline]
    pub fn is_in_its_hour(&self, text: &[u8]) -> bool {
        let (Some((hour, rest)), Some((last_hour, last_rest))) =
            (text.split_first_chunk::<13>(), self.text.split_first_chunk())
        else {
            return false;
        };
        let (Some(mut zone), Some(mut last_zone)) = (after_seconds(rest), after_seconds(last_rest)) else {
            return false;
        };
        if let ([b'.', fraction @ ..], [b'.', last_fraction @ ..]) = (zone, last_zone) {
            (zone, last_zone) = (fraction, last_fraction);
            while let ([b'0'..=b'9', rest @ ..], [b'0'..=b'9', last_rest @ ..]) = (zone, last_zone) {
                (zone, last_zone) = (rest, last_rest);
            }
        }
        hour == last_hour && hour[12].is_ascii_digit() && zone.iter().eq(last_zone)
    }
}

/// What follows `:MM:SS`.
#[inline(always)]
fn after_seconds(text: &[u8]) -> Option<&[u8]> {
    let [b':', b'0'..=b'5', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', rest @ ..] = text else { return None };
    Some(rest)
}

/// Whether no byte is a control character or beyond ASCII.
#[inline(always)]
fn is_printable(text: &[u8]) -> bool {
    const EACH: u64 = 0x0101_0101_0101_0101;
    // A byte's top bit ends up set if it is 0x7f or more, or less than 0x20.
    let faults = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        word | word.wrapping_add(EACH) | word.wrapping_sub(0x20 * EACH)
    };
    match text.last_chunk() {
        Some(last) if text.len() <= 16 => (faults(last) | text.first_chunk().map_or(0, faults)) & (0x80 * EACH) == 0,
        Some(last) => text.as_chunks().0.iter().fold(faults(last), |all, word| all | faults(word)) & (0x80 * EACH) == 0,
        None => text.iter().all(|byte| (b' '..=b'~').contains(byte)),
    }
}

/// The subscriber, if the text needs no trimming and raises no doubt.
#[inline(always)]
pub(super) fn usual_subscriber(text: &[u8]) -> Option<Subscriber> {
    let [first, second, .., last] = text else { return None };
    // A number that a spreadsheet has rounded has its decimal mark in second place, or is like `1E+10`.
    let is_usual = (*first != b' ') & (*last != b' ') & second.is_ascii_alphanumeric() & is_printable(text);
    if is_usual && text.len() <= Subscriber::MAX_LEN && !text.ends_with(b".0") && !matches!(text, [_, b'E', b'+', _, _])
    {
        Subscriber::from_utf8(text)
    } else {
        None
    }
}

/// One line's fields, by role.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub mapping: &'a Mapping,
    pub fields: &'a Fields,
}

impl<'a> Line<'a> {
    #[inline(always)]
    pub fn value(self, role: Role) -> Value {
        self.fields.values[self.mapping.slots[role as usize]]
    }

    #[inline(always)]
    pub fn text(self, role: Role) -> &'a [u8] {
        self.fields.text(self.value(role)).trim_ascii()
    }

    /// See [`Fields::as_written`].
    #[inline]
    pub fn as_written(self, role: Role) -> &'a [u8] {
        self.fields.as_written(self.mapping.slots[role as usize]).trim_ascii()
    }

    #[inline(always)]
    pub fn subscriber(self) -> Result<Subscriber, Fault> {
        let value = self.value(Role::Subscriber);
        let name =
            self.tidy_subscriber(value).map_or_else(|| self.unusual_subscriber(value, self.fields.text(value)), Ok)?;
        if self.mapping.folds_case() { self.in_lower_case(name) } else { Ok(name) }
    }

    #[inline(never)]
    fn in_lower_case(self, name: Subscriber) -> Result<Subscriber, Fault> {
        let Some(lower) = case::lowered(&name) else { return Ok(name) };
        // A few letters take more bytes in lower case.
        if lower.with_bytes(<[u8]>::len) > Subscriber::MAX_LEN {
            return Err(self.fault(Reason::Subscriber, Role::Subscriber, "is longer than the limit of 128 bytes"));
        }
        Ok(lower)
    }

    #[inline(always)]
    pub fn tidy_subscriber(self, value: Value) -> Option<Subscriber> {
        let is_text = matches!(value.kind, Kind::Cell | Kind::String) || number::digits(self.fields, value).is_some();
        if is_text { usual_subscriber(self.fields.text(value)) } else { None }
    }

    fn unusual_subscriber(self, value: Value, text: &[u8]) -> Result<Subscriber, Fault> {
        let fault = |problem| Err(self.fault(Reason::Subscriber, Role::Subscriber, problem));
        let Ok(text) = str::from_utf8(text) else { return fault("is not UTF-8: save or send the records as UTF-8") };
        let text = text.trim_matches([' ', '\t', '\u{a0}', '\u{3000}']);
        match value.kind {
            _ if value.is_absent() || text.is_empty() => Err(self.missing(Role::Subscriber)),
            _ if text.len() > Subscriber::MAX_LEN => fault("is longer than the limit of 128 bytes"),
            Kind::Other => fault("is neither text nor a number: point `subscriber` at one under [input.fields]"),
            _ if text.contains(|letter: char| letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}')) => {
                fault("has a line break or a control character: remove it")
            }
            Kind::Number if text.contains(['.', 'e', 'E', '-']) => {
                // A writer that keeps numbers as floats has lost digits above 2^53.
                match Decimal::parse(text.as_bytes()).filter(|number| !number.is_negative()).map(|n| n.scaled(0)) {
                    Some((number, true)) if number < 1 << 53 => Ok(Subscriber::new(itoa::Buffer::new().format(number))),
                    _ => fault("is not a whole number of 0 or more: send it as text"),
                }
            }
            _ if number::is_rounded(text.as_bytes()) => fault(number::ROUNDED),
            Kind::Cell => Ok(Subscriber::new(number::plain_phone(text))),
            _ => Ok(Subscriber::new(text)),
        }
    }

    /// 0 if the layout has no such counter.
    #[inline(always)]
    pub fn required(self, role: Role) -> Result<u64, Fault> {
        match self.counter(role)? {
            Some(count) => Ok(count),
            None if self.mapping.has(role) => Err(self.missing(role)),
            None => Ok(0),
        }
    }

    #[inline(always)]
    pub fn counter(self, role: Role) -> Result<Option<u64>, Fault> {
        let value = self.value(role);
        // 16 digits are below the limit.
        match number::digits(self.fields, value) {
            Some(count) => Ok(Some(count)),
            None if value.is_absent() => Ok(None),
            None => self.unusual_counter(role, value).map(Some),
        }
    }

    fn unusual_counter(self, role: Role, value: Value) -> Result<u64, Fault> {
        match self.text(role) {
            b"" => Err(self.missing(role)),
            text => number::counter(text, value.kind).map_err(|problem| self.fault(Reason::Counter, role, problem)),
        }
    }

    /// `None` if there is none, as in a flow that is not IP.
    pub fn address(self, role: Role) -> Result<Option<IpAddr>, Fault> {
        match self.text(role) {
            text if text.is_empty() || self.value(role).is_absent() => Ok(None),
            text => {
                flows::address(text).map(Some).ok_or_else(|| self.fault(Reason::Address, role, "is not an IP address"))
            }
        }
    }

    /// The time to book the record at, and whether its own was too far ahead.
    #[inline(always)]
    pub fn time(self, dating: Dating, last: &mut LastTime) -> Result<(Millis, bool), Fault> {
        let is_needed = !matches!(dating, Dating::Unneeded);
        self.time_of(is_needed.then(|| number::digits(self.fields, self.value(Role::Time))).flatten(), dating, last)
    }

    /// The same, given the field's number if it is plain digits.
    #[inline(always)]
    pub fn time_of(self, number: Option<u64>, dating: Dating, last: &mut LastTime) -> Result<(Millis, bool), Fault> {
        let value = self.value(Role::Time);
        match dating {
            Dating::Unneeded => return Ok((0, false)),
            Dating::Checked if value.is_absent() => return Ok((0, false)),
            Dating::Kafka(stamp) if value.is_absent() => return Ok((kafka_time(stamp)?, false)),
            _ => {}
        }
        let own = match number.and_then(|count| self.mapping.times.usual_epoch(count)) {
            Some(time) => time,
            None if matches!(dating, Dating::Checked) && last.is_in_its_hour(self.text(Role::Time)) => 0,
            None => self.unusual_time(last)?,
        };
        // Collectors write 0 for a time that the exporter did not send.
        let is_none = own == 0 && self.mapping.flows.is_some();
        match dating {
            Dating::Kafka(stamp) if is_none => Ok((kafka_time(stamp)?, false)),
            Dating::Own if is_none => Err(self.fault(
                Reason::Time,
                Role::Time,
                "is no time: set `time` under [input.fields] to another field",
            )),
            Dating::Kafka(stamp) if own - stamp > FUTURE && is_kafka_time(stamp) => Ok((stamp, true)),
            Dating::Checked => Ok((0, false)),
            _ => Ok((own, false)),
        }
    }

    fn unusual_time(self, last: &mut LastTime) -> Result<Millis, Fault> {
        let text = self.text(Role::Time);
        if text.is_empty() || self.value(Role::Time).is_absent() {
            return Err(self.missing(Role::Time));
        }
        if self.value(Role::Time).kind == Kind::Cell && self.mapping.times.is_day_number(text) {
            let problem =
                "seems to be a spreadsheet's count of days: format the column as a date, or set `time_format`";
            return Err(self.fault(Reason::Time, Role::Time, problem));
        }
        last.parse(text, &self.mapping.times).map_err(|problem| self.fault(Reason::Time, Role::Time, &problem))
    }

    #[cold]
    pub fn fault(self, reason: Reason, role: Role, problem: &str) -> Fault {
        Fault::new(reason, format!("{} {} {problem}", self.mapping.names[role as usize], quote(self.text(role))))
    }

    #[cold]
    pub fn missing(self, role: Role) -> Fault {
        let (name, role_name) = (&self.mapping.names[role as usize], role.name());
        let message = match self.value(role).kind {
            _ if !self.mapping.has(role) => format!("the layout has no {role_name}: name its column with `columns`"),
            Kind::Missing => {
                format!("no field `{name}`: if it has another name, set `{role_name}` under [input.fields]")
            }
            Kind::Null => format!("{name} is null: a record needs a value there"),
            _ => format!("{name} is empty: a record needs a value there"),
        };
        Fault::new(Reason::MissingField, message)
    }
}

/// The time of a record that has none of its own.
#[inline]
fn kafka_time(stamp: Millis) -> Result<Millis, Fault> {
    if is_kafka_time(stamp) {
        return Ok(stamp);
    }
    let message = format!(
        "it has no time, and its Kafka timestamp {stamp} is none in milliseconds: have the producer set one, or set \
         the topic's message.timestamp.type to LogAppendTime"
    );
    Err(Fault::new(Reason::Time, message))
}
