//! What counts as a secret, and how one is named without showing it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The kinds of value that a client must keep to itself.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SecretKind {
    AccessToken,
    RefreshToken,
    IdToken,
    Code,
    DeviceCode,
    ClientSecret,
    RegistrationToken,
    Verifier,
    /// A JWT or key that a client trades for a token.
    Assertion,
    /// The value of a header that a client is configured to send to its MCP server. A stage has one.
    HeaderSecret,
}

/// Names one secret: the `number`th of its kind, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SecretId {
    pub kind: SecretKind,
    pub number: u32,
}

impl fmt::Display for SecretId {
    /// Writes `refresh-token#2`, or only the kind for the one header secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            SecretKind::HeaderSecret => self.kind.fmt(f),
            _ => write!(f, "{}#{}", self.kind, self.number),
        }
    }
}

/// One entry of the ledger.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    pub id: SecretId,
    /// The whole value, as it travels.
    pub value: String,
    /// Where the confidential part starts: a JWT's signature, or what follows a fixed prefix.
    pub confidential_from: usize,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "‹{}›", self.id)
    }
}
