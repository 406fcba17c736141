//! Watches the subscriber table's file, and decides when a new version of it is taken.
//!
//! Half a table is a valid table, and what is counted under it stays counted. So a file that may be a stalled copy
//! over an earlier table is taken only once it has stood still for a minute.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use tracing::{info, warn};

use crate::config::Config;
use crate::record::{Mapping, SubscriberTable};
use crate::report::counted;

/// A changed file is read once it has stayed the same from one look to the next.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// How long a file that looks cut must stay the same.
const STAND_STILL: Duration = Duration::from_secs(60);

/// Why the file is not the table in use. The text names no subscriber.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TableProblem {
    #[error("{0}")]
    Bad(String),
    #[error("{0}, as if a copy had stalled; it is taken once it has stood still for a minute")]
    LooksCut(String),
}

/// The thread ends when this is dropped.
pub struct TableWatch {
    /// Has a message when the table or the problem has changed.
    pub changed: Receiver<()>,
    shared: Arc<Shared>,
    _alive: Sender<()>,
}

struct Shared {
    state: Mutex<State>,
    changed: Sender<()>,
}

#[derive(Default)]
struct State {
    taken: Option<Version>,
    earlier: Option<Earlier>,
    problem: Option<TableProblem>,
}

/// The last table that was in use.
#[derive(Clone, Copy)]
struct Earlier {
    rows: usize,
    /// For a checkpoint's table, the fingerprint of the mapping with it. A table that was read here is known by its bytes.
    mapping: Option<u64>,
}

/// What the file held at one time, and when it will have stood still for long enough to be beyond doubt.
#[derive(Clone)]
struct Version {
    path: PathBuf,
    table: Arc<SubscriberTable>,
    /// The fingerprint of the config's mapping with this table.
    mapping: u64,
    trusted_from: Instant,
}

impl Version {
    fn doubt(&self, Earlier { rows, mapping }: Earlier) -> Option<TableProblem> {
        let sign = match self.table.rows() {
            _ if Instant::now() >= self.trusted_from => return None,
            same if same == rows && mapping == Some(self.mapping) => return None,
            0 => "has no rows".into(),
            _ if self.table.ends_in_mid_line() => "has no line break after its last row".into(),
            left if left * 10 < rows * 9 => format!("has {} where it had {rows}", counted(left as u64, "row")),
            _ => return None,
        };
        Some(TableProblem::LooksCut(format!("{} {sign}", self.path.display())))
    }
}

impl TableWatch {
    /// Has had a first look at the file when it returns.
    pub fn start(config: &Config) -> Self {
        let ((send, changed), (_alive, alive)) = (bounded(1), bounded::<()>(0));
        let shared = Arc::new(Shared { state: Mutex::default(), changed: send });
        if let Some(path) = &config.subscribers_file {
            let mut file =
                File { path: path.clone(), mapping: config.input.mapping.clone(), seen: stamp(path), read: None };
            file.look(&shared);
            let shared = shared.clone();
            let watch = move || {
                while alive.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                    file.look(&shared);
                }
            };
            std::thread::Builder::new().name("table".into()).spawn(watch).expect("a thread can be started");
        }
        Self { changed, shared, _alive }
    }

    /// The newest good table.
    pub fn table(&self) -> Option<Arc<SubscriberTable>> {
        self.shared.lock().taken.as_ref().map(|version| version.table.clone())
    }

    pub fn problem(&self) -> Option<TableProblem> {
        self.shared.lock().problem.clone()
    }

    /// Gives up the table if it looks cut beside the one that a checkpoint was counted with, which had this many rows and
    /// gave its mapping this fingerprint.
    pub fn compare(&self, rows: usize, mapping: u64) {
        let earlier = (rows > 0).then_some(Earlier { rows, mapping: Some(mapping) });
        let mut state = self.shared.lock();
        if let Some(problem) = state.taken.as_ref().and_then(|version| version.doubt(earlier?)) {
            *state = State { taken: None, earlier, problem: Some(problem) };
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes what the file holds now, unless it is bad or looks cut.
    fn offer(&self, read: &Result<Version, TableProblem>) {
        let mut state = self.lock();
        let doubt = |version: &Version| version.doubt(state.earlier?);
        let is_taken =
            |version: &Version| state.taken.as_ref().is_some_and(|it| Arc::ptr_eq(&it.table, &version.table));
        let problem = match read {
            Err(problem) => Some(problem.clone()),
            Ok(version) if is_taken(version) => None,
            Ok(version) if let Some(problem) = doubt(version) => Some(problem),
            Ok(version) => {
                let rows = version.table.rows();
                let changed = if state.taken.is_some() { "changed " } else { "" };
                info!("read the {changed}subscriber table {}: {}", version.path.display(), counted(rows as u64, "row"));
                (state.taken, state.earlier) = (Some(version.clone()), Some(Earlier { rows, mapping: None }));
                _ = self.changed.try_send(());
                None
            }
        };
        if problem != state.problem {
            if let (Some(problem), Some(_)) = (&problem, &state.taken) {
                warn!("{problem}. Keeping the last good subscriber table");
            }
            state.problem = problem;
            _ = self.changed.try_send(());
        }
    }
}

/// When a file was last written, and its length. `None` if there is no such file.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = std::fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

struct File {
    path: PathBuf,
    mapping: Mapping,
    /// At the last look.
    seen: Stamp,
    read: Option<(Stamp, Result<Version, TableProblem>)>,
}

impl File {
    fn look(&mut self, shared: &Shared) {
        let before = std::mem::replace(&mut self.seen, stamp(&self.path));
        if self.seen != before {
            return;
        }
        if self.read.as_ref().is_none_or(|(read_at, _)| *read_at != self.seen) {
            let file = match std::fs::read(&self.path) {
                Ok(file) => file,
                // It is tried again at each look, since mending its permissions does not change its stamp.
                Err(error) => {
                    return shared
                        .offer(&Err(TableProblem::Bad(format!("cannot read {}: {error}", self.path.display()))));
                }
            };
            let known = shared.lock().taken.as_ref().map(|version| version.table.clone());
            let version = self.version(&file, known.or(self.mapping.table().cloned()));
            if stamp(&self.path) != self.seen {
                return;
            }
            self.read = Some((self.seen, version));
        }
        if let Some((_, version)) = &self.read {
            shared.offer(version);
        }
    }

    /// A file that still holds the `known` table is not parsed again.
    fn version(&self, file: &[u8], known: Option<Arc<SubscriberTable>>) -> Result<Version, TableProblem> {
        let path = self.path.display();
        let table = match known.filter(|table| table.is_from(file)) {
            Some(table) => table,
            None => {
                self.mapping.parse_table(file).map_err(|error| TableProblem::Bad(format!("{path}, {error}")))?.into()
            }
        };
        let age = self.seen.and_then(|(written, _)| written.elapsed().ok()).unwrap_or_default();
        let mapping = self.mapping.with_table(table.clone()).fingerprint();
        Ok(Version {
            path: self.path.clone(),
            table,
            mapping,
            trusted_from: Instant::now() + STAND_STILL.saturating_sub(age),
        })
    }
}
