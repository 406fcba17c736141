//! Reads the subscriber table as spreadsheets save it. Any doubt refuses the whole file, since a row that is left out
//! would bill someone else.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::io::Read;

use bytesize::ByteSize;
use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Owners, SubscriberTable, Terms};
use crate::record::text::simplify;
use crate::record::time::TimeFormat;
use crate::record::{Millis, Separator, Subscriber, flows, number};

/// The message names a column and never a value, so it may be logged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct TableError {
    pub line: usize,
    pub message: String,
}

/// How many title rows may stand above the header.
const TITLE_ROWS: usize = 50;

/// After this many rows, room is made for the rest.
const SAMPLE: usize = 1000;

/// The `from` of a row without one.
const ALWAYS: Millis = Millis::MIN;

struct Header {
    names: Vec<String>,
    key: usize,
    subscriber: usize,
    plan: Option<usize>,
    /// With the unit that its name gives, as in `Quota (GB)`.
    quota: Option<(usize, String)>,
    from: Option<usize>,
}

impl Header {
    fn find(line: &[u8]) -> Option<(Separator, Result<Self, String>)> {
        Separator::Auto.candidates(line).find_map(|separator| {
            let names: Vec<_> = separator.split(line).iter().map(|name| simplify(name)).collect();
            let position = |wanted: &str| names.iter().position(|name| name == wanted);
            let (key, subscriber) = (position("match")?, position("subscriber")?);
            let (plan, from) = (position("plan"), position("from"));
            let quota =
                names.iter().enumerate().find_map(|(at, name)| Some((at, name.strip_prefix("quota")?.to_owned())));
            let quota = position("quota").map(|at| (at, String::new())).or(quota);
            let is_doubled = |name: &&str| names.iter().filter(|other| other == name).count() > 1;
            let header = match ["match", "subscriber", "plan", "quota", "from"].into_iter().find(is_doubled) {
                Some(name) => Err(format!("the header has `{name}` twice: rename one")),
                None if separator == Separator::Spaces => {
                    Err("separate the columns by commas, semicolons or tabs".into())
                }
                None => Ok(Self { names, key, subscriber, plan, quota, from }),
            };
            Some((separator, header))
        })
    }
}

impl SubscriberTable {
    pub(in crate::record) fn parse(file: &[u8], times: &TimeFormat) -> Result<Self, TableError> {
        let mut text = Vec::with_capacity(file.len());
        let mut decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        decoder.read_to_end(&mut text).expect("reading from memory cannot fail");
        let error = |at: usize, message: String| {
            let at = at + text[at..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            let count = |end| memchr::memchr_iter(end, &text[..at]).count();
            TableError { line: 1 + count(b'\n').max(count(b'\r')), message }
        };

        let mut start = 0;
        let mut lines = text.split_inclusive(|byte| b"\r\n".contains(byte)).take(2 * TITLE_ROWS);
        let found = lines.find_map(|line| Header::find(line).or_else(|| (start += line.len(), None).1));
        let (separator, header) = found.ok_or_else(|| {
            error(0, "there is no header: the first row must name the columns `match` and `subscriber`".into())
        })?;
        let header = header.map_err(|message| error(start, message))?;

        let lines = memchr::memchr_iter(b'\n', &text).count().min(text.len() / 16);
        let mut builder = Builder { table: Self::default(), header, times, plans: HashMap::default(), lines };
        let mut rows = csv::ReaderBuilder::new().delimiter(separator.byte()).flexible(true).from_reader(&text[start..]);
        let mut row = ByteRecord::new();
        while rows.read_byte_record(&mut row).map_err(|cause| error(start, cause.to_string()))? {
            let at = start + row.position().map_or(0, |position| position.byte() as usize);
            builder.add(&row, separator).map_err(|message| error(at, message))?;
        }
        builder.table.lengths.iter_mut().for_each(|lengths| lengths.sort_by(|a, b| b.cmp(a)));
        Ok(Self { checksum: xxh3_64(file), ..builder.table })
    }
}

struct Builder<'a> {
    table: SubscriberTable,
    header: Header,
    times: &'a TimeFormat,
    /// Positions in the table's plans, by name in lower case.
    plans: HashMap<String, u32>,
    /// About how many rows there are.
    lines: usize,
}

impl Builder<'_> {
    fn add(&mut self, row: &ByteRecord, separator: Separator) -> Result<(), String> {
        let header = &self.header;
        if row.iter().skip(header.names.len()).any(|cell| !cell.trim_ascii().is_empty()) {
            return Err(format!(
                "the row has more columns than the header: put quotes around a value with {separator}"
            ));
        }
        // A note may have several lines, but not ones that look like rows.
        let is_row =
            |line: &[u8]| line.iter().filter(|&&byte| byte == separator.byte()).count() + 1 >= header.names.len();
        if row.as_slice().contains(&b'\n')
            && row.iter().any(|cell| cell.split(|&byte| byte == b'\n').skip(1).any(is_row))
        {
            return Err("a quote is not closed, and takes in the rows below: close it".into());
        }
        let cell = |at: Option<usize>| at.map_or(Ok(""), |at| text(row, at, &header.names[at]));
        let (key, subscriber, plan) = (cell(Some(header.key))?, cell(Some(header.subscriber))?, cell(header.plan)?);
        if (key.is_empty() && subscriber.is_empty())
            || (key.eq_ignore_ascii_case("match") && simplify(subscriber) == "subscriber")
        {
            return Ok(());
        }
        if subscriber.is_empty() {
            return Err("`subscriber` is empty: fill it in, or remove the row".into());
        }
        let subscriber = Subscriber::new(subscriber);
        let from = match cell(header.from)? {
            "" => ALWAYS,
            from => {
                self.times.parse(from.as_bytes()).ok().filter(|_| !self.times.is_day_number(from.as_bytes())).ok_or(
                    "`from` is not a time that can only be read one way: write it like 2026-03-01 or 2026-03-01 12:00",
                )?
            }
        };
        let quota = match &header.quota {
            Some((at, unit)) => quota(cell(Some(*at))?, unit)?,
            None => None,
        };
        self.table.rows += 1;
        if self.table.rows == SAMPLE {
            self.make_room();
        }
        let plan = (!plan.is_empty()).then(|| self.plan(plan));
        self.add_terms(&subscriber, Terms { from, plan, quota })?;
        if key.is_empty() && (plan.is_some() || quota.is_some()) {
            Ok(())
        } else {
            self.add_owner(key, from, subscriber)
        }
    }

    /// Takes the rest of the file to be like its beginning. Tables that grow step by step touch twice the memory.
    fn make_room(&mut self) {
        let rest = |sampled: usize| sampled * self.lines.saturating_sub(SAMPLE) / SAMPLE;
        let SubscriberTable { ids, networks, terms, .. } = &mut self.table;
        ids.reserve(rest(ids.len()));
        networks.reserve(rest(networks.len()));
        terms.reserve(rest(terms.len()));
    }

    fn plan(&mut self, name: &str) -> u32 {
        *self.plans.entry(name.to_lowercase()).or_insert_with(|| {
            self.table.plans.push(name.into());
            self.table.plans.len() as u32 - 1
        })
    }

    fn add_terms(&mut self, subscriber: &Subscriber, new: Terms) -> Result<(), String> {
        if new.plan.is_none() && new.quota.is_none() {
            return Ok(());
        }
        let old = self.table.terms.entry(subscriber.clone()).or_insert(new);
        let differ = old.plan.zip(new.plan).is_some_and(|(a, b)| a != b)
            || old.quota.zip(new.quota).is_some_and(|(a, b)| a != b);
        if differ && old.from == new.from {
            return Err("an earlier row gives this subscriber another plan or quota: make them agree".into());
        }
        let (newer, older) = if new.from > old.from { (new, *old) } else { (*old, new) };
        *old = Terms { from: newer.from, plan: newer.plan.or(older.plan), quota: newer.quota.or(older.quota) };
        Ok(())
    }

    fn add_owner(&mut self, key: &str, from: Millis, owner: Subscriber) -> Result<(), String> {
        let table = &mut self.table;
        let hash = owner.with_bytes(|owner| xxh3_64_with_seed(key.as_bytes(), xxh3_64_with_seed(owner, from as u64)));
        let is_new = match flows::network(key) {
            Some(network) => {
                let lengths = &mut table.lengths[usize::from(network.addr().is_ipv6())];
                if !lengths.contains(&network.prefix_len()) {
                    lengths.push(network.prefix_len());
                }
                assign(&mut table.networks, network, from, owner)?
            }
            None if key.is_empty() => return Err("`match` is empty: fill it in, or remove the row".into()),
            None if resembles_network(key) => {
                return Err(
                    "`match` is not a valid address or prefix: write it like 100.64.0.7 or 2001:db8::/56".into()
                );
            }
            None => assign(&mut table.ids, Subscriber::new(key), from, owner)?,
        };
        table.fingerprint = table.fingerprint.wrapping_add(if is_new { hash } else { 0 });
        table.has_dates |= from != ALWAYS;
        Ok(())
    }
}

/// Returns whether the row says anything new.
fn assign<K: Hash + Eq>(map: &mut HashMap<K, Owners>, key: K, from: Millis, owner: Subscriber) -> Result<bool, String> {
    let owners = match map.entry(key) {
        Entry::Vacant(free) if from == ALWAYS => {
            free.insert(Owners::Always(owner));
            return Ok(true);
        }
        entry => entry.or_insert_with(|| Owners::Dated(Vec::with_capacity(1))),
    };
    if let Owners::Always(first) = owners {
        *owners = Owners::Dated(vec![(ALWAYS, first.clone())]);
    }
    let Owners::Dated(owners) = owners else { unreachable!("it has just been made so") };
    match owners.binary_search_by_key(&from, |(from, _)| *from) {
        Ok(same) if owners[same].1 == owner => Ok(false),
        Ok(_) => Err("an earlier row gives this `match` to another subscriber: remove one, or set `from`".into()),
        Err(place) => {
            owners.insert(place, (from, owner));
            Ok(true)
        }
    }
}

fn text<'a>(row: &'a ByteRecord, at: usize, name: &str) -> Result<&'a str, String> {
    let cell = str::from_utf8(row.get(at).unwrap_or_default());
    let cell = cell.map_err(|_| format!("`{name}` is not UTF-8: save the file as CSV UTF-8"))?;
    let cell = cell.trim_matches(|letter: char| letter.is_whitespace() || letter == '\0');
    // Quotes after a space, and `="007"`, with which exports keep a spreadsheet from dropping zeros.
    let quoted = cell.strip_prefix('=').unwrap_or(cell).strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    let cell = quoted.unwrap_or(cell);
    if name != "quota" && number::is_rounded(cell.as_bytes()) {
        return Err(format!("`{name}` {}", number::ROUNDED));
    }
    if cell.len() > Subscriber::MAX_LEN {
        return Err(format!("`{name}` is longer than the limit of 128 bytes: is a quote left open?"));
    }
    if cell.bytes().any(|byte| byte.is_ascii_control()) {
        return Err(format!("`{name}` has a line break, tab or other control character in it: take that out"));
    }
    Ok(cell)
}

/// A mistyped address would otherwise be an id that never matches. A MAC address is an id.
fn resembles_network(key: &str) -> bool {
    let only = |allowed: &[u8]| key.bytes().all(|byte| allowed.contains(&byte));
    (only(b"0123456789./-* ") && key.matches('.').count() >= 3)
        || (only(b"0123456789abcdefABCDEF:/") && key.contains(':') && (key.contains("::") || key.contains('/')))
}

fn quota(cell: &str, default_unit: &str) -> Result<Option<u64>, String> {
    if ["", "-", "unlimited", "none"].iter().any(|word| cell.eq_ignore_ascii_case(word)) {
        return Ok(None);
    }
    let amount = cell.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = if amount.len() < cell.len() { &cell[amount.len()..] } else { default_unit };
    let groups: Vec<_> = amount.trim().split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let amount = match groups[..] {
        [first, second] if second.len() == 3 && first.len() <= 3 && first != "0" => {
            return Err(
                "`quota` may have a thousands separator or three decimals: write it like 1500 MB or 1.5 GB".into()
            );
        }
        [_, ref rest @ ..] if rest.len() > 1 && rest.iter().all(|group| group.len() == 3) => groups.concat(),
        _ if number::is_rounded(amount.as_bytes()) => return Err(format!("`quota` {}", number::ROUNDED)),
        _ => groups.join("."),
    };
    let size =
        if matches!(unit, "" | "bytes") { amount.parse::<ByteSize>() } else { format!("{amount} {unit}").parse() };
    size.map(|size| Some(size.as_u64())).map_err(|_| "`quota` is not a size: write it like 500 MB or 10 GiB".into())
}
