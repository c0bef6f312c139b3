//! Text that is safe to show.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize};

use crate::escape::terminal_code_len;

/// Text with each secret replaced by its label, as in `‹refresh-token#2›`.
///
/// Only [`Scanner::redact`](crate::Scanner::redact) and its siblings make one from untrusted
/// text. It holds no control character but line feed and tab, so it cannot drive a terminal,
/// and there is nothing left to strip that would rejoin a secret.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Redacted(pub(crate) Cow<'static, str>);

impl Redacted {
    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&'static str> for Redacted {
    /// Trusts text that is part of the program.
    fn from(text: &'static str) -> Self {
        Self(printable(text))
    }
}

impl<'de> Deserialize<'de> for Redacted {
    /// Trusts a stored result to hold no secret, but not to be free of control characters.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Self(printable(&text).into_owned().into()))
    }
}

impl Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Redacted {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Redacted {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Drops colour codes and zero bytes, and turns every other control into something visible.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        let mut len = character.len_utf8();
        match character {
            '\x1b' => match terminal_code_len(rest.as_bytes()) {
                Some(code_len) => len = code_len,
                None => shown.push('␛'),
            },
            '\0' => {}
            '\r' if rest[1..].starts_with(['\n', '\r']) => {}
            '\r' | '\u{2028}' | '\u{2029}' => shown.push('\n'),
            _ if !is_unprintable(character) => shown.push(character),
            '\x01'..='\x1f' => shown.extend(char::from_u32('␀' as u32 + character as u32)),
            _ => shown.push(char::REPLACEMENT_CHARACTER),
        }
        rest = &rest[len..];
    }
    shown.into()
}

/// Controls, line separators, marks that reorder text, and the two code points that XML forbids.
fn is_unprintable(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => true,
        _ => character.is_control(),
    }
}
