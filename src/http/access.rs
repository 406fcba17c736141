//! Who may see subscribers' data.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Refusal, page};
use crate::config::Http;

#[derive(Clone, Copy)]
pub enum Access {
    /// Requests addressed to this machine. Without the check, any web site could point its own name at 127.0.0.1 and
    /// read the API through the operator's browser.
    Local,
    /// Requests with the token whose SHA-256 this is. Digests have one length, so comparing them hides the token's too.
    Token([u8; 32]),
    Public,
}

impl Access {
    pub fn new(http: &Http) -> Self {
        match &http.token {
            Some(token) => Self::Token(Sha256::digest(token.expose()).into()),
            None if http.public => Self::Public,
            None => Self::Local,
        }
    }

    fn check(self, headers: &HeaderMap) -> Result<(), Refusal> {
        let header = |name| headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or("");
        match self {
            Self::Local if !is_local(header(header::HOST)) => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                format!(
                    "host {:?} is not this machine: use localhost, or set [http] token to serve other names",
                    header(header::HOST)
                ),
            )),
            Self::Token(digest) if !bears(header(header::AUTHORIZATION), &digest) => Err(Refusal::new(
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

fn bears(authorization: &str, digest: &[u8; 32]) -> bool {
    authorization.split_once(' ').is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && Sha256::digest(token.trim())[..].ct_eq(digest).into()
    })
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
}
