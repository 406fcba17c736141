//! An answer other than 200, as JSON that says why.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

#[derive(Clone, serde::Serialize)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    error: String,
    /// Whose instance to ask instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    share: Option<u16>,
}

impl Refusal {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into(), share: None }
    }

    pub fn misdirected(what: &str, share: u16) -> Self {
        let error = format!("{what} is kept by share {share}; ask the instance that holds that share");
        Self { status: StatusCode::MISDIRECTED_REQUEST, error, share: Some(share) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
