//! An HTTP proxy that connects to the stage's own listeners, and to nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use http::uri::{Authority, Uri};
use http::{Method, StatusCode};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::{Actor, EventKind, Journal, Listening};

const MAX_CONNECTIONS: usize = 512;
/// Clients phone home, and do it again when they are refused. Each host is recorded once, up to this many.
const MAX_NOTED: usize = 16;

/// The address behind each host name, whatever port is asked for.
pub type Routes = BTreeMap<String, SocketAddr>;

struct Proxy {
    routes: Routes,
    journal: Journal,
    refused: Mutex<BTreeSet<String>>,
}

/// Serves on `socket` until the result is dropped.
pub fn serve(socket: TcpListener, routes: Routes, journal: &Journal) -> Listening {
    let proxy = Arc::new(Proxy {
        routes,
        journal: journal.clone(),
        refused: Mutex::default(),
    });
    let accepting = async move {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = socket.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(proxy.clone().converse(stream))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
                },
            }
        }
    };
    Listening(tokio::spawn(accepting).abort_handle())
}

impl Proxy {
    async fn converse(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let _ = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .serve_connection(TokioIo::new(stream), service_fn(|it| self.relay(it)))
            .with_upgrades()
            .await;
    }

    /// What it spawns ends when the listener closes its side, as it does when the stage stops.
    async fn relay(
        &self,
        mut request: http::Request<Incoming>,
    ) -> io::Result<http::Response<Body>> {
        let host = request.uri().authority().map_or("", Authority::host);
        let Some(address) = self.routes.get(&host.to_ascii_lowercase()) else {
            self.note_refusal(host);
            let why = "this proxy reaches only the stage's own servers";
            return Ok((StatusCode::FORBIDDEN, why).into_response());
        };
        let mut server = TcpStream::connect(address).await?;
        server.set_nodelay(true)?;
        if request.method() == Method::CONNECT {
            tokio::spawn(async move {
                if let Ok(client) = hyper::upgrade::on(request).await {
                    let _ =
                        tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut server).await;
                }
            });
            return Ok(http::Response::default());
        }
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(server));
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        let target = request.uri().path_and_query().cloned();
        *request.uri_mut() = target.map(Uri::from).unwrap_or_default();
        let reply = sender.send_request(request).await;
        Ok(reply.map_err(io::Error::other)?.map(Body::new))
    }

    fn note_refusal(&self, host: &str) {
        let mut refused = self.refused.lock();
        if refused.len() < MAX_NOTED && refused.insert(host.to_owned()) {
            let host = host.to_owned();
            (self.journal).record(Actor::Runner, EventKind::ProxyRefused { host });
        }
    }
}
