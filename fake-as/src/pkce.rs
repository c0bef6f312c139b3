//! PKCE challenges (RFC 7636).

use crate::keys::sha256;

#[derive(Clone)]
pub(crate) enum Challenge {
    S256(String),
    Plain(String),
}

impl Challenge {
    pub fn is_met_by(&self, verifier: &str) -> bool {
        match self {
            Self::S256(challenge) => *challenge == sha256(verifier),
            Self::Plain(challenge) => challenge == verifier,
        }
    }
}

/// Whether a challenge has the form of an S256 one.
pub(crate) fn is_digest(challenge: &str) -> bool {
    let is_base64url = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    challenge.len() == 43 && challenge.chars().all(is_base64url)
}
