//! The credentials in a request, whoever issued them.

use authstage_leak_scan::{is_secret_name, is_stock_value, secrets_in, without_scheme};
use http::header::COOKIE;

use crate::{BasicCredentials, Request};

/// The parameters of OAuth that hold a credential, though their names do not say so.
const CREDENTIAL_PARAMS: [&str; 5] = [
    "assertion",
    "client_assertion",
    "code",
    "code_verifier",
    "device_code",
];
/// What these hold looks random, but is public, and a reader of a trace needs it.
const PUBLIC_HEADERS: [&str; 9] = [
    "content-type",
    "dpop",
    "host",
    "last-event-id",
    "mcp-name",
    "mcp-session-id",
    "origin",
    "referer",
    "traceparent",
];
/// No report shows more of one value.
const MAX_BYTES: usize = 4096;
/// A request with more is a flood, and a trace shows only its start.
const MAX_CREDENTIALS: usize = 256;

impl Request {
    /// Each value that may be a credential: those of cookies, of headers and parameters with the
    /// name of a secret, and what looks random in any other header.
    pub fn credentials(&self) -> Vec<String> {
        let mut found = Vec::new();
        for (name, value) in &self.headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            if name == COOKIE {
                found.extend(value.split(';').map(cookie_value));
            } else if is_secret_name(name.as_str()) {
                let credential = without_scheme(&value);
                found.push(credential.to_owned());
                found.extend(BasicCredentials::parse(credential).map(|basic| basic.secret));
            } else if !PUBLIC_HEADERS.contains(&name.as_str()) {
                found.extend(secrets_in(&value[..value.floor_char_boundary(MAX_BYTES)]));
            }
        }
        let members = self
            .json
            .iter()
            .filter_map(|json| json.as_object())
            .flatten();
        let members = members.filter_map(|(name, value)| Some((name, value.as_str()?)));
        let params = self
            .params
            .iter()
            .map(|(name, value)| (name, value.as_str()));
        for (name, value) in params.chain(members) {
            if CREDENTIAL_PARAMS.contains(&name.as_str()) || is_secret_name(name) {
                found.push(value.to_owned());
            }
        }
        found.retain(|value| !is_stock_value(value));
        found.truncate(MAX_CREDENTIALS);
        for value in &mut found {
            value.truncate(value.floor_char_boundary(MAX_BYTES));
        }
        found
    }
}

fn cookie_value(cookie: &str) -> String {
    let value = cookie.split_once('=').map_or(cookie, |(_, value)| value);
    value.trim().trim_matches('"').to_owned()
}
