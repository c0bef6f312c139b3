//! The only words of an input that may be written out. Each is given back as our own copy.

use serde_json::Value;

pub const ERRORS: &[&str] = &[
    "access_denied",
    "consent_required",
    "insufficient_scope",
    "interaction_required",
    "invalid_client",
    "invalid_client_metadata",
    "invalid_dpop_proof",
    "invalid_grant",
    "invalid_redirect_uri",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "invalid_token",
    "login_required",
    "server_error",
    "slow_down",
    "temporarily_unavailable",
    "unauthorized_client",
    "unsupported_grant_type",
    "unsupported_response_type",
    "use_dpop_nonce",
    // Well-known providers have these in place of `invalid_grant`.
    "bad_refresh_token",
    "expired_token",
    "invalid_refresh_token",
    "token_expired",
    "token_revoked",
];
pub const DEAD_GRANT: &[&str] = &[
    "invalid_grant",
    "bad_refresh_token",
    "expired_token",
    "invalid_refresh_token",
    "token_expired",
    "token_revoked",
];
pub const SCOPES: &[&str] = &["openid", "profile", "email", "offline_access"];
pub const TOKEN_TYPES: &[&str] = &["Bearer", "bearer", "BEARER", "bot", "user", "access"];
pub const TOKEN_FIELDS: &[&str] = &[
    "token_type",
    "expires_in",
    "refresh_token",
    "scope",
    "id_token",
];
pub const RPC_METHODS: &[&str] = &[
    "initialize",
    "notifications/initialized",
    "tools/list",
    "tools/call",
];

pub fn known(list: &[&'static str], word: &str) -> Option<&'static str> {
    list.iter().copied().find(|known| *known == word)
}

/// Those words of the list that a JSON array has.
pub fn among(list: &[&'static str], array: &Value) -> Vec<&'static str> {
    let has = |word: &&str| {
        array
            .as_array()
            .is_some_and(|words| words.iter().any(|it| it == word))
    };
    list.iter().copied().filter(has).collect()
}
