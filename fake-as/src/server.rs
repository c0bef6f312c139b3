//! The server and its state. Each endpoint adds its methods in a module of its own.

use std::sync::{Arc, OnceLock};

use authstage_wire::{Wire, random_text};
use parking_lot::{Mutex, RwLock};

use crate::choices::Signing;
use crate::clients::Client;
use crate::consent_page::ConsentPage;
use crate::credentials::pre_registered_client;
use crate::keys::Signer;
use crate::place::Place;
use crate::routes::{Route, Routes};
use crate::settings::Settings;
use crate::store::Store;

/// The fake authorization server. Serve it with a [`Listener`](authstage_wire::Listener).
pub struct AuthServer {
    pub(crate) settings: Settings,
    pub(crate) place: Place,
    pub(crate) issuer: String,
    pub(crate) routes: Routes,
    pub(crate) wire: Wire,
    pub(crate) store: Mutex<Store>,
    pub(crate) signer: Signer,
    /// For the ID tokens of a client that registers for RS256, which OpenID Connect lets any do.
    pub(crate) rsa_signer: Signer,
    pub(crate) pre_registered: Option<Arc<Client>>,
    pub(crate) identity_provider: OnceLock<Arc<AuthServer>>,
    pub(crate) consent_page: RwLock<Option<Arc<dyn ConsentPage>>>,
    /// The `expires_in` to tell clients in place of that of the settings.
    lifetime_override: Mutex<Option<u64>>,
    /// The stem of every DPoP nonce, to which each party adds its name. It changes when access tokens are expired.
    pub(crate) nonce: Mutex<String>,
}

impl AuthServer {
    /// Makes a server, or says what is wrong with the settings.
    pub fn new(wire: &Wire, settings: Settings, place: Place) -> Result<Arc<Self>, String> {
        settings.check().and(place.tokens.check())?;
        let pre_registered = (settings.pre_registered.as_ref())
            .map(|wanted| pre_registered_client(wanted, &settings, wire.ledger()))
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
            lifetime_override: Mutex::default(),
            nonce: random_text(16).into(),
            settings,
            place,
        }))
    }

    /// Makes the signing key now, and not on first use. For RSA that blocks for long enough to make
    /// a waiting client time out. A failure is reported on first use all the same.
    pub fn make_key(&self) {
        let _ = self.signer.jwk();
    }

    /// Tells clients this lifetime from now on or, with None, that of the settings again.
    pub fn advertise_lifetime(&self, seconds: Option<u64>) {
        *self.lifetime_override.lock() = seconds;
    }

    pub(crate) fn advertised_lifetime(&self) -> u64 {
        (*self.lifetime_override.lock()).unwrap_or(self.settings.advertised())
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
}
