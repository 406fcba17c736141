//! The request to stop, which threads can look at or wait for.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded};

/// Nothing is ever sent: the channel's closing is the signal, and wakes everyone at once.
#[derive(Clone)]
pub struct Stop {
    open: Arc<Mutex<Option<Sender<()>>>>,
    signal: Receiver<()>,
}

/// Ends work that has nothing to commit.
#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub(super) struct Stopped;

impl Default for Stop {
    fn default() -> Self {
        let (open, signal) = bounded(0);
        Self { open: Arc::new(Mutex::new(Some(open))), signal }
    }
}

impl Stop {
    /// Stops on SIGTERM or SIGINT. A second signal ends the process at once, which is safe too.
    pub fn on_signals() -> std::io::Result<Self> {
        Self::on_signals_with(|| ())
    }

    /// The same, with something to do before a second signal ends the process.
    pub fn on_signals_with(last_words: impl Fn() + Send + 'static) -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let listen = |kind| runtime.block_on(async { signal(kind) });
        let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
        let stop = Self::default();
        let ours = stop.clone();
        std::thread::spawn(move || {
            loop {
                runtime.block_on(async {
                    tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () }
                });
                if ours.is_requested() {
                    last_words();
                    std::process::exit(1);
                }
                ours.request();
            }
        });
        Ok(stop)
    }

    pub fn request(&self) {
        self.open.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    pub fn is_requested(&self) -> bool {
        self.signal.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// Returns whether a stop was requested within this time.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.signal.recv_timeout(timeout) == Err(RecvTimeoutError::Disconnected)
    }

    pub(super) fn signal(&self) -> &Receiver<()> {
        &self.signal
    }

    pub(super) fn check(&self) -> Result<(), Stopped> {
        if self.is_requested() { Err(Stopped) } else { Ok(()) }
    }
}
