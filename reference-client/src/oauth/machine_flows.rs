//! Grants that need no user.

use reqwest::Method;

use super::token_endpoint::TokenEndpoint;
use super::{Fields, Params, Tokens};
use crate::habits::Habit;
use crate::secret::Secret;
use crate::settings::Grant;
use crate::{Error, Result};

/// RFC 6749 §4.4.
pub async fn client_credentials(tokens: &TokenEndpoint<'_>, mut scope: Params) -> Result<Tokens> {
    scope.push(("grant_type", Grant::ClientCredentials.wire_name().into()));
    tokens.redeem("the client's credentials", scope).await
}

/// RFC 7523 §2.1, with the assertion that the workload was given.
pub async fn jwt_bearer(tokens: &TokenEndpoint<'_>, scope: Params) -> Result<Tokens> {
    let assertion = required("assertion", &tokens.credentials.assertion)?;
    present(tokens, assertion, scope).await
}

/// Enterprise-managed authorization: the identity provider exchanges an ID token for an assertion
/// (RFC 8693), which the authorization server then takes.
pub async fn token_exchange(tokens: &TokenEndpoint<'_>, scope: Params) -> Result<Tokens> {
    let (http, credentials) = (tokens.http, tokens.credentials);
    let endpoint = required("idp_token_endpoint", &credentials.idp_token_endpoint)?;
    let endpoint = http.check_url("the identity provider's token endpoint", endpoint)?;
    let id_token = required("idp_id_token", &credentials.idp_id_token)?;
    let urn = |name| format!("urn:ietf:params:oauth:{name}");
    let mut params = vec![
        ("grant_type", urn("grant-type:token-exchange")),
        ("subject_token", id_token.expose().into()),
        ("subject_token_type", urn("token-type:id_token")),
        ("requested_token_type", urn("token-type:id-jag")),
        ("audience", tokens.server.issuer.clone()),
    ];
    params.extend(tokens.resource_param());
    let client_id = credentials.idp_client_id.clone();
    params.extend(client_id.map(|id| ("client_id", id)));
    params.extend(scope.clone());
    tokens.habits.pause(Habit::SlowToken).await;
    let reply = http
        .fetch(http.request(Method::POST, &endpoint).form(&params))
        .await?;
    let assertion = Fields::of("the token exchange", &reply)?
        .require("access_token")?
        .into();
    present(tokens, &assertion, scope).await
}

async fn present(
    tokens: &TokenEndpoint<'_>,
    assertion: &Secret,
    mut scope: Params,
) -> Result<Tokens> {
    scope.push(("grant_type", Grant::JwtBearer.wire_name().into()));
    scope.push(("assertion", assertion.expose().into()));
    tokens.redeem("the assertion", scope).await
}

fn required<'a, T>(key: &str, value: &'a Option<T>) -> Result<&'a T> {
    let missing = || {
        Error::Usage(format!(
            "this grant needs `{key}` in AUTHSTAGE_REFERENCE_CREDENTIALS"
        ))
    };
    value.as_ref().ok_or_else(missing)
}
