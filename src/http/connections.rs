//! Accepts connections within fixed limits, so that no client can use up the pipeline's memory or file descriptors.

use std::collections::VecDeque;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// One more ends the oldest. Making it wait instead would let idle clients lock out probes and scrapes.
const MAX_CONNECTIONS: usize = 128;
/// Of the request line and headers. Bodies are never read.
const MAX_HEAD_BYTES: usize = 32 * 1024;
/// For a request's head to arrive, on a new connection or after an answer.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn accept(listener: TcpListener, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    http.max_header_size(MAX_HEAD_BYTES).max_buf_size(2 * MAX_HEAD_BYTES).half_close(true);
    let mut open = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, or the client has gone already. Both pass.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() == MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()));
        open.push_back(tokio::spawn(connection));
    }
}
