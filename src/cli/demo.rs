//! `flowtally demo`: the service, on librdkafka's embedded broker, fed by the generator.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::net::TcpListener;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::config::{Config, Flags, Purpose};
use crate::engine::view::View;
use crate::http;
use crate::kafka::Embedded;
use crate::record::Layout;
use crate::service::{self, Board, Options, Stop, now};
use crate::traffic::{self, Generator, Traffic};

/// Try it with no set-up: the real pipeline on an embedded broker, with generated traffic
#[derive(clap::Args)]
#[command(after_help = "Example:\n  flowtally demo")]
pub struct Args {
    /// Where to serve the page, the API and /metrics [default: 127.0.0.1:9712, or a free port if that is in use]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<String>,
}

const INPUT_PARTITIONS: i32 = 4;
const TICK: Duration = Duration::from_millis(20);
const RECORDS_A_TICK: i32 = 100;
const BAR_WIDTH: u64 = 30;

pub fn run(args: Args) -> Result<ExitCode> {
    let mut config = config(args.listen)?;
    let (input, output) = (&config.input.topics[0], &config.output);
    let topics = [(&**input, INPUT_PARTITIONS), (&output.topic, 1), (&output.rejects, 1), (&config.state_topic(), 1)];
    let broker = Embedded::start(&topics)?;
    config.kafka.brokers = broker.address();
    let (board, stop) = (Board::default(), Stop::on_signals()?);
    let server = http::serve(&config, board.clone())?;
    writeln!(io::stdout(), "The live page is at http://{}/ (Ctrl-C stops the demo)", server.address())?;

    // Whichever part ends first ends the others.
    let or_stop = |result: Result<()>| {
        stop.request();
        result
    };
    thread::scope(|scope| {
        let others =
            [scope.spawn(|| or_stop(feed(&broker, input, &stop))), scope.spawn(|| or_stop(show(&board, &stop)))];
        or_stop(service::run(&config, Options { embedded: true, ..Options::default() }, &board, &stop))?;
        others.into_iter().try_for_each(|part| part.join().expect("no part panics"))
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Of the user's variables only the HTTP ones count, so that the demo can never reach a real cluster.
fn config(listen: Option<String>) -> Result<Config> {
    // Half of what a heavy user downloads in one turn, at this time of day.
    let threshold = (12.0 * traffic::daily_curve(now() / 60_000)).round() * 50.0;
    let mut config = Config::from_toml(&format!(
        r#"name = "demo"
        checkpoint.every = "500ms"
        window = [{{ size = "1m" }}, {{ size = "10s" }}, {{ size = "1h" }}, {{ size = "day" }}]
        alert = [{{ name = "heavy", window = "1m", above = "{threshold} MB" }}]"#
    ))?;
    let may_move = listen.is_none();
    config.http = Config::load(&Flags { listen, ..Flags::default() }, Purpose::Serving)?.http;
    if may_move && TcpListener::bind(config.http.listen).is_err() {
        config.http.listen.set_port(0);
    }
    Ok(config)
}

/// It never makes up for lost time: the embedded broker keeps only 5 MiB a partition.
fn feed(broker: &Embedded, topic: &str, stop: &Stop) -> Result<()> {
    let (mut generator, mut line) = (Generator::new(Traffic::default(), Layout::Json), Vec::new());
    while !stop.wait(TICK) {
        for n in 0..RECORDS_A_TICK {
            line.clear();
            generator.write(now(), &mut line);
            broker.send(topic, n % INPUT_PARTITIONS, &line)?;
        }
    }
    Ok(())
}

/// Redraws the top list in place on a terminal, and elsewhere prints it every few seconds.
fn show(board: &Board, stop: &Stop) -> Result<()> {
    let screen = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
    screen.set_style(ProgressStyle::with_template("{msg}")?);
    let mut pause = Duration::ZERO;
    while !stop.wait(pause) {
        pause = Duration::from_millis(100);
        let Some(frame) = board.status().view.as_ref().and_then(frame) else { continue };
        if screen.is_hidden() {
            writeln!(io::stdout(), "{frame}")?;
            pause = Duration::from_secs(3);
        } else if frame != screen.message() {
            screen.set_message(frame);
        }
    }
    screen.abandon();
    Ok(())
}

fn frame(view: &View) -> Option<String> {
    let (window, heavy) = (view.windows.first()?, view.alerts.first()?);
    let (_, summary) = window.open.as_ref()?;
    let size = |bytes| ByteSize(bytes).display().si().to_string();
    let most = summary.top.first()?.1.total_bytes().max(1);
    let (records, subscribers) = (HumanCount(view.lifetime.counted), HumanCount(view.subscribers));
    let mut text = format!("\nTop subscribers this minute, after {records} records of {subscribers} subscribers\n\n");
    _ = writeln!(text, "{:>2}  {:<11}  {:>9}  █ down  ░ up", "#", "subscriber", "total");
    for ((subscriber, usage), rank) in summary.top.iter().take(window.window.top).zip(1..) {
        let cells = |bytes: u64| ((bytes * BAR_WIDTH + most / 2) / most) as usize;
        let (down, all) = (cells(usage.down_bytes), cells(usage.total_bytes()));
        let mut bar = "█".repeat(down) + &"░".repeat(all - down);
        if let Some(over) = heavy.over.iter().find(|over| over.subscriber == *subscriber) {
            bar = format!("{bar:<0$}  alert: over {1}", BAR_WIDTH as usize, size(over.threshold));
        }
        _ = writeln!(text, "{rank:>2}  {subscriber:<11}  {:>9}  {bar}", size(usage.total_bytes()));
    }
    Some(text)
}
