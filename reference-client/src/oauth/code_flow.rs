//! The authorization code grant with PKCE.

use reqwest::StatusCode;
use url::Url;

use super::discovery::lists;
use super::token_endpoint::TokenEndpoint;
use super::{AuthServer, Browser, Params, Tokens};
use crate::encoding::{query_param, random_text, sha256_base64url};
use crate::error::Refusal;
use crate::http::Http;
use crate::secret::Secret;
use crate::{Bug, Error, Result, Settings};

/// The authorization endpoint, provided that the server can do this flow safely.
pub fn endpoint(http: &Http, server: &AuthServer) -> Result<Url> {
    let lacks = |what| Error::Invalid(format!("{} does not advertise {what}", server.issuer));
    let offers = |method| lists(&server.code_challenge_methods_supported, method);
    let is_excused =
        Bug::NoPkceSupportCheck.is_on() || (Bug::DowngradesPkce.is_on() && offers("plain"));
    if !offers("S256") && !is_excused {
        return Err(lacks("PKCE with S256, without which a login is not safe"));
    }
    let endpoint = server.authorization_endpoint.as_ref();
    http.check_url(
        "the authorization endpoint",
        endpoint.ok_or_else(|| lacks("an authorization endpoint"))?,
    )
}

/// Asks the user for consent and redeems the code. `scope` is empty or the one parameter.
pub async fn run(
    tokens: &TokenEndpoint<'_>,
    settings: &Settings,
    browser: Box<dyn Browser>,
    scope: Params,
) -> Result<Tokens> {
    let verifier = Secret::from(random_text());
    let state = random_text();
    let redirect_uri = browser.redirect_uri().to_string();
    let mut params = vec![
        ("response_type", "code".into()),
        ("client_id", tokens.client.id.clone()),
        ("redirect_uri", redirect_uri.clone()),
        ("state", state.clone()),
        ("code_challenge", sha256_base64url(verifier.expose())),
        ("code_challenge_method", "S256".into()),
    ];
    params.extend(tokens.resource_param());
    // Without `prompt=consent` an OpenID provider ignores `offline_access` (OpenID Connect Core §11).
    if scope
        .iter()
        .any(|(_, scopes)| scopes.split(' ').any(|scope| scope == "offline_access"))
    {
        params.push(("prompt", "consent".into()));
    }
    params.extend(scope);
    // Google issues a refresh token only if asked this way. Other servers ignore the parameter.
    if !lists(&tokens.server.scopes_supported, "offline_access") {
        params.push(("access_type", "offline".into()));
    }
    let mut url = endpoint(tokens.http, tokens.server)?;
    url.query_pairs_mut().extend_pairs(params);

    let waited = tokio::time::timeout(settings.login_timeout, browser.authorize(url)).await;
    let response = waited.map_err(|_| Error::Timeout("the browser".into()))??;
    let code = code_in(&response, &state, tokens.server)?;
    let params = vec![
        ("grant_type", "authorization_code".into()),
        ("code", code.expose().into()),
        ("redirect_uri", redirect_uri),
        ("code_verifier", verifier.expose().into()),
    ];
    tokens.redeem("the authorization code", params).await
}

/// Checks who the response is for and who sent it before believing any of it, even an error.
fn code_in(response: &Url, state: &str, server: &AuthServer) -> Result<Secret> {
    let param = |name| query_param(response, name);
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
    code.ok_or_else(|| distrust("has no code"))
}
