//! An OAuth-protected MCP resource for tests.
//!
//! It asks a [`TokenChecker`] about each request. The fake authorization server is one; this is
//! another:
//!
//! ```
//! use std::sync::Arc;
//! use authstage_fake_mcp::{McpServer, Settings, Trusted};
//! use authstage_wire::{Access, Denial, Listener, Notes, Party, Request, TokenChecker, Wire};
//!
//! struct OneToken;
//! impl TokenChecker for OneToken {
//!     fn check(&self, request: &Request, _: &mut Notes) -> Result<Access, Denial> {
//!         match request.authorization("bearer") {
//!             Some("sesame") => Ok(Access::default()),
//!             Some(_) => Err(Denial::Invalid("not the token".into())),
//!             None => Err(Denial::Missing),
//!         }
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (wire, listener) = (Wire::default(), Listener::loopback(None).await?);
//! let trusted = Trusted::new("https://as.localhost", Arc::new(OneToken));
//! let server = McpServer::new(Settings::default(), listener.origin(), vec![trusted])?;
//! let _listening = listener.serve(&wire, Party::Resource, server.clone());
//!
//! let client = reqwest::Client::builder().no_proxy().build()?;
//! assert_eq!(client.post(server.url()).send().await?.status(), 401);
//! # Ok(()) }
//! ```

mod guard;
mod legacy;
mod methods;
mod rpc;
mod sessions;
mod settings;
mod sse;
mod stateless;
mod streamable;
mod streams;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use authstage_wire::{Change, Endpoint, Notes, Request, Response, Server, TokenChecker};
use parking_lot::Mutex;

pub use settings::*;

use crate::sessions::State;

/// An authorization server that the resource can name and ask.
#[derive(Clone)]
pub struct Trusted {
    pub issuer: String,
    pub checker: Arc<dyn TokenChecker>,
    /// Whether its tokens can be bound with DPoP, so that challenges offer that scheme too.
    pub dpop: bool,
}

impl Trusted {
    /// A server that issues bearer tokens.
    pub fn new(issuer: &str, checker: Arc<dyn TokenChecker>) -> Self {
        Self {
            issuer: issuer.to_owned(),
            checker,
            dpop: false,
        }
    }
}

/// The fake resource. Serve it with a [`Listener`](authstage_wire::Listener).
pub struct McpServer {
    settings: Settings,
    origin: String,
    url: String,
    metadata_path: Option<String>,
    trusted: Vec<Trusted>,
    has_moved: AtomicBool,
    neighbour: OnceLock<String>,
    state: Mutex<State>,
}

impl McpServer {
    /// Makes a resource that trusts the first of `trusted`, and after [`Change::MoveToSecondAs`]
    /// only the last.
    pub fn new(
        settings: Settings,
        origin: &str,
        trusted: Vec<Trusted>,
    ) -> Result<Arc<Self>, String> {
        settings.check()?;
        if trusted.is_empty() {
            return Err("a resource needs an authorization server to trust".into());
        }
        Ok(Arc::new(Self {
            origin: origin.to_owned(),
            url: format!("{origin}{}", settings.path),
            metadata_path: settings.metadata_path(),
            trusted,
            has_moved: AtomicBool::new(false),
            neighbour: OnceLock::new(),
            state: Mutex::default(),
            settings,
        }))
    }

    /// Names another resource, whose tokens are of no use here even if it is on this origin.
    #[doc(hidden)]
    pub fn set_neighbour(&self, resource: &str) {
        let _ = self.neighbour.set(resource.to_owned());
    }

    /// The URL that a client is given.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The URL of the protected resource metadata, if any is served.
    pub fn metadata_url(&self) -> Option<String> {
        Some(format!("{}{}", self.origin, self.metadata_path.as_ref()?))
    }

    /// Ends every session and stream, and trusts the first authorization server again.
    pub fn reset(&self) {
        *self.state.lock() = State::default();
        self.has_moved.store(false, Ordering::SeqCst);
    }

    fn trusted(&self) -> &Trusted {
        match self.has_moved.load(Ordering::SeqCst) {
            true => &self.trusted[self.trusted.len() - 1],
            false => &self.trusted[0],
        }
    }
}

impl Server for McpServer {
    fn routes(&self) -> Vec<(String, Endpoint)> {
        let messages = (self.settings.transport == Transport::HttpSse).then_some(legacy::MESSAGES);
        let endings = ["", "/"].into_iter().chain(messages);
        let mcp = endings.map(|ending| (format!("{}{ending}", self.settings.path), Endpoint::Mcp));
        // RFC 9728 §3.1 is read both ways on a path's final slash.
        let spellings = self
            .metadata_path
            .iter()
            .flat_map(|path| [Some(&**path), path.strip_suffix('/')]);
        let metadata = spellings
            .flatten()
            .map(|path| (path.into(), Endpoint::ResourceMetadata));
        metadata.chain(mcp).collect()
    }

    fn serve(&self, request: &Request, notes: &mut Notes) -> Response {
        let served = match (request.endpoint, self.settings.transport) {
            (Endpoint::ResourceMetadata, _) => Ok(self.metadata(request)),
            (Endpoint::Mcp, Transport::StreamableHttp) => self.streamable(request, notes),
            (Endpoint::Mcp, Transport::HttpSse) => self.legacy(request, notes),
            _ => Ok(Response::not_found()),
        };
        served.unwrap_or_else(|refusal| *refusal)
    }

    fn apply(&self, change: Change, _: &mut Notes) {
        match change {
            Change::EndSession => *self.state.lock() = State::default(),
            Change::MoveToSecondAs => self.has_moved.store(true, Ordering::SeqCst),
            _ => {}
        }
    }

    fn challenges(&self, request: &Request) -> Vec<String> {
        match request.endpoint {
            Endpoint::Mcp => self.challenges_for(request, Some(("invalid_token", None)), None),
            _ => Vec::new(),
        }
    }
}

/// An error is the reply that turns the request down.
type Outcome<T = Response> = Result<T, Box<Response>>;
