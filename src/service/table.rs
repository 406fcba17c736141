//! Watches the subscriber table's file, and reads it again when it has changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use tracing::{info, warn};

use crate::config::Config;
use crate::record::{Mapping, SubscriberTable};

/// A file is read once it has stayed the same from one look to the next, since half a table is a valid table.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// The thread ends when this is dropped.
pub struct TableWatch {
    /// The mapping with each good new table.
    pub changes: Receiver<Mapping>,
    is_stale: Arc<AtomicBool>,
    _alive: Sender<()>,
}

impl TableWatch {
    pub fn start(config: &Config) -> Self {
        let ((send, changes), (_alive, alive)) = (bounded(1), bounded(0));
        let is_stale = Arc::new(AtomicBool::new(false));
        if let Some(path) = config.subscribers_file.clone() {
            let (mapping, untaken, is_stale) = (config.input.mapping.clone(), changes.clone(), is_stale.clone());
            let publish = move |mapping| {
                _ = untaken.try_recv();
                _ = send.send(mapping);
            };
            let watch = move || watch(path, mapping, &alive, &is_stale, publish);
            std::thread::Builder::new().name("table".into()).spawn(watch).expect("a thread can be started");
        }
        Self { changes, is_stale, _alive }
    }

    /// Whether the file is bad, and an earlier table is in use.
    pub fn is_stale(&self) -> bool {
        self.is_stale.load(Relaxed)
    }
}

fn stamp(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = std::fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

fn watch(path: PathBuf, mut mapping: Mapping, alive: &Receiver<()>, is_stale: &AtomicBool, publish: impl Fn(Mapping)) {
    let (mut seen, mut read) = (stamp(&path), None);
    while alive.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
        let before = std::mem::replace(&mut seen, stamp(&path));
        if seen != before || read == Some(seen) {
            continue;
        }
        let table = reread(&path, &mapping);
        if stamp(&path) != seen {
            continue;
        }
        read = Some(seen);
        is_stale.store(table.is_err(), Relaxed);
        match table {
            Ok(None) => {}
            Ok(Some(table)) => {
                info!("read the changed subscriber table {}: {} rows", path.display(), table.rows());
                mapping = mapping.with_table(Arc::new(table));
                publish(mapping.clone());
            }
            Err(error) => warn!("{}: {error}. Keeping the last good subscriber table", path.display()),
        }
    }
}

/// `None` if it is the table in use.
fn reread(path: &Path, mapping: &Mapping) -> anyhow::Result<Option<SubscriberTable>> {
    let file = std::fs::read(path)?;
    let is_new = mapping.table().is_none_or(|table| !table.is_from(&file));
    Ok(is_new.then(|| mapping.parse_table(&file)).transpose()?)
}
