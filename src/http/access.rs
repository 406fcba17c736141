//! Who may see subscribers' data.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hmac::digest::CtOutput;
use sha2::{Digest, Sha256};

use super::{Refusal, page};
use crate::config::Http;

#[derive(Clone)]
pub enum Access {
    /// Requests addressed to this machine. Without the check, any web site could point its own name at 127.0.0.1 and
    /// read the API through the operator's browser.
    Local,
    /// Requests with the token whose digest this is.
    Token(CtOutput<Sha256>),
    Public,
}

impl Access {
    pub fn new(http: &Http) -> Self {
        match &http.token {
            Some(token) => Self::Token(digest(token.expose())),
            None if http.public => Self::Public,
            None => Self::Local,
        }
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let header = |name| headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or("");
        match self {
            Self::Local if !is_local(header(header::HOST)) => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                format!(
                    "host {:?} is not this machine: use localhost, or set [http] token to serve other names",
                    header(header::HOST)
                ),
            )),
            Self::Token(ours) if !bears(header(header::AUTHORIZATION), ours) => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the token is missing or wrong: send [http] token in the header `Authorization: Bearer TOKEN`",
            )),
            _ => Ok(()),
        }
    }
}

pub async fn guard(State(access): State<Access>, request: Request, next: Next) -> Response {
    match access.check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED => {
            // A browser cannot send a token by itself. The page holds no data, and asks for one.
            let body = if request.uri().path() == "/" { page::INDEX.into_response() } else { refusal.into_response() };
            let challenge = [(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))];
            (StatusCode::UNAUTHORIZED, challenge, body).into_response()
        }
        Err(refusal) => refusal.into_response(),
    }
}

fn is_local(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

fn bears(authorization: &str, ours: &CtOutput<Sha256>) -> bool {
    let scheme_and_token = authorization.split_once(' ');
    scheme_and_token
        .is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && digest(token.trim()) == *ours)
}

/// Digests have one length and are compared in constant time, so the time of an answer tells nothing of the token.
fn digest(token: &str) -> CtOutput<Sha256> {
    Sha256::digest(token).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_localhost_and_loopback_addresses_are_local() {
        for host in ["localhost", "LOCALHOST:9712", "127.0.0.1:9712", "127.1.2.3", "[::1]:9712"] {
            assert!(is_local(host), "{host}");
        }
        for host in ["", "example.com", "localhost.example.com", "127.0.0.1.example.com:9712", "localhost@example.com"]
        {
            assert!(!is_local(host), "{host}");
        }
    }

    #[test]
    fn only_the_whole_token_passes() {
        let headers = ["Bearer secret", "bearer  secret", "Bearer secre", "Bearer secrets", "Basic secret", "secret"];
        assert_eq!(headers.map(|header| bears(header, &digest("secret"))), [true, true, false, false, false, false]);
    }
}
