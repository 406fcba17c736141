//! `flowtally run`: the service.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use tracing::info;

use super::WrongCall;
use super::args::Serving;
use crate::config::Config;
use crate::http;
use crate::service::{self, Board, Options, Stop};

/// Sum records from Kafka, and publish windows, top lists and alerts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  flowtally run -b localhost:9092 -t traffic
  flowtally run -c flowtally.toml --until-end --close-windows")]
pub struct Args {
    #[command(flatten)]
    serving: Serving,
    /// Read to the end offsets seen at the start, commit and exit
    #[arg(long)]
    until_end: bool,
    /// Before exiting, publish every open window; later records for them become corrections
    #[arg(long, requires = "until_end")]
    close_windows: bool,
    /// Go on, once, past expired offsets or a re-created topic, from the oldest record
    #[arg(long, value_name = "TOPIC")]
    accept_gap: Vec<String>,
    /// Go on, once, with this empty output topic, after the old one was deleted or `[output] topic` has changed
    #[arg(long, value_name = "TOPIC")]
    new_output: Option<String>,
    /// Threads that read and parse [default: one for every two cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { serving, until_end, close_windows, accept_gap, new_output, threads } = args;
    let config = if until_end { serving.load()? } else { serving.load_without_table()? };
    if let Some(topic) = accept_gap.iter().find(|topic| !config.input.topics.contains(topic)) {
        let inputs = &config.input.topics;
        return Err(WrongCall(format!("`--accept-gap {topic}` names no input topic; those are {inputs:?}")).into());
    }
    if let Some(topic) = new_output.as_ref().filter(|topic| **topic != config.output.topic) {
        let output = &config.output.topic;
        return Err(WrongCall(format!("`--new-output {topic}` must name the config's output topic, {output:?}")).into());
    }
    rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build_global()?;
    let (board, stop, started) = (Board::default(), Stop::on_signals()?, Instant::now());
    let server = match http::serve(&config, board.clone()) {
        // A run that ends by itself may be one of several on a machine, and nobody asked it for this port.
        Err(_) if until_end && config.http.listen == Config::default().http.listen => None,
        server => Some(server?),
    };
    server.iter().for_each(|server| info!("the live page and /metrics are at http://{}/", server.address()));
    let options = Options {
        until_end,
        close_windows,
        accept_gaps: accept_gap,
        new_output: new_output.is_some(),
        threads,
        embedded: false,
    };
    let done = Stop::default();
    std::thread::scope(|scope| {
        if until_end {
            scope.spawn(|| show_progress(&board, &done));
        }
        let result = service::run(&config, options, &board, &stop);
        done.request();
        result
    })?;
    let counts = &board.status().committed;
    let (read, counted, rejected, skipped) = (counts.read(), counts.counted, counts.rejected(), counts.skipped());
    let seconds = started.elapsed().as_secs_f64();
    info!("read {read} records in {seconds:.1} s: {counted} counted, {rejected} rejected, {skipped} skipped");
    if rejected > 0 {
        info!("the rejected records are on topic {:?}, each with its reason", config.output.rejects);
    }
    Ok(ExitCode::SUCCESS)
}

/// Shows nothing unless standard error is a terminal.
fn show_progress(board: &Board, done: &Stop) {
    let style =
        ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}  {eta} left").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    while !done.wait(Duration::from_millis(200)) {
        let status = board.status();
        let lag: u64 = status.lag.values().sum();
        if lag > 0 {
            bar.set_length(bar.length().unwrap_or(0).max(lag));
            bar.set_message(format!("{} records", HumanCount(status.committed.read())));
            bar.set_position(bar.length().unwrap_or(0) - lag);
        }
    }
    bar.finish_and_clear();
}
