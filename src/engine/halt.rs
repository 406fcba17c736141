//! The reasons for which counting cannot go on without a person's decision. `docs/guarantees.md` lists them.

use super::{Offset, Partition};

#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error(
        "{partition} has lost {} records that were never counted: the checkpoint is at offset {next}, and the oldest \
         left is {oldest}. To go on without them, run once with `--accept-gap {}`", oldest - next, partition.topic
    )]
    Expired { partition: Partition, next: Offset, oldest: Offset },
    #[error(
        "{partition} ends at offset {end}, before the checkpoint's {next}: Kafka has lost records that were counted. \
         To go on from its end, run once with `--accept-gap {}`", partition.topic
    )]
    Truncated { partition: Partition, next: Offset, end: Offset },
    #[error(
        "topic {topic:?} was deleted and re-created, so the checkpoint's offsets mean nothing in it. To go on from \
         its oldest record, run once with `--accept-gap {topic}`"
    )]
    Recreated { topic: String },
    #[error(
        "the checkpoint under this name counts {topics:?}, and shares no topic with the config. Give this feed a \
         `name` of its own, or, to move to a new topic, list both topics for one start"
    )]
    OtherTopics { topics: Vec<String> },
    #[error(
        "the checkpoint under this name publishes to topic {stored:?}, and the config says {configured:?}: bills would \
         be split between the two. Put `[output] topic` back. Or, to move for good, stop all instances and run once \
         with `--new-output {configured}`"
    )]
    OtherOutput { stored: String, configured: String },
    #[error(
        "the output topic {topic:?} was deleted. Lost with it are {rows}; running sums and open windows are whole. To \
         go on without those rows, stop all instances and run once with `--new-output {topic}`. To have them again, \
         count the input afresh under a new `name`"
    )]
    OutputLost { topic: String, rows: String },
    #[error(
        "topic {topic:?} does not hold the rows that the checkpoint under this name has published. Set `[output] topic` \
         to the one that does. If that was deleted, stop all instances and run once with `--new-output {topic}`"
    )]
    ForeignOutput { topic: String },
    #[error(
        "the checkpoint was written with shares = {stored}, and the config says {configured}. To change it: stop all \
         instances, run `flowtally run --until-end` and `flowtally state export FILE` with the old config, then \
         `flowtally state import FILE` with the new one under a new `name`"
    )]
    ShareCount { stored: u16, configured: u16 },
    #[error("an import under this name has not finished. Run `flowtally state import FILE` again")]
    HalfImported,
    #[error("with several shares, the window {name:?} cannot change its size or zone; give the new one another name")]
    Redefined { name: String },
    #[error(
        "the first {count} records were all rejected, such as {example}. `flowtally check` shows how records are read; \
         set `layout` or `[input.fields]` to fit them. {}",
        if *kept == 0 { "Nothing was committed".into() } else { format!("{kept} are on the rejects topic already: start under a new `name` to count those too") }
    )]
    WrongLayout { count: u64, kept: u64, example: String },
    #[error(
        "the state has grown to {entries} entries, past the limit of {limit}; nothing past the limit was committed. \
         Raise `[limits] entries` if there is memory for it (about 70 bytes each), or use more shares"
    )]
    TooLarge { entries: u64, limit: u64 },
    #[error("a reader went on in {partition} from offset {from}, which is not where the ledger stands; this is a bug")]
    OutOfStep { partition: Partition, from: Offset },
    #[error(
        "the message at offset {offset} of the exchange topic cannot be read: something else wrote to it, or a newer \
         flowtally did. Run the same version on all instances"
    )]
    BadExchange { offset: Offset },
}
