//! Who this client is to an authorization server: arranged beforehand, a metadata document, or
//! registered on the spot (RFC 7591).

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::discovery::{lists, same_issuer};
use super::{AuthServer, Fields};
use crate::http::Http;
use crate::secret::Secret;
use crate::settings::Grant;
use crate::{Bug, Error, Result, Settings};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub method: AuthMethod,
    /// The secret that dynamic registration issued. A configured secret is never stored here.
    pub secret: Option<Secret>,
    pub is_dynamic: bool,
}

/// How the client authenticates at the token endpoint.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::AsRefStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AuthMethod {
    None,
    ClientSecretBasic,
    ClientSecretPost,
    PrivateKeyJwt,
}

impl AuthMethod {
    fn is_offered_by(self, server: &AuthServer) -> bool {
        lists(&server.token_endpoint_auth_methods_supported, self.as_ref())
    }

    /// Basic is the default of RFC 8414.
    fn for_secret(server: &AuthServer) -> Self {
        let methods = [Self::ClientSecretBasic, Self::ClientSecretPost];
        let offered = methods
            .into_iter()
            .find(|method| method.is_offered_by(server));
        offered.unwrap_or(Self::ClientSecretBasic)
    }
}

/// Picks the client for a new login, in the order that MCP prefers.
///
/// Each login registers anew. A server that has forgotten an old registration says so only on a
/// page in the browser, which would leave the client waiting for ever.
pub async fn identify(
    http: &Http,
    settings: &Settings,
    server: &AuthServer,
    redirect_uri: Option<&Url>,
    scopes: &[String],
) -> Result<Client> {
    if let Some(client) = pre_registered(settings, server) {
        return Ok(client);
    }
    if let Some(url) = &settings.client_metadata_url
        && server.client_id_metadata_document_supported == Some(true)
    {
        return Ok(Client {
            id: url.clone(),
            method: AuthMethod::None,
            secret: None,
            is_dynamic: false,
        });
    }
    let Some(endpoint) = &server.registration_endpoint else {
        return Err(Error::Invalid(format!(
            "{} offers no registration; get a client id from it and set AUTHSTAGE_REFERENCE_CLIENT_ID",
            server.issuer
        )));
    };
    let endpoint = http.check_url("the registration endpoint", endpoint)?;
    let grant = settings.grant;
    register(http, &endpoint, server, grant, redirect_uri, scopes).await
}

fn pre_registered(settings: &Settings, server: &AuthServer) -> Option<Client> {
    let credentials = &settings.credentials;
    if let Some(owner) = &settings.client_issuer
        && !same_issuer(owner, &server.issuer)
        && !Bug::SecretForAnyIssuer.is_on()
    {
        return None;
    }
    let method = match (&credentials.private_key_pem, &credentials.client_secret) {
        (Some(_), _) => AuthMethod::PrivateKeyJwt,
        (None, Some(_)) => AuthMethod::for_secret(server),
        (None, None) => AuthMethod::None,
    };
    Some(Client {
        id: credentials.client_id.clone()?,
        method,
        secret: None,
        is_dynamic: false,
    })
}

async fn register(
    http: &Http,
    endpoint: &Url,
    server: &AuthServer,
    grant: Grant,
    redirect_uri: Option<&Url>,
    scopes: &[String],
) -> Result<Client> {
    let may_be_public = server.token_endpoint_auth_methods_supported.is_none()
        || AuthMethod::None.is_offered_by(server);
    let wanted = if may_be_public && grant.needs_user() {
        AuthMethod::None
    } else {
        AuthMethod::for_secret(server)
    };
    let mut grant_types = vec![grant.wire_name()];
    if server.grant_types_supported.is_none()
        || lists(&server.grant_types_supported, "refresh_token")
    {
        grant_types.push("refresh_token");
    }
    let mut metadata = json!({
        "client_name": "Authstage reference client",
        "application_type": "native",
        "redirect_uris": Vec::from_iter(redirect_uri),
        "grant_types": grant_types,
        "response_types": Vec::from_iter(redirect_uri.map(|_| "code")),
        "token_endpoint_auth_method": wanted,
    });
    // Some servers grant only what was registered.
    if !scopes.is_empty() {
        metadata["scope"] = scopes.join(" ").into();
    }
    let reply = http
        .fetch(http.request(Method::POST, endpoint).json(&metadata))
        .await?;
    let fields = Fields::of("the registration", &reply)?;

    // The server may have registered another method than the one that was asked for.
    let secret = fields.text("client_secret").map(Secret::from);
    let method = match (fields.text("token_endpoint_auth_method"), &secret) {
        (_, None) => AuthMethod::None,
        (None, Some(_)) => AuthMethod::for_secret(server),
        (Some(name), Some(_)) => name.parse().map_err(|_| {
            Error::Invalid(format!(
                "the registration demands `{name}`, which this client cannot do"
            ))
        })?,
    };
    let id = fields.require("client_id")?.to_owned();
    Ok(Client {
        id,
        method,
        secret,
        is_dynamic: true,
    })
}
