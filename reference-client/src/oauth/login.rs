//! A login, and the steps that make a new one.

use serde::{Deserialize, Serialize};
use url::Url;

use super::callback::Callback;
use super::discovery::{self, lists};
use super::dpop::{DpopKey, Nonces};
use super::token_endpoint::TokenEndpoint;
use super::{AuthServer, Challenge, Client, Discovery, Params, Tokens};
use super::{code_flow, device_flow, machine_flows, registration};
use crate::habits::Habit;
use crate::http::Http;
use crate::settings::Grant;
use crate::{Bug, Fault, Result, Settings, faults};

/// Tokens with all that it takes to refresh them. They are stored as one, so that a token can never
/// be paired with another client id or sent to another issuer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Login {
    /// The one MCP server that may be sent the access token.
    pub url: Url,
    pub resource: String,
    pub server: AuthServer,
    pub client: Client,
    /// The scopes asked for, which a step-up adds to.
    pub scopes: Vec<String>,
    pub dpop_key: Option<DpopKey>,
    pub tokens: Tokens,
    /// How many refreshes in a row were refused in words that do not say why.
    #[serde(default)]
    pub refusals: u8,
}

impl Login {
    /// A server that names no scope has granted what was asked for (RFC 6749 §5.1).
    pub fn granted_scope(&self) -> Option<String> {
        let asked = (!self.scopes.is_empty()).then(|| self.scopes.join(" "));
        self.tokens.scope.clone().or(asked)
    }
}

/// What stays the same from one login to the next.
pub struct Context {
    pub http: Http,
    pub settings: Settings,
    pub url: Url,
    /// The resource that the metadata must describe.
    pub resource: Url,
    pub nonces: Nonces,
}

impl Context {
    pub async fn discover(
        &self,
        challenge: &Challenge,
        earlier: Option<&Login>,
    ) -> Result<Discovery> {
        let known = earlier.map(|login| login.server.issuer.as_str());
        let preferred = known.or(self.settings.client_issuer.as_deref());
        let found = if self.settings.habits.has(Habit::Only2025) {
            discovery::at_origin(&self.http, &self.resource).await?
        } else {
            discovery::discover(&self.http, &self.resource, challenge, preferred).await?
        };
        faults::misdiscover(found, challenge)
    }

    /// Runs discovery, registration and the grant. Nothing is stored.
    pub async fn new_login(&self, challenge: &Challenge, earlier: Option<&Login>) -> Result<Login> {
        let Self {
            http,
            settings,
            nonces,
            ..
        } = self;
        let discovery = self.discover(challenge, earlier).await;
        faults::before_login(http, &self.resource, &discovery).await?;
        let discovery = discovery?;
        let scopes = select_scopes(&discovery, challenge, earlier, settings);
        let Discovery {
            resource,
            server,
            resource_takes_dpop,
            ..
        } = discovery;

        // Listen first: the registration names the port, and the browser may be quick.
        let mut callback = None;
        if settings.grant == Grant::AuthorizationCode {
            code_flow::endpoint(http, &server)?;
            callback = Some(Callback::open(settings).await?);
        }
        let redirect_uri = callback.as_ref().map(|callback| &callback.uri);
        let client = registration::identify(http, settings, &server, redirect_uri, &scopes).await?;

        let uses_dpop = (resource_takes_dpop || settings.prefer_dpop)
            && lists(&server.dpop_signing_alg_values_supported, "ES256");
        let dpop_key = uses_dpop.then(DpopKey::generate).transpose()?;

        let endpoint = TokenEndpoint {
            http,
            server: &server,
            client: &client,
            credentials: &settings.credentials,
            resource: &resource,
            dpop_key: dpop_key.as_ref(),
            nonces,
            habits: settings.habits,
        };
        let scope = Params::from_iter((!scopes.is_empty()).then(|| ("scope", scopes.join(" "))));
        let tokens = match (callback, settings.grant) {
            (Some(callback), _) => code_flow::run(&endpoint, settings, callback, scope).await,
            (_, Grant::DeviceCode) => device_flow::run(&endpoint, settings, scope).await,
            (_, Grant::JwtBearer) => machine_flows::jwt_bearer(&endpoint, scope).await,
            (_, Grant::TokenExchange) => machine_flows::token_exchange(&endpoint, scope).await,
            _ => machine_flows::client_credentials(&endpoint, scope).await,
        }?;
        faults::after_grant(&endpoint, &tokens).await?;
        Ok(Login {
            url: self.url.clone(),
            resource,
            server,
            client,
            scopes,
            dpop_key,
            tokens,
            refusals: 0,
        })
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

/// The user's scopes, the challenge's, or else all that the resource lists; a step-up keeps the earlier ones.
fn select_scopes(
    discovery: &Discovery,
    challenge: &Challenge,
    earlier: Option<&Login>,
    settings: &Settings,
) -> Vec<String> {
    let is_step_up = challenge.is("insufficient_scope") && !Fault::StepUpDropsScopes.is_on();
    let mut scopes = earlier
        .filter(|_| is_step_up)
        .map(|login| login.scopes.clone())
        .unwrap_or_default();
    let given = settings
        .scope
        .as_ref()
        .filter(|_| !challenge.is("insufficient_scope"));
    let mut wanted = match given.or(challenge.scope.as_ref()) {
        Some(scope) => scope.split_whitespace().map(str::to_owned).collect(),
        None => discovery.resource_scopes.clone(),
    };
    if Bug::FiltersChallengeScopes.is_on()
        && given.is_none()
        && !discovery.resource_scopes.is_empty()
    {
        wanted.retain(|it| discovery.resource_scopes.contains(it));
    }
    // Asked for alone, it would replace the server's default scopes.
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
