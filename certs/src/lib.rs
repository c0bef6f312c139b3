//! A throw-away certificate authority, with good and bad leaves and the rustls configs that use them.
//!
//! ```
//! use authstage_certs::{Authority, Flaw};
//!
//! let authority = Authority::generate()?;
//! let good = authority.leaf(&[], None)?.server_config()?;
//! let expired = authority.leaf(&[], Some(Flaw::Expired))?.server_config()?;
//! assert!(authority.ca_pem().starts_with("-----BEGIN CERTIFICATE-----"));
//! # Ok::<(), authstage_certs::Error>(())
//! ```

mod authority;
mod leaf;

use std::sync::{Arc, LazyLock};

use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::crypto::CryptoProvider;

pub use authority::Authority;
pub use leaf::{Flaw, Leaf};

/// The names that every good leaf is valid for.
pub const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// Why a certificate could not be made, loaded or used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot make a certificate: {0}")]
    Make(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot use the CA: {0}")]
    Saved(String),
    #[error("the CA cannot vouch for `{name}`: {reason}")]
    NotCovered { name: String, reason: String },
}

/// Named outright, because rustls cannot choose when a user's build enables a second backend.
fn provider() -> Arc<CryptoProvider> {
    static PROVIDER: LazyLock<Arc<CryptoProvider>> =
        LazyLock::new(|| Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    PROVIDER.clone()
}

/// P-256, since rcgen's default of P-384 makes every handshake several times as slow.
fn new_key() -> Result<KeyPair, Error> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn with_loopback(hostnames: &[String]) -> Vec<String> {
    let extra = hostnames
        .iter()
        .filter(|name| !LOOPBACK_NAMES.contains(&name.as_str()));
    let loopback = LOOPBACK_NAMES.map(String::from);
    loopback.into_iter().chain(extra.cloned()).collect()
}
