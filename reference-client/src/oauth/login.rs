//! A login, and what a refresh or its failure means for it.

use serde::{Deserialize, Serialize};
use url::Url;

use super::dpop::DpopKey;
use super::{AuthServer, Client, Tokens};
use crate::error::Refusal;

/// `invalid_grant`, and what GitHub and Slack say in its place.
const DEAD_GRANT: [&str; 4] = [
    "invalid_grant",
    "bad_refresh_token",
    "invalid_refresh_token",
    "token_revoked",
];

const MAX_REFUSALS: u8 = 3;

/// Tokens with all that it takes to refresh them. They are stored as one, so that a token can never
/// be paired with another client id or sent to another issuer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Login {
    /// The one MCP server that may be sent the access token.
    pub url: Url,
    pub resource: String,
    pub server: AuthServer,
    pub client: Client,
    /// The scopes asked for, which a step-up adds to.
    pub scopes: Vec<String>,
    pub dpop_key: Option<DpopKey>,
    pub tokens: Tokens,
    /// How many refreshes in a row were refused with an error that does not name a dead grant.
    #[serde(default)]
    pub refusals: u8,
}

impl Login {
    /// A server that names no scope has granted what was asked for (RFC 6749 §5.1).
    pub fn granted_scope(&self) -> Option<String> {
        let asked = (!self.scopes.is_empty()).then(|| self.scopes.join(" "));
        self.tokens.scope.clone().or(asked)
    }

    /// The login after a refresh. What the reply leaves out stays as it was (RFC 6749 §6).
    pub fn with_tokens(self, tokens: Tokens) -> Self {
        Self {
            tokens: Tokens {
                refresh_token: tokens.refresh_token.or(self.tokens.refresh_token),
                scope: tokens.scope.or(self.tokens.scope),
                ..tokens
            },
            refusals: 0,
            ..self
        }
    }

    /// Whether this refusal of a refresh shows that no later refresh can succeed.
    pub fn is_ended_by(&self, refusal: &Refusal) -> bool {
        // A configured client may only have a mistyped secret, but a forgotten registration is gone.
        let is_forgotten = self.client.is_dynamic
            && matches!(&*refusal.code, "invalid_client" | "unauthorized_client");
        let is_refused_too_often =
            self.is_put_in_doubt_by(refusal) && self.refusals + 1 >= MAX_REFUSALS;
        !refusal.is_transient()
            && (DEAD_GRANT.contains(&&*refusal.code) || is_forgotten || is_refused_too_often)
    }

    /// Whether this refusal counts toward giving the login up. Some servers report a dead token with
    /// an error of their own, but a single such refusal may also come from a gateway.
    pub fn is_put_in_doubt_by(&self, refusal: &Refusal) -> bool {
        let is_about_settings = !self.client.is_dynamic && refusal.code == "invalid_client";
        matches!(refusal.status.as_u16(), 400 | 401) && !is_about_settings
    }
}
