//! Refuses a config that does not fit its checkpoint: one that would publish twice, publish to the wrong place, or
//! count another feed. Every command checks through this module.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::ensure;
use tracing::warn;

use super::{Options, restore_all, witness};
use crate::checkpoint::Restorer;
use crate::config::Config;
use crate::engine::{Halt, Index, State, Stored, ids_differ, timestamp};
use crate::kafka::{Admin, Description, Error, Mark};
use crate::record::Millis;

/// Refuses a first start where rows or offsets show that there has been one already.
pub fn refuse_second_first_start(admin: &Admin, config: &Config, inputs: &[Description]) -> anyhow::Result<()> {
    let (state, output) = (config.state_topic(), &config.output.topic);
    if was_written(admin, &state)? {
        return Ok(());
    }
    let partitions: Vec<_> = inputs.iter().flat_map(Description::partitions).collect();
    let sign = if was_written(admin, output)? {
        format!("the output topic {output:?} has had rows")
    } else if !admin.committed(&partitions)?.is_empty() {
        format!("group {:?} has offsets for the input", config.name)
    } else {
        return Ok(());
    };
    // Another instance may have begun just now. Its checkpoint comes before its rows and offsets.
    ensure!(
        was_written(admin, &state)?,
        "topic {state:?} holds no checkpoint, but {sign}: starting would publish everything again. If the `name` has \
         changed, put the old one back. Otherwise choose a new `name` and a new `[output] topic`, and either import a \
         backup or count afresh"
    );
    Ok(())
}

/// Whether the topic exists and anything was ever sent to it.
pub fn was_written(admin: &Admin, topic: &str) -> Result<bool, Error> {
    for partition in admin.describe(&[topic])?.iter().flatten().flat_map(Description::partitions) {
        if admin.extent(&partition)?.end > 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Tries [`follow`] on a copy of share 0, for whoever does not hold that share. Returns whether it has a checkpoint.
///
/// Until a record has been read, the input topic can still be changed, unless `others_run`.
pub fn rehearse(
    admin: &Admin,
    config: &Config,
    options: &Options,
    others_run: impl FnOnce() -> Result<bool, Error>,
) -> anyhow::Result<bool> {
    if !was_written(admin, &config.state_topic())? {
        return Ok(false);
    }
    let Some(mut stored) = first_share(admin, config)? else { return Ok(false) };
    ensure!(!stored.state.is_importing, Halt::HalfImported);
    if let Err(halt) = same_feed(config, &stored.state) {
        ensure!(stored.state.counts.read() == 0 && !stored.state.has_begun && !others_run()?, halt);
    }
    let inputs = admin.require(&config.input.topics)?;
    follow(admin, config, options, &inputs, [(&mut stored.state, &mut stored.index)])?;
    Ok(true)
}

/// Without its buckets.
fn first_share(admin: &Admin, config: &Config) -> anyhow::Result<Option<Stored>> {
    let log = config.state_partition(0);
    loop {
        let range = admin.extent(&log)?.start..admin.offsets([&log], Mark::End)?[&log];
        match restore_all(admin, &[(log.clone(), range.clone())], || Restorer::only(Some(Vec::new())), || Ok(())) {
            // Its owner has trimmed the log meanwhile.
            Err(error) if error.is::<Error>() && admin.extent(&log)?.start > range.start => {}
            restored => return Ok(restored?.pop().flatten().map(|restored| restored.stored)),
        }
    }
}

/// For commands that only read a share. Without `with_rows` they can do without the output topic.
pub fn verify(admin: &Admin, config: &Config, state: &State, index: &Index, with_rows: bool) -> anyhow::Result<()> {
    // A call that names nothing but the pipeline means whichever topics that has.
    if config.input.is_named {
        same_feed(config, state)?;
    }
    if config.input.is_named || config.output.is_named || with_rows {
        same_output_name(config, state)?;
    }
    if with_rows && state.ties.output.is_some() {
        let output = admin.describe(&[&config.output.topic])?.pop().flatten();
        ensure!(!has_lost_rows(admin, output.as_ref(), state, index)?, lost(config, index));
    }
    Ok(())
}

/// Holds shares against the topics as they are now, and notes in them what is new. It must come before each commit.
pub fn follow<'a>(
    admin: &Admin,
    config: &Config,
    options: &Options,
    inputs: &[Description],
    shares: impl IntoIterator<Item = (&'a mut State, &'a mut Index)>,
) -> anyhow::Result<()> {
    let output = admin.describe(&[&config.output.topic])?.pop().flatten();
    // Shares mostly have the same witnesses, and Kafka is asked about each only once.
    let mut verdicts = BTreeMap::new();
    for (state, index) in shares {
        follow_output(admin, config, options, output.as_ref(), state, index)?;
        for input in inputs {
            let evidence = (state.inputs.topic_ids.get(&input.topic), state.ties.witnesses.get(&input.topic));
            let key = (&input.topic, evidence.0.copied(), evidence.1.copied());
            let is_recreated = match verdicts.get(&key) {
                Some(&verdict) => verdict,
                None => is_recreated(admin, input, state)?,
            };
            verdicts.insert(key, is_recreated);
            if is_recreated {
                let is_accepted = options.accept_gaps.iter().any(|topic| **topic == *input.topic);
                ensure!(is_accepted, Halt::Recreated { topic: input.topic.to_string() });
                state.inputs.recreated.insert(input.topic.clone());
            }
            if is_recreated || input.id != 0 || !state.inputs.topic_ids.contains_key(&input.topic) {
                state.ties.witnesses.remove(&input.topic);
            }
            if input.id == 0
                && !state.ties.witnesses.contains_key(&input.topic)
                && let Some(witness) = witness::find(admin, input)?
            {
                state.ties.witnesses.insert(input.topic.clone(), witness);
            }
        }
    }
    Ok(())
}

/// Whether this is another topic than the one of that name that the share has read.
pub fn is_recreated(admin: &Admin, input: &Description, state: &State) -> Result<bool, Error> {
    match (state.inputs.topic_ids.get(&input.topic), state.ties.witnesses.get(&input.topic)) {
        (None, _) => Ok(false),
        (Some(&id), _) if ids_differ(id, input.id) => Ok(true),
        (Some(_), Some(&witness)) => Ok(!witness::holds(admin, input, witness)?),
        (Some(_), None) => Ok(false),
    }
}

fn same_feed(config: &Config, state: &State) -> Result<(), Halt> {
    state.inputs.same_feed(config.input.topics.iter().map(String::as_str))
}

fn same_output_name(config: &Config, state: &State) -> Result<(), Halt> {
    match &state.ties.output {
        Some((topic, _)) if **topic != *config.output.topic => {
            Err(Halt::OtherOutput { stored: topic.to_string(), configured: config.output.topic.clone() })
        }
        _ => Ok(()),
    }
}

fn follow_output(
    admin: &Admin,
    config: &Config,
    options: &Options,
    output: Option<&Description>,
    state: &mut State,
    index: &mut Index,
) -> anyhow::Result<()> {
    let topic = &config.output.topic;
    match output_fault(admin, config, output, state, index)? {
        None => {}
        Some(halt) if !options.new_output => return Err(halt.into()),
        Some(_) => {
            // Share 0 moves first. The others may find its rows there, if a run broke off between them.
            ensure!(
                state.id.number > 0 || !was_written(admin, topic)?,
                "`--new-output` needs a topic that has never had rows, and {topic:?} has. Choose another `[output] topic`"
            );
            state.leave_output(index);
            state.ties.output = None;
            if state.id.number == 0 {
                warn!(
                    "rows go to {topic:?} from now on. `totals --at` cannot bill the windows that have closed so far"
                );
            }
        }
    }
    // A broker that is still to be upgraded may not know the id that another has told.
    if let Some(output) = output.filter(|output| output.id != 0 || state.ties.output.is_none()) {
        state.ties.output = Some((Arc::clone(&output.topic), output.id));
    }
    Ok(())
}

fn output_fault(
    admin: &Admin,
    config: &Config,
    output: Option<&Description>,
    state: &State,
    index: &Index,
) -> Result<Option<Halt>, Error> {
    if let Err(halt) = same_output_name(config, state) {
        Ok(Some(halt))
    } else if state.ties.output.is_some() {
        Ok(has_lost_rows(admin, output, state, index)?.then(|| lost(config, index)))
    } else if can_adopt(admin, output, state, index)? {
        Ok(None)
    } else {
        Ok(Some(Halt::ForeignOutput { topic: config.output.topic.clone() }))
    }
}

/// Whether the topic that the share is tied to has been deleted.
fn has_lost_rows(admin: &Admin, output: Option<&Description>, state: &State, index: &Index) -> Result<bool, Error> {
    let (Some(output), Some((_, id))) = (output, &state.ties.output) else { return Ok(true) };
    if *id != 0 && output.id != 0 {
        return Ok(*id != output.id);
    }
    // Without ids, a topic that was created anew shows by being empty: nobody else writes to it.
    Ok((state.published_summary(index).is_some() || state.has_alerted()) && !was_written(admin, &output.topic)?)
}

/// Whether a share that knows no output topic can take this one for the one that it has published to.
fn can_adopt(admin: &Admin, output: Option<&Description>, state: &State, index: &Index) -> Result<bool, Error> {
    let summary = state.published_summary(index);
    let Some(output) = output else { return Ok(summary.is_none() && !state.has_alerted()) };
    let verdict = match summary {
        Some(summary) => witness::may_have_summary(admin, output, summary),
        None if state.has_alerted() => was_written(admin, &output.topic),
        // With one share, the checkpoint would know of any row that is its own.
        None if state.id.count == 1 && index.closed_to() == Millis::MIN => {
            witness::has_rows(admin, output).map(|has_rows| !has_rows)
        }
        None => Ok(true),
    };
    match verdict {
        // Only a topic that has had rows is read, and the service has no other need for that right.
        Err(Error::Denied { .. }) => Ok(true),
        verdict => verdict,
    }
}

fn lost(config: &Config, index: &Index) -> Halt {
    let rows = match index.closed_to() {
        Millis::MIN => "any alerts, as no window has closed yet".into(),
        end => format!("all alerts, and the rows and corrections of the closed windows up to {}", timestamp(end)),
    };
    Halt::OutputLost { topic: config.output.topic.clone(), rows }
}
