//! The axum router in front of a fake: it tells each request which endpoint it is for.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use axum::routing::any;

use super::Site;
use crate::Endpoint;

/// Marks a reply that is never sent: the connection is closed in its place.
#[derive(Clone, Copy)]
pub(super) struct HangUp;

impl IntoResponse for HangUp {
    fn into_response(self) -> axum::response::Response {
        (axum::Extension(self), ()).into_response()
    }
}

/// Every method is routed and no extractor can reject, so that a wrong request is recorded too.
pub(super) fn router(site: Arc<Site>) -> Router {
    let handler = |endpoint: Endpoint| {
        any(
            move |State(site): State<Arc<Site>>, request: Request| async move {
                site.answer(endpoint, request).await
            },
        )
    };
    let mut taken = HashSet::new();
    let mut router = Router::new().without_v07_checks();
    for (path, endpoint) in site.server.routes() {
        // Paths come from settings: they are literal, and two may be the same.
        if path.starts_with('/') && taken.insert(path.clone()) {
            router = router.route(
                &path.replace('{', "{{").replace('}', "}}"),
                handler(endpoint),
            );
        }
    }
    let fallback = handler(site.server.fallback());
    router.fallback(fallback).with_state(site)
}
