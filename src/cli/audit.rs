//! `flowtally audit`: checks the published rows and the checkpoint against the input.

use std::io::Write;
use std::process::ExitCode;

use super::Verdict;
use super::args::Cluster;
use crate::kafka::{self, Admin};
use crate::proof::{audit, persist};

/// Recompute from the input, and compare with the published rows and the checkpoint
#[derive(clap::Args)]
#[command(after_help = "Exits 1 on a difference. It writes nothing, and works beside a running service.

Example:
  flowtally audit -c flowtally.toml")]
pub struct Args {
    #[command(flatten)]
    cluster: Cluster,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.cluster.load()?;
    let admin = Admin::connect(kafka::Cluster::new(&config))?;
    let findings = persist(|| audit(&admin, &config))?;
    Verdict.write_all(findings.to_string().as_bytes())?;
    Ok(if findings.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
