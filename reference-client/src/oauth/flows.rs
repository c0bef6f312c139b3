//! The exchanges with an authorization server: discovery, login, refresh and revocation.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use url::Url;

use super::discovery::{self, lists};
use super::dpop::{DpopKey, Nonces};
use super::token_endpoint::TokenEndpoint;
use super::{Challenge, Discovery, Login, Params};
use super::{browser, code_flow, device_flow, machine_flows, registration};
use crate::habits::Habit;
use crate::http::Http;
use crate::secret::Secret;
use crate::settings::Grant;
use crate::{Error, Result, Settings, output};

/// These only talk to servers. Locking and storing are left to the caller.
#[async_trait]
pub trait Flows: Send + Sync {
    /// Finds the authorization server, preferring the one behind an `earlier` login.
    async fn discover(&self, challenge: &Challenge, earlier: Option<&Login>) -> Result<Discovery>;

    /// Runs discovery, registration and the grant.
    async fn log_in(&self, challenge: &Challenge, earlier: Option<&Login>) -> Result<Login>;

    /// Redeems `refresh_token`, and returns `login` with its new tokens.
    async fn refresh(&self, login: &Login, refresh_token: &Secret) -> Result<Login>;

    /// Revokes both tokens where the server offers that. A failure is only reported.
    async fn revoke(&self, login: &Login);
}

pub struct OAuthFlows {
    pub http: Http,
    pub settings: Settings,
    /// The MCP server's URL.
    pub url: Url,
    /// The resource that the metadata must describe.
    pub resource: Url,
    pub nonces: Arc<Nonces>,
}

#[async_trait]
impl Flows for OAuthFlows {
    async fn discover(&self, challenge: &Challenge, earlier: Option<&Login>) -> Result<Discovery> {
        if self.settings.habits.has(Habit::Only2025) {
            return discovery::at_origin(&self.http, &self.resource).await;
        }
        let known = earlier.map(|login| login.server.issuer.as_str());
        let preferred = known.or(self.settings.client_issuer.as_deref());
        discovery::discover(&self.http, &self.resource, challenge, preferred).await
    }

    async fn log_in(&self, challenge: &Challenge, earlier: Option<&Login>) -> Result<Login> {
        let found = self.discover(challenge, earlier).await?;
        self.log_in_at(found, challenge, earlier).await
    }

    async fn refresh(&self, login: &Login, refresh_token: &Secret) -> Result<Login> {
        let endpoint = self.token_endpoint(login);
        let tokens = match endpoint.refresh(refresh_token, None).await {
            Ok(tokens) => tokens,
            Err(error) => {
                let (pause, scope) = self.second_try(login, &error).ok_or(error)?;
                tokio::time::sleep(pause).await;
                endpoint.refresh(refresh_token, scope).await?
            }
        };
        Ok(login.clone().with_tokens(tokens))
    }

    async fn revoke(&self, login: &Login) {
        let endpoint = self.token_endpoint(login);
        for (token, hint) in [
            (login.tokens.refresh_token.as_ref(), "refresh_token"),
            (Some(&login.tokens.access_token), "access_token"),
        ] {
            if let Some(token) = token
                && let Err(error) = endpoint.revoke(token, hint).await
            {
                output::note(format_args!(
                    "the {hint} is deleted here but was not revoked: {error}"
                ));
            }
        }
    }
}

impl OAuthFlows {
    /// The part of a login that follows discovery.
    pub async fn log_in_at(
        &self,
        found: Discovery,
        challenge: &Challenge,
        earlier: Option<&Login>,
    ) -> Result<Login> {
        let (http, settings, server) = (&self.http, &self.settings, &found.server);
        let scopes = select_scopes(&found, challenge, earlier, settings);

        // Listen first: the registration names the port, and the browser may be quick.
        let mut browser = None;
        if settings.grant == Grant::AuthorizationCode {
            code_flow::endpoint(http, server)?;
            browser = Some(browser::prepare(http, settings, server).await?);
        }
        let redirect_uri = browser.as_ref().map(|browser| browser.redirect_uri());
        let client = registration::identify(http, settings, server, redirect_uri, &scopes).await?;

        let uses_dpop = (found.resource_takes_dpop || settings.prefer_dpop)
            && lists(&server.dpop_signing_alg_values_supported, "ES256");
        let dpop_key = uses_dpop.then(DpopKey::generate).transpose()?;

        let endpoint = TokenEndpoint {
            http,
            server,
            client: &client,
            credentials: &settings.credentials,
            resource: &found.resource,
            dpop_key: dpop_key.as_ref(),
            nonces: &self.nonces,
            habits: settings.habits,
        };
        let scope = Params::from_iter((!scopes.is_empty()).then(|| ("scope", scopes.join(" "))));
        let tokens = match (browser, settings.grant) {
            (Some(browser), _) => code_flow::run(&endpoint, settings, browser, scope).await,
            (_, Grant::DeviceCode) => device_flow::run(&endpoint, settings, scope).await,
            (_, Grant::JwtBearer) => machine_flows::jwt_bearer(&endpoint, scope).await,
            (_, Grant::TokenExchange) => machine_flows::token_exchange(&endpoint, scope).await,
            _ => machine_flows::client_credentials(&endpoint, scope).await,
        }?;
        Ok(Login {
            url: self.url.clone(),
            resource: found.resource,
            server: found.server,
            client,
            scopes,
            dpop_key,
            tokens,
            refusals: 0,
        })
    }

    /// If a failed refresh deserves one more try: how long to wait first, and the `scope` to send.
    fn second_try(&self, login: &Login, error: &Error) -> Option<(Duration, Option<String>)> {
        match error {
            // If only the reply was lost, the server has rotated the token, and will honour the old
            // one only briefly.
            Error::Network { .. } => Some((Duration::ZERO, None)),
            Error::Refused(refusal) if refusal.is_transient() => match refusal.retry_after {
                Some(pause) if pause <= self.settings.timeout => Some((pause, None)),
                _ => None,
            },
            // Entra ID can demand `scope`, although that parameter is optional.
            Error::Refused(refusal) if refusal.code == "invalid_request" => {
                Some((Duration::ZERO, Some(login.granted_scope()?)))
            }
            _ => None,
        }
    }

    pub fn token_endpoint<'a>(&'a self, login: &'a Login) -> TokenEndpoint<'a> {
        TokenEndpoint {
            http: &self.http,
            server: &login.server,
            client: &login.client,
            credentials: &self.settings.credentials,
            resource: &login.resource,
            dpop_key: login.dpop_key.as_ref(),
            nonces: &self.nonces,
            habits: self.settings.habits,
        }
    }
}

/// Picks the configured scopes, or else the challenge's, or else all that the resource lists. A
/// step-up adds the challenge's scopes to those of the earlier login.
fn select_scopes(
    discovery: &Discovery,
    challenge: &Challenge,
    earlier: Option<&Login>,
    settings: &Settings,
) -> Vec<String> {
    let (mut scopes, named) = match (challenge.is("insufficient_scope"), earlier) {
        (true, Some(login)) => (login.scopes.clone(), challenge.scope.as_ref()),
        (true, None) => (Vec::new(), challenge.scope.as_ref()),
        (false, _) => (
            Vec::new(),
            settings.scope.as_ref().or(challenge.scope.as_ref()),
        ),
    };
    let mut wanted = match named {
        Some(scope) => scope.split_whitespace().map(str::to_owned).collect(),
        None => discovery.resource_scopes.clone(),
    };
    // Asking for `offline_access` alone would replace the server's default scopes.
    if !wanted.is_empty()
        && settings.grant.needs_user()
        && lists(&discovery.server.scopes_supported, "offline_access")
    {
        wanted.push("offline_access".into());
    }
    for scope in wanted {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    scopes
}
