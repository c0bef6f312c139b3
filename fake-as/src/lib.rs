//! A strict OAuth authorization server for tests.
//!
//! It always refuses a made-up code, token, verifier, secret or redirect. Lesser deviations it
//! records in the journal and lets pass, unless [`Settings::refuse`] lists them.
//!
//! ```
//! use authstage_fake_as::{AuthServer, Place, Settings};
//! use authstage_wire::{Listener, Party, Wire};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (wire, listener) = (Wire::default(), Listener::loopback(None).await?);
//! let server = AuthServer::new(&wire, Settings::default(), Place::at(listener.origin()))?;
//! let _listening = listener.serve(&wire, Party::As, server.clone());
//!
//! let url = format!("{}/.well-known/oauth-authorization-server", server.issuer());
//! let client = reqwest::Client::builder().no_proxy().build()?;
//! let metadata: serde_json::Value = client.get(url).send().await?.json().await?;
//! assert_eq!(metadata["issuer"], server.issuer());
//! # Ok(()) }
//! ```

mod assertion;
mod authenticate;
mod authorize;
mod changes;
mod choices;
mod clients;
mod consent;
mod device;
mod dpop;
mod inspect;
mod issue;
mod keys;
mod metadata;
mod params;
mod refresh;
mod refusal;
mod register;
mod resources;
mod routes;
mod settings;
mod snapshot;
mod store;
mod token;
mod token_shape;

use std::sync::{Arc, OnceLock};

use authstage_wire::{Change, Endpoint, Notes, Request, Response, Server, Wire, random_text};
use parking_lot::{Mutex, RwLock};

pub use choices::*;
pub use consent::{ConsentPage, Decision, PendingConsent, SUBMIT_ONCE};
pub use issue::{Mint, Minted};
pub use settings::*;
pub use snapshot::{GrantView, Snapshot, TokenView};
pub use token_shape::TokenShape;

use crate::clients::Client;
use crate::keys::Signer;
use crate::refusal::Refusal;
use crate::routes::{Route, Routes};
use crate::store::Store;

/// Where a server stands: what it must know that is not a matter of [`Settings`].
#[derive(Debug, Clone, Default)]
pub struct Place {
    /// The scheme, host and port, with no final slash.
    pub origin: String,
    /// Varies the paths of the endpoints.
    pub seed: u64,
    /// The resource identifier that clients should ask for. With none, any is taken.
    pub resource: Option<String>,
    /// The scopes of that resource, which are known whether or not the metadata lists them.
    pub resource_scopes: Vec<String>,
}

impl Place {
    /// A server at `origin` that is tied to no resource.
    pub fn at(origin: &str) -> Self {
        Self {
            origin: origin.to_owned(),
            ..Self::default()
        }
    }
}

/// What a stage adds to the settings and the place, which cannot grow.
#[doc(hidden)]
#[derive(Debug, Clone, Default)]
pub struct Extras {
    pub tokens: TokenShape,
    /// The identifier of another resource that tokens are issued for.
    pub second_resource: Option<String>,
    /// As an identity provider: the id that the client has at the server which takes its ID-JAG.
    pub client_at_audience: Option<String>,
}

/// The fake authorization server. Serve it with a [`Listener`](authstage_wire::Listener).
pub struct AuthServer {
    settings: Settings,
    place: Place,
    extras: Extras,
    issuer: String,
    routes: Routes,
    wire: Wire,
    store: Mutex<Store>,
    signer: Signer,
    /// For the ID tokens of a client that registers for RS256, which OpenID Connect lets any do.
    rsa_signer: Signer,
    pre_registered: Option<Arc<Client>>,
    identity_provider: OnceLock<Arc<AuthServer>>,
    consent_page: RwLock<Option<Arc<dyn ConsentPage>>>,
    advertised_for_now: Mutex<Option<u64>>,
    /// Each party that asks for a DPoP nonce adds its own name to this. It changes at each expiry.
    nonce: Mutex<String>,
}

impl AuthServer {
    /// Makes a server, or says what is wrong with the settings.
    pub fn new(wire: &Wire, settings: Settings, place: Place) -> Result<Arc<Self>, String> {
        Self::with_extras(wire, settings, place, Extras::default())
    }

    #[doc(hidden)]
    pub fn with_extras(
        wire: &Wire,
        settings: Settings,
        place: Place,
        extras: Extras,
    ) -> Result<Arc<Self>, String> {
        settings.check().and(extras.tokens.check())?;
        let pre_registered = (settings.pre_registered.as_ref())
            .map(|wanted| Client::pre_registered(wanted, &settings, wire.ledger()))
            .transpose()?;
        Ok(Arc::new(Self {
            issuer: format!("{}{}", place.origin, settings.issuer_path),
            routes: Routes::new(&settings, &place),
            wire: wire.clone(),
            store: Mutex::default(),
            signer: Signer::new(settings.signing),
            rsa_signer: Signer::new(Signing::Rs256),
            pre_registered: pre_registered.map(Arc::new),
            identity_provider: OnceLock::new(),
            consent_page: RwLock::default(),
            advertised_for_now: Mutex::default(),
            nonce: random_text(16).into(),
            settings,
            place,
            extras,
        }))
    }

    /// Makes the signing key now, and not on first use. For RSA that blocks for long enough to make
    /// a waiting client time out. A failure is reported on first use all the same.
    pub fn make_key(&self) {
        let _ = self.signer.jwk();
    }

    /// Tells clients this lifetime from now on or, with None, that of the settings again.
    #[doc(hidden)]
    pub fn advertise_lifetime(&self, seconds: Option<u64>) {
        *self.advertised_for_now.lock() = seconds;
    }

    fn advertised_lifetime(&self) -> u64 {
        (*self.advertised_for_now.lock()).unwrap_or(self.settings.advertised())
    }

    /// The issuer identifier.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The settings that the server was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The URL of the authorization endpoint.
    pub fn authorization_endpoint(&self) -> String {
        self.routes.url(Route::Authorize)
    }

    /// The URL of the token endpoint.
    pub fn token_endpoint(&self) -> String {
        self.routes.url(Route::Token)
    }

    /// The id of the pre-registered client, and its secret if it has one.
    pub fn pre_registered(&self) -> Option<(String, Option<String>)> {
        let client = self.pre_registered.as_ref()?;
        Some((client.id.clone(), client.secret.clone()))
    }

    /// The pre-registered client's ES256 key as PKCS#8 PEM, if it uses `private-key-jwt`.
    pub fn client_key_pem(&self) -> Option<&str> {
        self.pre_registered.as_ref()?.private_key_pem.as_deref()
    }

    fn route(
        &self,
        route: Route,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Response, Refusal> {
        let is_post = request.method == "POST";
        let is_get = request.method == "GET" || request.method == "HEAD";
        match route {
            Route::Metadata(location) if is_get => Ok(self.metadata(location)),
            Route::Jwks if is_get => self.jwks(),
            Route::Verification if is_get => Ok(self.verify_device(request)),
            Route::Registration if is_get => self.read_registration(request),
            Route::Authorize if is_get || is_post => self.authorize(request, notes),
            Route::Userinfo if is_get || is_post => self.userinfo(request, notes),
            Route::Decision if is_post => self.take_decision(request, notes),
            Route::Register if is_post => self.register(request, notes),
            Route::Token if is_post => self.token(request, notes),
            Route::Revoke if is_post => self.revoke(request, notes),
            Route::Introspect if is_post => self.introspect(request, notes),
            Route::Device if is_post => self.start_device(request, notes),
            _ => Ok(Response::only(route.methods())),
        }
    }
}

impl Server for AuthServer {
    fn routes(&self) -> Vec<(String, Endpoint)> {
        self.routes.endpoints()
    }

    fn serve(&self, request: &Request, notes: &mut Notes) -> Response {
        // `url` has had its dot segments resolved, and the router saw them as they came.
        let route = self.routes.find(request.url.path());
        let Some(route) = route.filter(|route| route.endpoint() == request.endpoint) else {
            return Response::not_found();
        };
        let response = self.route(route, request, notes).unwrap_or_else(|refusal| {
            notes.refuse(refusal.error, &refusal.detail);
            match route.endpoint() {
                Endpoint::Authorize => refusal.page(),
                _ => refusal.json(request),
            }
        });
        let response = match route {
            Route::Token => self.in_token_format(request, response),
            _ => response,
        };
        response.with_static("cache-control", "no-store")
    }

    fn apply(&self, change: Change, notes: &mut Notes) {
        self.change(change, notes);
    }
}
