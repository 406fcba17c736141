//! How the service is doing, in one plain sentence.

use std::time::Duration;

use indicatif::{HumanCount, HumanDuration};
use serde::Serialize;

use super::history::{History, Rate};
use crate::engine::Counts;
use crate::record::Millis;
use crate::report::counted;
use crate::service::{Phase, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Debug, Serialize)]
pub struct Health {
    pub level: Level,
    pub text: String,
}

/// How much later than `[checkpoint] every` a commit may come.
const PATIENCE: Duration = Duration::from_secs(15);

/// How long a flaw in the records stays in the health. Collectors may send only every few minutes.
const LATELY: Millis = 600_000;

pub fn phase_name(phase: &Phase) -> &'static str {
    match phase {
        Phase::Starting => "starting",
        Phase::Waiting(_) => "waiting",
        Phase::Standby => "standby",
        Phase::Restoring => "restoring",
        Phase::Running => "running",
    }
}

/// Why there are no figures, or `None` while it runs.
pub fn pause(phase: &Phase) -> Option<Health> {
    let (level, text) = match phase {
        Phase::Starting => (Level::Warning, "starting"),
        Phase::Waiting(why) => (Level::Error, why.as_str()),
        Phase::Standby => (Level::Ok, "standing by: other instances hold every share"),
        Phase::Restoring => (Level::Warning, "restoring the sums from Kafka"),
        Phase::Running => return None,
    };
    Some(Health { level, text: text.into() })
}

/// Names the worst that is true.
pub fn judge(status: &Status, history: &History, commit_every: Duration, now: Millis) -> Health {
    worst(status, history.rates(60_000).last(), &history.counts_at(now - LATELY), commit_every, now)
}

/// `minute` is the rate over the past minute, and `before` is what had been committed until [`LATELY`].
fn worst(status: &Status, minute: Option<&Rate>, before: &Counts, commit_every: Duration, now: Millis) -> Health {
    if let Some(pause) = pause(&status.phase) {
        return pause;
    }
    let (records, rejected) = minute.map_or((0.0, 0.0), |rate| (rate.records, rate.rejected));
    let lag: u64 = status.lag.values().sum();
    let stalled = Duration::from_millis((now - status.up_to_date.unwrap_or(status.time)).max(0) as u64);
    let redated = status.committed.future_dated.saturating_sub(before.future_dated);
    let (level, text) = if stalled > commit_every + PATIENCE {
        (Level::Error, format!("nothing has been committed for {}: see the log", HumanDuration(stalled)))
    } else if status.view.as_ref().is_some_and(|view| view.saturated) {
        (Level::Error, "a sum has reached 2^64-1 and stays there: look for absurd counters in the input".into())
    } else if let Some(slowdown) = status.slowdown {
        (Level::Warning, slowdown.to_string())
    } else if let Some(problem) = &status.table_problem {
        (Level::Warning, format!("counting with the last good subscriber table: {problem}"))
    } else if rejected > records / 1000.0 {
        (Level::Warning, format!("rejecting {:.1}% of records: see the rejects topic", 100.0 * rejected / records))
    } else if lag > 10_000 && lag as f64 > records * (commit_every + PATIENCE).as_secs_f64() {
        (Level::Warning, format!("catching up: {} records wait in Kafka", HumanCount(lag)))
    } else if let Some(absent) = status.committed.absent_direction(before) {
        (Level::Warning, absent)
    } else if redated > 0 {
        let advice = "check the producers' clocks and `timezone`";
        let records = counted(redated, "record");
        (Level::Warning, format!("booked {records} dated over an hour ahead at the Kafka timestamp: {advice}"))
    } else if records == 0.0 {
        (Level::Ok, "up to date, and waiting for records".into())
    } else {
        (Level::Ok, "counting, and up to date".into())
    };
    Health { level, text }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Partition;

    fn text(lag: u64, records: f64, rejected: f64, now: Millis) -> String {
        let mut status = Status::default();
        (status.phase, status.up_to_date) = (Phase::Running, Some(0));
        status.lag.insert(Partition { topic: "traffic".into(), number: 0 }, lag);
        let rate = Rate { time: now, up_bytes: 0.0, down_bytes: 0.0, records, rejected };
        worst(&status, Some(&rate), &Counts::default(), Duration::from_secs(1), now).text
    }

    #[test]
    fn records_that_were_booked_at_another_time_are_a_warning_for_a_while() {
        let mut status = Status::default();
        (status.phase, status.committed.future_dated) = (Phase::Running, 3);
        let level = |before| worst(&status, None, before, Duration::from_secs(1), 0).level;
        assert_eq!([&Counts::default(), &status.committed].map(level), [Level::Warning, Level::Ok]);
    }

    #[test]
    fn the_worst_that_is_true_is_named() {
        assert_eq!(text(500_000, 500_000.0, 1.0, 1000), "counting, and up to date");
        assert_eq!(text(0, 0.0, 0.0, 1000), "up to date, and waiting for records");
        assert_eq!(text(500_000, 1000.0, 0.0, 1000), "catching up: 500,000 records wait in Kafka");
        assert_eq!(text(500_000, 1000.0, 50.0, 1000), "rejecting 5.0% of records: see the rejects topic");
        assert_eq!(text(500_000, 1000.0, 50.0, 30_000), "nothing has been committed for 30 seconds: see the log");
    }
}
