//! Who may use the control API.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use url::Url;

use super::Refusal;

pub(super) struct Guard {
    key: String,
    hosts: Vec<String>,
}

impl Guard {
    /// `urls` are where the API is published. Any port will do, since a container's may be mapped.
    pub fn new(key: &str, urls: [&str; 2]) -> Self {
        let published = urls.into_iter().filter_map(host_of);
        let loopback = ["localhost", "127.0.0.1", "[::1]"].map(String::from);
        Self {
            key: key.to_owned(),
            hosts: published.chain(loopback).collect(),
        }
    }

    /// Keeps out other sites' pages, including one whose name has been pointed at this machine.
    fn check_place(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let forbid = |why: &str| Err((StatusCode::FORBIDDEN, why.to_owned()));
        let host = headers
            .get(header::HOST)
            .and_then(|host| host.to_str().ok());
        let own = format!("http://{}", host.unwrap_or_default());
        if own.contains('@') || !host_of(&own).is_some_and(|host| self.hosts.contains(&host)) {
            return forbid("the Host header does not name this stage; see `--hostname`");
        }
        let mut origins = headers.get_all(header::ORIGIN).iter();
        if origins.any(|origin| !origin.as_bytes().eq_ignore_ascii_case(own.as_bytes())) {
            return forbid("the request comes from a page of another origin");
        }
        Ok(())
    }

    fn has_key(&self, headers: &HeaderMap) -> bool {
        let given = (headers.get(header::AUTHORIZATION))
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or("", |(_, key)| key.trim());
        verify_slices_are_equal(given.as_bytes(), self.key.as_bytes()).is_ok()
    }
}

pub(super) async fn require_place(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    guard.check_place(request.headers())?;
    Ok(next.run(request).await)
}

pub(super) async fn require_key(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    if guard.has_key(request.headers()) {
        return next.run(request).await;
    }
    let why = "send this stage's key as `Authorization: Bearer <control_key>`";
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        why,
    )
        .into_response()
}

fn host_of(url: &str) -> Option<String> {
    Some(Url::parse(url).ok()?.host_str()?.to_owned())
}
