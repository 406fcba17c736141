//! `flowtally generate`: paces the generator, and sends its records to a topic or to standard output.

use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::send::{Batch, Topic};
use super::{WrongCall, args};
use crate::config::parse;
use crate::record::{Layout, Millis};
use crate::service::now;
use crate::traffic::{self, Generator, Traffic};

/// Write seeded, realistic traffic to standard output or, with -t, -b or -c, to a topic
#[derive(clap::Args)]
#[command(after_help = "Examples:
  flowtally generate -b localhost:9092 -t traffic --rate 5000
  flowtally generate --layout access-log --records 1000000 --start 2026-03-01 --span 1d > access.log")]
pub struct Args {
    /// Stop after this many records [default: never]
    #[arg(short = 'n', long, value_name = "N", visible_alias = "count")]
    records: Option<u64>,
    /// Records a second, or 0 for flat out [default: 1000, or flat out with --records]
    #[arg(long, value_name = "N")]
    rate: Option<u32>,
    /// Spread the records' times evenly over this long, instead of dating them now
    #[arg(long, value_name = "DURATION", requires = "records", value_parser = parse::duration)]
    span: Option<Millis>,
    /// When the span starts; with it, the same seed gives the same bytes [default: so that it ends now]
    #[arg(long, value_name = "TIME", requires = "span")]
    start: Option<String>,
    /// Date each record up to this long before its turn
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse::duration)]
    disorder: Millis,
    /// For a topic that has to be created [default: the broker's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    #[command(flatten)]
    cluster: args::Cluster,
    #[command(flatten)]
    traffic: Traffic,
}

/// The most records made between two looks at the clock.
const BATCH: u64 = 500;

pub fn run(mut args: Args) -> Result<ExitCode> {
    // Taken out first: a feed's layout asks for settings that only reading needs.
    let layout =
        args.cluster.reading.layout.take().map(|name| name.parse::<Layout>()).transpose().map_err(WrongCall)?;
    let config = args.cluster.load()?;
    if layout.is_none() && config.input.mapping.spec().columns.is_some() {
        return Err(WrongCall("generate writes the named layouts, not any columns; give --layout".into()).into());
    }
    let layout = layout.or(config.input.mapping.spec().layout).unwrap_or_default();
    if layout.is_a_table() {
        let why = format!("generate cannot write {layout}: for flows give --layout goflow2, and for RADIUS freeradius");
        return Err(WrongCall(why).into());
    }
    let most = traffic::max_subscribers(layout);
    if args.traffic.subscribers > most {
        return Err(WrongCall(format!("flows have addresses for {most} subscribers; lower --subscribers")).into());
    }
    let start = args.start.map(|start| parse::time(&start, &config.input.zone)).transpose().map_err(WrongCall)?;
    let records = args.records.unwrap_or(u64::MAX);
    let disorder = args.disorder.min(args.span.map_or(Millis::MAX, |span| span / 2));
    // The first turn comes late enough for every record to be dated within the span.
    let turns =
        args.span.map(|span| (start.unwrap_or(now() - span) + disorder, (span - disorder) as f64 / records as f64));
    let rate = args.rate.or(args.records.is_none().then_some(1000)).filter(|&rate| rate > 0).map(f64::from);

    let to_kafka =
        !args.cluster.topics.is_empty() || args.cluster.brokers.is_some() || args.cluster.reading.config.is_some();
    let mut topic = to_kafka.then(|| Topic::open(&config, args.partitions)).transpose()?;
    let progress = match (&topic, args.records) {
        (Some(_), Some(records)) => ProgressBar::new(records),
        _ => ProgressBar::hidden(),
    };
    let mut generator = Generator::new(Traffic { disorder, ..args.traffic }, layout);
    let (started, mut made, mut batch) = (Instant::now(), 0, Batch::default());
    while made < records {
        let due = rate.map_or(records, |rate| (started.elapsed().as_secs_f64() * rate) as u64 + 1);
        let until = due.min(records).min(made + BATCH);
        let now = now();
        for index in made..until {
            let turn = turns.map_or(now, |(first, step)| first + (index as f64 * step) as Millis);
            batch.push(None, |out| generator.write(turn, out));
        }
        match &mut topic {
            Some(topic) => topic.send(&batch.messages())?,
            None => std::io::stdout().write_all(batch.text()).context("cannot write the records")?,
        }
        batch.clear();
        progress.inc(until - made);
        made = until;
        if made == due && made < records {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
    progress.finish_and_clear();
    topic.map_or(Ok(()), Topic::finish)?;
    Ok(ExitCode::SUCCESS)
}
