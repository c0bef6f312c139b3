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
mod client_lookup;
mod clients;
mod consent;
mod consent_page;
mod credentials;
mod deviations;
mod device;
mod dispatch;
mod dpop;
mod inspect;
mod issue;
mod keys;
mod metadata;
mod params;
mod pkce;
mod place;
mod refresh;
mod refusal;
mod register;
mod resources;
mod routes;
mod server;
mod settings;
mod snapshot;
mod store;
mod token;
mod token_shape;

pub use choices::{
    AccessToken, AuthMethod, Consent, Dpop, GrantType, Iss, MetadataLocation, Refresh, Reuse,
    Signing, TokenFormat,
};
pub use consent_page::{ConsentPage, Decision, PendingConsent, SUBMIT_ONCE};
pub use issue::{Mint, Minted};
pub use place::Place;
pub use server::AuthServer;
pub use settings::{PreRegistered, Settings};
pub use snapshot::{GrantView, Snapshot, TokenView};
pub use token_shape::TokenShape;
