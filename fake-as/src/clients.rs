//! Clients, however they came to be known, and where each may be redirected.

use std::sync::Arc;
use std::time::Duration;

use authstage_wire::{Deviation, Ledger, Notes, SecretId, SecretKind, is_loopback};
use jsonwebtoken::jwk::Jwk;
use serde_json::Value;
use url::Url;

use crate::keys::client_key;
use crate::refusal::Refusal;
use crate::{AuthMethod, AuthServer, PreRegistered, Settings};

#[derive(Clone, Default)]
pub(crate) struct Client {
    pub id: String,
    pub name: Option<String>,
    pub secret: Option<String>,
    pub secret_expires: Option<Duration>,
    /// Public keys, for `private_key_jwt`.
    pub keys: Vec<Jwk>,
    pub private_key_pem: Option<String>,
    /// It registered for ID tokens in RS256.
    pub wants_rs256: bool,
    /// None allows any loopback URL.
    pub redirect_uris: Option<Vec<String>>,
    /// None allows every grant on offer.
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
    pub fn pre_registered(
        wanted: &PreRegistered,
        settings: &Settings,
        ledger: &Ledger,
    ) -> Result<Self, String> {
        let mut client = Self {
            id: wanted.id.clone(),
            redirect_uris: Some(wanted.redirect_uris.clone()).filter(|uris| !uris.is_empty()),
            ..Self::default()
        };
        if let Some(secret) = &wanted.secret {
            client.secret = Some(
                ledger
                    .add(SecretKind::ClientSecret, secret.clone(), 0)
                    .value,
            );
        } else if wanted.auth_method.uses_secret() {
            client.secret = Some(mint_secret(settings, ledger));
        } else if wanted.auth_method == AuthMethod::PrivateKeyJwt {
            let (public, pem) = client_key(ledger).map_err(|refusal| refusal.detail)?;
            client.keys.push(public);
            client.private_key_pem = Some(pem);
        }
        Ok(client)
    }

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

pub(crate) fn mint_secret(settings: &Settings, ledger: &Ledger) -> String {
    let prefix = if settings.secret_symbols {
        "s+/:%3D="
    } else {
        ""
    };
    ledger.mint_after(SecretKind::ClientSecret, prefix).value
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

fn is_cimd_url(id: &str) -> bool {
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

/// What is left of a loopback URI without its port, as it was written.
fn without_port(uri: &str) -> Option<(&str, &str)> {
    let hosts = ["http://127.0.0.1", "http://[::1]", "http://localhost"];
    let host = hosts.into_iter().find(|host| uri.starts_with(host))?;
    let mut rest = &uri[host.len()..];
    if let Some(port) = rest.strip_prefix(':') {
        rest = port.trim_start_matches(|c: char| c.is_ascii_digit());
    }
    (rest.is_empty() || rest.starts_with(['/', '?'])).then_some((host, rest))
}

impl AuthServer {
    pub(crate) fn client(&self, id: &str) -> Result<Arc<Client>, Refusal> {
        if let Some(client) = self
            .pre_registered
            .as_ref()
            .filter(|client| client.id == id)
        {
            return Ok(client.clone());
        }
        if self.settings.cimd && is_cimd_url(id) {
            let mut documents = self.settings.client_documents.iter();
            return Ok(Arc::new(
                match documents.find(|document| document["client_id"] == id) {
                    Some(document) => Client::from_document(document).map_err(Refusal::client)?,
                    None => Client {
                        id: id.to_owned(),
                        ..Client::default()
                    },
                },
            ));
        }
        let registered = self.store.lock().clients.get(id).cloned();
        registered.ok_or_else(|| Refusal::client("this server knows no such client id"))
    }

    /// Where to send the browser: exact matches only, but for the port of a loopback URI.
    pub(crate) fn redirect_uri(
        &self,
        client: &Client,
        asked: Option<&str>,
        notes: &mut Notes,
    ) -> Result<String, Refusal> {
        let registered = client.redirect_uris.as_deref();
        let asked = match (asked, registered) {
            (Some(asked), _) => asked,
            (None, Some([only])) => only,
            (None, _) => return Err(Refusal::request("`redirect_uri` is missing")),
        };
        check_redirect_uri(asked).map_err(Refusal::request)?;
        let portless = without_port(asked);
        match registered {
            None if portless.is_some() => {}
            Some(uris) if uris.iter().any(|uri| uri == asked) => {}
            Some(uris)
                if portless.is_some() && uris.iter().any(|uri| without_port(uri) == portless) =>
            {
                let detail = format!("{asked} was registered with another port");
                self.deviates(notes, Deviation::OtherPort, detail)?;
            }
            _ => {
                let detail = format!("the redirect URI {asked} is not registered for this client");
                return Err(Refusal::request(detail));
            }
        }
        Ok(asked.to_owned())
    }

    pub(crate) fn check_grant_type(
        &self,
        client: &Client,
        grant_type: &str,
        notes: &mut Notes,
    ) -> Result<(), Refusal> {
        match &client.grant_types {
            Some(listed) if !listed.iter().any(|listed| listed == grant_type) => {
                let detail = format!("the client's `grant_types` do not list {grant_type}");
                self.deviates(notes, Deviation::UnregisteredGrant, detail)
            }
            _ => Ok(()),
        }
    }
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
