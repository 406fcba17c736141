//! The command line: one module a command, each with its `Args` and a `run`.

pub mod args;
mod audit;
mod check;
mod completions;
mod demo;
mod explain;
mod generate;
mod log;
mod man;
mod run;
mod send;
mod state;
mod sum;
mod totals;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Exact per-subscriber traffic sums, top lists and alerts from Kafka.
#[derive(Parser)]
#[command(name = "flowtally", version, max_term_width = 120)]
#[command(after_help = "Examples:
  flowtally demo
  flowtally sum access.log --top 10
  flowtally run -b localhost:9092 -t traffic")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one for the whole process")]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    Sum(sum::Args),
    Send(send::Args),
    Generate(generate::Args),
    Totals(totals::Args),
    Check(check::Args),
    Audit(audit::Args),
    Explain(explain::Args),
    State(state::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// A mistake in the call, rather than a failure of the work. It ends the program with exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub String);

/// Standard output, for a command whose exit code is its verdict: it goes on when the reader has seen enough.
struct Verdict;

impl Write for Verdict {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        match io::stdout().write_all(text) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error),
            _ => Ok(text.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// The commands and their flags.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs the command that the process's arguments name.
pub fn run() -> anyhow::Result<ExitCode> {
    let cli = Cli::parse();
    log::init();
    match cli.command {
        Command::Demo(args) => demo::run(args),
        Command::Run(args) => run::run(args),
        Command::Sum(args) => sum::run(args),
        Command::Send(args) => send::run(args),
        Command::Generate(args) => generate::run(args),
        Command::Totals(args) => totals::run(args),
        Command::Check(args) => check::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Explain(args) => explain::run(args),
        Command::State(args) => state::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Man(args) => man::run(args),
    }
}
