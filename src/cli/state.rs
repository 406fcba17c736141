//! `flowtally state export` and `flowtally state import`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use tracing::info;

use super::WrongCall;
use super::args::Cluster;
use crate::checkpoint::Archive;
use crate::config::parse;
use crate::engine::timestamp;
use crate::kafka::{self, Admin};
use crate::proof::backup;

/// Back up the checkpoint, move it to another cluster, or change its number of shares
#[derive(clap::Args)]
#[command(after_help = "Example:
  flowtally state export state.bin -c old.toml
  flowtally state import state.bin -c new.toml")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the state of a stopped, drained service to a file
    #[command(after_help = "Example:
  flowtally run -c flowtally.toml --until-end
  flowtally state export state.bin -c flowtally.toml")]
    Export {
        /// Replaced only once the new file is whole; only its owner can read it
        file: PathBuf,
        #[command(flatten)]
        cluster: Cluster,
    },
    /// Make an export the checkpoint of a new name, with an empty output topic
    #[command(after_help = "Examples:
  flowtally state import state.bin -c new.toml
  flowtally state import state.bin -c other-cluster.toml --start earliest")]
    Import {
        /// What `state export` wrote
        file: PathBuf,
        /// Where uncounted records begin in topics other than the export's own: earliest, latest or a time
        #[arg(long, value_name = "WHERE")]
        start: Option<String>,
        #[command(flatten)]
        cluster: Cluster,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Action::Export { file, cluster } => export(&file, &cluster),
        Action::Import { file, start, cluster } => import(&file, start.as_deref(), &cluster),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn export(path: &Path, cluster: &Cluster) -> anyhow::Result<()> {
    let config = cluster.load()?;
    // A rename would put a plain file in the place of a device or a pipe.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(WrongCall(format!("{} is not a plain file; name one to write", path.display())).into());
    }
    let failed = || format!("cannot write {}", path.display());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder).with_context(failed)?;

    let archive = backup::export(&Admin::connect(kafka::Cluster::new(&config))?, &config)?;
    let write = || {
        archive.write(&mut file)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(failed)?;
    info!(
        "exported {} subscribers of {:?} to {}",
        archive.stored.buckets.size().subscribers,
        config.name,
        path.display()
    );
    Ok(())
}

fn import(path: &Path, start: Option<&str>, cluster: &Cluster) -> anyhow::Result<()> {
    let config = cluster.load()?;
    let start = start.map(|text| parse::start(text, &config.input.zone)).transpose().map_err(WrongCall)?;
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let Archive { origin, stored } =
        Archive::read(&bytes).with_context(|| format!("cannot import {}", path.display()))?;
    drop(bytes);
    let subscribers = stored.buckets.size().subscribers;
    backup::import(&Admin::connect(kafka::Cluster::new(&config))?, &config, stored, start)?;
    info!(
        "imported {subscribers} subscribers, exported from {:?} at {:.0}, as {:?} with shares = {}; `flowtally run` goes \
         on from there",
        origin.name,
        timestamp(origin.written),
        config.name,
        config.shares
    );
    Ok(())
}
