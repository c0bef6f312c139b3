//! Tells a log from a credential store by what is written in it.
//!
//! A store is one document, in which a secret is the value of a field. A log is a series of
//! entries, or running text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::secrets::Sighting;

/// The start of a log entry: a date or a time of day, maybe in brackets or as a first field.
static DATED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"^(\[|\w+="?)?(\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|\w{3} +\d+ \d\d:\d\d)"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

/// The start of a line that holds data: a bare value, a field of TOML, YAML, INI, a shell or
/// `.netrc`, JSON or XML, or a row of columns.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) ^\s* (
        \S* $
      | (export\s+|-\s+)? ("[^"]*"|'[^']*'|[^\s=\[]+) \s* [:=] \s* ( (?i:bearer\s+|dpop\s+)? \S* $ | ["'\{\[] )
      | -\s+ \S* $
      | (machine\s.*\s)? password\s+ $
      | [\{"<] | \[\s*[\{"\[]
      | ([^\t\ ]*\t)+ \S* $
    )"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

/// Whether a file's contents, in which these secrets were seen, are those of a log.
pub fn reads_as_log(contents: &[u8], sightings: &[Sighting]) -> bool {
    // A database or a property list may have any bytes before a value.
    if contents.contains(&0) || serde_json::from_slice::<Value>(contents).is_ok() {
        return false;
    }
    let lines = contents.split(|byte| *byte == b'\n');
    let records = lines
        .filter(|line| line.starts_with(b"{") && serde_json::from_slice::<Value>(line).is_ok());
    let is_in_entry = |sighting: &Sighting| {
        let Some(before) = contents.get(..sighting.range.start as usize) else {
            return false;
        };
        let line = before.rsplit(|byte| *byte == b'\n').next();
        let line = String::from_utf8_lossy(line.unwrap_or_default());
        DATED.is_match(&line) || !FIELD.is_match(&line)
    };
    records.take(2).count() == 2 || sightings.iter().any(is_in_entry)
}

#[cfg(test)]
mod tests {
    use authstage_leak_scan::Encoding;
    use authstage_wire::{SecretId, SecretKind};

    use super::*;

    fn is_log(text: &str) -> bool {
        let start = text.find("SECRET").unwrap() as u64;
        let sighting = Sighting {
            secret: SecretId {
                kind: SecretKind::AccessToken,
                number: 1,
            },
            encoding: Encoding::Plain,
            range: start..start + 6,
        };
        reads_as_log(text.as_bytes(), &[sighting])
    }

    #[test]
    fn a_secret_that_is_the_value_of_a_field_is_in_a_store() {
        for text in [
            "SECRET\n",
            "{\"note\": \"log of the last login\", \"token\": \"SECRET\"}\n",
            "{\n  \"token\": \"SECRET\",\n  \"cut off",
            "[server]\nsaved = 2026-01-02T03:04:05Z\ntoken = \"SECRET\"\n",
            "login = { user = 'a b', token = 'SECRET' }\n",
            "servers:\n  - header: Bearer SECRET\n",
            "tokens:\n  - SECRET\n",
            "export TOKEN=SECRET\n",
            "machine mcp.test login me password SECRET\n",
            "mcp.test\t1767323045\tSECRET\n",
            "  <string name=\"token\">SECRET</string>\n",
            "SQLite format 3\0 any bytes at all SECRET",
        ] {
            assert!(!is_log(text), "{text}");
        }
    }

    #[test]
    fn a_secret_in_running_text_or_among_entries_is_in_a_log() {
        for text in [
            "sent SECRET\n",
            "starting\ndebug: got the token SECRET\n",
            "[debug] token=SECRET\n",
            "2026-01-02T03:04:05Z token=SECRET\n",
            "time=2026-01-02T03:04:05Z token=SECRET\n",
            "03:04:05\tSECRET\n",
            "> Authorization: Bearer SECRET\n",
            "{\"msg\":\"starting\"}\n{\"token\":\"SECRET\"}\n",
        ] {
            assert!(is_log(text), "{text}");
        }
    }
}
