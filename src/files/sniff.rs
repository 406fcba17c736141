//! Decides from a file's first lines how to read it.

use super::blocks::{Breaks, lines};
use super::lookalikes::{doubt, own_columns};
use super::misfit::{ask_for_columns, has_numbers, is_json_document, no_fit};
use super::preamble::{self, Header, Probe};
use super::{detail, sheet, tools};
use crate::record::{Collected, Layout, Mapping, Parser, Reason, Separator, Times, is_blank};

/// How many lines a decision rests on.
const SAMPLE: usize = 100;

/// How to read one file.
#[derive(Clone, Debug)]
pub struct Reading {
    pub mapping: Mapping,
    /// The bytes of its titles and its header row.
    pub preamble: usize,
    /// Whether rows that are labelled as totals are held back until the end.
    pub may_have_totals: bool,
    pub times: Times,
    pub breaks: Breaks,
    /// The layout of the tool that seems to have written it.
    pub tool: Option<Layout>,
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

/// What a file is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Sums,
    Windows,
    /// Lines are only passed on, so they need fit no layout.
    Sending,
}

pub struct Sniffer {
    pub(super) configured: Mapping,
    /// Empty if the user has chosen.
    candidates: Vec<(Layout, Mapping)>,
    purpose: Purpose,
    minds_totals: bool,
}

impl Sniffer {
    /// Without `minds_totals`, a row that is labelled as a total is a record like any other.
    pub fn new(configured: &Mapping, purpose: Purpose, minds_totals: bool) -> Self {
        let spec = configured.spec();
        let is_open = spec.layout.is_none() && spec.columns.is_none();
        // Settings such as `fields` rule some layouts out.
        let candidate = |layout| Some((layout, configured.with_layout(layout).ok()?));
        let candidates = Layout::SNIFFED.into_iter().filter(|_| is_open).filter_map(candidate).collect();
        Self { configured: configured.clone(), candidates, purpose, minds_totals }
    }

    /// Whether these lines are all that [`Sniffer::read`] needs. A live pipe waits only for its first record.
    pub(super) fn has_enough(head: &[u8], is_live: bool) -> bool {
        let is_record = |line: &[u8]| line.trim_ascii_end().ends_with(b"}") || has_numbers(line);
        (is_live && (lines(head).any(is_record) || detail::is_detail(head)))
            || lines(head).filter(|line| !is_blank(line)).nth(SAMPLE - 1).is_some()
    }

    pub fn read(&self, head: &[u8]) -> Result<Reading, Unreadable> {
        let mut left = SAMPLE + 1;
        let length = lines(head).take_while(|line| {
            left -= usize::from(!is_blank(line));
            left > 0
        });
        let head = &head[..length.map(<[u8]>::len).sum()];
        let (spec, is_sending) = (self.configured.spec(), self.purpose == Purpose::Sending);
        if self.configured.has_sessions() && spec.unwrap.is_empty() && detail::is_detail(head) {
            let choice = Some("as a detail file".into());
            return Ok(Reading { choice, ..Reading::new(self.configured.clone(), Breaks::Entries) });
        }

        let reading = self.table(head);
        let fits = |reading: &Reading| {
            let found = try_lines(&reading.mapping, Times::Ignored, &head[reading.preamble..]);
            fitting(&found) > found.rejects.len()
        };
        let tool = tools::recognise(head);
        // JSON goes to the topic as it is, and the service has settings of its own.
        let is_passed_on = is_sending && head.trim_ascii_start().starts_with(b"{");
        if !is_passed_on
            && let Some(layout) = tool
            && spec.layout != tool
            && !reading.as_ref().is_ok_and(fits)
        {
            return Err(Unreadable::Doubtful(tools::advice(layout)));
        }
        let mut reading = Reading { tool, ..reading? };
        reading.may_have_totals &= self.minds_totals;
        // Where a column was only taken for a time, one that never holds any must not cost the sums of all time.
        let is_guess = reading.mapping.header().is_some() || !self.candidates.is_empty();
        let is_dated = || !try_lines(&reading.mapping, Times::Checked, head).records.is_empty();
        reading.times = match self.purpose {
            Purpose::Windows => Times::Needed,
            Purpose::Sums if is_guess && !reading.mapping.is_json() && !is_dated() => Times::Ignored,
            Purpose::Sums | Purpose::Sending => Times::Checked,
        };
        if reading.times == Times::Ignored && reading.mapping.has_time() && fits(&reading) {
            reading.choice = reading.choice.map(|choice| choice + ", without its times, none of which can be read");
        }
        Ok(reading)
    }

    fn table(&self, head: &[u8]) -> Result<Reading, Unreadable> {
        let mut layouts = Probe::new(self.candidates.iter().map(|(_, mapping)| mapping).chain([&self.configured]));
        let Some(Header { end, mapping }) = preamble::header(&self.configured, head, &mut layouts) else {
            if let Some(layout) = self.configured.spec().layout.filter(|layout| layout.is_a_table())
                && self.configured.is_json()
                && self.configured.spec().unwrap.is_empty()
                && !lines(head).all(|line| is_blank(line) || line.starts_with(b"#"))
                && !head.contains(&b'{')
            {
                return self.without_its_header(layout, head);
            }
            return match self.without_header(head) {
                Err(_) if self.purpose == Purpose::Sending && !is_json_document(head) => {
                    Ok(positional(&self.configured, head).0)
                }
                reading => reading,
            };
        };
        let line = lines(&head[..end]).count();
        let place = if line == 1 { String::new() } else { format!(" on line {line}, passing over the lines above it") };
        let (reading, how) = match mapping {
            // Columns are given by position precisely to overrule the names.
            Ok(mapping) if self.configured.spec().columns.is_none() => (Reading::new(mapping, Breaks::Unquoted), "by"),
            Err(why) if self.configured.is_json() => {
                let what = self.configured.spec().layout.and_then(tools::what);
                let hint = what.map_or(String::new(), |what| format!("; this layout reads {what}"));
                return Err(Unreadable::Doubtful(format!("line {line}: {why}{hint}")));
            }
            _ => (positional(&self.configured, &head[end..]).0, "by position, below"),
        };
        Ok(Reading { preamble: end, choice: Some(format!("{how} its header row{place}")), ..reading })
    }

    fn without_its_header(&self, layout: Layout, head: &[u8]) -> Result<Reading, Unreadable> {
        match tools::usual_header(layout, head)
            .map(|names| self.configured.with_header(names.as_bytes(), Separator::Auto))
        {
            Some(Ok(mapping)) => Ok(Reading {
                choice: Some(format!("by {layout}'s usual columns")),
                ..Reading::new(mapping, Breaks::Unquoted)
            }),
            _ => Err(Unreadable::Doubtful(format!(
                "it has no header row, and the columns of {layout} differ between versions: write it again with \
                 the columns' names"
            ))),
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
        if let Some(mapping) = own_columns(head).and_then(|columns| self.configured.with_columns(columns).ok()) {
            return Ok(Reading { choice: Some("as the output of sum".into()), ..positional(&mapping, head).0 });
        }
        let is_json = lines(head).any(|line| line.contains(&b'{'));
        let mut nearest: Option<(Layout, Collected)> = None;
        for (layout, mapping) in self.candidates.iter().filter(|(_, mapping)| is_json || !mapping.is_json()) {
            let (reading, found) = below_titles(mapping, head);
            if fitting(&found) > found.rejects.len() {
                if let Some(doubt) = doubt(*layout, &found.records, &head[reading.preamble..]) {
                    return Err(Unreadable::Doubtful(ask_for_columns(&format!("as {layout}, {doubt}"), head)));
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
}

impl Reading {
    fn new(mapping: Mapping, breaks: Breaks) -> Self {
        let may_have_totals = !mapping.is_json() && mapping.spec().unwrap.is_empty() && mapping.has_bytes();
        Self { mapping, preamble: 0, may_have_totals, times: Times::Checked, breaks, tool: None, choice: None }
    }
}

/// Like [`positional`], for lines that may start with titles.
fn below_titles(mapping: &Mapping, head: &[u8]) -> (Reading, Collected) {
    let preamble = preamble::titles(mapping, head);
    if preamble == 0 {
        return positional(mapping, head);
    }
    let mut blanked = head.to_vec();
    sheet::blank(&mut blanked[..preamble]);
    let (reading, found) = positional(mapping, &blanked);
    let choice = Some(format!("from line {}, passing over the title", lines(&head[..preamble]).count() + 1));
    (Reading { preamble, choice, ..reading }, found)
}

/// Fixes the separator if the lines are CSV, and says how they fare.
fn positional(mapping: &Mapping, head: &[u8]) -> (Reading, Collected) {
    let unwrap = &mapping.spec().unwrap;
    let try_with = |separator, breaks| {
        let mapping = mapping.with_separator(separator);
        let head = if breaks == Breaks::Unquoted { sheet::join_rows(head) } else { head.into() };
        let found = try_lines(&mapping, Times::Ignored, &head);
        (Reading::new(mapping, breaks), found)
    };
    let is_framed = unwrap.first().is_some_and(|envelope| envelope == "confluent");
    let mut best = try_with(Separator::Auto, if is_framed { Breaks::Unframed } else { Breaks::All });
    if mapping.is_json() || !unwrap.is_empty() {
        return best;
    }
    // Logs have stray quotes, so a cell of several lines is believed only where it explains a line that does not fit.
    if !best.1.rejects.is_empty() && head.contains(&b'"') {
        let quoted = try_with(Separator::Auto, Breaks::Unquoted);
        if quoted.1.rejects.len() <= best.1.rejects.len() {
            best = quoted;
        }
    }
    if head.contains(&b'\t') {
        return best;
    }
    for (separator, byte) in [(Separator::Comma, b','), (Separator::Semicolon, b';')] {
        if lines(head).filter(|line| line.contains(&byte)).count() > fitting(&best.1) / 2 {
            let other = try_with(separator, Breaks::Unquoted);
            best = if fitting(&other.1) >= fitting(&best.1).max(1) { other } else { best };
        }
    }
    best
}

fn try_lines(mapping: &Mapping, times: Times, text: &[u8]) -> Collected {
    let (mut parser, mut found) = (Parser::new(mapping), Collected::default());
    parser.read_times(times);
    parser.lines(text, &mut found);
    found
}

fn fitting(found: &Collected) -> usize {
    found.records.len() + found.skips.len()
}
