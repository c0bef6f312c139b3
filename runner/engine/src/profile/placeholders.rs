//! The placeholders that a profile may use.

use authstage_scenarios::text::did_you_mean;
use authstage_wire::placeholder::names;

const ALWAYS: [&str; 24] = [
    "url",
    "server",
    "tool",
    "args",
    "text",
    "home",
    "ca",
    "issuer",
    "dir",
    "client_metadata_url",
    "header_secret",
    "scope",
    "redirect_uri",
    "grant",
    "context",
    "scenario",
    "port",
    "user",
    "cache",
    "model_url",
    "model",
    "prompt",
    "browser_url",
    EXTRA_ARGS,
];
/// As a word of a command, it stands for any number of words.
pub const EXTRA_ARGS: &str = "extra_args";
/// Each is reserved only for a profile that uses it.
pub const MORE_PORTS: [&str; 8] = [
    "port2", "port3", "port4", "port5", "port6", "port7", "port8", "port9",
];
/// What a stage may provision. Each is empty on a stage that does not.
pub const CREDENTIALS: [&str; 11] = [
    "client_id",
    "client_secret",
    "private_key_pem",
    "signing_algorithm",
    "valid_jwt",
    "wrong_audience_jwt",
    "expired_jwt",
    "idp_client_id",
    "idp_id_token",
    "idp_issuer",
    "idp_token_endpoint",
];

/// The name of each placeholder that the engine does not fill, with a guess at what was meant.
pub fn unknown_placeholders(text: &str) -> impl Iterator<Item = (&str, Option<String>)> {
    let known = || ALWAYS.into_iter().chain(CREDENTIALS).chain(MORE_PORTS);
    names(text)
        .filter(move |name| !known().any(|known| known == *name))
        .map(move |name| (name, did_you_mean(name, known())))
}

pub fn is_extra_args(word: &str) -> bool {
    word == format!("{{{{{EXTRA_ARGS}}}}}")
}
