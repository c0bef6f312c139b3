//! Replies from an authorization server, read as leniently as is safe.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::Refusal;
use crate::secret::Secret;
use crate::transport::{Reply, header_text};
use crate::{Error, Result, clock};

const REFRESH_MARGIN_MS: u64 = 60_000;
/// A longer lifetime than this is treated as if the server had stated none.
const LONGEST_LIFE: Duration = Duration::from_secs(100 * 365 * 86_400);
/// The redactor keeps about a hundred bytes for each byte of a secret, so their length needs a limit.
const LONGEST_SECRET: usize = 64 << 10;
const SECRET_FIELDS: [&str; 6] = [
    "access_token",
    "refresh_token",
    "id_token",
    "client_secret",
    "registration_access_token",
    "device_code",
];

/// The fields of a successful reply.
pub struct Fields {
    request: &'static str,
    pub values: Map<String, Value>,
}

impl Fields {
    /// Parses the reply to `request`, turning an OAuth error into [`Error::Refused`].
    ///
    /// No error quotes the body, which may hold tokens under names that are not known here.
    pub fn of(request: &'static str, reply: &Reply) -> Result<Self> {
        // GitHub may answer with a form.
        let is_form = header_text(&reply.headers, CONTENT_TYPE)
            .is_some_and(|kind| kind.contains("urlencoded"));
        let values = serde_json::from_slice(&reply.body).unwrap_or_else(|_| {
            let pairs = url::form_urlencoded::parse(&reply.body).filter(|_| is_form);
            pairs
                .map(|(name, value)| (name.into_owned(), value.into()))
                .collect()
        });
        let fields = Self { request, values };
        let is_too_long = |name| {
            fields
                .text(name)
                .is_some_and(|secret| secret.len() > LONGEST_SECRET)
        };
        if let Some(name) = SECRET_FIELDS.into_iter().find(|name| is_too_long(name)) {
            return Err(Error::Invalid(format!(
                "the reply to {request} has a `{name}` of over {} KiB",
                LONGEST_SECRET >> 10
            )));
        }
        // GitHub and Slack send their errors with status 200.
        if reply.status.is_success() && fields.text("error").is_none() {
            return Ok(fields);
        }
        let retry_after =
            header_text(&reply.headers, RETRY_AFTER).and_then(|text| text.parse().ok());
        Err(Error::Refused(Refusal {
            request,
            status: reply.status,
            code: fields
                .text("error")
                .map_or_else(|| format!("HTTP {}", reply.status), str::to_owned),
            description: fields
                .text("error_description")
                .map(|text| text.chars().take(300).collect()),
            retry_after: retry_after.map(Duration::from_secs),
        }))
    }

    /// Slack nests a user's token under `authed_user`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values
            .get(name)
            .or_else(|| self.values.get("authed_user")?.get(name))
    }

    /// A string field. Null and empty count as absent.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn require(&self, name: &str) -> Result<&str> {
        self.text(name).ok_or_else(|| {
            Error::Invalid(format!(
                "the reply to {} is malformed: it has no `{name}`",
                self.request
            ))
        })
    }

    /// A positive number of seconds, which Entra ID sends as a string.
    pub fn seconds(&self, name: &str) -> Option<Duration> {
        let seconds = self
            .get(name)?
            .as_f64()
            .or_else(|| self.text(name)?.parse().ok())?;
        let duration = Duration::try_from_secs_f64(seconds).ok()?;
        (!duration.is_zero() && duration <= LONGEST_LIFE).then_some(duration)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access_token: Secret,
    pub refresh_token: Option<Secret>,
    /// What was granted, if the server said.
    pub scope: Option<String>,
    pub is_dpop_bound: bool,
    pub issued_at_ms: u64,
    /// `None` if the server stated no usable lifetime. Then only a 401 shows that the token has expired.
    pub expires_at_ms: Option<u64>,
}

impl Tokens {
    pub fn from_fields(fields: &Fields) -> Result<Self> {
        let refresh_token = fields.text("refresh_token").map(Secret::from);
        // The ID token is never used, but the redactor has to learn it.
        let _ = fields.text("id_token").map(Secret::from);
        let access_token = Secret::from(fields.require("access_token")?);
        if !access_token
            .expose()
            .bytes()
            .all(|byte| byte.is_ascii_graphic())
        {
            return Err(Error::Invalid(
                "the access token cannot be sent in a header".into(),
            ));
        }
        let kind = fields.text("token_type").unwrap_or("bearer");
        let is_dpop_bound = match kind.to_ascii_lowercase().as_str() {
            "dpop" => true,
            // The last two are Slack's names for a bearer token.
            "bearer" | "user" | "bot" => false,
            _ => {
                return Err(Error::Invalid(format!(
                    "the token has the unknown type `{kind}`"
                )));
            }
        };
        let issued_at_ms = clock::now_ms();
        let expires_at_ms = fields
            .seconds("expires_in")
            .map(|life| issued_at_ms + life.as_millis() as u64);
        Ok(Self {
            access_token,
            refresh_token,
            scope: fields.text("scope").map(str::to_owned),
            is_dpop_bound,
            issued_at_ms,
            expires_at_ms,
        })
    }

    pub fn is_expired(&self) -> bool {
        self.expires_at_ms.is_some_and(|at| clock::now_ms() >= at)
    }

    /// Whether the access token is still good, or can be refreshed.
    pub fn are_usable(&self) -> bool {
        !self.is_expired() || self.refresh_token.is_some()
    }

    /// Whether to refresh now. The margin shrinks for a short-lived token, which would otherwise be
    /// refreshed before every request.
    pub fn is_due(&self) -> bool {
        self.expires_at_ms.is_some_and(|at| {
            let margin = REFRESH_MARGIN_MS.min(at.saturating_sub(self.issued_at_ms) / 2);
            clock::now_ms() + margin >= at
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_token_of_absurd_length_is_refused() {
        let parse = |len| {
            let body = serde_json::json!({ "access_token": "x".repeat(len) }).to_string();
            let reply = Reply {
                url: "https://localhost/token".parse().unwrap(),
                status: reqwest::StatusCode::OK,
                headers: Default::default(),
                body: body.into(),
            };
            Fields::of("a test", &reply)
        };
        assert!(parse(LONGEST_SECRET).is_ok() && parse(LONGEST_SECRET + 1).is_err());
    }

    proptest! {
        #[test]
        fn a_lifetime_is_positive_and_sane_or_absent(seconds in any::<f64>(), as_text in any::<bool>()) {
            let value = if as_text { seconds.to_string().into() } else { Value::from(seconds) };
            let values = Map::from_iter([("expires_in".to_owned(), value)]);
            let life = Fields { request: "a test", values }.seconds("expires_in");
            if (1e-6..=LONGEST_LIFE.as_secs_f64()).contains(&seconds) {
                prop_assert_eq!(life, Some(Duration::from_secs_f64(seconds)));
            } else {
                prop_assert!(life.is_none_or(|life| (1..=1000).contains(&life.as_nanos())));
            }
        }
    }
}
