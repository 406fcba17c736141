//! `/api/v1`: the live figures as JSON. `docs/api.md` describes each answer.

use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::labels::pseudonym;
use super::{App, Refusal, Shared, health};
use crate::engine::view::{Over, View};
use crate::engine::{Partition, Summary, timestamp};
use crate::record::{Measure, Subscriber, Usage};
use crate::service::{Lookup, Phase, Status, now};

type Answer = Result<Json<Value>, Refusal>;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/status", get(status))
        .route("/throughput", get(throughput))
        .route("/top", get(top))
        .route("/alerts", get(alerts))
        // An IPv6 prefix has a slash in it.
        .route("/subscribers/{*id}", get(subscriber))
}

async fn status(State(app): Shared) -> Json<Value> {
    let (status, now) = (app.board.status(), now());
    let time = status.view.as_ref().and_then(|view| view.time.as_ref());
    let place = |partition: &Partition| json!({ "topic": partition.topic, "partition": partition.number });
    let clocks = time.iter().flat_map(|time| &time.partitions).map(|clock| {
        let facts = json!({ "clock": clock.clock.map(timestamp), "counts": clock.counts, "at_end": clock.at_end });
        joined(place(&clock.partition), facts)
    });
    let counts = status.counts();
    Json(json!({
        "name": app.config.name,
        "version": env!("CARGO_PKG_VERSION"),
        "time": timestamp(now),
        "phase": health::phase_name(&status.phase),
        "health": health::judge(&status, &app.history, &app.config, now),
        "shares": shares(&app, &status),
        "windows": window_names(&app),
        "subscribers": status.view.as_ref().map(|view| view.subscribers),
        "records": {
            "counted": counts.counted,
            "rejected": counts.rejected(),
            "skipped": counts.skipped(),
            "late": counts.late,
            "future_dated": counts.future_dated,
        },
        "lag_records": status.lag.values().sum::<u64>(),
        "last_commit": status.last_commit.map(timestamp),
        "watermark": time.and_then(|time| time.watermark).map(timestamp),
        "watermark_held_by": time.and_then(|time| time.held_by.as_ref()).map(place),
        "grace_seconds": time.map(|time| time.grace as f64 / 1000.0),
        "partitions": clocks.collect::<Value>(),
    }))
}

async fn throughput(State(app): Shared) -> Json<Value> {
    let rates = app.history.rates(5000).into_iter().map(|rate| {
        json!({
            "time": timestamp(rate.time),
            "up_bytes": rate.up_bytes.round(),
            "down_bytes": rate.down_bytes.round(),
            "records": (rate.records * 10.0).round() / 10.0,
        })
    });
    Json(json!({ "per_second": rates.collect::<Value>() }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TopQuery {
    window: Option<String>,
    #[serde(default)]
    state: WindowState,
    n: Option<usize>,
}

#[derive(Clone, Copy, Default, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum WindowState {
    #[default]
    Open,
    Closed,
}

async fn top(State(app): Shared, query: Result<Query<TopQuery>, QueryRejection>) -> Answer {
    let Query(query) = query.map_err(|error| bad_request(error.body_text()))?;
    let status = app.board.status();
    let mut windows = view(&status)?.windows.iter();
    let Some(view) = windows.find(|view| query.window.as_ref().is_none_or(|name| *name == view.window.name)) else {
        let (wanted, names) = (query.window.unwrap_or_default(), window_names(&app).join(", "));
        return Err(Refusal::new(StatusCode::NOT_FOUND, format!("there is no window {wanted:?}; there are: {names}")));
    };
    let (sums, places) = match query.state {
        WindowState::Open => (&view.open, view.window.top.max(Over::LISTED)),
        WindowState::Closed if status.held.contains(&0) => (&view.closed, view.window.top),
        WindowState::Closed => return Err(Refusal::misdirected("the last closed window", 0)),
    };
    let (span, empty) = (sums.as_ref().map(|(span, _)| span), Summary::default());
    let summary = sums.as_ref().map_or(&empty, |(_, summary)| summary);
    let top = summary.top.iter().take(query.n.unwrap_or(view.window.top).min(places)).zip(1..);
    let top =
        top.map(|((subscriber, sums), rank)| joined(who(&app, subscriber), with_usage(json!({ "rank": rank }), sums)));
    Ok(Json(json!({
        "window": view.window.name,
        "state": query.state,
        "start": span.map(|span| timestamp(span.start)),
        "end": span.map(|span| timestamp(span.end)),
        "shares": shares(&app, &status),
        "total": with_usage(json!({ "subscribers": summary.all.subscribers }), &summary.all.usage),
        "by": Measure::TotalBytes,
        "places": places,
        "top": top.collect::<Value>(),
    })))
}

async fn alerts(State(app): Shared) -> Answer {
    let status = app.board.status();
    let (mut rules, mut alerts) = (Vec::new(), Vec::new());
    for view in &view(&status)?.alerts {
        let rule = json!({
            "alert": view.alert.name,
            "window": view.alert.window,
            "start": view.span.map(|span| timestamp(span.start)),
            "end": view.span.map(|span| timestamp(span.end)),
            "of": view.alert.of,
        });
        alerts.extend(view.over.iter().map(|over| {
            let sums = json!({ "threshold": over.threshold, "value": over.value });
            joined(joined(rule.clone(), who(&app, &over.subscriber)), sums)
        }));
        rules.push(joined(rule, json!({ "subscribers": view.subscribers })));
    }
    Ok(Json(json!({ "shares": shares(&app, &status), "rules": rules, "alerts": alerts })))
}

async fn subscriber(State(app): Shared, id: Result<Path<String>, PathRejection>) -> Answer {
    let Path(id) = id.map_err(|error| bad_request(error.body_text()))?;
    let subscriber = app.config.input.mapping.subscriber(&id);
    let found = match app.board.subscriber(&subscriber) {
        Lookup::Found(found) => found,
        Lookup::NeverSeen => {
            return Err(Refusal::new(StatusCode::NOT_FOUND, format!("subscriber {subscriber:?} has never been seen")));
        }
        Lookup::OtherShare(share) => {
            let status = app.board.status();
            if status.phase != Phase::Standby {
                view(&status)?;
            }
            return Err(Refusal::misdirected(&format!("subscriber {subscriber:?}"), share));
        }
    };
    let windows = found.windows.iter().map(|(name, span, usage)| {
        with_usage(json!({ "window": name, "start": timestamp(span.start), "end": timestamp(span.end) }), usage)
    });
    let sums = json!({ "total": with_usage(json!({}), &found.total), "windows": windows.collect::<Value>() });
    Ok(Json(joined(who(&app, &subscriber), sums)))
}

/// Refuses while there are no figures: an empty list would say that nobody has traffic.
fn view(status: &Status) -> Result<&View, Refusal> {
    status.view.as_ref().ok_or_else(|| {
        let why = health::pause(&status.phase).map_or("starting".into(), |pause| pause.text);
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, format!("this instance has no figures now ({why})"))
    })
}

fn bad_request(why: String) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, why)
}

fn shares(app: &App, status: &Status) -> Value {
    json!({ "held": status.held, "total": app.config.shares })
}

fn window_names(app: &App) -> Vec<&str> {
    app.config.rules.windows.iter().map(|window| window.name.as_str()).collect()
}

/// With the pseudonym, if metrics use one: this is where an operator learns whom it stands for.
fn who(app: &App, subscriber: &Subscriber) -> Value {
    let mut who = json!({ "subscriber": subscriber });
    if let Some(pseudonym) = pseudonym(&app.config.metrics.subscribers, subscriber) {
        who["pseudonym"] = pseudonym.into();
    }
    who
}

fn with_usage(object: Value, usage: &Usage) -> Value {
    joined(object, Measure::ALL.into_iter().map(|measure| (measure.name(), measure.of(usage))).collect())
}

/// The fields of two objects.
fn joined(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}
