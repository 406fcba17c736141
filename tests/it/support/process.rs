//! The binary as a child process: run to its end, or kept running and watched.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{free_port, wait_for};

/// The binary under test, free of the caller's own settings. `FLOWTALLY_TEST_BINARY` names another build.
pub fn flowtally() -> Command {
    let binary = std::env::var("FLOWTALLY_TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_flowtally").into());
    let mut command = Command::new(binary);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("FLOWTALLY_")) {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

/// Runs a command to its end. One that hangs fails the test.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Service::spawn(command, 0).wait()
}

#[derive(Debug)]
pub struct Finished {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "wrong exit code; it said:\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard error has each of the phrases.
    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "expected {phrase:?} in:\n{}", self.stderr);
        }
        self
    }
}

/// The status and body of a GET, or `None` if nobody answers.
pub fn http_get(url: &str) -> Option<(u16, String)> {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let agent: ureq::Agent = config.timeout_global(Some(Duration::from_secs(10))).build().into();
    let mut response = agent.get(url).call().ok()?;
    Some((response.status().as_u16(), response.body_mut().read_to_string().ok()?))
}

/// A running process. It is killed on drop, and a failing test prints its log.
pub struct Service {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    pub port: u16,
}

impl Service {
    /// Starts a flowtally command that takes `--listen`, on a free port.
    pub fn start(command: &mut Command) -> Self {
        let port = free_port();
        Self::spawn(command.args(["--listen", &format!("127.0.0.1:{port}")]), port)
    }

    /// Starts any program, which the caller has told to listen on `port`.
    pub fn spawn(command: &mut Command, port: u16) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, stdout, stderr, port }
    }

    /// Standard output so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&self) -> bool {
        // `try_wait` would need `&mut`. A child that has ended is a zombie until it is waited for.
        fs::read_to_string(format!("/proc/{}/status", self.pid())).is_ok_and(|status| !status.contains("State:\tZ"))
    }

    /// Polls until `probe` gives a value, and fails at once if the process ends first.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        wait_for(what, || {
            let running = self.is_running();
            let value = probe();
            assert!(running || value.is_some(), "the process ended while the test waited for {what}");
            value
        })
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        self.wait_for(what, || holds().then_some(()));
    }

    #[track_caller]
    pub fn wait_for_log(&self, phrase: &str) {
        self.wait_until(&format!("{phrase:?} in the log"), || self.log().contains(phrase));
    }

    /// Waits until it counts, which a standby does not.
    #[track_caller]
    pub fn wait_ready(&self) {
        self.wait_until("readiness", || http_get(&self.url("/-/ready")).is_some_and(|(_, body)| body == "ready\n"));
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// The status and body, once the process listens.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        self.wait_for(&format!("an answer to {path}"), || http_get(&self.url(path)))
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let (status, body) = self.get(path);
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The sum of a metric's series that have each of `labels`, written as `outcome="counted"`. Zero if there is none.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let (_, page) = self.get("/metrics");
        let series = page.lines().filter_map(|line| line.strip_prefix(name)).filter(|s| s.starts_with(['{', ' ']));
        let chosen = series.filter(|series| labels.iter().all(|label| series.contains(label)));
        chosen.map(|series| series.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// Sends a signal by name, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.pid())).status().unwrap();
        assert!(sent.success(), "cannot send SIG{name}");
    }

    /// Sends SIGKILL to a process that must still be running.
    #[track_caller]
    pub fn kill(self) {
        assert!(self.is_running(), "the process had ended by itself");
    }

    /// Sends SIGTERM and expects exit code 0.
    #[track_caller]
    pub fn stop(self) -> Finished {
        self.signal("TERM");
        self.wait().succeeds()
    }

    /// Waits for the process to end by itself.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        let status = wait_for("the process to end", || self.child.try_wait().unwrap());
        Finished { code: status.code(), stdout: self.output(), stderr: self.log() }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- log of process {} ---\n{}", self.pid(), self.log());
        }
    }
}
