//! `flowtally completions`: tab completion for shells.

use std::io::Write;
use std::process::ExitCode;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  flowtally completions bash > ~/.flowtally.bash && echo '. ~/.flowtally.bash' >> ~/.bashrc"
)]
pub struct Args {
    /// The shell to write it for
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // `generate` panics where a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::command(), "flowtally", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
