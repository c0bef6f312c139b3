//! The `WWW-Authenticate` header (RFC 9110 §11.6.1).
//!
//! The `http-auth` crate would refuse the whole header over another scheme's token68.

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

/// What the Bearer and DPoP challenges of a reply ask for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scope: Option<String>,
    pub error: Option<String>,
    pub offers_dpop: bool,
}

impl Challenge {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut challenge = Self::default();
        for value in headers.get_all(WWW_AUTHENTICATE) {
            challenge.parse_header(&String::from_utf8_lossy(value.as_bytes()));
        }
        challenge
    }

    pub fn is(&self, error: &str) -> bool {
        self.error.as_deref() == Some(error)
    }

    fn parse_header(&mut self, header: &str) {
        let mut scheme = String::new();
        for item in split_at_commas(header) {
            // An item is `name=value`, `Scheme`, `Scheme name=value` or `Scheme token68`.
            let (words, value) = item.split_once('=').unwrap_or((item, ""));
            let mut words = words.split_whitespace().map(str::to_ascii_lowercase);
            let name = item.contains('=').then(|| words.next_back()).flatten();
            if let Some(word) = words.next() {
                self.offers_dpop |= word == "dpop";
                scheme = word;
            }
            let field = match (scheme.as_str(), name.as_deref()) {
                ("bearer" | "dpop", Some("resource_metadata")) => &mut self.resource_metadata,
                ("bearer" | "dpop", Some("scope")) => &mut self.scope,
                ("bearer" | "dpop", Some("error")) => &mut self.error,
                _ => continue,
            };
            if field.is_none() {
                *field = Some(unquote(value.trim())).filter(|value| !value.is_empty());
            }
        }
    }
}

fn split_at_commas(header: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    header.split(move |character| {
        match character {
            _ if escaped => escaped = false,
            '\\' if quoted => escaped = true,
            '"' => quoted = !quoted,
            _ => return character == ',' && !quoted,
        }
        false
    })
}

fn unquote(value: &str) -> String {
    let Some(quoted) = value.strip_prefix('"') else {
        return value.to_owned();
    };
    let mut characters = quoted.chars();
    std::iter::from_fn(|| match characters.next()? {
        '"' => None,
        '\\' => characters.next(),
        other => Some(other),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_every_legal_spelling() {
        for header in [
            r#"Bearer resource_metadata="https://h/m?a=b", scope="read""#,
            r#"bEARER  Scope = read ,, Resource_Metadata = "https:\/\/h/m?a=b""#,
            r#"Negotiate YWJj==, Basic scope="no", Bearer scope=read,resource_metadata="https://h/m?a=b""#,
            r#"Bearer realm="a\", scope=\"no", scope="read", resource_metadata="https://h/m?a=b", Basic"#,
        ] {
            let mut challenge = Challenge::default();
            challenge.parse_header(header);
            assert_eq!(challenge.scope.as_deref(), Some("read"), "{header}");
            assert_eq!(
                challenge.resource_metadata.as_deref(),
                Some("https://h/m?a=b"),
                "{header}"
            );
        }
    }

    #[test]
    fn finds_nothing_in_garbage() {
        for header in ["", "=", "Bearer", "Bearer scope=\"", "\"\\", "scope=a"] {
            let mut challenge = Challenge::default();
            challenge.parse_header(header);
            assert_eq!(challenge, Challenge::default(), "{header}");
        }
    }

    proptest! {
        #[test]
        fn a_quoted_value_comes_back_whatever_stands_around_it(
            scope in r#"[a ,="\\é]{1,8}"#,
            realm in r#"(scope|[ ,="\\]){0,6}"#,
            other in "(Basic|Negotiate YQ==|Basic scope=no)",
        ) {
            let quote = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
            let (realm, quoted) = (quote(&realm), quote(&scope));
            let mut challenge = Challenge::default();
            challenge.parse_header(&format!("{other}, Bearer realm={realm}, scope={quoted}, {other}"));
            prop_assert_eq!(challenge.scope, Some(scope));
        }
    }
}
