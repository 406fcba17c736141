//! `flowtally send`: puts the lines of files on a topic.

mod bookmark;
mod delivery;
mod topic;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use self::bookmark::Bookmark;
use self::delivery::Delivery;
pub use self::topic::{Batch, Topic};
use super::sum::ask_again;
use super::{WrongCall, args};
use crate::files::{self, Buffer, Input, Messages, Purpose, Rejects, Sniffer, Source};
use crate::record::Mapping;
use crate::service::Stop;

/// Put the lines of files on a topic, one message each; rows below a header go as json records
#[derive(clap::Args)]
#[command(after_help = "Examples:
  flowtally send -b localhost:9092 -t traffic access.log.gz
  tail -f access.log | flowtally send -t traffic")]
pub struct Args {
    /// Text, gzip or zstd files, or folders of them [default: -, standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// For a topic that has to be created [default: the broker's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// Go on where a send of the same input was interrupted; it printed the bookmark
    #[arg(long, value_name = "BOOKMARK")]
    resume: Option<Bookmark>,
    /// Take rows that are labelled Total, Sum or the like as records
    #[arg(long)]
    no_totals: bool,
    #[command(flatten)]
    cluster: args::Cluster,
}

/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(100);

pub fn run(args: Args) -> Result<ExitCode> {
    let config = args.cluster.load()?;
    let inputs = Input::list(&args.files).map_err(|error| WrongCall(error.to_string()))?;
    // Without the subscriber table, which the reader of the topic applies.
    let mapping = Mapping::new(config.input.mapping.spec())?;
    let sniffer = Sniffer::new(&mapping, Purpose::Sending, !args.no_totals);
    // What is sent cannot be taken back: find faults in the files first.
    files::verify(&inputs, &sniffer, &mapping).map_err(ask_again)?;

    let mut delivery = Delivery::new(Topic::open(&config, args.partitions)?, args.resume.unwrap_or_default())?;
    let bookmark = delivery.bookmark();
    let stop = Stop::on_signals_with(move || bookmark.lock().expect("no thread panics").tell())?;
    let reader = Arc::new(Reader { inputs, sniffer, mapping, rejects: Mutex::default(), stop: stop.clone() });
    let (batches, received) = bounded(1);
    // On a thread of its own, because it may wait on a pipe for ever.
    let theirs = reader.clone();
    std::thread::spawn(move || theirs.read(&batches).map_err(|error| batches.send(Err(error)).is_ok()));

    let sent = deliver(&received, &mut delivery, &stop);
    let rejects = reader.rejects.lock().expect("no thread panics");
    rejects.show(&reader.inputs);
    if rejects.count > 0 {
        tracing::warn!("{} rejected and not sent", rejects.count);
    }
    delivery.finish(sent).map_err(ask_again)?;
    Ok(if rejects.count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn deliver(batches: &Receiver<Result<Batch>>, delivery: &mut Delivery, stop: &Stop) -> Result<()> {
    loop {
        let next = batches.recv_timeout(TICK);
        if stop.is_requested() {
            bail!("interrupted");
        }
        match next {
            Ok(batch) => delivery.send(&batch?)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return delivery.end_of_input(),
        }
        delivery.move_bookmark();
    }
}

struct Reader {
    inputs: Vec<Input>,
    sniffer: Sniffer,
    mapping: Mapping,
    rejects: Mutex<Rejects>,
    stop: Stop,
}

impl Reader {
    fn read(&self, batches: &Sender<Result<Batch>>) -> Result<()> {
        let (progress, mut buffer) = (files::progress(&self.inputs), Buffer::default());
        for (index, input) in self.inputs.iter().enumerate() {
            let source = Source::open(input, &self.sniffer, None, true, &progress)?;
            let mut messages = Messages::new(&source, &self.mapping)?;
            if let Some(choice) = &source.reading.choice {
                let json = if messages.are_rewritten() { "; its rows go as json records" } else { "" };
                progress.suspend(|| tracing::info!("reading {input} {choice}{json}"));
            }
            while let Some(piece) = source.next(&mut buffer)? {
                // Ctrl-C also ends the pipe's writer, perhaps in mid-line, and that may be noticed first.
                if input.size.is_none() && !piece.text.ends_with(b"\n") && self.stop.wait(TICK) {
                    return Ok(());
                }
                let (mut batch, mut rejects) = (Batch::default(), self.rejects.lock().expect("no thread panics"));
                messages.of_piece(piece, index, &mut rejects, |key, value| batch.push(key, |out| out.extend(value)))?;
                drop(rejects);
                if batches.send(Ok(batch)).is_err() {
                    return Ok(());
                }
            }
            if input.size.is_none() {
                self.stop.wait(TICK);
            }
        }
        Ok(())
    }
}
