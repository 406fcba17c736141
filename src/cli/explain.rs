//! `flowtally explain`: the input records behind a total.

use std::io::{BufWriter, IsTerminal, Write};
use std::process::ExitCode;

use serde_json::Value;

use super::args::Cluster;
use super::{Verdict, WrongCall};
use crate::config::parse;
use crate::engine::{Span, timestamp};
use crate::kafka::{self, Admin};
use crate::proof::{Evidence, explain, persist};
use crate::report::{Format, Options};

/// List the input records behind a subscriber's total, with topic, partition and offset
#[derive(clap::Args)]
#[command(after_help = "Example:
  flowtally explain 13700000001 -c flowtally.toml --from 2026-03-01 --to 2026-04-01")]
pub struct Args {
    /// As `totals` prints it
    subscriber: String,
    /// Only records dated at or after this time
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Only records dated before this time
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// [default: table on a terminal, else tsv]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    cluster: Cluster,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.cluster.load()?;
    let time = |flag, text: &Option<String>, default| {
        let time = text.as_ref().map_or(Ok(default), |text| parse::time(text, &config.input.zone));
        time.map_err(|why| WrongCall(format!("{flag}: {why}")))
    };
    let span = Span { start: time("--from", &args.from, i64::MIN)?, end: time("--to", &args.to, i64::MAX)? };
    if span.start >= span.end {
        let (from, to) = (timestamp(span.start), timestamp(span.end));
        return Err(WrongCall(format!("--from {from} is not before --to {to}, which is exclusive")).into());
    }
    let admin = Admin::connect(kafka::Cluster::new(&config))?;
    let subscriber = config.input.mapping.subscriber(&args.subscriber);
    let explanation = persist(|| explain(&admin, &config, &subscriber, span))?;

    let measures = Options::usual_measures(config.input.mapping.has_packets());
    let names = ["time", "topic", "partition", "offset"].into_iter().chain(measures.iter().map(|it| it.name()));
    let cells = |Evidence { time, partition, offset, usage }: &Evidence| {
        let place =
            [timestamp(*time).to_string().into(), (*partition.topic).into(), partition.number.into(), (*offset).into()];
        place.into_iter().chain(measures.iter().map(|measure| measure.of(usage).into())).collect()
    };
    let format = args.format.unwrap_or(if std::io::stdout().is_terminal() { Format::Table } else { Format::Tsv });
    write(format, &names.collect::<Vec<_>>(), explanation.records.iter().map(cells))?;
    Ok(if explanation.conclude() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Cells are numbers, times and topic names, none of which needs quoting. A table shows exact bytes.
fn write(format: Format, names: &[&str], rows: impl Iterator<Item = Vec<Value>> + Clone) -> std::io::Result<()> {
    let plain = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string(), Into::into);
    let mut widths: Vec<_> = names.iter().map(|name| name.len()).collect();
    for row in rows.clone().take_while(|_| format == Format::Table) {
        widths.iter_mut().zip(&row).for_each(|(width, cell)| *width = plain(cell).len().max(*width));
    }
    let header = matches!(format, Format::Table | Format::Csv).then(|| names.iter().map(|&name| name.into()).collect());
    let mut out = BufWriter::new(Verdict);
    for row in header.into_iter().chain(rows) {
        let cells = row.iter().zip(names).zip(&widths).enumerate().map(|(at, ((cell, name), width))| match format {
            Format::Json => format!("\"{name}\":{cell}"),
            Format::Table if at < 2 => format!("{:width$}", plain(cell)),
            Format::Table => format!("{:>width$}", plain(cell)),
            Format::Tsv | Format::Csv => plain(cell),
        });
        let cells: Vec<_> = cells.collect();
        match format {
            Format::Json => writeln!(out, "{{{}}}", cells.join(",")),
            Format::Table => writeln!(out, "{}", cells.join("  ")),
            Format::Tsv => writeln!(out, "{}", cells.join("\t")),
            Format::Csv => writeln!(out, "{}", cells.join(",")),
        }?;
    }
    out.flush()
}
