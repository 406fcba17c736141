//! Tells when Kafka takes writes more slowly than they come, and why.

use std::fmt;
use std::time::{Duration, Instant};

use tracing::{info, warn};

/// Kafka throttles in bursts, so a cause stands for this long after its last sign.
const HOLD: Duration = Duration::from_secs(30);

/// Why counting is slower than it could be. Nothing is lost, but rows come late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slowdown {
    Throttled,
    SlowCommits,
}

impl Slowdown {
    pub const ALL: [Self; 2] = [Self::Throttled, Self::SlowCommits];

    pub fn label(self) -> &'static str {
        match self {
            Self::Throttled => "throttled",
            Self::SlowCommits => "slow_commits",
        }
    }
}

impl fmt::Display for Slowdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Throttled => {
                "throttled by the broker, so rows come late: raise this client's producer_byte_rate quota"
            }
            Self::SlowCommits => "commits are slow, so rows come late: check the brokers' load and the network to them",
        })
    }
}

/// When each cause last showed.
#[derive(Default)]
pub struct Pace {
    throttled: Option<Instant>,
    slow: Option<Instant>,
    told: Option<Slowdown>,
}

impl Pace {
    /// Takes the signs since the last call, logs a change, and returns the cause that stands.
    pub fn note(&mut self, was_throttled: bool, was_slow: bool) -> Option<Slowdown> {
        if was_throttled {
            self.throttled = Some(Instant::now());
        }
        if was_slow {
            self.slow = Some(Instant::now());
        }
        let stands = |sign: Option<Instant>| sign.is_some_and(|sign| sign.elapsed() < HOLD);
        let cause = if stands(self.throttled) {
            Some(Slowdown::Throttled)
        } else if stands(self.slow) {
            Some(Slowdown::SlowCommits)
        } else {
            None
        };
        if std::mem::replace(&mut self.told, cause) != cause {
            match cause {
                Some(cause) => warn!("{cause}. Counting goes on, in transactions that Kafka can take in time"),
                None => info!("Kafka takes writes at full speed again"),
            }
        }
        cause
    }
}
