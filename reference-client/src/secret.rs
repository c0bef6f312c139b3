//! Secrets, and their removal from text that a server may have echoed them in.

use std::fmt;
use std::sync::LazyLock;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::redactor::{MASK, Redactor};

static KNOWN: LazyLock<Mutex<Redactor>> = LazyLock::new(Mutex::default);

/// A value that must not be shown. Creating or loading one teaches [`redact`] about it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(value: String) -> Self {
        KNOWN.lock().learn(&value);
        Self(value)
    }
}

impl From<&str> for Secret {
    fn from(value: &str) -> Self {
        value.to_owned().into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// Masks every secret that this process has seen.
pub fn redact(text: &str) -> String {
    KNOWN.lock().redact(text)
}
