//! The only writers of stdout and stderr, so that everything shown is redacted.
//!
//! A write to a closed pipe is ignored, since nobody is left to read an error about it.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};

use serde_json::{Value, json};

use crate::oauth::Tokens;
use crate::{Error, bugs, clock, secret};

/// What the client tells its user or its host.
pub trait Output {
    /// Masks every secret that this process has seen.
    fn redact(&self, text: &str) -> String;

    /// Reports that a command, or a message through the bridge, has failed.
    fn failure(&self, error: &Error);

    /// Writes one of the bridge's messages.
    fn frame(&self, frame: Value);

    /// Reports the state of a server's login.
    fn status(&self, server: &str, tokens: Option<&Tokens>, as_json: bool);
}

pub fn terminal() -> &'static dyn Output {
    bugs::wrap_output(&Terminal)
}

pub struct Terminal;

impl Output for Terminal {
    fn redact(&self, text: &str) -> String {
        secret::redact(text)
    }

    fn failure(&self, error: &Error) {
        note(format_args!("error: {error}"));
    }

    fn frame(&self, frame: Value) {
        print_json(frame);
    }

    fn status(&self, server: &str, tokens: Option<&Tokens>, as_json: bool) {
        let status = match tokens {
            Some(tokens) if tokens.are_usable() => "connected",
            Some(_) => "expired",
            None => "disconnected",
        };
        let expiry = tokens.and_then(|tokens| clock::format(tokens.expires_at_ms?));
        match expiry {
            _ if as_json => {
                print_json(json!({"server": server, "status": status, "expires_at": expiry}))
            }
            Some(expiry) => print(format_args!(
                "{server}: {status} (access token valid until {expiry})"
            )),
            None => print(format_args!("{server}: {status}")),
        }
    }
}

/// Prints a result on stdout.
pub fn print(text: impl Display) {
    let _ = stdout().write_all(terminal_line(text).as_bytes());
}

/// Prints a diagnostic on stderr.
pub fn note(text: impl Display) {
    let _ = stderr().write_all(terminal_line(text).as_bytes());
}

/// Prints one line of JSON on stdout.
pub fn print_json(value: Value) {
    let _ = stdout().write_all(format!("{}\n", redact_json(value)).as_bytes());
}

/// Masks secrets in every string and key, before escaping can disguise them.
pub fn redact_json(value: Value) -> Value {
    match value {
        Value::String(text) => terminal().redact(&text).into(),
        Value::Array(items) => items.into_iter().map(redact_json).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (terminal().redact(&key), redact_json(value)))
            .collect(),
        other => other,
    }
}

/// Escapes control characters, so that a server's text cannot drive the terminal.
fn terminal_line(text: impl Display) -> String {
    let mut line = String::new();
    for character in terminal().redact(&text.to_string()).chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line + "\n"
}
