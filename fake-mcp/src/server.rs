//! The resource and its state. Each transport adds its methods in a module of its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use authstage_wire::TokenChecker;
use parking_lot::Mutex;

use crate::settings::Settings;
use crate::state::State;

/// An authorization server that the resource can name and ask.
#[derive(Clone)]
#[non_exhaustive]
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
    pub(crate) settings: Settings,
    pub(crate) origin: String,
    pub(crate) url: String,
    pub(crate) metadata_path: Option<String>,
    trusted: Vec<Trusted>,
    /// True after [`Change::MoveToSecondAs`](authstage_wire::Change::MoveToSecondAs).
    pub(crate) has_moved: AtomicBool,
    pub(crate) other_resource: OnceLock<String>,
    pub(crate) state: Mutex<State>,
}

impl McpServer {
    /// Makes a resource that trusts the first of `trusted`, and after [`MoveToSecondAs`](authstage_wire::Change::MoveToSecondAs)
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
            other_resource: OnceLock::new(),
            state: Mutex::default(),
            settings,
        }))
    }

    /// Names another resource, whose tokens are of no use here even if it is on this origin.
    pub fn set_other_resource(&self, resource: &str) {
        let _ = self.other_resource.set(resource.to_owned());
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

    /// The name of the tool that echoes.
    pub fn tool(&self) -> &str {
        &self.settings.tool
    }

    pub(crate) fn trusted(&self) -> &Trusted {
        match self.has_moved.load(Ordering::SeqCst) {
            true => &self.trusted[self.trusted.len() - 1],
            false => &self.trusted[0],
        }
    }
}
