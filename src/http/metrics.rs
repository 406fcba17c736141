//! `/metrics`. The number of series follows the config and the partitions, never the subscribers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::Shared;
use super::exposition::Exposition;
use super::labels::label;
use crate::config::Config;
use crate::engine::view::{AlertView, Over, View, WindowView};
use crate::engine::{Labelled, Span, Summary};
use crate::record::{Millis, Reason, Skip};
use crate::service::{Phase, Slowdown, Status, now};

/// The most places of one top list that get a series.
const MAX_TOP: usize = 1000;
/// How long whoever crossed a threshold keeps a series. A window may end long before the next scrape.
const ALERT_HOLD: Millis = 120_000;

pub async fn scrape(State(app): Shared) -> impl IntoResponse {
    let status = app.board.status();
    let mut out = Exposition::default();
    service(&mut out, &app.config, &status);
    records(&mut out, &app.config, &status);
    if let Some(view) = &status.view {
        state(&mut out, &app.config, view);
        out.metric("blocked_records", "Input messages behind a transaction that has been open for unusually long.")
            .count(&[], status.blocking.messages());
        for WindowView { window, open, closed, .. } in &view.windows {
            let places = window.top.min(MAX_TOP);
            out.metric("top_places", "Places of the window's top list that have a series.")
                .count(&[("window", &window.name)], places as u64);
            sums(&mut out, &app.config, [("window", &window.name), ("state", "open")], open, places);
            // Closed windows cover all shares, so only one instance may show them.
            if status.held.contains(&0) {
                sums(&mut out, &app.config, [("window", &window.name), ("state", "closed")], closed, places);
            }
        }
        view.alerts.iter().for_each(|alert| heavy_users(&mut out, &app.config, &status, alert));
    }
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], out.finish())
}

fn service(out: &mut Exposition, config: &Config, status: &Status) {
    out.metric("build_info", "Always 1.").count(&[("version", env!("CARGO_PKG_VERSION"))], 1);
    for share in 0..config.shares {
        let running = status.phase == Phase::Running && status.held.contains(&share);
        out.metric("share_running", "Whether this instance is counting the share.")
            .count(&[("share", &share.to_string())], running.into());
    }
    out.metric("commits_total", "Transactions committed.").count(&[], status.commits);
    out.metric("commit_seconds_total", "Time spent on them.").set(&[], status.commit_time.as_secs_f64());
    out.metric("state_written_bytes_total", "Bytes committed to the state topic.").count(&[], status.state_bytes);
    out.metric("exchange_written_bytes_total", "Bytes committed for other shares.").count(&[], status.exchange_bytes);
    out.metric("recoveries_total", "Restores after a failed or doubtful commit.").count(&[], status.recoveries);
    for cause in Slowdown::ALL {
        out.metric("slowed", "1 while Kafka takes writes more slowly than they come, for this cause.")
            .count(&[("cause", cause.label())], (status.slowdown == Some(cause)).into());
    }
    if let Some(time) = status.last_commit {
        out.metric("checkpoint_timestamp_seconds", "When this instance last committed.").set(&[], seconds(time));
    }
    if let Some(time) = status.up_to_date.filter(|_| matches!(status.phase, Phase::Running | Phase::Waiting(_))) {
        out.metric("commit_due_timestamp_seconds", "When the next commit, or look for something to commit, is due.")
            .set(&[], seconds(time) + config.checkpoint_every.as_secs_f64());
    }
    let mut lag = out.metric("lag_records", "Input messages past the committed offset.");
    for (partition, records) in &status.lag {
        lag.count(&[("topic", &partition.topic), ("partition", &partition.number.to_string())], *records);
    }
}

/// Counters hold what this process has committed, so a restart or take-over is no spike in a rate.
fn records(out: &mut Exposition, config: &Config, status: &Status) {
    let counts = status.counts();
    out.metric("records_total", "Input records, by what became of them.")
        .count(&[("outcome", "counted")], counts.counted)
        .count(&[("outcome", "rejected")], counts.rejected())
        .count(&[("outcome", "skipped")], counts.skipped());
    out.metric("late_records_total", "Counted records that came after their window closed.").count(&[], counts.late);
    out.metric("future_records_total", "Counted records dated too far ahead, and booked at their Kafka timestamp.")
        .count(&[], counts.future_dated);
    out.metric("default_sampled_records_total", "Flows without a sampling rate, scaled by the default.")
        .count(&[], counts.default_sampled);
    out.metric(
        "radius_ambiguous_reports_total",
        "Reports that could be read in two ways, and were given the lower bill.",
    )
    .count(&[], counts.ambiguous_reports);
    out.metric("radius_left_out_bytes_total", "What sessions had used before counting began; see radius.from_zero.")
        .count(&[], counts.left_out_bytes);
    out.metric("subscriber_table_stale", "1 while the subscriber table's file is missing, bad or looks cut.")
        .count(&[], status.table_problem.is_some().into());
    out.metric("input_bytes_total", "The size of the messages read.").count(&[], counts.input_bytes);
    out.metric("traffic_bytes_total", "Subscribers' traffic.")
        .count(&[("direction", "up")], counts.traffic.up_bytes)
        .count(&[("direction", "down")], counts.traffic.down_bytes);
    out.metric("traffic_packets_total", "Subscribers' packets.")
        .count(&[("direction", "up")], counts.traffic.up_packets)
        .count(&[("direction", "down")], counts.traffic.down_packets);

    // Every known label starts at zero, or `increase()` would miss its first count.
    let mut labelled = |name, help, label, known: &[&str], counts: &Labelled| {
        let zeros = known.iter().map(|&value| (value, 0));
        let all: BTreeMap<_, _> = zeros.chain(counts.iter().map(|(value, count)| (&**value, *count))).collect();
        for (value, count) in all {
            out.metric(name, help).count(&[(label, value)], count);
        }
    };
    let alerts: Vec<_> = config.rules.alerts.iter().map(|alert| alert.name.as_str()).collect();
    labelled(
        "rejected_records_total",
        "Rejected records.",
        "reason",
        &Reason::ALL.map(Reason::label),
        &counts.rejected,
    );
    labelled("skipped_records_total", "Skipped records.", "reason", &Skip::ALL.map(Skip::label), &counts.skipped);
    labelled("alerts_total", "Alert rows published.", "alert", &alerts, &counts.alerts);
}

fn state(out: &mut Exposition, config: &Config, view: &View) {
    out.metric("subscribers", "Subscribers with a running sum in this instance's shares.").count(&[], view.subscribers);
    out.metric("state_entries", "Sums and remembered ids in the fullest share.").count(&[], view.entries);
    out.metric("state_entries_limit", "The entries at which the service stops.")
        .count(&[], config.rules.limits.entries);
    out.metric("rejected_in_a_row", "Records rejected since the last good one.").count(&[], view.rejected_in_a_row);
    out.metric("saturated", "Whether a sum has reached 2^64-1.").count(&[], view.saturated.into());
    for window in &view.windows {
        out.metric("open_windows", "Windows that hold sums and are not yet published.")
            .count(&[("window", &window.window.name)], window.open_windows as u64);
    }
    let Some(time) = &view.time else { return };
    out.metric("grace_seconds", "How long windows wait for stragglers, with what was learned.")
        .set(&[], seconds(time.grace));
    if let Some(watermark) = time.watermark {
        out.metric("watermark_timestamp_seconds", "How far event time has come.").set(&[], seconds(watermark));
    }
}

/// One window, open or closed. Without records it is all zeros.
fn sums(
    out: &mut Exposition,
    config: &Config,
    which: [(&str, &str); 2],
    sums: &Option<(Span, Summary)>,
    places: usize,
) {
    let empty = Summary::default();
    let Summary { all, groups, top } = sums.as_ref().map_or(&empty, |(_, summary)| summary);
    let and = |label, value| [which[0], which[1], (label, value)];
    if let Some((span, _)) = sums {
        out.metric("window_start_timestamp_seconds", "When the window began.").set(&which, seconds(span.start));
    }
    out.metric("window_subscribers", "Subscribers with records in the window.").count(&which, all.subscribers);
    out.metric("window_bytes", "Traffic in the window.")
        .count(&and("direction", "up"), all.usage.up_bytes)
        .count(&and("direction", "down"), all.usage.down_bytes);
    for group in config.rules.groups.names() {
        out.metric("group_bytes", "A prefix group's traffic in the window.")
            .count(&and("group", group), groups.get(group).map_or(0, |tally| tally.usage.total_bytes()));
    }
    let mut leaders = out.metric("top_bytes", "The traffic of the window's heaviest subscribers.");
    for (subscriber, usage) in top.iter().take(places) {
        if let Some(subscriber) = label(&config.metrics.subscribers, subscriber) {
            leaders.count(&[which[0], which[1], ("subscriber", &subscriber)], usage.total_bytes());
        }
    }
}

fn heavy_users(out: &mut Exposition, config: &Config, status: &Status, view: &AlertView) {
    let alert = ("alert", view.alert.name.as_str());
    out.metric("alert_subscribers", "Subscribers over the threshold in the open window.")
        .count(&[alert], view.subscribers);

    let fired = status.fired.get(&view.alert.name).into_iter().flatten();
    let since = now() - ALERT_HOLD;
    let lately = fired.filter(|(time, _)| *time > since).map(|(_, over)| over);
    let mut all: Vec<&Over> = view.over.iter().chain(lately).collect();
    all.sort_unstable_by_key(|over| (&over.subscriber, Reverse(over.value)));
    all.dedup_by_key(|over| &over.subscriber);
    let known = view.subscribers.max(all.len() as u64);
    all.sort_by_key(|over| Reverse(over.value));

    let mut values = out.metric("alert_value", "The sum of a subscriber who is over the threshold, or lately was.");
    let mut named = 0;
    for over in all.iter().take(Over::LISTED) {
        if let Some(subscriber) = label(&config.metrics.subscribers, &over.subscriber) {
            values.count(&[alert, ("subscriber", &subscriber)], over.value);
            named += 1;
        }
    }
    out.metric("alert_unnamed_subscribers", "At least this many more have no series in flowtally_alert_value.")
        .count(&[alert], known - named);
}

fn seconds(millis: Millis) -> f64 {
    millis as f64 / 1000.0
}
