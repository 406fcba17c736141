//! Takes the state out of Kafka, and puts it back under a new name.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use tracing::info;

use super::{Scope, Snapshot};
use crate::checkpoint::{Archive, Origin, Restorer, Writer};
use crate::config::Config;
use crate::engine::{Offsets, Partition, Position, ShareId, Start, Stored};
use crate::kafka::{Admin, Description, Mark};
use crate::service::{Topics, now, restore_all, ties};

/// About how many bytes of buckets one transaction of an import holds.
const TRANSACTION: usize = 8 << 20;

pub fn export(admin: &Admin, config: &Config) -> anyhow::Result<Archive> {
    ensure_stopped(admin, config)?;
    let snapshot = Snapshot::read(admin, config, Scope::default())?;
    let logs: Vec<_> = snapshot.logs.iter().map(|(partition, _)| partition.clone()).collect();
    let ends = admin.offsets(&logs, Mark::End)?;
    ensure!(
        snapshot.logs.iter().all(|(partition, log)| ends[partition] == log.end),
        "an instance of {:?} has committed during the export. Stop every instance first",
        config.name
    );
    ensure!(
        !snapshot.has_unread_letters && snapshot.shares.iter().all(Stored::is_at_rest),
        "the service is stopped but not drained: a window is half published, or sums are still on their way. \
         Run `flowtally run --until-end` first"
    );
    let origin = Origin { name: config.name.clone(), shares: snapshot.shares.len() as u16, written: now() };
    Ok(Archive { origin, stored: Stored::join(snapshot.shares) })
}

fn ensure_stopped(admin: &Admin, config: &Config) -> anyhow::Result<()> {
    // An instance that has just ended may still be on its way out of the group.
    let started = Instant::now();
    while admin.has_members(&config.shares_group())? {
        ensure!(
            started.elapsed() < Duration::from_secs(2),
            "an instance of {:?} is running. Stop every instance first; one that was killed counts for some seconds more",
            config.name
        );
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

/// `start` is for input topics that the export has no offsets for. Every refusal comes before the first write.
pub fn import(admin: &Admin, config: &Config, mut whole: Stored, start: Option<Start>) -> anyhow::Result<()> {
    let inputs = admin.require(&config.input.topics)?;
    ensure_unused(admin, config, &inputs)?;
    place(admin, config, &mut whole, &inputs, start)?;
    let topics = Topics::prepare(admin, config)?;
    let mut transactions = topics.take_over(admin, config, 0)?;
    // Again, now that an earlier import that may still be running is fenced.
    let mut writers = unfinished_import(admin, config)?;

    let mut commit = |writers: &mut [Writer], parts: &[Stored], images: usize| {
        transactions.commit(admin, &Offsets::new(), |outbox| {
            for (writer, Stored { state, index, buckets }) in writers.iter_mut().zip(parts) {
                writer.hasten(images);
                let records = writer.records(&[], (state, index, buckets), topics.piece(), now());
                let log = config.state_partition(state.id.number);
                outbox.send(&log.topic, Some(log.number), records.iter().map(|record| (None, &record[..])))?;
            }
            Ok(())
        })
    };
    let ids = || (0..config.shares).map(|number| ShareId { number, count: config.shares });
    let unfinished = |id| {
        let mut part = Stored { buckets: whole.buckets.clone(), ..Stored::new(id) };
        part.state.is_importing = true;
        part
    };
    // The first and the last transaction go to all shares, so they refuse to run together and begin to count together.
    let parts: Vec<_> = ids().map(unfinished).collect();
    commit(&mut writers, &parts, 0)?;
    for (writer, part) in writers.chunks_mut(1).zip(parts.chunks(1)) {
        let cycle = writer[0].images_written() + part[0].state.id.buckets().count() as u64;
        while writer[0].images_written() < cycle {
            commit(writer, part, TRANSACTION)?;
        }
    }
    // The audit holds these against the output topic, which is new.
    whole.state.counts.alerts.clear();
    let output = admin.require(&[&config.output.topic])?.pop().map(|output| (output.topic, output.id));
    let mut parts: Vec<_> = ids().map(|id| whole.part(id)).collect();
    parts.iter_mut().for_each(|part| part.state.ties.output.clone_from(&output));
    Ok(commit(&mut writers, &parts, 0)?)
}

fn ensure_unused(admin: &Admin, config: &Config, inputs: &[Description]) -> anyhow::Result<()> {
    unfinished_import(admin, config)?;
    ensure_stopped(admin, config)?;
    let partitions: Vec<_> = inputs.iter().flat_map(Description::partitions).collect();
    ensure!(
        admin.committed(&partitions)?.is_empty(),
        "group {:?} has offsets for the input, so this name has been used. Import under a new `name`",
        config.name
    );
    let own = [(config.output.topic.clone(), "`[output] topic`"), (config.exchange_topic(), "`name`")];
    for (topic, setting) in &own[..if config.shares > 1 { 2 } else { 1 }] {
        ensure!(
            !ties::was_written(admin, topic)?,
            "topic {topic:?} is not empty, and an import must not repeat what is on it. Choose a new {setting}"
        );
    }
    Ok(())
}

/// A writer for each share, which goes on behind an import that broke off. Any other checkpoint is refused.
fn unfinished_import(admin: &Admin, config: &Config) -> anyhow::Result<Vec<Writer>> {
    let topic = admin.describe(&[config.state_topic()])?;
    let logs: Vec<Partition> = topic.iter().flatten().flat_map(Description::partitions).collect();
    let restored = restore_all(admin, &admin.settled(&logs)?, || Restorer::only(Some(Vec::new())), || Ok(()))?;
    ensure!(
        restored.iter().flatten().all(|restored| restored.stored.state.is_importing),
        "topic {:?} already holds a checkpoint, and an import replaces none. Import under a new `name`",
        config.state_topic()
    );
    let mut restored = restored.into_iter();
    let writer = |number| match restored.next().flatten() {
        Some(restored) => restored.writer,
        None => Writer::new(ShareId { number, count: config.shares }),
    };
    Ok((0..config.shares).map(writer).collect())
}

/// Keeps the offsets of the topics that are still the same ones, and fixes where reading begins in the others.
fn place(
    admin: &Admin,
    config: &Config,
    whole: &mut Stored,
    inputs: &[Description],
    start: Option<Start>,
) -> anyhow::Result<()> {
    for (topic, id) in whole.state.inputs.topic_ids.clone() {
        // One that has left the config may be out of this user's reach, and is not read.
        let found = match inputs.iter().find(|input| input.topic == topic) {
            Some(input) => Some(input.clone()),
            None => admin.describe(&[&topic]).ok().and_then(|mut found| found.pop().flatten()),
        };
        let is_same = match found {
            // Here an id in place of none is no sign of an upgrade: it may as well be another cluster's.
            Some(found) => found.id == id && !ties::is_recreated(admin, &found, &whole.state)?,
            None => false,
        };
        if !is_same {
            whole.forget_topic(&topic, now());
        }
    }
    let stored = &mut whole.state.inputs;
    // The default, or what the first start went by, is no decision about this move.
    let start = start.or(Some(config.input.start).filter(|&start| start != Start::Earliest && start != stored.start));
    for input in inputs {
        if stored.topic_ids.insert(input.topic.clone(), input.id).is_some() {
            continue;
        }
        let partitions: Vec<_> = input.partitions().collect();
        let offsets = match start {
            Some(Start::Earliest) => admin.offsets(&partitions, Mark::Oldest)?,
            Some(Start::Latest) => admin.offsets(&partitions, Mark::End)?,
            Some(Start::At(time)) => admin.offsets_from(&partitions, time)?,
            None => bail!(
                "topic {:?} is not one that the export was counting: its id differs, so the export's offsets mean nothing \
                 in it. Say where its uncounted records begin: `--start earliest` if it holds only new ones, `--start \
                 latest` if all that it holds were counted, or `--start TIME`",
                input.topic
            ),
        };
        info!("topic {:?} will be read from offsets {:?}", input.topic, Vec::from_iter(offsets.values()));
        stored.positions.extend(offsets.into_iter().map(|(partition, offset)| (partition, Position::at(offset))));
    }
    Ok(())
}
