//! The `[tokens]` table of a scenario: what codes and opaque tokens look like.

use authstage_wire::{Ledger, Secret, SecretKind, random_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A token must still fit a parameter, and the header limit of common servers.
const MAX_PADDING: usize = 8000;
/// Every symbol that RFC 6750 allows within a bearer token.
const SYMBOLS: &str = "4/0A+b-c._~";

/// What codes and opaque tokens look like. By default they are 43 letters and digits.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table such as { pad = 4000 }")]
#[non_exhaustive]
pub struct TokenShape {
    /// Makes access and refresh tokens longer by this many characters, at most 8,000.
    pub pad: usize,
    /// Codes and tokens hold `/`, `+` and other symbols that a URL or a form must escape.
    pub symbols: bool,
}

impl TokenShape {
    /// Says what is wrong with a shape that no client could send back.
    pub fn check(&self) -> Result<(), String> {
        match self.pad <= MAX_PADDING {
            true => Ok(()),
            false => Err(format!("`pad` is at most {MAX_PADDING}")),
        }
    }

    pub(crate) fn mint(&self, ledger: &Ledger, kind: SecretKind) -> Secret {
        let symbols = if self.symbols { SYMBOLS } else { "" };
        let padding = random_text(if kind == SecretKind::Code {
            0
        } else {
            self.pad
        });
        ledger.mint_after(kind, &format!("{symbols}{padding}"))
    }
}
