//! Cuts messages and files into lines, and takes each line from its envelopes to the sink.

use super::emit::Emitter;
use super::fields::{Fields, Kind};
use super::mapping::{Envelope, Format};
use super::meaning::{Dating, Line};
use super::outcome::Fault;
use super::role::{Role, Subject};
use super::{MAX_LINE, Mapping, Millis, Reason, Sieve, Sink, Usage, export, json, radius, text};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// A zero byte and a schema's number, any byte of which may look like a line end.
const CONFLUENT_HEADER: usize = 5;

enum Reader {
    Json(json::Reader, Option<json::Quick>),
    Text(text::Reader),
}

/// What becomes of the times in a file. Unless they are needed, a record's time may be 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Times {
    Ignored,
    /// A record may lack one, but is rejected for one that cannot be read.
    Checked,
    Needed,
}

/// Reads records by a [`Mapping`]. It keeps buffers and what it has learned of the feed, so each thread has its own.
pub struct Parser {
    mapping: Mapping,
    /// For each envelope that is JSON.
    envelopes: Vec<(json::Reader, Fields)>,
    reader: Reader,
    /// For text whose columns are all there is to a record.
    quick: Option<text::Quick>,
    fields: Fields,
    emitter: Emitter,
    times: Times,
}

impl Parser {
    pub fn new(mapping: &Mapping) -> Self {
        let envelopes = mapping.envelopes.iter().filter_map(|envelope| match envelope {
            Envelope::Field { paths, .. } => Some((json::Reader::new(paths), Fields::new(paths.slots()))),
            Envelope::Confluent => None,
        });
        let (reader, slots) = match &mapping.format {
            Format::Json(paths) => {
                (Reader::Json(json::Reader::new(paths), json::Quick::new(mapping, paths)), paths.slots())
            }
            Format::Text(columns) => (Reader::Text(text::Reader::new(columns)), columns.slots() + mapping.copies.len()),
        };
        let quick = match &mapping.format {
            Format::Text(columns) if mapping.is_plain() => text::Quick::new(columns, &mapping.times),
            _ => None,
        };
        Self {
            quick,
            mapping: mapping.clone(),
            envelopes: envelopes.collect(),
            reader,
            fields: Fields::new(slots),
            emitter: Emitter::default(),
            times: Times::Checked,
        }
    }

    /// For [`lines`](Self::lines) and [`rows`](Self::rows). At first they are [checked](Times::Checked).
    pub fn read_times(&mut self, times: Times) {
        self.times = times;
    }

    /// Reads a Kafka message, which yields at least one outcome. A negative `kafka_time` means that it has none.
    #[inline]
    pub fn message(&mut self, value: Option<&[u8]>, kafka_time: Millis, sink: &mut impl Sink) {
        let dating = if kafka_time < 0 { Dating::Own } else { Dating::Kafka(kafka_time) };
        let whole = value.unwrap_or_default();
        if whole.len() <= MAX_LINE && self.tidy_json(whole.strip_suffix(b"\n").unwrap_or(whole), dating, sink) {
            return;
        }
        let result = match whole {
            [first, ..] if *first > b' ' && !self.is_framed() && line_end(whole).is_none() => {
                self.line(whole, 0, dating, sink)
            }
            _ => self.unusual_message(value, dating, sink),
        };
        if let Err(fault) = result {
            sink.reject(fault.of(None, whole));
        }
    }

    /// A fault is one of the whole message.
    #[inline(never)]
    fn unusual_message(&mut self, value: Option<&[u8]>, dating: Dating, sink: &mut impl Sink) -> Result<(), Fault> {
        let whole = value.ok_or_else(|| Fault::new(Reason::Empty, "the message has a null value"))?;
        let opened = usize::from(self.is_framed());
        let body = if self.is_framed() { self.unframe(whole, 0)? } else { whole };
        if body.split(|byte| b"\r\n".contains(byte)).all(|line| self.is_no_record(line)) {
            return Err(Fault::new(Reason::Empty, "the message is empty"));
        }
        if let Some(end) = line_end(body) {
            if body[end..].trim_ascii().is_empty() {
                return self.line(&body[..end], opened, dating, sink);
            }
            if !self.expects_json(opened) || !(is_pretty(body) || is_binary(body)) {
                self.each_line(body, opened, dating, None, sink);
                return Ok(());
            }
        }
        self.line(body, opened, dating, sink)
    }

    /// Reads whole lines of a file. Returns how many there were, blank ones included.
    pub fn lines(&mut self, chunk: &[u8], sink: &mut impl Sink) -> usize {
        self.each_line(chunk, 0, self.dating_in_files(), None, sink)
    }

    /// The same for the rows of a table, but those that are labelled as totals go to the sieve.
    pub fn rows(&mut self, chunk: &[u8], sink: &mut impl Sink) -> (usize, Sieve) {
        let mut sieve = Sieve::default();
        (self.each_line(chunk, 0, self.dating_in_files(), Some(&mut sieve), sink), sieve)
    }

    fn dating_in_files(&self) -> Dating {
        match self.times {
            Times::Ignored if !self.mapping.needs_time() => Dating::Unneeded,
            Times::Checked if !self.mapping.needs_time() => Dating::Checked,
            _ => Dating::Own,
        }
    }

    /// `opened` is how many envelopes are off already.
    fn each_line(
        &mut self,
        mut rest: &[u8],
        opened: usize,
        dating: Dating,
        mut sieve: Option<&mut Sieve>,
        sink: &mut impl Sink,
    ) -> usize {
        let quick_times = match dating {
            Dating::Unneeded => Some(Times::Ignored),
            Dating::Checked => Some(Times::Checked),
            Dating::Own => Some(Times::Needed),
            Dating::Kafka(_) => None,
        };
        let framed = opened == 0 && self.is_framed();
        let mut number = 0;
        while !rest.is_empty() {
            if let (Some(quick), Some(times)) = (&mut self.quick, quick_times)
                && quick.is_worth_trying()
            {
                number += quick.read_on(&mut rest, times, sieve.as_deref_mut(), sink);
            }
            let header = if framed && rest[0] == 0 { CONFLUENT_HEADER.min(rest.len()) } else { 0 };
            let (line, after) = rest.split_at(line_end(&rest[header..]).map_or(rest.len(), |end| header + end));
            rest = after.get(if after.starts_with(b"\r\n") { 2 } else { 1 }..).unwrap_or_default();
            number += 1;
            let result = match &mut sieve {
                Some(sieve) => self.row(line, number, dating, sieve, sink),
                None if self.tidy_json(line, dating, sink) => Ok(()),
                None => self.line(line, opened, dating, sink),
            };
            if let Err(fault) = result
                && !self.is_no_record(line)
            {
                sink.reject(fault.of(Some(number), line));
            }
        }
        number
    }

    /// Among flows, RADIUS reports and a database's rows, only a row that is no record can be a total.
    #[inline(always)]
    fn row(
        &mut self,
        row: &[u8],
        number: usize,
        dating: Dating,
        sieve: &mut Sieve,
        sink: &mut impl Sink,
    ) -> Result<(), Fault> {
        let found = self.split(row, 0);
        if found.is_ok() && self.mapping.subject() == Subject::Usage && self.mapping.nulls.is_none() {
            let line = Line { mapping: &self.mapping, fields: &self.fields };
            let is_first = line.value(Role::Subscriber).start == 0;
            if text::is_label(line.text(Role::Subscriber)) || (!is_first && text::starts_like_a_label(row)) {
                sieve.labelled.push((number, row.into()));
                return Ok(());
            }
            let bytes = |role| line.counter(role).ok().flatten().unwrap_or(0);
            let (up_bytes, down_bytes) = (bytes(Role::UpBytes), bytes(Role::DownBytes));
            sieve.others.add_row(Usage { up_bytes, down_bytes, ..Usage::default() });
        }
        let result = self.finish(found, dating, sink);
        if result.is_err() && text::starts_with_label(row) && !self.is_no_record(row) {
            sieve.labelled.push((number, row.into()));
            return Ok(());
        }
        result
    }

    /// Asked only of lines that failed, so that records do not pay for it.
    fn is_no_record(&self, line: &[u8]) -> bool {
        let line = line.strip_prefix(BOM).unwrap_or(line);
        let Reader::Text(reader) = &self.reader else { return is_blank(line) };
        let is_a_tools = self.mapping.flows.is_some() || self.mapping.nulls.is_some();
        is_blank(line) || reader.columns.is_header(line) || (is_a_tools && export::is_note(line))
    }

    /// Whether the text was one record, and has been read.
    #[inline(always)]
    fn tidy_json(&mut self, text: &[u8], dating: Dating, sink: &mut impl Sink) -> bool {
        let Reader::Json(reader, Some(quick)) = &mut self.reader else { return false };
        quick.read(reader, text, &self.mapping, &mut self.fields, dating).map(|record| sink.record(record)).is_some()
    }

    #[inline(always)]
    fn line(&mut self, line: &[u8], opened: usize, dating: Dating, sink: &mut impl Sink) -> Result<(), Fault> {
        let found = self.split(line, opened);
        self.finish(found, dating, sink)
    }

    /// The steps after [`Self::split`], which gave `found`.
    #[inline(always)]
    fn finish(&mut self, found: Result<(), (bool, Fault)>, dating: Dating, sink: &mut impl Sink) -> Result<(), Fault> {
        if self.mapping.radius.is_some() && found.is_ok() {
            radius::tidy(&self.mapping, &mut self.fields);
        }
        if !self.mapping.filters.is_empty()
            // What an envelope says can excuse the line in it.
            && (found.is_ok() || matches!(found, Err((true, _))))
            && let Some(why) = self.mapping.filters.verdict(&self.fields)
        {
            sink.skip(why);
            return Ok(());
        }
        found.map_err(|(_, fault)| fault)?;
        if let Some(nulls) = &self.mapping.nulls {
            nulls.fill(&self.mapping.slots, &mut self.fields);
        }
        self.emitter.emit(Line { mapping: &self.mapping, fields: &self.fields }, dating, sink)
    }

    /// With a fault comes whether the fields that filters look at were found all the same.
    fn split(&mut self, line: &[u8], opened: usize) -> Result<(), (bool, Fault)> {
        if line.len() > MAX_LINE {
            let message = format!("the line has {} bytes, over the limit of 1 MiB", line.len());
            return Err((false, Fault::new(Reason::TooLong, message)));
        }
        let line = line.strip_prefix(BOM).unwrap_or(line);
        if opened < self.mapping.envelopes.len() {
            self.open(line, opened)?;
        } else {
            self.fields.load(line);
        }
        match &mut self.reader {
            Reader::Json(reader, _) => reader.read(&mut self.fields).map_err(|fault| {
                let is_cut = self.mapping.radius.is_some() && self.fields.line().len() == LINELOG_LIMIT;
                (false, if is_cut { Fault::new(Reason::Json, CUT_BY_LINELOG) } else { explain(fault, line) })
            }),
            Reader::Text(reader) => reader.read(&mut self.fields).map_err(|fault| (!self.envelopes.is_empty(), fault)),
        }
    }

    /// Takes off the envelopes and loads what is inside.
    fn open(&mut self, line: &[u8], opened: usize) -> Result<(), (bool, Fault)> {
        let mut envelopes = std::mem::take(&mut self.envelopes);
        let result = self.open_with(&mut envelopes, line, opened);
        self.envelopes = envelopes;
        result
    }

    fn open_with<'a>(
        &mut self,
        readers: &'a mut [(json::Reader, Fields)],
        mut inside: &'a [u8],
        opened: usize,
    ) -> Result<(), (bool, Fault)> {
        let (mut readers, mut innermost, mut fault) = (readers.iter_mut(), None, None);
        for (depth, envelope) in self.mapping.envelopes.iter().enumerate().skip(opened) {
            if let Some(fault) = fault {
                return Err((false, fault));
            }
            let Envelope::Field { path, slot, .. } = envelope else {
                inside = self.unframe(inside, depth).map_err(|fault| (false, fault))?;
                continue;
            };
            let (reader, fields) = readers.next().expect("each JSON envelope has a reader");
            fields.load(inside);
            reader.read(fields).map_err(|fault| (false, explain(fault, inside)))?;
            inside = fields.get(*slot).trim_ascii_end();
            let problem = match fields.values[*slot].kind {
                Kind::String if self.expects_json(depth + 1) || line_end(inside).is_none() => None,
                Kind::String => Some("holds several lines: have the shipper send one line in each"),
                Kind::Other if self.expects_json(depth + 1) => None,
                _ => Some("is missing or holds no record: check `unwrap`"),
            };
            fault = problem.map(|problem| Fault::new(Reason::Envelope, format!("the envelope's `{path}` {problem}")));
            innermost = Some(&*fields);
        }
        self.fields.load(inside);
        let Some(envelope) = innermost else { return Ok(()) };
        for &(from, to) in &self.mapping.copies {
            let copy = |bytes: &mut Vec<u8>| bytes.extend_from_slice(envelope.get(from));
            self.fields.values[to] = self.fields.append(envelope.values[from].kind, copy);
        }
        fault.map_or(Ok(()), |fault| Err((!self.mapping.is_json(), fault)))
    }

    /// Takes off Confluent's header, which is the envelope at `depth`.
    fn unframe<'a>(&self, framed: &'a [u8], depth: usize) -> Result<&'a [u8], Fault> {
        match framed.split_at_checked(CONFLUENT_HEADER) {
            Some(([0, ..], body)) if self.expects_json(depth + 1) && !body.trim_ascii_start().starts_with(b"{") => {
                Err(Fault::new(Reason::Binary, NOT_JSON))
            }
            Some(([0, ..], body)) => Ok(body),
            _ => Err(Fault::new(Reason::Envelope, "there is no Confluent header: remove \"confluent\" from `unwrap`")),
        }
    }

    #[inline]
    fn is_framed(&self) -> bool {
        matches!(self.mapping.envelopes.first(), Some(Envelope::Confluent))
    }

    /// Whether what is inside this many envelopes is JSON.
    fn expects_json(&self, opened: usize) -> bool {
        self.mapping.envelopes.get(opened).map_or(self.mapping.is_json(), |next| matches!(next, Envelope::Field { .. }))
    }
}

const NOT_JSON: &str =
    "the record is binary, perhaps Avro or protobuf, which cannot be read: have the producer write JSON";

/// The longest line that FreeRADIUS's `linelog` module writes.
const LINELOG_LIMIT: usize = 2047;

const CUT_BY_LINELOG: &str = "FreeRADIUS's linelog has cut the line at 2,047 bytes: name the attributes in its \
     `format` instead of `&request:[*]`, as config/freeradius/flowtally does";

/// Says why something is not JSON, if it is not even text.
#[cold]
fn explain(fault: Fault, text: &[u8]) -> Fault {
    match text {
        [0, _, _, _, _, b'{', ..] => {
            Fault::new(Reason::Envelope, "the JSON has Confluent's header before it: set unwrap = [\"confluent\"]")
        }
        _ if is_binary(text) => Fault::new(Reason::Binary, NOT_JSON),
        _ => fault,
    }
}

/// A lone CR ends a line too. Otherwise a `...` would swallow all but one record of a file from an old Mac.
#[inline(always)]
fn line_end(text: &[u8]) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', text)
}

/// Nothing, or the empty row of a spreadsheet.
pub fn is_blank(line: &[u8]) -> bool {
    line.strip_prefix(BOM).unwrap_or(line).iter().all(|byte| b" \t\r\n,;|\"\x1a\x0c".contains(byte))
}

/// One JSON value over several lines.
fn is_pretty(message: &[u8]) -> bool {
    message.len() <= MAX_LINE && json::is_one_value(message)
}

/// Starts with a header or has bytes that text does not, and no line that starts like a record.
fn is_binary(message: &[u8]) -> bool {
    let starts_record = |line: &[u8]| line.starts_with(b"{\"");
    matches!(message, [0, _, _, _, _, b'{', ..])
        || (!message.split(|&byte| byte == b'\n').any(starts_record) && message.iter().any(|&byte| byte < b'\t'))
}
