//! Which certificate each server presents.

use authstage_certs::Flaw;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The certificates of the two servers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    /// The authorization server's certificate.
    #[serde(rename = "as")]
    pub auth: Certificate,
    /// The MCP resource's certificate.
    pub resource: Certificate,
}

/// A good certificate, or one with a single flaw.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Certificate {
    #[default]
    Good,
    /// Signed by a CA that the client was never given.
    Untrusted,
    Expired,
    /// Valid only for another host.
    WrongName,
}

impl Certificate {
    /// What to ask the authority for.
    pub fn flaw(self) -> Option<Flaw> {
        match self {
            Self::Good => None,
            Self::Untrusted => Some(Flaw::Untrusted),
            Self::Expired => Some(Flaw::Expired),
            Self::WrongName => Some(Flaw::WrongName),
        }
    }
}
