//! The HTTP and HTTPS listener that carries requests to a fake.

mod delivery;
mod front;
mod pipeline;
mod reading;
mod routing;

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use futures_util::FutureExt;
use hyper::server::conn::{http1, http2};
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;
use url::Url;

pub use delivery::FLOOD_LIMIT;
pub use reading::{BasicCredentials, REQUEST_BODY_LIMIT};

use self::routing::{HangUp, router};
use crate::{Actor, EventKind, Network, Party, Sender, Server, Wire};

const MAX_CONNECTIONS: usize = 512;
const HTTP2: &[u8] = b"h2";
const MAX_HEAD_BYTES: usize = 64 << 10;
const HANDSHAKE_TIME: Duration = Duration::from_secs(30);
/// Longer than clients keep an idle connection, so that closing one never races a request.
const IDLE_TIME: Duration = Duration::from_secs(120);

/// A bound port that is not yet served. Servers need each other's origins before they can be made.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    origin: String,
    root: Url,
    tls: Option<Arc<ServerConfig>>,
    network: Network,
}

/// A port that is being served. Dropping it closes the port and every connection.
#[derive(Debug)]
pub struct Listening(pub(crate) AbortHandle);

/// One origin of a stage, as its connections see it.
struct Site {
    wire: Wire,
    party: Party,
    root: Url,
    port: u16,
    server: Arc<dyn Server>,
    has_had_a_request: AtomicBool,
    network: Network,
}

/// The other end of a connection. Its process is looked up at the first request.
struct Peer {
    port: u16,
    sender: OnceLock<Option<Sender>>,
}

impl Listener {
    /// Binds `address`, whose port may be 0, to be reached as `hostname`. No `tls`: plain HTTP.
    pub async fn bind(
        address: SocketAddr,
        hostname: &str,
        tls: Option<Arc<ServerConfig>>,
    ) -> io::Result<Self> {
        let socket = TcpListener::bind(address).await?;
        let address = socket.local_addr()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let host = match hostname.parse::<std::net::Ipv6Addr>() {
            Ok(address) => Ok(url::Host::Ipv6(address)),
            Err(_) => url::Host::parse(hostname),
        };
        let root = host
            .and_then(|host| Url::parse(&format!("{scheme}://{host}:{}", address.port())))
            .map_err(|error| io::Error::other(format!("{hostname:?} is not a host: {error}")))?;
        Ok(Self {
            socket,
            address,
            origin: root.origin().ascii_serialization(),
            root,
            tls,
            network: Network::default(),
        })
    }

    /// Binds a free port on 127.0.0.1, to be reached as `localhost`.
    pub async fn loopback(tls: Option<Arc<ServerConfig>>) -> io::Result<Self> {
        Self::bind(([127, 0, 0, 1], 0).into(), "localhost", tls).await
    }

    /// Puts these settings in front of the server. A proxy is the stage's to start.
    #[must_use]
    pub fn behind(mut self, network: &Network) -> Self {
        if let Some(tls) = self.tls.as_mut().filter(|_| network.http2) {
            Arc::make_mut(tls).alpn_protocols.insert(0, HTTP2.into());
        }
        self.network = network.clone();
        self
    }

    /// Leaves the port out of its URLs, as a server that is reached through a proxy can.
    #[must_use]
    pub fn known_by_port(mut self, port: Option<u16>) -> Self {
        let _ = self.root.set_port(port);
        self.origin = self.root.origin().ascii_serialization();
        self
    }

    /// The scheme, host and port, with no final slash.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Starts to carry requests to `server`.
    pub fn serve(self, wire: &Wire, party: Party, server: Arc<dyn Server>) -> Listening {
        wire.attach(&server);
        let site = Arc::new(Site {
            wire: wire.clone(),
            party,
            root: self.root,
            port: self.address.port(),
            server,
            has_had_a_request: AtomicBool::new(false),
            network: self.network,
        });
        let accepting = accept(self.socket, self.tls.map(TlsAcceptor::from), site);
        Listening(tokio::spawn(accepting).abort_handle())
    }
}

impl Listening {
    /// Closes the port and every connection.
    pub fn stop(&self) {
        self.0.abort();
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn accept(socket: TcpListener, tls: Option<TlsAcceptor>, site: Arc<Site>) {
    let router = front::around(router(site.clone()), &site.network);
    // The set owns the connections, so they end with this task.
    let mut connections = JoinSet::new();
    let mut hang_ups = site.wire.hang_ups();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            Ok(()) = hang_ups.changed() => connections.abort_all(),
            accepted = socket.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(site.clone().connect(stream, tls.clone(), router.clone()))),
                // Out of descriptors, most likely; some will be freed.
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            },
        }
    }
}

impl Site {
    async fn connect(self: Arc<Self>, stream: TcpStream, tls: Option<TlsAcceptor>, router: Router) {
        let _ = stream.set_nodelay(true);
        let peer = Arc::new(Peer {
            port: stream.peer_addr().map_or(0, |address| address.port()),
            sender: OnceLock::new(),
        });
        let idle_time = self.wire.limit(IDLE_TIME);
        let Some(tls) = tls else {
            return speak_http(stream, router, peer, Some(idle_time)).await;
        };
        let reason =
            match tokio::time::timeout(self.wire.limit(HANDSHAKE_TIME), tls.accept(stream)).await {
                Ok(Ok(stream)) => {
                    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
                    speak_http(stream, router, peer, (!is_http2).then_some(idle_time)).await;
                    // Node checks the certificate after the handshake, and then just hangs up.
                    "the client hung up after the handshake, before any request".to_owned()
                }
                Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    return self.handshake_failed(error.to_string());
                }
                Ok(Err(error)) => format!("the client hung up during the handshake ({error})"),
                Err(_) => "the handshake timed out".to_owned(),
            };
        // Once a request has come through, a silent connection is only a pool's spare one.
        if !self.has_had_a_request.load(Ordering::Relaxed) {
            self.handshake_failed(reason);
        }
    }

    fn handshake_failed(&self, reason: String) {
        let party = self.party;
        let failed = EventKind::HandshakeFailed { party, reason };
        self.wire.journal().record(Actor::Client, failed);
    }
}

/// With no `idle_time` it speaks HTTP/2, whose connections stay open.
async fn speak_http(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    peer: Arc<Peer>,
    idle_time: Option<Duration>,
) {
    let router = TowerToHyperService::new(router);
    // A router cannot fail, and only a service that fails makes hyper close with no reply.
    let service = service_fn(|mut request: http::Request<_>| {
        request.extensions_mut().insert(peer.clone());
        router
            .call(request)
            .map(|Ok(response)| match response.extensions().get::<HangUp>() {
                Some(_) => Err(io::Error::from(io::ErrorKind::ConnectionAborted)),
                None => Ok(response),
            })
    });
    // An error here is a hang-up or a `drop` fault, which the request's own events record.
    let stream = TokioIo::new(stream);
    let _ = if idle_time.is_none() {
        http2::Builder::new(TokioExecutor::new())
            .max_header_list_size(MAX_HEAD_BYTES as u32)
            .serve_connection(stream, service)
            .await
    } else {
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(idle_time)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(stream, service)
            .await
    };
}
