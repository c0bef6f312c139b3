//! What tells one bug from another that breaks the same rule.

use serde::{Deserialize, Serialize};

use crate::{Redacted, own_text};

/// The facts of a finding that stay the same from run to run. A baseline entry is made from them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Fingerprint {
    /// The kinds of secret that leaked or were left behind, such as `access-token`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Redacted>,
    /// Where they leaked, as [`place_pattern`] gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Redacted>,
    /// True if the client only repeated a secret that the server had put into a reply.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub echoed: bool,
    /// For a `client/` rule, the kind of step in which the client failed, such as `call`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<Redacted>,
    /// Which mistake it is, under a rule that covers several, such as `refresh: undefined-scope`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mistake: Option<Redacted>,
    /// The race that the finding came of, if the client was doing two things at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub race: Option<Redacted>,
}

impl Fingerprint {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The place of a leak, with `*` for each word that may differ on the next run: a port, a date, a
/// hash or the random part of a temporary file's name.
pub fn place_pattern(place: &Redacted) -> Redacted {
    let mut pattern = String::new();
    let mut rest = place.as_str();
    while let Some(start) = rest.find(|c: char| c.is_ascii_alphanumeric()) {
        pattern += &rest[..start];
        rest = &rest[start..];
        // Python's temporary names draw on the underscore too.
        let is_temporary = rest.starts_with("tmp");
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || (is_temporary && c == '_');
        let word = &rest[..rest.find(|c| !is_in_word(c)).unwrap_or(rest.len())];
        pattern += if may_vary(word) { "*" } else { word };
        rest = &rest[word.len()..];
    }
    own_text(pattern + rest)
}

fn may_vary(word: &str) -> bool {
    let has = |test: fn(&u8) -> bool| word.as_bytes()[1..].iter().any(test);
    word.contains(|c: char| c.is_ascii_digit())
        || (word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit()))
        || (word.len() > "tmp".len() && word.starts_with("tmp"))
        || (has(u8::is_ascii_uppercase) && word.contains(|c: char| c.is_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn pattern(place: &str) -> String {
        place_pattern(&own_text(place)).to_string()
    }

    #[test]
    fn only_what_may_vary_is_left_out() {
        for (place, wanted) in [
            ("the stderr of `login`", "the stderr of `login`"),
            ("the reply to POST /call", "the reply to POST /call"),
            ("~/Library/Logs/acme.log", "~/Library/Logs/acme.log"),
            ("~/.acme/2027-01-02.log", "~/.acme/*-*-*.log"),
            ("~/.acme/9f86d081_tokens.json", "~/.acme/*_tokens.json"),
            ("tmp/acme-XkqZpw/é.txt", "tmp/acme-*/é.txt"),
        ] {
            assert_eq!(pattern(place), wanted);
        }
    }

    proptest! {
        #[test]
        fn uuids_and_temporary_names_give_one_pattern(
            uuid in "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
            random in "[a-z0-9_]{8}",
        ) {
            prop_assert_eq!(pattern(&format!("{uuid}/tmp{random}.json")), "*-*-*-*-*/*.json");
        }

        #[test]
        fn a_pattern_is_its_own_pattern(place in "[a-fA-Z0-9tmp_/. é-]{0,24}") {
            prop_assert_eq!(pattern(&pattern(&place)), pattern(&place));
        }
    }
}
