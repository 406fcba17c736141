//! Decides from a file's first lines how to read it.

use std::fmt::Write;

use super::blocks::{Breaks, lines};
use super::{sheet, titles};
use crate::record::{Collected, HeaderError, Layout, Mapping, Parser, Reason, Record, Separator, is_blank};
use crate::report::printable;

/// How many lines a decision rests on.
const SAMPLE: usize = 100;

/// How to read one file.
#[derive(Clone, Debug)]
pub struct Reading {
    pub mapping: Mapping,
    /// The bytes of its titles and its header row.
    pub header: usize,
    /// Whether the mapping comes from that header.
    pub by_header: bool,
    /// Whether a last row that is labelled a total is to be left out.
    pub may_have_total: bool,
    pub breaks: Breaks,
    /// What was decided for the user, if anything.
    pub choice: Option<String>,
}

/// The user has to say how this file is to be read.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("{0}")]
    NoFit(String),
    /// Something fits, and would be wrong.
    #[error("{0}")]
    Doubtful(String),
}

pub struct Sniffer {
    configured: Mapping,
    /// Empty if the user has chosen.
    candidates: Vec<(Layout, Mapping)>,
    /// Whether the lines are only passed on, so that they need fit no layout.
    is_for_sending: bool,
}

impl Sniffer {
    pub fn new(configured: &Mapping) -> Self {
        let spec = configured.spec();
        let is_open = spec.layout.is_none() && spec.columns.is_none();
        // Settings such as `fields` rule some layouts out.
        let candidate = |layout| Some((layout, configured.with_layout(layout).ok()?));
        let candidates = Layout::SNIFFED.into_iter().filter(|_| is_open).filter_map(candidate).collect();
        Self { configured: configured.clone(), candidates, is_for_sending: false }
    }

    /// Refuses only a JSON document or an unusable header row. Titles that no header follows stay where they are.
    pub fn for_sending(configured: &Mapping) -> Self {
        Self { is_for_sending: true, ..Self::new(configured) }
    }

    /// Whether these lines are all that [`Sniffer::read`] needs.
    pub(super) fn has_enough(&self, head: &[u8]) -> bool {
        let mut filled = lines(head).filter(|line| !is_blank(line));
        // Without a layout to choose, a live pipe need not wait for more than its first record.
        let is_hasty = self.candidates.is_empty() || self.is_for_sending;
        (is_hasty && lines(head).any(is_data)) || filled.nth(SAMPLE - 1).is_some()
    }

    pub fn read(&self, head: &[u8]) -> Result<Reading, Unreadable> {
        let mut left = SAMPLE + 1;
        let length = lines(head).take_while(|line| {
            left -= usize::from(!is_blank(line));
            left > 0
        });
        let head = &head[..length.map(<[u8]>::len).sum()];
        let spec = self.configured.spec();
        let below = |end| {
            let choice = Some(format!("by position, below {}", describe_header(&head[..end])));
            Ok(Reading { header: end, choice, ..positional(&self.configured, &head[end..]).0 })
        };
        match self.find_header(head) {
            // Columns are given by position precisely to overrule the names.
            Some((_, end)) if spec.columns.is_some() => return below(end),
            Some((Ok(mapping), end)) => {
                let choice = Some(format!("by {}", describe_header(&head[..end])));
                return Ok(Reading {
                    mapping,
                    header: end,
                    by_header: true,
                    may_have_total: true,
                    breaks: Breaks::Unquoted,
                    choice,
                });
            }
            Some((Err(_), end)) if !self.configured.is_json() => return below(end),
            Some((Err(why), end)) => {
                return Err(Unreadable::Doubtful(format!("line {}: {why}", lines(&head[..end]).count())));
            }
            None => {}
        }
        match self.without_header(head) {
            Ok(reading) if self.is_for_sending => Ok(Reading { header: 0, choice: None, ..reading }),
            Err(_) if self.is_for_sending && !is_json_document(head) => Ok(positional(&self.configured, head).0),
            reading => reading,
        }
    }

    fn without_header(&self, head: &[u8]) -> Result<Reading, Unreadable> {
        if self.candidates.is_empty() || lines(head).all(is_blank) {
            let (reading, found) = below_titles(&self.configured, head);
            let is_misfit = self.configured.is_json() && fitting(&found) < found.rejects.len();
            if is_misfit && is_json_document(head) {
                return Err(Unreadable::NoFit(no_fit(None, head)));
            }
            return Ok(reading);
        }
        let is_json = lines(head).any(|line| line.contains(&b'{'));
        let mut nearest: Option<(Layout, Collected)> = None;
        for (layout, mapping) in self.candidates.iter().filter(|(_, mapping)| is_json || !mapping.is_json()) {
            let (reading, found) = below_titles(mapping, head);
            if fitting(&found) > found.rejects.len() {
                if !mapping.is_json() && are_row_ids(&found.records) {
                    let why = format!("as {layout}, the subscribers would be running numbers, which look like row ids");
                    return Err(Unreadable::Doubtful(ask_for_columns(&why, head)));
                }
                let below = reading.choice.as_ref().map_or(String::new(), |below| format!(", {below}"));
                return Ok(Reading { choice: Some(format!("as {layout}{below}")), ..reading });
            }
            // Later layouts ask for less, so what they miss is likelier to be the cause.
            let has_the_columns = found.rejects.iter().any(|(_, reason, _)| *reason != Reason::Columns);
            let is_nearer =
                |(best, theirs): &(Layout, _)| (fitting(&found), *best != Layout::Json) >= (fitting(theirs), true);
            if (has_the_columns || fitting(&found) > 0) && nearest.as_ref().is_none_or(is_nearer) {
                nearest = Some((*layout, found));
            }
        }
        Err(Unreadable::NoFit(no_fit(nearest, head)))
    }

    /// The header's mapping or what is wrong with it, and where its line ends.
    fn find_header(&self, head: &[u8]) -> Option<(Result<Mapping, String>, usize)> {
        let (mut end, mut unusable) = (0, None);
        for line in lines(head).take_while(|line| !is_data(line)) {
            end += line.len();
            match self.configured.with_header(line.trim_ascii_end(), Separator::Auto) {
                Ok(mapping) => return Some((Ok(mapping), end)),
                Err(HeaderError::Unusable(why)) => unusable = Some((Err(why), end)),
                Err(HeaderError::NotAHeader) => {}
            }
        }
        unusable
    }
}

/// Like [`positional`], for lines that may start with titles.
fn below_titles(mapping: &Mapping, head: &[u8]) -> (Reading, Collected) {
    let header = titles::length(mapping, head);
    if header == 0 {
        return positional(mapping, head);
    }
    let mut blanked = head.to_vec();
    sheet::blank(&mut blanked[..header]);
    let (reading, found) = positional(mapping, &blanked);
    let choice = Some(format!("from line {}, passing over the title", lines(&head[..header]).count() + 1));
    (Reading { header, choice, ..reading }, found)
}

/// Fixes the separator if the lines are CSV, and says how they fare.
fn positional(mapping: &Mapping, head: &[u8]) -> (Reading, Collected) {
    let unwrap = &mapping.spec().unwrap;
    let may_have_total = !mapping.is_json() && unwrap.is_empty() && mapping.has_bytes();
    let try_with = |separator, breaks| {
        let (mapping, mut head, mut found) = (mapping.with_separator(separator), head.to_vec(), Collected::default());
        if breaks == Breaks::Unquoted {
            sheet::join_rows(&mut head);
        }
        Parser::new(&mapping).lines(&head, &mut found);
        (Reading { mapping, header: 0, by_header: false, may_have_total, breaks, choice: None }, found)
    };
    let is_framed = unwrap.first().is_some_and(|envelope| envelope == "confluent");
    let mut best = try_with(Separator::Auto, if is_framed { Breaks::Unframed } else { Breaks::All });
    if mapping.is_json() || !unwrap.is_empty() {
        return best;
    }
    if head.contains(&b'\t') {
        // Logs have stray quotes, so they count only where they explain something.
        let quoted = head.contains(&b'"').then(|| try_with(Separator::Auto, Breaks::Unquoted));
        return quoted.filter(|quoted| quoted.1.rejects.len() < best.1.rejects.len()).unwrap_or(best);
    }
    for (separator, byte) in [(Separator::Comma, b','), (Separator::Semicolon, b';')] {
        if lines(head).filter(|line| line.contains(&byte)).count() > fitting(&best.1) / 2 {
            let other = try_with(separator, Breaks::Unquoted);
            best = if fitting(&other.1) >= fitting(&best.1).max(1) { other } else { best };
        }
    }
    best
}

fn fitting(found: &Collected) -> usize {
    found.records.len() + found.skips.len()
}

/// JSON, or a row that has both counters. No header comes after one.
pub(super) fn is_data(line: &[u8]) -> bool {
    let is_number = |cell: &&String| !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
    let cells = Separator::Auto.split(line);
    let numbers = cells.iter().filter(is_number).count();
    line.trim_ascii_end().ends_with(b"}") || (numbers >= 2 && 3 * numbers >= cells.len())
}

fn describe_header(text: &[u8]) -> String {
    match lines(text).count() {
        1 => "its header row".into(),
        line => format!("its header row on line {line}, passing over the lines above it"),
    }
}

/// Short numbers that mostly count up or down, with gaps where rows were filtered out.
fn are_row_ids(records: &[Record]) -> bool {
    let id = |text: &str| text.parse::<u32>().ok().filter(|id| *id < 10_000_000 && id.to_string() == text);
    match records.iter().map(|record| record.subscriber.with_str(id)).collect::<Option<Vec<_>>>().as_deref() {
        None | Some([]) => false,
        Some(&[only]) => only <= 1,
        Some(ids) => 2 * ids.array_windows().filter(|[a, b]| (1..10).contains(&a.abs_diff(*b))).count() >= ids.len(),
    }
}

/// Starts like an array of records or an indented one, and not like JSON Lines.
fn is_json_document(head: &[u8]) -> bool {
    let first = lines(head).find(|line| !is_blank(line)).unwrap_or_default();
    matches!(first.trim_ascii(), [b'[' | b'{'] | [b'[', b'{', ..])
}

fn no_fit(nearest: Option<(Layout, Collected)>, head: &[u8]) -> String {
    if is_json_document(head) {
        return "this is a JSON array or indented JSON; put one record on each line, with jq -c '.[]' or jq -c ."
            .into();
    }
    let mut why = String::from("no layout fits most of its first lines");
    if let Some((layout, found)) = nearest
        && let Some((line, _, message)) = found.rejects.first()
    {
        why += &format!("; as {layout}, line {}: {message}", line.unwrap_or(1));
        if layout == Layout::Json {
            return format!("{why}\nfor a tool's own JSON give --layout freeradius, goflow2 or pmacct");
        }
    }
    ask_for_columns(&why, head)
}

fn ask_for_columns(why: &str, head: &[u8]) -> String {
    let first = lines(head).find(|line| is_data(line)).or(lines(head).find(|line| !is_blank(line)));
    let mut message = format!("{why}\nits first record has these columns:\n");
    for (index, cell) in Separator::Auto.split(first.unwrap_or_default()).iter().enumerate().take(50) {
        _ = writeln!(message, "{:4}  {}", index + 1, printable(&cell.chars().take(60).collect::<String>()));
    }
    message
        + "name them with --columns, as in --columns '_ subscriber ... up_bytes down_bytes' (_ skips one column \
               and ... any number), or give --layout"
}
