//! `flowtally totals`: committed sums, from the checkpoint.

use std::collections::BTreeSet;
use std::process::ExitCode;

use tracing::warn;

use super::WrongCall;
use super::args::Cluster;
use crate::config::parse;
use crate::engine::{Span, Sums, Table};
use crate::kafka::{self, Admin};
use crate::proof::{Caveats, Scope, Snapshot, persist, window};
use crate::record::{Subscriber, pool};
use crate::report::{Options, Section};
use crate::service::now;

/// Print committed sums from the checkpoint, whether or not the service runs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  flowtally totals -b localhost:9092 --top 10
  flowtally totals -c flowtally.toml 13700000001
  flowtally totals -c flowtally.toml --window month --at 2026-03-15 --format csv")]
pub struct Args {
    /// Print only these subscribers
    #[arg(value_name = "SUBSCRIBER")]
    subscribers: Vec<String>,
    /// Print the open windows of this name, not the running sums
    #[arg(long, value_name = "NAME")]
    window: Option<String>,
    /// Print the one window that holds this time, open or closed, with its corrections
    #[arg(long, value_name = "TIME", requires = "window")]
    at: Option<String>,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    output: Options,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.cluster.load()?;
    let measures = Options::usual_measures(config.input.mapping.has_packets());
    let mut report = args.output.report(args.window.is_some(), measures).map_err(WrongCall)?;
    report.zone = config.input.zone.clone();
    let at = args.at.map(|at| parse::time(&at, &report.zone).map_err(|why| WrongCall(format!("--at: {why}"))));
    let at = at.transpose()?;
    let wanted: BTreeSet<_> = args.subscribers.iter().map(|text| config.input.mapping.subscriber(text)).collect();

    let admin = Admin::connect(kafka::Cluster::new(&config))?;
    let subscribers: Vec<_> = wanted.iter().cloned().collect();
    let (running, windows, caveats): (Vec<Table>, Vec<(Span, Sums)>, _) = persist(|| {
        let snapshot = Snapshot::read(
            &admin,
            &config,
            Scope { subscribers: &subscribers, with_rows: at.is_some(), with_offsets: true },
        )?;
        let caveats = Caveats::new(&snapshot);
        let Some(name) = &args.window else { return Ok((snapshot.into_totals(), Vec::new(), caveats)) };
        let names = window::names(&snapshot);
        if !names.contains(name.as_str()) {
            let names = Vec::from_iter(names);
            return Err(WrongCall(format!("the checkpoint has no window {name:?}; it has {names:?}")).into());
        }
        let windows = match at {
            Some(time) => vec![window::at(&admin, &snapshot, name, time)?],
            None => window::open(&snapshot, name),
        };
        Ok((Vec::new(), windows, caveats))
    })?;

    let is_wanted = |row: &&(Subscriber, _)| wanted.is_empty() || wanted.contains(&row.0);
    let sections: Vec<_> = if args.window.is_some() {
        windows
            .iter()
            .map(|(span, sums)| Section { span: *span, rows: sums.iter().filter(is_wanted).collect() })
            .collect()
    } else {
        vec![Section {
            span: Span::ALL_TIME,
            rows: running.iter().flat_map(Table::entries).filter(is_wanted).collect(),
        }]
    };
    if !wanted.is_empty() {
        let found: BTreeSet<_> = sections.iter().flat_map(|section| &section.rows).map(|row| &row.0).collect();
        if found.len() < wanted.len() {
            warn!("no records for {} of the {} subscribers asked for", wanted.len() - found.len(), wanted.len());
            let is_gone = |who: &Subscriber| !found.contains(who) && config.input.mapping.is_unclaimed(who, now());
            if wanted.iter().any(is_gone) {
                warn!("what a prefix that never sent has received may be under {}; `explain` lists it", pool());
            }
        }
    }
    let spans: Vec<_> = sections.iter().map(|section| section.span).collect();
    caveats.sentences(&admin, &config, &spans).iter().for_each(|sentence| warn!("{sentence}"));
    report.write(sections, &mut std::io::stdout())?;
    Ok(ExitCode::SUCCESS)
}
