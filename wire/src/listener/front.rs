//! What the settings put in front of a fake: a firewall, compression and CORS.

use axum::Router;
use http::HeaderName;
use tower_http::compression::CompressionLayer;
use tower_http::cors::{AllowOrigin, CorsLayer};
use url::Url;

use crate::{Network, Notes, Request, Response, is_loopback};

/// A page cannot read these unless the reply says that it may.
const EXPOSED: [&str; 4] = [
    "www-authenticate",
    "mcp-session-id",
    "dpop-nonce",
    "retry-after",
];
/// Cloudflare turns this one away by default.
const BARRED_AGENT: &str = "Python-urllib";

/// The journal is behind these, so it has plain bodies and no preflight.
pub(super) fn around(mut router: Router, network: &Network) -> Router {
    if network.compression {
        router = router.layer(CompressionLayer::new().no_br().no_zstd());
    }
    if network.cors == Some(true) {
        let on_loopback = AllowOrigin::predicate(|origin, _| {
            let url = origin.to_str().ok().and_then(|it| Url::parse(it).ok());
            url.is_some_and(|url| is_loopback(&url))
        });
        let cors = CorsLayer::very_permissive()
            .allow_origin(on_loopback)
            .expose_headers(EXPOSED.map(HeaderName::from_static));
        router = router.layer(cors);
    }
    router
}

/// The firewall's page, if it stops this request.
pub(super) fn firewall(request: &Request, notes: &mut Notes) -> Option<Response> {
    let why = match request.header("user-agent").unwrap_or_default() {
        "" => "the request has no User-Agent",
        agent if agent.starts_with(BARRED_AGENT) => "the User-Agent is that of a bare script",
        _ => return None,
    };
    notes.refuse("firewall", why);
    let page = "<!doctype html><title>Forbidden</title><h1>The request was blocked</h1>";
    Some(Response::new(403, "text/html", page))
}
