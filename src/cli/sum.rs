//! `flowtally sum`: the sums of files, without Kafka.

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{WrongCall, args};
use crate::config::{Config, parse};
use crate::engine::{Counts, Groups, Shape, Table};
use crate::files::{self, Input, Purpose, Sniffer, Split, Summed, Unreadable};
use crate::record::{Measure, case_advice};
use crate::report::{self, Field, Format, Section, counted, printable};

/// Sum traffic per subscriber over files, folders or standard input
#[derive(clap::Args)]
#[command(after_help = "Examples:
  flowtally sum access.log --top 10
  flowtally sum logs/ --window day --timezone Asia/Shanghai --format csv
  flowtally sum phone_data.txt --sort subscriber --split out --group a=136,137 --group b=138")]
pub struct Args {
    /// Text, gzip or zstd files, or folders of them [default: -, standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: args::Reading,
    /// Sum per window: a duration such as 1h, or day, week or month, or the name of a window in the config
    #[arg(long, value_name = "SIZE")]
    window: Option<String>,
    /// Write the rejected lines to this file
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Take rows that are labelled Total, Sum or the like as records
    #[arg(long)]
    no_totals: bool,
    /// Threads that read and sum [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    output: report::Options,
    /// Write DIR/GROUP.tsv for each group, and DIR/other.tsv, instead of printing
    #[arg(long, value_name = "DIR")]
    split: Option<PathBuf>,
    /// A group and its subscribers' prefixes, in place of the config's; may be repeated
    #[arg(long = "group", value_name = "NAME=136,137", requires = "split", value_parser = group)]
    groups: Vec<(String, Vec<String>)>,
}

fn group(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let list = |prefixes: &str| prefixes.split(',').map(|prefix| prefix.trim().to_owned()).collect::<Vec<_>>();
    let group = text.split_once('=').map(|(name, prefixes)| (name.trim().to_owned(), list(prefixes)));
    group
        .filter(|(name, prefixes)| !name.is_empty() && prefixes.iter().all(|prefix| !prefix.is_empty()))
        .ok_or("write a name and its prefixes, as in mobile-a=136,137")
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let config = args.reading.load()?;
    let window = args.window.as_deref().map(|name| window(name, &config)).transpose().map_err(WrongCall)?;
    if args.split.is_some() {
        args.output.format.get_or_insert(Format::Tsv);
    }
    // Made here only to refuse a wrong call before the work. Its columns depend on the files.
    let format = args.output.report(window.is_some(), &[]).map_err(WrongCall)?.format;
    let groups = if args.groups.is_empty() { Ok(config.rules.groups.clone()) } else { Groups::new(args.groups) };
    let groups = groups.map_err(WrongCall)?;
    let split = args.split.as_deref().map(|folder| Split::new(folder, &groups, format));
    let split = split.transpose().map_err(WrongCall)?;
    let inputs = Input::list(&args.files).map_err(|error| WrongCall(error.to_string()))?;
    for output in args.rejects.iter().chain(split.iter().flat_map(|split| &split.paths)) {
        if inputs.iter().any(|input| input.is(output)) {
            return Err(WrongCall(format!("{} is an input too; write somewhere else", output.display())).into());
        }
    }
    let cannot_write = |path: &Path| format!("cannot write {}", path.display());
    let rejects = args.rejects.as_deref().map(|path| File::create(path).with_context(|| cannot_write(path)));
    let rejects = rejects.transpose()?.zip(args.rejects.as_deref());
    if let Some(threads) = args.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
    }

    let purpose = if window.is_some() { Purpose::Windows } else { Purpose::Sums };
    let sniffer = Sniffer::new(&config.input.mapping, purpose, !args.no_totals);
    let tally = files::tally(&inputs, sniffer, window.clone(), rejects.is_some()).map_err(ask_again)?;
    if let Some((file, path)) = &rejects {
        tally.rejects.write(file).with_context(|| cannot_write(path))?;
    }
    let only_counts = !tally.has_bytes && !tally.has_packets && !inputs.is_empty();
    let measures = if only_counts { &[Measure::Records] } else { report::Options::usual_measures(tally.has_packets) };
    args.output.sort = args.output.sort.or(only_counts.then_some(Field::Sum(Measure::Records)));
    let mut report = args.output.report(window.is_some(), measures).map_err(WrongCall)?;
    report.zone = if let Some(Shape::Calendar { zone, .. }) = window { zone } else { config.input.zone };

    let tables = tally.tables();
    let sections = tables.iter().map(|(&span, tables)| Section::new(span, tables));
    let written = match split {
        Some(split) => split.write(sections.collect(), &report),
        None => report.write(sections.collect(), &mut std::io::stdout()).context("cannot write the sums"),
    };
    let counts = &tally.counts;
    let is_misfit = tally.rejects.count > 0 && counts.counted + counts.skipped() == 0 && args.reading.layout.is_some();
    let is_exact = tell(&tally, &inputs, rejects.map(|(_, path)| path), written.is_ok());
    if is_misfit {
        tracing::warn!("no line fits that layout; without `--layout`, sum looks for one that does");
    }
    // The system frees the tables faster than dropping their entries one by one.
    std::mem::forget(tables);
    std::mem::forget(tally);
    match written {
        Err(error) if is_exact || !is_broken_pipe(&error) => Err(error),
        _ => Ok(if is_exact { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

fn window(name: &str, config: &Config) -> Result<Shape, String> {
    match config.rules.windows.iter().find(|window| window.name == name) {
        Some(window) => Ok(window.shape.clone()),
        None => parse::shape(name, &config.input.zone),
    }
}

/// A file that needs its layout spelled out makes the call wrong.
pub fn ask_again(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Unreadable>() { WrongCall(format!("{error:#}")).into() } else { error }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

/// Logs what is wrong with the sums and, if they were written, the closing count. Returns whether nothing is.
fn tell(tally: &Summed, inputs: &[Input], kept: Option<&Path>, written: bool) -> bool {
    tally.rejects.show(inputs);
    let saturated = tally.saturated();
    if let Some(first) = saturated.first() {
        let (count, first) = (saturated.len(), first.with_str(|text| printable(text).into_owned()));
        tracing::warn!("{count} sums, among them that of {first}, reached 2^64-1 and stayed there");
    }
    let names = tally.totals().flat_map(Table::entries).map(|(name, _)| name);
    if let Some(advice) = case_advice(names, |name| tally.total_of(name).is_some()) {
        tracing::warn!("{advice}");
    }
    if let Some(absent) = tally.counts.absent_direction(&Counts::default()) {
        tracing::warn!("{absent}");
    }
    let mut count =
        format!("{}, {}", counted(tally.counts.counted, "record"), counted(tally.subscribers(), "subscriber"));
    for (reason, skipped) in &tally.counts.skipped {
        count += &format!(", {skipped} skipped ({reason})");
    }
    if tally.counts.default_sampled > 0 {
        count += &format!(", {} without a sampling rate (see default_sampling)", tally.counts.default_sampled);
    }
    if tally.counts.ambiguous_reports > 0 {
        count += &format!(", {} given the lower bill", counted(tally.counts.ambiguous_reports, "ambiguous report"));
    }
    if let left_out @ 1.. = tally.counts.left_out_bytes {
        count += &format!(", {left_out} bytes left out that sessions had used before (radius.from_zero counts them)");
    }
    match (tally.rejects.count, kept) {
        (0, _) => {}
        (rejected, Some(path)) => count += &format!(", {rejected} rejected and kept in {}", path.display()),
        (rejected, None) => count += &format!(", {rejected} rejected (--rejects FILE keeps them)"),
    }
    if written {
        tracing::info!("{count}");
    }
    tally.rejects.count == 0 && saturated.is_empty()
}
