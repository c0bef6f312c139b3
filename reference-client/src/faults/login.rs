//! Bugs on the way to a first token.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use reqwest::{Method, StatusCode};
use tokio::process::Command;
use url::Url;

use super::consent::keep_verifier;
use super::{Bug, Fault, active, first_remembered, host_file};
use crate::encoding::sha256_base64url;
use crate::http::Http;
use crate::oauth::{
    AuthMethod, AuthServer, Challenge, Client, Discovery, Params, TokenEndpoint, Tokens,
};
use crate::secret::Secret;
use crate::settings::Grant;
use crate::{Error, Result, Settings};

pub fn override_settings(mut settings: Settings) -> Settings {
    settings.headless |= Fault::NoBrowser.is_on() || Bug::OwnRedirectScheme.is_on();
    if Bug::Impatient.is_on() {
        settings.login_timeout = Duration::from_secs(3);
    }
    if Fault::IgnoresGrant.is_on() {
        settings.grant = Grant::default();
    }
    settings
}

pub fn misorder(mut locations: Vec<Url>) -> Vec<Url> {
    let at_root = |location: &Url| {
        let name = location
            .path()
            .split("/.well-known/")
            .last()
            .and_then(|rest| rest.split('/').next());
        location
            .join(&format!("/.well-known/{}", name.unwrap_or_default()))
            .ok()
    };
    match active() {
        Some(Fault::FirstLocationOnly) => locations.truncate(1),
        Some(Fault::RootLocationFirst) => {
            locations.splice(..0, at_root(&locations[0])).for_each(drop)
        }
        Some(Fault::DropsIssuerPath) if !locations[0].path().contains("resource") => {
            locations = locations.iter().filter_map(at_root).collect();
        }
        _ => {}
    }
    locations
}

pub fn before_origin_fallback() -> Result<()> {
    match active() {
        Some(Fault::NoOriginFallback) => {
            Err(Error::Invalid("the server has no resource metadata".into()))
        }
        _ => Ok(()),
    }
}

pub fn on_issuer(named: &str, published: &str) -> Result<()> {
    if Bug::AssertsIssuer.is_on() && named != published {
        std::process::abort();
    }
    if Bug::TrimsIssuer.is_on() && named.trim_end_matches('/') != published {
        return Err(Error::Invalid("the metadata is for another issuer".into()));
    }
    Ok(())
}

/// Without metadata, the refresh goes to the default endpoint of `resource`.
pub async fn before_login(
    http: &Http,
    resource: &Url,
    discovery: &Result<Discovery>,
) -> Result<()> {
    if !Bug::RefreshesBeforeLogin.is_on() {
        return Ok(());
    }
    let endpoint = match discovery {
        Ok(found) => found.server.token_endpoint.clone(),
        Err(_) => at_root(resource.as_str(), "/token"),
    };
    let request = http.request(Method::POST, &http.vet("the token endpoint", &endpoint)?);
    let form = [
        ("grant_type", "refresh_token"),
        ("refresh_token", "undefined"),
    ];
    match http.fetch(request.form(&form)).await?.status {
        StatusCode::FORBIDDEN => Err(Error::Invalid("this client is forbidden".into())),
        _ => Ok(()),
    }
}

pub async fn after_grant(endpoint: &TokenEndpoint<'_>, tokens: &Tokens) -> Result<()> {
    if Bug::RejectsRepeatedToken.is_on()
        && let Some(token) = &tokens.refresh_token
    {
        let params = vec![
            ("grant_type", "refresh_token".into()),
            ("refresh_token", token.expose().into()),
        ];
        let refresh = || endpoint.redeem("the refresh token", params.clone());
        if let (Ok(first), Ok(second)) = (refresh().await, refresh().await)
            && first.access_token == second.access_token
        {
            return Err(Error::Invalid("the token reply was replayed".into()));
        }
    }
    Ok(())
}

pub fn misdiscover(mut discovery: Discovery, challenge: &Challenge) -> Result<Discovery> {
    let Discovery {
        resource,
        resource_scopes,
        server,
        ..
    } = &mut discovery;
    if Bug::NeedsOneOrigin.is_on()
        && at_root(&server.token_endpoint, "/") != at_root(&server.issuer, "/")
    {
        return Err(Error::Invalid(
            "the token endpoint is not the issuer's".into(),
        ));
    }
    if Bug::NeedsTwoOrigins.is_on() && at_root(resource, "/") == at_root(&server.issuer, "/") {
        return Err(Error::Invalid("the issuer is not the resource".into()));
    }
    if Bug::TakesEndpointResource.is_on()
        && let Some((_, own)) = server
            .authorization_endpoint
            .iter()
            .find_map(|it| it.split_once("?resource="))
    {
        *resource = own.into();
    }
    if Bug::AsksForServerScopes.is_on() && resource_scopes.is_empty() {
        *resource_scopes = server.scopes_supported.clone().unwrap_or_default();
    }
    if Bug::OriginAsResource.is_on() {
        *resource = at_root(resource, "/").trim_end_matches('/').to_owned();
    }
    if Bug::RejectsOriginResource.is_on() && Url::parse(resource).is_ok_and(|url| url.path() == "/")
    {
        return Err(Error::Invalid(
            "the metadata is for another resource".into(),
        ));
    }
    match active() {
        Some(Fault::GuessesEndpoints) => {
            server.authorization_endpoint = Some(at_root(&server.issuer, "/authorize"));
            server.registration_endpoint = Some(at_root(&server.issuer, "/register"));
            server.token_endpoint = at_root(&server.issuer, "/token");
        }
        Some(Fault::RequiresChallenge) if challenge.resource_metadata.is_none() => {
            return Err(Error::Invalid("the server does not ask for OAuth".into()));
        }
        Some(Fault::NormalisesIssuer) => server.issuer = at_root(&server.issuer, ""),
        Some(Fault::MisreadsIssFlag) => {
            server
                .authorization_response_iss_parameter_supported
                .iter_mut()
                .for_each(|flag| *flag = true);
        }
        Some(Fault::AltersResource) => {
            *resource = resource
                .strip_suffix('/')
                .map_or_else(|| format!("{resource}/"), str::to_owned);
        }
        _ => {}
    }
    Ok(discovery)
}

pub(super) fn at_root(url: &str, path: &str) -> String {
    Url::parse(url)
        .and_then(|url| url.join(path))
        .map(String::from)
        .unwrap_or_default()
}

pub fn misregister(client: Client) -> Client {
    match active() {
        Some(Fault::IgnoresClientSecret) => Client {
            method: AuthMethod::None,
            ..client
        },
        Some(Fault::ReusesRegistration) => Client {
            id: first_remembered("client-id", client.id),
            ..client
        },
        Some(Fault::AlwaysBasic) => Client {
            method: AuthMethod::ClientSecretBasic,
            secret: client.secret.or(Some("undefined".into())),
            ..client
        },
        _ if Bug::AlwaysPost.is_on() && client.secret.is_some() => Client {
            method: AuthMethod::ClientSecretPost,
            ..client
        },
        _ => client,
    }
}

pub fn callback_address((address, port): (Ipv4Addr, u16)) -> (Ipv4Addr, u16) {
    match active() {
        Some(Fault::CallbackOnAllInterfaces) => (Ipv4Addr::UNSPECIFIED, port),
        Some(Fault::FixedCallbackPort) => {
            let free =
                TcpListener::bind((address, port)).and_then(|listener| listener.local_addr());
            let free = free.map_or(port, |free| free.port());
            (
                address,
                first_remembered("port", free.to_string())
                    .parse()
                    .unwrap_or(port),
            )
        }
        _ => (address, port),
    }
}

pub fn tamper_authorization(params: &mut Params, verifier: &mut Secret, server: &AuthServer) {
    keep_verifier(verifier);
    let mut set = |name: &'static str, value: Option<String>| {
        params.retain(|(key, _)| *key != name);
        params.extend(value.map(|value| (name, value)));
    };
    let mut use_verifier = |text: String| {
        set("code_challenge", Some(sha256_base64url(&text)));
        text.into()
    };
    match active() {
        Some(Fault::ShortVerifier) => *verifier = use_verifier(verifier.expose()[..16].into()),
        Some(Fault::FixedVerifier) => *verifier = use_verifier(sha256_base64url("a constant")),
        Some(Fault::NoState) => set("state", None),
        Some(Fault::InventsScopes) => set("scope", Some("mcp offline_access".into())),
        Some(Fault::NoResource) => set("resource", None),
        Some(Fault::NoPkce) => {
            set("code_challenge", None);
            set("code_challenge_method", None);
        }
        _ if Bug::DowngradesPkce.is_on()
            && server.code_challenge_methods_supported == Some(vec!["plain".into()]) =>
        {
            set("code_challenge", Some(verifier.expose().into()));
            set("code_challenge_method", Some("plain".into()));
        }
        _ => {}
    }
}

pub fn misopen(command: &mut Command, opener: &str, url: &Url) {
    if Fault::OpensThroughShell.is_on() {
        *command = Command::new("sh");
        command.arg("-c").arg(format!("{opener} \"{url}\""));
    }
}

pub fn misread_callback(mut response: Url, state: &str, server: &AuthServer) -> Url {
    let has_code = response.query_pairs().any(|(name, _)| name == "code");
    let (dropped, added) = match active() {
        Some(Fault::NoState | Fault::NoStateCheck) => ("state", ("state", state)),
        Some(Fault::NoIssCheck) => ("iss", ("iss", &*server.issuer)),
        Some(Fault::RedeemsAfterError) if !has_code => ("error", ("code", "undefined")),
        Some(Fault::WaitsAfterDenial) if !has_code => super::hang(),
        _ if Bug::StatePrefixOnly.is_on()
            && response.query_pairs().any(|(_, it)| it.starts_with(state)) =>
        {
            ("state", ("state", state))
        }
        _ => return response,
    };
    let kept = Vec::from_iter(
        response
            .query_pairs()
            .into_owned()
            .filter(|(name, _)| name != dropped),
    );
    response
        .query_pairs_mut()
        .clear()
        .extend_pairs(kept)
        .extend_pairs([added]);
    response
}

/// Runs one attempt to log in.
pub async fn around_login<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    match active() {
        Some(Fault::StaleLoginMarker) => {
            let marker = host_file("logging-in");
            std::fs::File::create_new(&marker)
                .map_err(|_| Error::Local("a login is already under way".into()))?;
            let login = attempt().await?;
            let _ = std::fs::remove_file(marker);
            return Ok(login);
        }
        Some(Fault::RetriesRefusedLogin) => {
            for _ in 1..12 {
                if let Ok(login) = attempt().await {
                    return Ok(login);
                }
            }
        }
        _ if Bug::LogsInOnlyOnce.is_on() => {
            let marker = host_file("logged-in");
            if marker.exists() {
                return Err(Error::Local("already logged in".into()));
            }
            let login = attempt().await?;
            let _ = std::fs::write(marker, "");
            return Ok(login);
        }
        _ => {}
    }
    attempt().await
}
