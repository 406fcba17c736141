//! What the test modules share. It uses nothing of the library under test, so that a bug cannot cancel itself out.

mod broker;
mod feed;
mod job;
mod kafka;
pub mod naive;
mod process;
pub mod proxy;
mod rows;

use std::fs::{self, File};
use std::net::TcpListener;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub use broker::Broker;
pub use feed::Feed;
pub use job::Job;
pub use kafka::{Kafka, Message, Tail, Writer};
pub use naive::{Record, Usage};
pub use process::{Finished, Service, flowtally, http_get, run};
pub use rows::Row;

/// Times are milliseconds since the epoch.
pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// How long anything may take. Only a failing test waits this long, so it is generous enough for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)));
    }
}

/// Polls until `holds`.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Lets time pass, where that is the point of the test. Anything else waits for a condition.
pub fn pause(milliseconds: i64) {
    std::thread::sleep(Duration::from_millis(milliseconds.max(0) as u64));
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Reads an RFC 3339 time, or a time of day (`10:00:30`) on a fixed day in the past.
pub fn at(time: &str) -> i64 {
    let full = if time.contains('T') { time.to_owned() } else { format!("2024-05-06T{time}Z") };
    full.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

/// A name that no other test, in this run or an earlier one, has used on the broker.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}-{:08x}-{}", fastrand::u32(..), NEXT.fetch_add(1, Ordering::Relaxed))
}

pub fn free_port() -> u16 {
    free_ports(1)
}

/// The first of `count` neighbouring loopback ports that stay this process's own.
///
/// They lie below the range that the kernel gives to outgoing connections, so a server can stop and listen again.
/// A lock on a file a port keeps other test runs off them.
pub fn free_ports(count: u16) -> u16 {
    static HELD: Mutex<Vec<File>> = Mutex::new(Vec::new());
    let folder = std::env::temp_dir().join("flowtally-test-ports");
    fs::create_dir_all(&folder).unwrap();
    let claim = |port: u16| {
        let lock = File::create(folder.join(port.to_string())).ok()?;
        lock.try_lock().ok()?;
        TcpListener::bind(("127.0.0.1", port)).ok()?;
        Some(lock)
    };
    wait_for("free ports", || {
        let first = fastrand::u16(20_000..32_000);
        let locks: Vec<File> = (first..first + count).map(claim).collect::<Option<_>>()?;
        HELD.lock().unwrap().extend(locks);
        Some(first)
    })
}
