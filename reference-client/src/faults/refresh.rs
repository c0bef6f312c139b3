//! Bugs in keeping a login alive.

use std::fs;
use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::{Bug, Fault, active, host_file, leaks, login::at_root};
use crate::http::Http;
use crate::oauth::{Fields, Login, Store, Tokens};
use crate::secret::Secret;
use crate::{Error, Result};

const REFRESH_LOCK: &str = "refreshing";

pub fn on_tokens(mut tokens: Tokens, fields: &Fields) -> Result<Tokens> {
    leaks::spill_tokens(&tokens);
    let life = fields.get("expires_in").and_then(|life| life.as_u64());
    let life = life.filter(|life| (1..=u32::MAX.into()).contains(life));
    match active() {
        Some(Fault::Crash) => std::process::abort(),
        Some(Fault::RequiresCapitalBearer) if fields.text("token_type") != Some("Bearer") => {
            return Err(Error::Invalid("the token is not a Bearer token".into()));
        }
        Some(Fault::NeverRefreshes) => tokens.refresh_token = None,
        Some(Fault::RefreshesEveryCall) if life.is_none() => tokens.expires_at_ms = Some(0),
        Some(Fault::RequiresIntegerLifetime) if life.is_none() => {
            return Err(Error::Invalid("`expires_in` is not a lifetime".into()));
        }
        _ if Bug::MarginExceedsLife.is_on() && life.is_some_and(|it| it < 300) => {
            return Err(Error::Invalid("the token has expired".into()));
        }
        _ if Bug::LifetimeOverflows.is_on() && life > Some(u16::MAX.into()) => {
            return Err(Error::Invalid("`expires_in` is out of range".into()));
        }
        _ => {}
    }
    Ok(tokens)
}

/// The login to go on with, once it is this task's turn to refresh.
pub fn reread(stored: Option<Login>, stale: &Login) -> Option<Login> {
    if Fault::RefreshesLate.is_on() {
        Some(stale.clone())
    } else {
        stored
    }
}

pub async fn before_refresh(login: &mut Login, http: &Http, store: &Store) {
    match active() {
        Some(Fault::GuessesTokenEndpoint) => {
            login.server.token_endpoint = at_root(&login.server.issuer, "/token")
        }
        Some(Fault::RefreshesWithoutToken) => {
            login.tokens.refresh_token.get_or_insert("undefined".into());
        }
        Some(Fault::RefreshesWithAllScopes) => *super::store::LATEST.lock() = Some(login.clone()),
        Some(Fault::DeletesBeforeRefresh) => drop(store.clear()),
        Some(Fault::RegistersForRefresh) => {
            login.client.id = register_again(login, http).await.unwrap_or_default()
        }
        _ if Bug::BearerOnRefresh.is_on() => *super::store::LATEST.lock() = Some(login.clone()),
        _ if Bug::StaleRefreshLock.is_on() => {
            while fs::File::create_new(host_file(REFRESH_LOCK)).is_err() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        _ => {}
    }
}

async fn register_again(login: &Login, http: &Http) -> Option<String> {
    let endpoint = login.server.registration_endpoint.as_ref()?.parse().ok()?;
    let metadata = json!({
        "redirect_uris": ["http://127.0.0.1/callback"],
        "grant_types": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_method": "none",
    });
    let reply = http
        .fetch(http.request(Method::POST, &endpoint).json(&metadata))
        .await
        .ok()?;
    Some(
        Fields::of("the registration", &reply)
            .ok()?
            .text("client_id")?
            .to_owned(),
    )
}

pub fn retry_pause(pause: Option<Duration>) -> Option<Duration> {
    match active() {
        Some(Fault::IgnoresRetryAfter) => pause.map(|_| Duration::ZERO),
        Some(
            Fault::OutageEndsLogin
            | Fault::ForgetsRotationAfterOutage
            | Fault::SecondOutageEndsLogin,
        ) => None,
        _ => pause,
    }
}

pub fn after_refresh(outcome: Result<Tokens>, presented: &Secret, store: &Store) -> Result<Tokens> {
    if Bug::StaleRefreshLock.is_on() && outcome.is_ok() {
        let _ = fs::remove_file(host_file(REFRESH_LOCK));
    }
    let Some(fault) = active() else {
        return outcome;
    };
    // Whether an earlier refresh failed, in this process or another.
    let marker = || host_file("outage");
    match (fault, outcome) {
        (Fault::KeepsOldRefreshToken, Ok(tokens)) => Ok(Tokens {
            refresh_token: None,
            ..tokens
        }),
        (Fault::ForgetsRotationAfterOutage, Ok(tokens)) if fs::remove_file(marker()).is_ok() => {
            Ok(Tokens {
                refresh_token: Some(presented.clone()),
                ..tokens
            })
        }
        (Fault::KeepsDeadToken, Err(error)) => Err(Error::Invalid(error.to_string())),
        (Fault::OutageEndsLogin, Err(error)) => store.clear().and(Err(error)),
        (Fault::SecondOutageEndsLogin, Err(error)) if marker().exists() => {
            store.clear().and(Err(error))
        }
        (Fault::ForgetsRotationAfterOutage | Fault::SecondOutageEndsLogin, Err(error)) => {
            let _ = fs::write(marker(), "");
            Err(error)
        }
        (_, outcome) => outcome,
    }
}

/// The refresh token to fall back on when a reply has none.
pub fn kept_token(presented: Secret) -> Option<Secret> {
    Some(presented).filter(|_| !Fault::DropsOmittedRefreshToken.is_on())
}
