//! `flowtally completions`: tab completion for shells.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  flowtally completions bash > ~/.local/share/bash-completion/completions/flowtally")]
pub struct Args {
    /// The shell to write it for
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // `generate` panics where a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "flowtally", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
