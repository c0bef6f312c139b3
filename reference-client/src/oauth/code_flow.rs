//! The authorization code grant with PKCE.

use reqwest::{Method, StatusCode};
use url::Url;

use super::callback::Callback;
use super::discovery::lists;
use super::token_endpoint::TokenEndpoint;
use super::{AuthServer, Params, Tokens};
use crate::encoding::{random_text, sha256_base64url};
use crate::error::Refusal;
use crate::http::{Http, peer};
use crate::secret::Secret;
use crate::{Bug, Error, Fault, Result, Settings, faults};

/// The authorization endpoint, provided that the server can do this flow safely.
pub fn endpoint(http: &Http, server: &AuthServer) -> Result<Url> {
    let lacks = |what| Error::Invalid(format!("{} does not advertise {what}", server.issuer));
    let offers = |method| lists(&server.code_challenge_methods_supported, method);
    let is_excused =
        Fault::NoPkceSupportCheck.is_on() || (Bug::DowngradesPkce.is_on() && offers("plain"));
    if !offers("S256") && !is_excused {
        return Err(lacks("PKCE with S256, without which a login is not safe"));
    }
    let endpoint = server.authorization_endpoint.as_ref();
    http.vet(
        "the authorization endpoint",
        endpoint.ok_or_else(|| lacks("an authorization endpoint"))?,
    )
}

/// Asks the user for consent and redeems the code. `scope` is empty or the one parameter.
pub async fn run(
    tokens: &TokenEndpoint<'_>,
    settings: &Settings,
    callback: Callback,
    scope: Params,
) -> Result<Tokens> {
    let mut verifier = Secret::from(random_text());
    let state = random_text();
    let redirect_uri = callback.uri.to_string();
    let mut params = vec![
        ("response_type", "code".into()),
        ("client_id", tokens.client.id.clone()),
        ("redirect_uri", redirect_uri.clone()),
        ("state", state.clone()),
        ("code_challenge", sha256_base64url(verifier.expose())),
        ("code_challenge_method", "S256".into()),
    ];
    params.extend(tokens.resource_param());
    // Without it an OpenID provider ignores `offline_access` (OpenID Connect Core §11).
    if scope
        .iter()
        .any(|(_, scopes)| scopes.split(' ').any(|it| it == "offline_access"))
    {
        params.push(("prompt", "consent".into()));
    }
    params.extend(scope);
    // Google's way to ask for a refresh token. Other servers must ignore what they do not know.
    if !lists(&tokens.server.scopes_supported, "offline_access") && !Bug::NoOfflineAccess.is_on() {
        params.push(("access_type", "offline".into()));
    }
    faults::tamper_authorization(&mut params, &mut verifier, tokens.server);
    let mut url = endpoint(tokens.http, tokens.server)?;
    if Bug::ReplacesEndpointQuery.is_on() {
        url.set_query(None);
    }
    url.query_pairs_mut().extend_pairs(params);

    let response = if settings.headless {
        read_redirect(tokens.http, &url, &redirect_uri).await?
    } else {
        let waited = tokio::time::timeout(settings.login_timeout, callback.response_to(url)).await;
        waited.map_err(|_| Error::Timeout("the browser".into()))??
    };
    let code = code_in(
        &faults::misread_callback(response, &state, tokens.server),
        &state,
        tokens.server,
    )?;
    let params = vec![
        ("grant_type", "authorization_code".into()),
        ("code", code.expose().into()),
        ("redirect_uri", redirect_uri),
        (
            "code_verifier",
            faults::verifier_to_send(verifier).expose().into(),
        ),
    ];
    tokens.redeem("the authorization code", params).await
}

async fn read_redirect(http: &Http, url: &Url, redirect_uri: &str) -> Result<Url> {
    let reply = http.fetch(http.request(Method::GET, url)).await?;
    let response = reply
        .redirect()
        .filter(|target| peer(target) == redirect_uri);
    response.ok_or_else(|| {
        Error::Invalid(format!(
            "the authorization endpoint answered HTTP {} and did not redirect back",
            reply.status
        ))
    })
}

/// Checks who the response is for and who sent it before believing any of it, even an error.
fn code_in(response: &Url, state: &str, server: &AuthServer) -> Result<Secret> {
    let param = |wanted: &str| {
        let mut pairs = response.query_pairs();
        pairs
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.into_owned())
    };
    let distrust = |why| Error::Invalid(format!("the authorization response {why}; log in again"));
    let code = param("code")
        .filter(|code| !code.is_empty())
        .map(Secret::from);
    if param("state").as_deref() != Some(state) {
        return Err(distrust(
            "has a wrong or missing `state`, so it is not for this login",
        ));
    }
    // RFC 9207 §2.4 compares strings, with no normalisation.
    match param("iss") {
        Some(issuer) if issuer != server.issuer => return Err(distrust("names another issuer")),
        None if server.authorization_response_iss_parameter_supported == Some(true) => {
            return Err(distrust("lacks the `iss` that the server promised"));
        }
        _ => {}
    }
    if let Some(error) = param("error") {
        return Err(Error::Refused(Refusal {
            request: "the login",
            status: StatusCode::FOUND,
            code: error,
            description: param("error_description"),
            retry_after: None,
        }));
    }
    faults::misread_code(code.ok_or_else(|| distrust("has no code"))?, response)
}
