//! Reads the subscriber table as spreadsheets save it. Any doubt refuses the whole file, since a row that is left out
//! would bill someone else.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::io::Read;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::header::Header;
use super::values::{quota, resembles_network, text};
use super::{Owners, SubscriberTable, Terms};
use crate::record::number::plain_phone;
use crate::record::text::simplify;
use crate::record::time::TimeFormat;
use crate::record::{Case, Millis, Subscriber, flows};

/// The message names a column and never a value, so it may be logged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct TableError {
    pub line: usize,
    pub message: String,
}

/// After this many rows, room is made for the rest.
const SAMPLE: usize = 1000;

/// The `from` of a row without one.
const ALWAYS: Millis = Millis::MIN;

impl SubscriberTable {
    pub(in crate::record) fn parse(file: &[u8], times: &TimeFormat, case: Case) -> Result<Self, TableError> {
        let mut text = Vec::with_capacity(file.len());
        let mut decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        decoder.read_to_end(&mut text).expect("reading from memory cannot fail");
        let error = |at: usize, message: String| {
            let at = at + text[at..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            let count = |end| memchr::memchr_iter(end, &text[..at]).count();
            TableError { line: 1 + count(b'\n').max(count(b'\r')), message }
        };

        let header = Header::find(&text).ok_or_else(|| {
            error(0, "there is no header: the first row must name the columns `match` and `subscriber`".into())
        })?;
        let Header { start, separator, .. } = header;
        header.check().map_err(|message| error(start, message))?;

        let lines = memchr::memchr_iter(b'\n', &text).count().min(text.len() / 16);
        let mut builder = Builder { table: Self::default(), header, times, case, plans: HashMap::default(), lines };
        let mut rows = csv::ReaderBuilder::new().delimiter(separator.byte()).flexible(true).from_reader(&text[start..]);
        let mut row = ByteRecord::new();
        while rows.read_byte_record(&mut row).map_err(|cause| error(start, cause.to_string()))? {
            let at = start + row.position().map_or(0, |position| position.byte() as usize);
            builder.add(&row).map_err(|message| error(at, message))?;
        }
        builder.table.lengths.iter_mut().for_each(|lengths| lengths.sort_by(|a, b| b.cmp(a)));
        Ok(Self { checksum: xxh3_64(file), ..builder.table })
    }
}

struct Builder<'a> {
    table: SubscriberTable,
    header: Header,
    times: &'a TimeFormat,
    case: Case,
    /// Positions in the table's plans, by name in lower case.
    plans: HashMap<String, u32>,
    /// About how many rows there are.
    lines: usize,
}

impl Builder<'_> {
    fn add(&mut self, row: &ByteRecord) -> Result<(), String> {
        let (header, separator) = (&self.header, self.header.separator);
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
        let (key, subscriber) = (plain_phone(key), self.case.subscriber(plain_phone(subscriber)));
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
            self.table.plans.push(name.to_lowercase());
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
            None => assign(&mut table.ids, self.case.subscriber(key), from, owner)?,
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
