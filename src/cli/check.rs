//! `flowtally check`: finds what would stop `run`, before it has written anything.

use std::io::Write;
use std::process::ExitCode;

use super::Verdict;
use super::args::Serving;
use crate::check;

/// Check the config, the broker, rights and topics, and show how records would be read; writes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  flowtally check -b localhost:9092 -t traffic
  flowtally check -c flowtally.toml --requirements > for-the-kafka-team.sh")]
pub struct Args {
    #[command(flatten)]
    serving: Serving,
    /// Check the config alone
    #[arg(long)]
    offline: bool,
    /// List the topics, settings and ACLs to ask a Kafka team for
    #[arg(long)]
    requirements: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let out = &mut Verdict;
    if args.requirements {
        // They are asked for before there is a password or a certificate.
        out.write_all(check::requirements(&args.serving.cluster.load_without_secrets()?).as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let failed = check::run(&args.serving.load()?, args.offline, out)?;
    anyhow::ensure!(failed.is_empty(), "the check of {} failed", failed.join(" and "));
    Ok(ExitCode::SUCCESS)
}
