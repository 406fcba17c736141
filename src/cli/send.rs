//! `flowtally send`: puts the lines of files on a topic.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::sum::ask_again;
use super::{WrongCall, args};
use crate::config::Config;
use crate::files::{self, Buffer, Input, Rejects, Sniffer, Source};
use crate::kafka::{Admin, Cluster, Outbox};
use crate::record::Mapping;
use crate::report::counted;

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
    #[command(flatten)]
    cluster: args::Cluster,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let config = args.cluster.load()?;
    let inputs = Input::list(&args.files).map_err(|error| WrongCall(error.to_string()))?;
    // Without the subscriber table, which the reader of the topic applies.
    let mapping = Mapping::new(config.input.mapping.spec())?;
    let sniffer = Sniffer::for_sending(&mapping);
    // What is sent cannot be taken back, and a second try would send it twice: find faults in the files first.
    files::verify(&inputs, &sniffer, &mapping).map_err(ask_again)?;

    let mut topic = Topic::open(&config, args.partitions)?;
    let mut rejects = Rejects::default();
    let sent = send(&inputs, &sniffer, &mapping, &mut topic, &mut rejects);
    rejects.show(&inputs);
    let delivered = topic.finish();
    sent.map_err(ask_again).and(delivered)?;
    if rejects.count > 0 {
        tracing::warn!("{} rejected and not sent", rejects.count);
    }
    Ok(if rejects.count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn send(
    inputs: &[Input],
    sniffer: &Sniffer,
    mapping: &Mapping,
    topic: &mut Topic,
    rejects: &mut Rejects,
) -> Result<()> {
    let progress = files::progress(inputs);
    let (mut buffer, mut batch) = (Buffer::default(), Batch::default());
    for (index, input) in inputs.iter().enumerate() {
        let source = Source::open(input, sniffer, None, true, &progress)?;
        let mut messages = files::Messages::new(&source, mapping)?;
        if let Some(choice) = &source.reading.choice {
            let json = if source.reading.by_header { "; its rows go as json records" } else { "" };
            progress.suspend(|| tracing::info!("reading {input} {choice}{json}"));
        }
        while let Some((number, text)) = source.next(&mut buffer)? {
            messages.of_block(text, (index, number), rejects, |message| batch.push(|out| out.extend(message)))?;
            topic.send(&batch)?;
            batch.clear();
        }
    }
    Ok(())
}

/// Messages, each with a line feed after it.
#[derive(Default)]
pub struct Batch {
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Batch {
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.text);
        self.ends.push(self.text.len());
        self.text.push(b'\n');
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }
}

/// The input topic, for writing. Batches take turns at its partitions.
pub struct Topic {
    name: String,
    outbox: Outbox,
    partitions: usize,
    turn: usize,
    sent: usize,
}

impl Topic {
    /// Creates it if need be.
    pub fn open(config: &Config, partitions: Option<i32>) -> Result<Self> {
        let [name] = &*config.input.topics else {
            return Err(WrongCall("there are several input topics; name the one to write to with -t".into()).into());
        };
        let admin = Admin::connect(Cluster::new(config))?;
        let found = match admin.describe(&[name])?.pop().flatten() {
            Some(found) => found,
            None => admin.create(name, partitions, &[]).inspect(|_| tracing::info!("created topic {name:?}"))?,
        };
        let (outbox, partitions) = (Outbox::new(&admin.cluster, name)?, found.partition_count.max(1));
        Ok(Self { name: name.clone(), outbox, partitions, turn: fastrand::usize(..partitions), sent: 0 })
    }

    pub fn send(&mut self, batch: &Batch) -> Result<()> {
        if !batch.ends.is_empty() {
            let mut start = 0;
            let messages =
                batch.ends.iter().map(|&end| (None, &batch.text[std::mem::replace(&mut start, end + 1)..end]));
            self.turn = (self.turn + 1) % self.partitions;
            self.outbox.send(&self.name, Some(self.turn as i32), messages)?;
            self.sent += batch.ends.len();
        }
        Ok(())
    }

    /// Waits for the broker to confirm every message, and says how many there were.
    pub fn finish(self) -> Result<()> {
        self.outbox.flush()?;
        tracing::info!("sent {} to topic {:?}", counted(self.sent as u64, "record"), self.name);
        Ok(())
    }
}
