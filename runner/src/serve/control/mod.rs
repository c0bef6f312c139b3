//! The control API and the live page, on a port of their own.

mod guard;
mod openapi;
mod operations;
pub mod views;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use authstage_wire::random_text;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::{LiveStage, page};
use authstage_judge::live::recent;
use guard::Guard;

const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_BODY_BYTES: usize = 256 << 10;
/// For a request's head, and again for the rest of it.
const READ_TIME: Duration = Duration::from_secs(10);

/// A control API that is being served, until this is dropped.
pub struct Control {
    pub url: String,
    /// The same, at an address that needs no name lookup.
    pub local_url: String,
    pub key: String,
    _serving: JoinSet<()>,
}

/// Why a request is turned down.
type Refusal = (StatusCode, String);

impl Control {
    /// Listens on `address`, to be reached as `hostname` too.
    pub async fn start(
        live: Arc<LiveStage>,
        address: SocketAddr,
        hostname: Option<&str>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let mut local = listener.local_addr()?;
        match local.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => local.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => local.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        let local_url = format!("http://{local}");
        let url = hostname.map_or(local_url.clone(), |name| match name.parse::<IpAddr>() {
            Ok(ip) => format!("http://{}", SocketAddr::new(ip, local.port())),
            Err(_) => format!("http://{name}:{}", local.port()),
        });
        let key = random_text(43);
        let guard = Guard::new(&key, [&url, &local_url]);
        let mut serving = JoinSet::new();
        serving.spawn(accept(listener, router(live, guard)));
        Ok(Self {
            url,
            local_url,
            key,
            _serving: serving,
        })
    }

    /// The live page. A browser does not send the fragment, so the key stays out of logs.
    pub fn page_url(&self) -> String {
        format!("{}/#key={}", self.url, self.key)
    }
}

fn router(live: Arc<LiveStage>, guard: Guard) -> Router {
    let guard = Arc::new(guard);
    let live_page = || {
        (
            [(header::CONTENT_SECURITY_POLICY, page::policy())],
            Html(page::shell()),
        )
    };
    let operations = operations::all().into_iter();
    operations
        .fold(Router::new(), |router, it| {
            let handler = match it.query {
                Some((name, _)) => {
                    (it.handler).route_layer(from_fn_with_state(name, refuse_unknown_query))
                }
                None => it.handler,
            };
            router.route(it.path, handler)
        })
        .method_not_allowed_fallback(async || {
            (
                StatusCode::METHOD_NOT_ALLOWED,
                "this path takes another method",
            )
        })
        .fallback(async || (StatusCode::NOT_FOUND, "no such path; see /openapi.json"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn_with_state(live.clone(), redact_errors))
        .layer(from_fn_with_state(guard.clone(), guard::require_key))
        // These two are the same on every stage, so they reveal nothing.
        .route("/", get(async move || live_page()))
        .route("/openapi.json", get(async || Json(openapi::document())))
        .layer(from_fn_with_state(guard, guard::require_place))
        .layer(axum::middleware::from_fn(finish))
        .with_state(live)
}

/// Like `axum::serve`, but with bounds on connections and on the time and size of a request's head.
async fn accept(listener: TcpListener, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, router.clone()))),
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            },
        }
    }
}

async fn converse(stream: TcpStream, router: Router) {
    let _ = stream.set_nodelay(true);
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(READ_TIME)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
        .await;
}

/// A parameter that was ignored would pass for a filter that had been applied.
async fn refuse_unknown_query(
    State(known): State<&'static str>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let query = request.uri().query().unwrap_or_default();
    let mut pairs = url::form_urlencoded::parse(query.as_bytes());
    if let Some((name, _)) = pairs.find(|(name, _)| name != known) {
        let why = format!("unknown query parameter `{name}`: this path takes only `{known}`");
        return Err((StatusCode::BAD_REQUEST, why));
    }
    Ok(next.run(request).await)
}

/// An error may quote the request, and the request a secret.
async fn redact_errors(
    State(live): State<Arc<LiveStage>>,
    request: Request,
    next: Next,
) -> Response {
    let reply = next.run(request).await;
    reword_error(reply, |why| {
        recent::redact(live.stage.ledger(), why).to_string()
    })
    .await
}

/// Bounds a request's time, and gives every reply its headers and every error its shape.
async fn finish(request: Request, next: Next) -> Response {
    let late = |_| (StatusCode::REQUEST_TIMEOUT, "the request took too long").into_response();
    let reply = tokio::time::timeout(READ_TIME, next.run(request)).await;
    let as_json = |why: &str| Json(json!({ "error": why }));
    let mut reply = reword_error(reply.unwrap_or_else(late), as_json).await;
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        reply
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    reply
}

async fn reword_error<T: IntoResponse>(
    reply: Response,
    reword: impl FnOnce(&str) -> T,
) -> Response {
    if reply.status().is_success() {
        return reply;
    }
    let (mut head, body) = reply.into_parts();
    let why = axum::body::to_bytes(body, usize::MAX)
        .await
        .unwrap_or_default();
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::CONTENT_TYPE);
    (head, reword(&String::from_utf8_lossy(&why))).into_response()
}
