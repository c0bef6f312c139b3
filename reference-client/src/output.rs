//! The only writers of stdout and stderr, so that everything shown is redacted.
//!
//! A closed pipe is ignored: nobody is left to tell.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};

use serde_json::Value;

use crate::secret::{redact, redact_json};

/// Prints a result on stdout.
pub fn say(text: impl Display) {
    let _ = stdout().write_all(terminal_line(text).as_bytes());
}

/// Prints a diagnostic on stderr.
pub fn note(text: impl Display) {
    let _ = stderr().write_all(terminal_line(text).as_bytes());
}

/// Prints one line of JSON on stdout.
pub fn json(value: Value) {
    let _ = stdout().write_all(format!("{}\n", redact_json(value)).as_bytes());
}

/// Escapes control characters, so that a server's text cannot drive the terminal.
fn terminal_line(text: impl Display) -> String {
    let mut line = String::new();
    for character in redact(&text.to_string()).chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line + "\n"
}
