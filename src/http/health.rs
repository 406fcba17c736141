//! How the service is doing, in plain sentences.

use std::time::Duration;

use indicatif::{HumanCount, HumanDuration};
use serde::Serialize;

use super::history::History;
use crate::config::Config;
use crate::engine::{Counts, Limits};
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
    /// What else is wrong.
    pub also: Vec<String>,
}

/// How much later than `[checkpoint] every` a commit may come.
const PATIENCE: Duration = Duration::from_secs(15);

/// How long a flaw in the records stays in the health. Collectors may send only every few minutes.
const LATELY: Millis = 600_000;

/// So many rejects, in a row or as most of the records, mean that the feed is no longer understood.
const BROKEN_FEED: u64 = 10;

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
    Some(Health { level, text: text.into(), also: Vec::new() })
}

/// Names all that is wrong, the worst first.
pub fn judge(status: &Status, history: &History, config: &Config, now: Millis) -> Health {
    let (rates, before) = (history.rates(60_000), history.counts_at(now - LATELY));
    let records = rates.last().map_or(0.0, |rate| rate.records);
    let (patience, limits) = (config.checkpoint_every + PATIENCE, config.rules.limits);
    Facts { status, records, before: &before, patience, limits, now }.health()
}

struct Facts<'a> {
    status: &'a Status,
    /// Read in a second, over the past minute.
    records: f64,
    /// What had been committed until [`LATELY`].
    before: &'a Counts,
    /// How long a commit may take to come.
    patience: Duration,
    limits: Limits,
    now: Millis,
}

impl Facts<'_> {
    fn health(&self) -> Health {
        if let Some(pause) = pause(&self.status.phase) {
            return pause;
        }
        let (errors, warnings) = (self.errors(), self.warnings());
        let level = match (&errors[..], &warnings[..]) {
            ([], []) => Level::Ok,
            ([], _) => Level::Warning,
            _ => Level::Error,
        };
        let mut problems = errors.into_iter().chain(warnings);
        let text = problems.next().unwrap_or_else(|| self.all_is_well());
        Health { level, text, also: problems.collect() }
    }

    fn lately(&self, count: impl Fn(&Counts) -> u64) -> u64 {
        count(&self.status.committed).saturating_sub(count(self.before))
    }

    fn errors(&self) -> Vec<String> {
        let (status, mut errors) = (self.status, Vec::new());
        let stalled = Duration::from_millis((self.now - status.up_to_date.unwrap_or(status.time)).max(0) as u64);
        if stalled > self.patience {
            errors.push(format!("nothing has been committed for {}: see the log", HumanDuration(stalled)));
        }
        if !status.blocking.is_empty() {
            errors.push(status.blocking.to_string());
        }
        let (rejected, read) = (self.lately(Counts::rejected), self.lately(Counts::read));
        let advice = "see the rejects topic, and `flowtally check`";
        if let Some(in_a_row @ BROKEN_FEED..) = status.view.as_ref().map(|view| view.rejected_in_a_row) {
            errors.push(format!("the last {in_a_row} records were all rejected: {advice}"));
        } else if rejected >= BROKEN_FEED && rejected > read / 2 {
            errors.push(format!("most records are rejected: {advice}"));
        }
        if status.view.as_ref().is_some_and(|view| view.saturated) {
            errors.push("a sum has reached 2^64-1 and stays there: look for absurd counters in the input".into());
        }
        errors
    }

    fn warnings(&self) -> Vec<String> {
        let (status, mut warnings) = (self.status, Vec::new());
        warnings.extend(status.slowdown.map(|slowdown| slowdown.to_string()));
        if let Some(problem) = &status.table_problem {
            warnings.push(format!("counting with the last good subscriber table: {problem}"));
        }
        warnings.extend(status.view.as_ref().and_then(|view| self.limits.warning(view.entries)));
        let (rejected, read) = (self.lately(Counts::rejected), self.lately(Counts::read));
        if rejected > read / 1000 {
            let percent = 100.0 * rejected as f64 / read as f64;
            warnings.push(format!("rejecting {percent:.1}% of records: see the rejects topic"));
        }
        let lag: u64 = status.lag.values().sum();
        if lag > 10_000 && lag as f64 > self.records * self.patience.as_secs_f64() && status.blocking.is_empty() {
            warnings.push(format!("catching up: {} records wait in Kafka", HumanCount(lag)));
        }
        warnings.extend(status.committed.absent_direction(self.before));
        if let redated @ 1.. = self.lately(|counts| counts.future_dated) {
            let (records, advice) = (counted(redated, "record"), "check the producers' clocks and `timezone`");
            warnings.push(format!("booked {records} dated over an hour ahead at the Kafka timestamp: {advice}"));
        }
        warnings.extend(self.radius_doubts());
        warnings
    }

    /// A few are usual, and so are bytes left out while counting is young: its first sessions had begun before it.
    fn radius_doubts(&self) -> Vec<String> {
        let (reports, mut doubts) = (self.lately(|counts| counts.counted), Vec::new());
        let ambiguous = self.lately(|counts| counts.ambiguous_reports);
        if ambiguous > reports / 100 {
            let reports = counted(ambiguous, "ambiguous RADIUS report");
            doubts.push(format!("gave {reports} the lower bill: check the NASes' counters and session ids"));
        }
        let is_young = self.status.view.as_ref().is_none_or(|view| view.lifetime.counted < 10 * reports);
        let left_out = self.lately(|counts| counts.left_out_bytes);
        if !is_young && left_out > self.lately(|counts| counts.traffic.total_bytes()) / 100 {
            doubts.push(format!(
                "left out {} bytes that RADIUS sessions had used before their first report: see `radius.from_zero`",
                HumanCount(left_out)
            ));
        }
        doubts
    }

    fn all_is_well(&self) -> String {
        match self.lately(Counts::rejected) {
            0 if self.records == 0.0 => "up to date, and waiting for records".into(),
            0 => "counting, and up to date".into(),
            rejected => format!("up to date, with {} rejected lately", counted(rejected, "record")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::view::View;
    use crate::engine::{Partition, Rules};
    use crate::record::Reason;

    /// Of a service that has counted a million records, 1,000 of them lately.
    fn health(edit: impl Fn(&mut Status)) -> Health {
        let mut status = Status::default();
        (status.phase, status.up_to_date) = (Phase::Running, Some(0));
        (status.committed.counted, status.committed.traffic.up_bytes) = (1000, 1_000_000);
        status.view = Some(View { lifetime: Counts { counted: 1_000_000, ..Counts::default() }, ..View::default() });
        edit(&mut status);
        let (patience, limits) = (PATIENCE, Rules::default().limits);
        Facts { status: &status, records: 1000.0, before: &Counts::default(), patience, limits, now: 1000 }.health()
    }

    fn reject(status: &mut Status, records: usize) {
        (0..records).for_each(|_| status.committed.reject(Reason::ALL[0]));
    }

    #[test]
    fn rejects_weigh_by_their_share() {
        let level = |records| health(|status| reject(status, records)).level;
        assert_eq!([0, 1, 50, 1100].map(level), [Level::Ok, Level::Ok, Level::Warning, Level::Error]);
        assert_eq!(health(|status| reject(status, 1)).text, "up to date, with 1 record rejected lately");
    }

    #[test]
    fn radius_doubts_are_a_warning_only_where_they_are_unusual() {
        let ambiguous = |reports| health(|status| status.committed.ambiguous_reports = reports).level;
        assert_eq!([10, 11].map(ambiguous), [Level::Ok, Level::Warning]);
        let left_out = |(bytes, lifetime)| {
            let edit = |status: &mut Status| {
                status.committed.left_out_bytes = bytes;
                status.view.as_mut().unwrap().lifetime.counted = lifetime;
            };
            health(edit).level
        };
        assert_eq!(
            [(100, 50_000), (50_000, 1000), (50_000, 50_000)].map(left_out),
            [Level::Ok, Level::Ok, Level::Warning]
        );
    }

    #[test]
    fn the_worst_comes_first_and_hides_nothing() {
        assert_eq!(health(|_| {}).text, "counting, and up to date");
        let Health { level, text, also } = health(|status| {
            status.up_to_date = Some(-29_000);
            status.lag.insert(Partition { topic: "traffic".into(), number: 0 }, 500_000);
            reject(status, 250);
        });
        assert_eq!((level, &*text), (Level::Error, "nothing has been committed for 30 seconds: see the log"));
        assert_eq!(
            also,
            ["rejecting 20.0% of records: see the rejects topic", "catching up: 500,000 records wait in Kafka"]
        );
    }
}
