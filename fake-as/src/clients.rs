//! Clients, however they came to be known, and the redirect URIs that one may register.

use std::time::Duration;

use authstage_wire::{SecretId, is_loopback};
use jsonwebtoken::jwk::Jwk;
use serde_json::Value;
use url::Url;

#[derive(Clone, Default)]
pub(crate) struct Client {
    pub id: String,
    pub name: Option<String>,
    pub secret: Option<String>,
    pub secret_expires: Option<Duration>,
    /// Public keys, for `private_key_jwt`.
    pub keys: Vec<Jwk>,
    pub private_key_pem: Option<String>,
    /// True if the client registered for ID tokens in RS256.
    pub wants_rs256: bool,
    /// With no list, the client may be redirected to any loopback URL.
    pub redirect_uris: Option<Vec<String>>,
    /// With no list, the client may use every grant on offer.
    pub grant_types: Option<Vec<String>>,
    /// Set for a client that registered itself.
    pub registration: Option<Registration>,
}

#[derive(Clone)]
pub(crate) struct Registration {
    pub metadata: String,
    pub token: Option<SecretId>,
}

impl Client {
    /// Reads a client ID metadata document.
    pub fn from_document(document: &Value) -> Result<Self, String> {
        let id = document["client_id"].as_str().filter(|id| is_cimd_url(id));
        let id = id.ok_or("`client_id` must be an https URL with a path")?;
        if document.get("client_secret").is_some() {
            return Err("a public document cannot hold a `client_secret`".into());
        }
        let uris = strings(document, "redirect_uris")?.ok_or("`redirect_uris` is missing")?;
        uris.iter().try_for_each(|uri| check_redirect_uri(uri))?;
        let signs = document["token_endpoint_auth_method"] == "private_key_jwt";
        Ok(Self {
            id: id.to_owned(),
            name: document["client_name"].as_str().map(String::from),
            keys: if signs { keys(document)? } else { Vec::new() },
            redirect_uris: Some(uris),
            grant_types: strings(document, "grant_types")?,
            ..Self::default()
        })
    }

    pub fn is_confidential(&self) -> bool {
        self.secret.is_some() || !self.keys.is_empty()
    }
}

/// A member of client metadata that must be a list of strings, if it is there.
pub(crate) fn strings(metadata: &Value, key: &str) -> Result<Option<Vec<String>>, String> {
    serde_json::from_value(metadata[key].clone())
        .map_err(|_| format!("`{key}` must be a list of strings"))
}

pub(crate) fn keys(metadata: &Value) -> Result<Vec<Jwk>, String> {
    let keys = serde_json::from_value::<Vec<Jwk>>(metadata["jwks"]["keys"].clone()).ok();
    let why = "`private_key_jwt` needs public keys in `jwks`; a `jwks_uri` is never fetched";
    keys.filter(|keys| !keys.is_empty()).ok_or(why.into())
}

pub(crate) fn is_cimd_url(id: &str) -> bool {
    let has_dot_segment = id.split('/').any(|part| part == "." || part == "..");
    Url::parse(id).is_ok_and(|url| {
        let has_user = !url.username().is_empty() || url.password().is_some();
        url.scheme() == "https" && url.path() != "/" && url.fragment().is_none() && !has_user
    }) && !has_dot_segment
}

/// Allows HTTPS, HTTP on loopback, and an app's own scheme.
pub(crate) fn check_redirect_uri(uri: &str) -> Result<(), String> {
    let why = match Url::parse(uri) {
        Err(_) => "is not an absolute URI",
        Ok(url) if url.fragment().is_some() => "has a fragment",
        Ok(url) => match url.scheme() {
            "http" if !is_loopback(&url) => "is plain HTTP, but not on loopback",
            "javascript" | "vbscript" | "data" | "file" => "has a scheme that is not safe",
            _ => return Ok(()),
        },
    };
    Err(format!("the redirect URI {uri} {why}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_metadata_url_has_a_plain_path_and_nothing_else(
            scheme in "https?",
            user in "(me@)?",
            path in prop::collection::vec("a|b\\.json|\\.|\\.\\.", 0..4),
            fragment in "(#a)?",
        ) {
            let id = format!("{scheme}://{user}client.example/{}{fragment}", path.join("/"));
            let is_plain = !path.is_empty() && path.iter().all(|part| !part.starts_with('.'));
            let is_bare = user.is_empty() && fragment.is_empty();
            prop_assert_eq!(is_cimd_url(&id), scheme == "https" && is_plain && is_bare);
        }
    }
}
