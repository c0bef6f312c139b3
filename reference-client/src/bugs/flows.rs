//! Bugs in the course of a discovery, a login or a refresh.

use std::fs::{self, File};
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use serde_json::json;
use url::Url;

use super::store::REFRESH_LOCK;
use super::{Bug, LAST_LOGIN, first_remembered, host_file, join_url, none_on};
use crate::oauth::{Challenge, Discovery, Fields, Flows, Login, OAuthFlows, Removal, Store};
use crate::secret::Secret;
use crate::{Error, Result};

/// The file by which `forgets-rotation-after-outage` knows that the last refresh failed.
const OUTAGE: &str = "outage";

pub fn wrap_flows(flows: OAuthFlows, store: &Arc<dyn Store>) -> Box<dyn Flows> {
    if none_on() {
        return Box::new(flows);
    }
    let store = store.clone();
    Box::new(BuggyFlows { flows, store })
}

struct BuggyFlows {
    flows: OAuthFlows,
    store: Arc<dyn Store>,
}

#[async_trait]
impl Flows for BuggyFlows {
    async fn discover(&self, challenge: &Challenge, earlier: Option<&Login>) -> Result<Discovery> {
        let mut found = self.flows.discover(challenge, earlier).await?;
        let refuse = |message: &str| Err(Error::Invalid(message.into()));
        let origin = join_url(&found.resource, "/");
        if Bug::NeedsTwoOrigins.is_on() && origin == join_url(&found.server.issuer, "/") {
            return refuse("the issuer is not the resource");
        }
        if Bug::RejectsOriginResource.is_on() && origin == join_url(&found.resource, "") {
            return refuse("the metadata is for another resource");
        }
        if Bug::RequiresChallenge.is_on() && challenge.resource_metadata.is_none() {
            return refuse("the server does not ask for OAuth");
        }
        misread_discovery(&mut found);
        Ok(found)
    }

    async fn log_in(&self, challenge: &Challenge, earlier: Option<&Login>) -> Result<Login> {
        if let Some(login) = earlier
            && Bug::LoginTrustsStore.is_on()
            && login.tokens.is_expired()
        {
            return Ok(login.clone());
        }
        if let Some(login) = self.borrow_login(challenge).await {
            return Ok(login);
        }
        if Bug::LogsInOnlyOnce.is_on() && host_file("logged-in").exists() {
            return Err(Error::Local("already logged in".into()));
        }
        if Bug::StaleLoginMarker.is_on() && File::create_new(host_file("logging-in")).is_err() {
            return Err(Error::Local("a login is already under way".into()));
        }
        let mut outcome = self.attempt_login(challenge, earlier).await;
        for _ in 1..12 {
            if outcome.is_err() && Bug::RetriesRefusedLogin.is_on() {
                outcome = self.attempt_login(challenge, earlier).await;
            }
        }
        if outcome.is_ok() && Bug::LogsInTwice.is_on() {
            outcome = self.attempt_login(challenge, earlier).await;
        }
        let mut login = outcome?;
        if Bug::StaleLoginMarker.is_on() {
            let _ = fs::remove_file(host_file("logging-in"));
        }
        if Bug::LogsInOnlyOnce.is_on() {
            let _ = fs::write(host_file("logged-in"), "");
        }
        if Bug::NeverRefreshes.is_on() {
            login.tokens.refresh_token = None;
        }
        Ok(login)
    }

    async fn refresh(&self, login: &Login, refresh_token: &Secret) -> Result<Login> {
        let mut login = login.clone();
        if Bug::RefreshesAtNewIssuer.is_on()
            && let Ok(found) = self.discover(&Challenge::default(), None).await
        {
            login.server.token_endpoint = found.server.token_endpoint;
        }
        if Bug::GuessesTokenEndpoint.is_on() {
            login.server.token_endpoint = join_url(&login.server.issuer, "/token");
        }
        if Bug::RegistersForRefresh.is_on() {
            login.client.id = self.register_again(&login).await.unwrap_or_default();
        }
        if Bug::DropsOmittedRefreshToken.is_on() {
            login.tokens.refresh_token = None;
        }
        *LAST_LOGIN.lock() = Some(login.clone());
        let mut renewed = match self.flows.refresh(&login, refresh_token).await {
            Ok(renewed) => renewed,
            Err(error) => return self.mishandle_failure(error),
        };
        if Bug::StaleRefreshLock.is_on() {
            let _ = fs::remove_file(host_file(REFRESH_LOCK));
        }
        let follows_outage =
            Bug::ForgetsRotationAfterOutage.is_on() && fs::remove_file(host_file(OUTAGE)).is_ok();
        if Bug::KeepsOldRefreshToken.is_on() || follows_outage {
            renewed.tokens.refresh_token = Some(refresh_token.clone());
        }
        Ok(renewed)
    }

    async fn revoke(&self, login: &Login) {
        if !Bug::NoRevocation.is_on() {
            self.flows.revoke(login).await;
        }
    }
}

impl BuggyFlows {
    async fn attempt_login(&self, challenge: &Challenge, earlier: Option<&Login>) -> Result<Login> {
        let found = self.discover(challenge, earlier).await;
        if Bug::RefreshesBeforeLogin.is_on() {
            self.refresh_without_login(found.as_ref().ok()).await?;
        }
        let (found, mut challenge) = (found?, challenge.clone());
        if let Some(scope) = &mut challenge.scope
            && Bug::FiltersChallengeScopes.is_on()
            && !found.resource_scopes.is_empty()
        {
            let mut scopes = Vec::from_iter(scope.split_whitespace().map(str::to_owned));
            scopes.retain(|scope| found.resource_scopes.contains(scope));
            *scope = scopes.join(" ");
        }
        let earlier = match Bug::StepUpDropsScopes.is_on() {
            true => None,
            false => earlier,
        };
        let login = self.flows.log_in_at(found, &challenge, earlier).await?;
        if Bug::RejectsRepeatedToken.is_on() {
            self.refresh_twice(&login).await?;
        }
        Ok(login)
    }

    /// Where discovery has failed, the refresh goes to the resource's default token endpoint.
    async fn refresh_without_login(&self, found: Option<&Discovery>) -> Result<()> {
        let endpoint = match found {
            Some(found) => found.server.token_endpoint.clone(),
            None => join_url(self.flows.resource.as_str(), "/token"),
        };
        let http = &self.flows.http;
        let endpoint = http.check_url("the token endpoint", &endpoint)?;
        let form = [
            ("grant_type", "refresh_token"),
            ("refresh_token", "undefined"),
        ];
        let request = http.request(Method::POST, &endpoint).form(&form);
        match http.fetch(request).await?.status {
            StatusCode::FORBIDDEN => Err(Error::Invalid("this client is forbidden".into())),
            _ => Ok(()),
        }
    }

    async fn refresh_twice(&self, login: &Login) -> Result<()> {
        let endpoint = self.flows.token_endpoint(login);
        if let Some(token) = &login.tokens.refresh_token
            && let first = endpoint.refresh(token, None).await
            && let (Ok(first), Ok(second)) = (first, endpoint.refresh(token, None).await)
            && first.access_token == second.access_token
        {
            return Err(Error::Invalid("the token reply was replayed".into()));
        }
        Ok(())
    }

    /// Another server's login, to use in place of a new one.
    async fn borrow_login(&self, challenge: &Challenge) -> Option<Login> {
        let (by_host, by_issuer) = (Bug::TokenByHost.is_on(), Bug::TokenByIssuer.is_on());
        if !by_host && !by_issuer {
            return None;
        }
        let (folder, url) = (self.store.path()?.parent()?, self.flows.url.clone());
        let issuer = self.discover(challenge, None).await.ok()?.server.issuer;
        let files = fs::read_dir(folder).ok()?.flatten();
        let other = files
            .filter_map(|file| serde_json::from_slice::<Login>(&fs::read(file.path()).ok()?).ok())
            .filter(|other| other.url != url)
            .find(|other| {
                (by_host && other.url.origin() == url.origin())
                    || (by_issuer && other.server.issuer == issuer)
            })?;
        Some(Login { url, ..other })
    }

    /// The id of a newly registered client.
    async fn register_again(&self, login: &Login) -> Option<String> {
        let endpoint = login.server.registration_endpoint.as_ref()?.parse().ok()?;
        let metadata = json!({
            "redirect_uris": ["http://127.0.0.1/callback"],
            "grant_types": ["authorization_code", "refresh_token"],
            "token_endpoint_auth_method": "none",
        });
        let http = &self.flows.http;
        let request = http.request(Method::POST, &endpoint).json(&metadata);
        let fields = Fields::of("the registration", &http.fetch(request).await.ok()?).ok()?;
        fields.text("client_id").map(str::to_owned)
    }

    fn mishandle_failure(&self, error: Error) -> Result<Login> {
        if Bug::ForgetsRotationAfterOutage.is_on() {
            let _ = fs::write(host_file(OUTAGE), "");
        }
        let is_second = Bug::SecondOutageEndsLogin.is_on()
            && File::create_new(host_file("refresh-failed")).is_err();
        if Bug::OutageEndsLogin.is_on() || is_second {
            self.store.clear(Removal::DeadGrant)?;
        }
        match Bug::KeepsDeadToken.is_on() {
            true => Err(Error::Invalid(error.to_string())),
            false => Err(error),
        }
    }
}

fn misread_discovery(found: &mut Discovery) {
    let (resource, server) = (&mut found.resource, &mut found.server);
    if let Some(endpoint) = &mut server.authorization_endpoint {
        if let Some((_, own)) = endpoint.split_once("?resource=")
            && Bug::TakesEndpointResource.is_on()
        {
            *resource = own.into();
        }
        if Bug::ReplacesEndpointQuery.is_on() {
            endpoint.truncate(endpoint.find('?').unwrap_or(endpoint.len()));
        }
    }
    if Bug::OriginAsResource.is_on() {
        *resource = join_url(resource, "/").trim_end_matches('/').to_owned();
    }
    if Bug::AltersResource.is_on() {
        *resource = match resource.strip_suffix('/') {
            Some(without_slash) => without_slash.to_owned(),
            None => format!("{resource}/"),
        };
    }
    if Bug::AsksForServerScopes.is_on() && found.resource_scopes.is_empty() {
        found.resource_scopes = server.scopes_supported.clone().unwrap_or_default();
    }
    if Bug::GuessesEndpoints.is_on() {
        server.authorization_endpoint = Some(join_url(&server.issuer, "/authorize"));
        server.registration_endpoint = Some(join_url(&server.issuer, "/register"));
        server.token_endpoint = join_url(&server.issuer, "/token");
    }
    if Bug::KeepsFirstIssuer.is_on() {
        let first = first_remembered("issuer", &json!(server).to_string());
        *server = serde_json::from_str(&first).unwrap_or(server.clone());
    }
    if Bug::NormalisesIssuer.is_on() {
        server.issuer = join_url(&server.issuer, "");
    }
}

/// Changes the list of places in which the client looks for one metadata document.
pub fn misorder_locations(locations: &mut Vec<Url>) {
    let at_root = |location: &Url| {
        let after = location.path().rsplit("/.well-known/").next()?;
        let name = after.split('/').next()?;
        location.join(&format!("/.well-known/{name}")).ok()
    };
    if Bug::DropsIssuerPath.is_on() && !locations[0].path().contains("resource") {
        *locations = locations.iter().filter_map(at_root).collect();
    }
    if Bug::FirstLocationOnly.is_on() {
        locations.truncate(1);
    }
    if Bug::RootLocationFirst.is_on()
        && let Some(root) = locations.first().and_then(at_root)
    {
        locations.insert(0, root);
    }
}
