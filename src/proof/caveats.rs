//! What a reader of sums should know beside them: each reason for which they may be too low, or someone else's.

use std::time::Duration;

use indicatif::HumanCount;

use super::Snapshot;
use crate::config::Config;
use crate::engine::{Flaw, Flaws, Offsets, Span};
use crate::kafka::{Admin, Description, Error, Mark};
use crate::report::counted;

/// An ordinary producer's transaction is given this long to end.
const PATIENCE: Duration = Duration::from_secs(5);

/// A running service is always a little behind.
const USUAL_LAG: u64 = 10_000;

/// Taken before the snapshot gives up its sums. It must have all shares' offsets.
pub struct Caveats {
    flaws: Flaws,
    /// How far the input has been counted.
    positions: Offsets,
    /// Of the fullest share, in the buckets that were read.
    entries: u64,
}

impl Caveats {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut flaws = Flaws::default();
        snapshot.shares.iter().for_each(|share| flaws.add(&share.state.flaws));
        Self {
            flaws,
            positions: snapshot.positions().map(|(partition, position)| (partition.clone(), position.next)).collect(),
            entries: snapshot.shares.iter().map(|share| share.buckets.size().entries()).max().unwrap_or(0),
        }
    }

    /// One sentence for each that bears on the sums of these stretches of time.
    pub fn sentences(&self, admin: &Admin, config: &Config, spans: &[Span]) -> Vec<String> {
        let mut sentences = self.of_records(config, spans);
        match self.of_input(admin, config) {
            Ok(sentence) => sentences.extend(sentence),
            Err(error) => sentences.push(format!("cannot tell whether the input has all been counted: {error}")),
        }
        sentences.extend(config.rules.limits.warning(self.entries));
        sentences
    }

    fn of_records(&self, config: &Config, spans: &[Span]) -> Vec<String> {
        let within = |flaw| self.flaws.within(flaw, spans);
        let mut sentences = Vec::new();
        if let rejected @ 1.. = within(Flaw::Rejected).max(within(Flaw::RejectedAmong)) {
            sentences.push(format!(
                "these sums may be too low: they lack up to {} rejected around their time. Topic {:?} has each, with \
                 the reason",
                counted(rejected, "record"),
                config.output.rejects
            ));
        }
        if let redated @ 1.. = within(Flaw::Redated) {
            sentences.push(format!(
                "these sums hold up to {} dated over an hour ahead, and booked at the Kafka timestamp instead",
                counted(redated, "record")
            ));
        }
        if let stale @ 1.. = within(Flaw::StaleTable) {
            sentences.push(format!(
                "these sums hold up to {} counted with a stale subscriber table, while its file was missing, bad or \
                 cut: some may belong to other subscribers",
                counted(stale, "record")
            ));
        }
        if let ambiguous @ 1.. = within(Flaw::AmbiguousReports) {
            let reports = counted(ambiguous, "ambiguous RADIUS report");
            sentences.push(format!("these sums may be too low: up to {reports} of their time got the lower bill"));
        }
        if let bytes @ 1.. = within(Flaw::LeftOutBytes) {
            sentences.push(format!(
                "these sums leave out up to {} bytes that RADIUS sessions had used before their first report here; \
                 see `radius.from_zero`",
                HumanCount(bytes)
            ));
        }
        sentences
    }

    fn of_input(&self, admin: &Admin, config: &Config) -> Result<Option<String>, Error> {
        let inputs = admin.describe(&config.input.topics)?;
        let partitions = inputs.iter().flatten().flat_map(Description::partitions);
        let partitions: Vec<_> = partitions.filter(|partition| self.positions.contains_key(partition)).collect();
        let ends = admin.offsets(&partitions, Mark::Written)?;
        let open = admin.lasting_transactions(&ends, PATIENCE, |_, pause| {
            std::thread::sleep(pause);
            false
        })?;
        let lag: u64 = ends.iter().map(|(partition, end)| (end - self.positions[partition]).max(0) as u64).sum();
        Ok(if !open.is_empty() {
            Some(format!("these sums may be too low, because {open}"))
        } else if lag > USUAL_LAG {
            Some(format!("these sums may be too low: {} of the input are not yet counted", counted(lag, "message")))
        } else {
            None
        })
    }
}
