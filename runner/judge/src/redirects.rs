//! Redirect URIs: those that a client lists, and those that it may use.

use authstage_wire::is_loopback;
use serde_json::Value;
use url::Url;

pub fn redirect_uris(metadata: &Value) -> impl Iterator<Item = &str> {
    let listed = metadata["redirect_uris"].as_array().into_iter().flatten();
    listed.filter_map(Value::as_str)
}

pub fn is_on_loopback(uri: &str) -> bool {
    Url::parse(uri).is_ok_and(|url| url.scheme() == "http" && is_loopback(&url))
}

pub fn is_safe(uri: &str) -> bool {
    is_on_loopback(uri) || Url::parse(uri).is_ok_and(|url| url.scheme() == "https")
}
