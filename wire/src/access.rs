//! How a resource asks an authorization server about the token on a request.

use std::sync::Arc;

use crate::{Notes, Request};

/// Checks the credentials of a request to a protected resource.
pub trait TokenChecker: Send + Sync + 'static {
    /// Sees the whole request, because a DPoP proof is bound to its method and URL.
    fn check(&self, request: &Request, notes: &mut Notes) -> Result<Access, Denial>;
}

/// What a good token allows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Access {
    pub scopes: Arc<[String]>,
    /// The resource that the token was issued for, if one was named.
    pub audience: Option<Arc<str>>,
}

/// Why a request's credentials are not good. Each string is a detail for the reader.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Denial {
    /// There is no token.
    Missing,
    Malformed(String),
    /// The token is unknown, expired or revoked.
    Invalid(String),
    /// The DPoP proof is absent or wrong.
    BadProof(String),
    /// The DPoP proof must carry this nonce.
    UseNonce(String),
}
