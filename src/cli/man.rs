//! `flowtally man`: the help texts as manual pages.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

/// Write the manual pages, one for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  flowtally man ~/.local/share/man/man1")]
pub struct Args {
    /// The folder to write them to
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> anyhow::Result<ExitCode> {
    let written = std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(super::command(), &folder));
    written.with_context(|| format!("cannot write manual pages to {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
