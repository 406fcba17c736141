//! Reads the subscriber table as spreadsheets save it. Any doubt refuses the whole file, since a row that is left out
//! would bill someone else.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::io::Read;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::SubscriberTable;
use super::header::Header;
use super::owners::{Lease, Owners};
use super::terms::Step;
use super::values::{quota, resembles_network, text, time, until};
use crate::record::number::plain_phone;
use crate::record::text::{is_label, simplify};
use crate::record::time::TimeFormat;
use crate::record::{Case, Millis, flows};

/// The message names a column and never a value, so it may be logged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct TableError {
    pub line: usize,
    pub message: String,
}

/// After this many rows, room is made for the rest.
const SAMPLE: usize = 1000;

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

        let header = Header::find(&text).map_err(|(at, message)| error(at, message))?;
        let Header { start, separator, .. } = header;

        let lines = memchr::memchr_iter(b'\n', &text).count().min(text.len() / 16);
        let mut builder = Builder { table: Self::default(), header, times, case, plans: HashMap::default(), lines };
        let mut rows = csv::ReaderBuilder::new().delimiter(separator.byte()).flexible(true).from_reader(&text[start..]);
        let mut row = ByteRecord::new();
        while rows.read_byte_record(&mut row).map_err(|cause| error(start, cause.to_string()))? {
            let at = start + row.position().map_or(0, |position| position.byte() as usize);
            if let Err(message) = builder.add(&row)
                && !builder.is_totals_row(&row)
            {
                return Err(error(at, message));
            }
        }
        let mut table = builder.table;
        table.lengths.iter_mut().for_each(|lengths| lengths.sort_by(|a, b| b.cmp(a)));
        for (subscriber, history) in &mut table.terms {
            history.complete();
            table.changes.extend(history.changes().map(|time| (time, subscriber.clone())));
        }
        table.changes.sort_unstable();
        Ok(Self { checksum: xxh3_64(file), ends_in_mid_line: !matches!(text.last(), Some(b'\n' | b'\r')), ..table })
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
        let (key, subscriber, plan) = (cell(header.key)?, cell(Some(header.subscriber))?, cell(header.plan)?);
        let is_header =
            (header.key.is_none() || key.eq_ignore_ascii_case("match")) && simplify(subscriber) == "subscriber";
        if is_header || (key.is_empty() && subscriber.is_empty()) {
            return Ok(());
        }
        let from = time(cell(header.from)?, "from", self.times)?;
        let until = until(cell(header.until)?, self.times)?;
        let quota = match &header.quota {
            Some((at, unit)) => quota(cell(Some(*at))?, unit)?,
            None => None,
        };
        let has_terms = !plan.is_empty() || quota.is_some();
        if subscriber.is_empty() && (from.is_none() || until.is_some() || has_terms) {
            return Err("`subscriber` is empty: fill it in, or give only `match` and `from` to release it".into());
        }
        if key.is_empty() && !has_terms && header.key.is_some() {
            return Err("`match` is empty: fill it in, or remove the row".into());
        }
        if key.is_empty() && until.is_some() {
            return Err("`until` ends a `match`, and the row has none: to end a plan or quota, add a row with the \
                        next one and its `from`"
                .into());
        }
        if until.is_some() && until <= from {
            return Err("`until` is not after `from`: it is the first moment that no longer belongs to the row".into());
        }

        let from = from.unwrap_or(Millis::MIN);
        let owner = (!subscriber.is_empty()).then(|| self.case.subscriber(plain_phone(subscriber)));
        if let Some(subscriber) = &owner
            && has_terms
        {
            let plan = (!plan.is_empty()).then(|| self.plan(plan));
            self.table.terms.entry(subscriber.clone()).or_default().add(Step { from, plan, quota })?;
        }
        if !key.is_empty() {
            self.add_lease(plain_phone(key), Lease { from, until, owner })?;
        }
        self.table.rows += 1;
        if self.table.rows == SAMPLE {
            self.make_room();
        }
        Ok(())
    }

    /// Asked only of a row that cannot be read. One that says anything about a subscriber is never left out, since
    /// they may be called `Total`.
    fn is_totals_row(&self, row: &ByteRecord) -> bool {
        let mut filled = row.iter().map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty());
        let has_subscriber = row.get(self.header.subscriber).is_some_and(|cell| !cell.trim_ascii().is_empty());
        filled.next().is_some_and(is_label) && (!has_subscriber || filled.next().is_none())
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

    fn add_lease(&mut self, key: &str, lease: Lease) -> Result<(), &'static str> {
        let table = &mut self.table;
        let seed =
            lease.until.map_or(lease.from as u64, |until| xxh3_64_with_seed(&until.to_le_bytes(), lease.from as u64));
        let seed = lease.owner.as_ref().map_or(seed, |owner| owner.with_bytes(|owner| xxh3_64_with_seed(owner, seed)));
        table.has_dates |= lease.is_dated();
        let is_new = match flows::network(key) {
            Some(network) => {
                let lengths = &mut table.lengths[usize::from(network.addr().is_ipv6())];
                if !lengths.contains(&network.prefix_len()) {
                    lengths.push(network.prefix_len());
                }
                assign(&mut table.networks, network, lease)?
            }
            None if resembles_network(key) => {
                return Err("`match` is not a valid address or prefix: write it like 100.64.0.7 or 2001:db8::/56");
            }
            None => assign(&mut table.ids, self.case.subscriber(key), lease)?,
        };
        if is_new {
            table.fingerprint = table.fingerprint.wrapping_add(xxh3_64_with_seed(key.as_bytes(), seed));
        }
        Ok(())
    }
}

/// Returns whether the row says anything new.
fn assign<K: Hash + Eq>(map: &mut HashMap<K, Owners>, key: K, lease: Lease) -> Result<bool, &'static str> {
    match map.entry(key) {
        Entry::Occupied(mut owners) => owners.get_mut().add(lease),
        Entry::Vacant(free) => {
            free.insert(Owners::new(lease));
            Ok(true)
        }
    }
}
