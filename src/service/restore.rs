//! Reads one share's checkpoint from the state topic.

use std::ops::Range;

use anyhow::{anyhow, ensure};

use crate::checkpoint::{Damage, Restored, Restorer};
use crate::engine::{Input, Offset, Partition};
use crate::kafka::Admin;

/// `log` starts at the partition's oldest offset. Returns `None` if nothing was ever committed to it.
/// `between` is called often, and can end the restore with an error.
pub fn restore(
    admin: &Admin,
    partition: &Partition,
    log: Range<Offset>,
    between: impl FnMut() -> anyhow::Result<()>,
) -> anyhow::Result<Option<Restored>> {
    Ok(restore_all(admin, &[(partition.clone(), log)], Restorer::default, between)?.pop().flatten())
}

/// Like [`restore`], for several shares side by side.
pub fn restore_all(
    admin: &Admin,
    logs: &[(Partition, Range<Offset>)],
    restorer: impl Fn() -> Restorer,
    between: impl FnMut() -> anyhow::Result<()>,
) -> anyhow::Result<Vec<Option<Restored>>> {
    const FIX: &str = "Nothing was changed. Start under a new `name` and output topic, either from a backup with \
                       `flowtally state import` or from the input that Kafka still has";
    let damaged = |partition: &Partition, damage| match damage {
        Damage::Newer(_) => {
            anyhow!("a newer flowtally wrote the checkpoint in {partition}: {damage}. Run that version")
        }
        _ => anyhow!("the checkpoint in {partition} is damaged: {damage}. {FIX}"),
    };
    let mut restorers: Vec<_> = logs.iter().map(|_| restorer()).collect();
    let push = |index: usize, record: Input| {
        let pushed = restorers[index].push(record.offset, record.value.unwrap_or_default());
        pushed.map_err(|damage| damaged(&logs[index].0, damage))
    };
    admin.scan(logs, push, between)?;
    let finish = |(restorer, (partition, log)): (Restorer, &(Partition, Range<Offset>))| {
        let restored = restorer.finish().map_err(|damage| damaged(partition, damage))?;
        ensure!(
            restored.is_some() || log.start == 0,
            "the checkpoint in {partition} is damaged: its records were deleted. {FIX}"
        );
        Ok(restored)
    };
    restorers.into_iter().zip(logs).map(finish).collect()
}
