//! Metrics, probes, the JSON API and the live page.
//!
//! All of it runs on one thread of its own and reads finished snapshots, so no request can hold up counting.

mod access;
mod api;
mod connections;
mod exposition;
mod health;
mod history;
mod labels;
mod metrics;
mod page;
mod refusal;

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::anyhow;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use tokio::sync::oneshot;

use crate::config::Config;
use crate::service::{Board, Phase};
use access::Access;
use history::History;
use refusal::Refusal;

/// Serves until it is dropped.
pub struct Server {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// What every handler reads.
struct App {
    config: Config,
    board: Board,
    history: History,
}

type Shared = State<Arc<App>>;

/// Listens at once, so that a port in use is reported before any work begins.
pub fn serve(config: &Config, board: Board) -> anyhow::Result<Server> {
    let wanted = config.http.listen;
    let listener = TcpListener::bind(wanted).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow!("{wanted} is in use; stop what listens there, or pick another port with --listen")
        }
        _ => anyhow!("cannot listen on {wanted}: {error}; pick another address with --listen"),
    })?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _inside = runtime.enter();
    let app = Arc::new(App { config: config.clone(), board, history: History::default() });
    tokio::spawn(connections::accept(tokio::net::TcpListener::from_std(listener)?, routes(app.clone())));
    tokio::spawn(async move { app.history.follow(&app.board, app.config.checkpoint_every).await });

    let (stop, stopped) = oneshot::channel();
    let thread = thread::Builder::new().name("http".into()).spawn(move || drop(runtime.block_on(stopped)))?;
    Ok(Server { address, running: Some((stop, thread)) })
}

impl Server {
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn routes(app: Arc<App>) -> Router {
    Router::new()
        .route("/", get(page::INDEX))
        .route("/metrics", get(metrics::scrape))
        .nest("/api/v1", api::routes())
        .fallback(Refusal::new(StatusCode::NOT_FOUND, "no such path; try /, /metrics or /api/v1/status"))
        .layer(middleware::from_fn_with_state(Access::new(&app.config.http), access::guard))
        // What follows names no subscriber, and is open to all.
        .route("/-/healthy", get("healthy\n"))
        .route("/-/ready", get(ready))
        .merge(page::files())
        .layer(middleware::map_response(page::restrict_browsers))
        .with_state(app)
}

async fn ready(State(app): Shared) -> (StatusCode, String) {
    match &app.board.status().phase {
        Phase::Running => (StatusCode::OK, "ready\n".into()),
        // A rolling update stops the old instance only once the new one is ready, and until then it stands by.
        Phase::Standby => (StatusCode::OK, "ready: standby\n".into()),
        phase => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}\n", health::phase_name(phase))),
    }
}
