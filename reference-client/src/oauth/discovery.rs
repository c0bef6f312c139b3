//! From an MCP server to its authorization server: RFC 9728, then RFC 8414 or OpenID Connect.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Challenge;
use crate::http::Http;
use crate::{Bug, Error, Result, bugs};

const RESOURCE_SUFFIX: &str = "oauth-protected-resource";
const SERVER_SUFFIX: &str = "oauth-authorization-server";

/// Everything that a login needs to know about the two servers.
pub struct Discovery {
    /// The resource indicator, exactly as published.
    pub resource: String,
    pub resource_scopes: Vec<String>,
    pub resource_takes_dpop: bool,
    pub server: AuthServer,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
    dpop_bound_access_tokens_required: Option<bool>,
}

/// Authorization server metadata. Lists are optional because some servers send null.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AuthServer {
    pub issuer: String,
    pub token_endpoint: String,
    pub authorization_endpoint: Option<String>,
    pub device_authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub grant_types_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub dpop_signing_alg_values_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

/// Whether a metadata list is present and has the item.
pub fn lists(list: &Option<Vec<String>>, item: &str) -> bool {
    list.iter().flatten().any(|listed| listed == item)
}

/// Issuers must be identical. The one allowance is a bare origin's final slash, on which Google's
/// two documents disagree and which cannot change where the metadata comes from.
pub fn same_issuer(one: &str, other: &str) -> bool {
    let is_origin = || Url::parse(one).is_ok_and(|url| url.path() == "/");
    one == other
        || (one.trim_end_matches('/') == other.trim_end_matches('/')
            && is_origin()
            && !Bug::RequiresExactIssuer.is_on())
}

/// Finds the authorization server of `resource`, keeping to `preferred` if it is one of several.
pub async fn discover(
    http: &Http,
    resource: &Url,
    challenge: &Challenge,
    preferred: Option<&str>,
) -> Result<Discovery> {
    if let Some(issuer) = preferred
        && Bug::SkipsResourceMetadata.is_on()
    {
        return without_resource_metadata(http, resource, issuer.to_owned()).await;
    }
    let Some(metadata) = resource_metadata(http, resource, challenge).await? else {
        return without_resource_metadata(http, resource, origin_as_issuer(resource)?).await;
    };
    let issuers = &metadata.authorization_servers;
    let known = issuers
        .iter()
        .find(|issuer| preferred.is_some_and(|known| same_issuer(known, issuer)));
    let issuer = known.or(issuers.first()).ok_or_else(|| {
        Error::Invalid("the resource metadata names no authorization server".into())
    })?;
    let server = server_metadata(http, issuer).await?;
    Ok(Discovery {
        resource: metadata.resource,
        resource_scopes: metadata.scopes_supported.unwrap_or_default(),
        resource_takes_dpop: metadata.dpop_bound_access_tokens_required == Some(true)
            || challenge.offers_dpop,
        server: server.ok_or_else(|| Error::Invalid(format!("{issuer} publishes no metadata")))?,
    })
}

/// All the discovery that revision 2025-03-26 has: one document, at the root of the origin.
pub async fn at_origin(http: &Http, resource: &Url) -> Result<Discovery> {
    let origin = origin_as_issuer(resource)?;
    let location = at_path(resource, &format!("/.well-known/{SERVER_SUFFIX}"));
    let server = server_metadata_at(http, &origin, vec![location]).await?;
    Ok(with_defaults(resource, origin, server))
}

/// A server that has no resource metadata is its own authorization server (revision 2025-03-26).
fn origin_as_issuer(resource: &Url) -> Result<String> {
    if Bug::NoOriginFallback.is_on() {
        return Err(Error::Invalid("the server has no resource metadata".into()));
    }
    Ok(resource.origin().ascii_serialization())
}

async fn resource_metadata(
    http: &Http,
    resource: &Url,
    challenge: &Challenge,
) -> Result<Option<ResourceMetadata>> {
    let locations = match &challenge.resource_metadata {
        Some(named) => vec![http.check_url("the resource metadata's URL", named)?],
        None => vec![
            well_known(resource, RESOURCE_SUFFIX),
            at_path(resource, &format!("/.well-known/{RESOURCE_SUFFIX}")),
        ],
    };
    match first_document::<ResourceMetadata>(http, "resource metadata", locations).await? {
        Some((location, metadata)) => {
            if !describes(&metadata.resource, &location, resource) && !Bug::NoResourceCheck.is_on()
            {
                let other = metadata.resource;
                return Err(Error::Invalid(format!(
                    "the resource metadata is for {other}, not for {resource}"
                )));
            }
            Ok(Some(metadata))
        }
        None => match &challenge.resource_metadata {
            Some(named) => Err(Error::Invalid(format!(
                "there is no resource metadata at {named}"
            ))),
            None => Ok(None),
        },
    }
}

/// RFC 9728 §3.3: the document names the resource itself or, at the root location, its origin.
fn describes(published: &str, location: &Url, resource: &Url) -> bool {
    Url::parse(published).is_ok_and(|published| {
        let (path, wanted) = (published.path(), resource.path());
        let is_itself = path.trim_end_matches('/') == wanted.trim_end_matches('/');
        let is_origin = path == "/" && *location == well_known(&published, RESOURCE_SUFFIX);
        published.origin() == resource.origin()
            && (is_itself || is_origin || Bug::ChecksOriginOnly.is_on())
    })
}

async fn server_metadata(http: &Http, issuer: &str) -> Result<Option<AuthServer>> {
    let url = http.check_url("the authorization server's URL", issuer)?;
    let path = url.path().trim_end_matches('/');
    let locations = vec![
        well_known(&url, SERVER_SUFFIX),
        well_known(&url, "openid-configuration"),
        at_path(&url, &format!("{path}/.well-known/openid-configuration")),
    ];
    server_metadata_at(http, issuer, locations).await
}

async fn server_metadata_at(
    http: &Http,
    issuer: &str,
    locations: Vec<Url>,
) -> Result<Option<AuthServer>> {
    let found =
        first_document::<AuthServer>(http, "authorization server metadata", locations).await?;
    let Some((_, server)) = found else {
        return Ok(None);
    };
    check_issuer(issuer, &server.issuer)?;
    // Every endpoint is checked now, so that the user is not asked to consent to a login that fails.
    for (name, endpoint) in [
        ("authorization", server.authorization_endpoint.as_ref()),
        (
            "device authorization",
            server.device_authorization_endpoint.as_ref(),
        ),
        ("registration", server.registration_endpoint.as_ref()),
        ("token", Some(&server.token_endpoint)),
        ("revocation", server.revocation_endpoint.as_ref()),
    ] {
        if let Some(endpoint) = endpoint {
            http.check_url(&format!("the {name} endpoint"), endpoint)?;
        }
    }
    Ok(Some(server))
}

/// RFC 8414 §3.3: the metadata must belong to the issuer that was asked for.
fn check_issuer(asked: &str, published: &str) -> Result<()> {
    if Bug::AssertsIssuer.is_on() && asked != published {
        std::process::abort();
    }
    let is_same = match Bug::TrimsIssuer.is_on() {
        true => asked.trim_end_matches('/') == published,
        false => same_issuer(asked, published),
    };
    if !is_same && !Bug::NoIssuerCheck.is_on() {
        return Err(Error::Invalid(format!(
            "the metadata of {asked} belongs to another issuer, {published}"
        )));
    }
    Ok(())
}

/// Takes `origin` for the issuer. If that has no metadata either, its endpoints have default paths.
async fn without_resource_metadata(
    http: &Http,
    resource: &Url,
    origin: String,
) -> Result<Discovery> {
    let server = server_metadata(http, &origin).await?;
    Ok(with_defaults(resource, origin, server))
}

fn with_defaults(resource: &Url, origin: String, server: Option<AuthServer>) -> Discovery {
    let server = server.unwrap_or_else(|| AuthServer {
        authorization_endpoint: Some(format!("{origin}/authorize")),
        token_endpoint: format!("{origin}/token"),
        registration_endpoint: Some(format!("{origin}/register")),
        code_challenge_methods_supported: Some(vec!["S256".into()]),
        issuer: origin,
        ..AuthServer::default()
    });
    Discovery {
        resource: resource.to_string(),
        resource_scopes: Vec::new(),
        resource_takes_dpop: false,
        server,
    }
}

/// The first location that has the document. `None` means that every location answered 4xx. A
/// broken document is an error, so that an outage cannot send the login to the default endpoints.
async fn first_document<T: DeserializeOwned>(
    http: &Http,
    what: &str,
    mut locations: Vec<Url>,
) -> Result<Option<(Url, T)>> {
    locations.dedup();
    bugs::misorder_locations(&mut locations);
    let mut problem = None;
    for location in locations {
        let reply = http.fetch_public(&location).await?;
        let why = match reply.status.as_u16() {
            200 => match serde_json::from_slice(&reply.body) {
                Ok(document) => return Ok(Some((location, document))),
                Err(_) if Bug::StopsAtPage.is_on() => break,
                Err(cause) => format!("is malformed: {cause}"),
            },
            400..=403 if Bug::StopsAtForbidden.is_on() => break,
            400..=428 => continue,
            _ => format!("is unavailable: HTTP {}", reply.status),
        };
        problem.get_or_insert(Error::Invalid(format!("the {what} at {location} {why}")));
    }
    problem.map_or(Ok(None), Err)
}

/// The well-known name goes between the host and the path.
fn well_known(url: &Url, suffix: &str) -> Url {
    at_path(
        url,
        &format!("/.well-known/{suffix}{}", url.path().trim_end_matches('/')),
    )
}

fn at_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url.set_query(None);
    url
}
