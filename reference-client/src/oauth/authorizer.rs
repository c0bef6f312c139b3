//! Keeps one server's login alive across tasks and processes.
//!
//! The store is the only truth: it is read before every request, and again once a lock is held. So a
//! token that a sibling has rotated or logged out is never presented.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Method, RequestBuilder};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};
use url::Url;

use super::discovery::same_issuer;
use super::dpop::Nonces;
use super::login::Context;
use super::{Challenge, Login, Store, Tokens};
use crate::files::Lock;
use crate::habits::{Habit, Habits};
use crate::http::Http;
use crate::secret::Secret;
use crate::{Bug, Error, Fault, Result, Settings, faults, output};

/// `invalid_grant`, and what GitHub and Slack say in its place.
const DEAD_GRANT: [&str; 4] = [
    "invalid_grant",
    "bad_refresh_token",
    "invalid_refresh_token",
    "token_revoked",
];

const MAX_REFUSALS: u8 = 3;

pub struct Authorizer {
    context: Context,
    store: Store,
    refreshes: Turns,
    logins: Turns,
}

impl Authorizer {
    pub fn new(http: Http, settings: Settings, url: Url, resource: Url, store: Store) -> Self {
        let context = Context {
            http,
            settings,
            url,
            resource,
            nonces: Nonces::default(),
        };
        Self {
            context,
            store,
            refreshes: Turns::default(),
            logins: Turns::default(),
        }
    }

    /// The stored login, unless it was made for another URL.
    pub fn stored(&self) -> Result<Option<Login>> {
        Ok(self
            .store
            .load()?
            .filter(|login| login.url == self.context.url || Bug::TokenFollowsName.is_on()))
    }

    /// The login to use now, refreshed first if it is about to expire.
    pub async fn current(&self) -> Result<Option<Login>> {
        if self.habits().has(Habit::ClockRefresh) {
            return self.renew_if(Tokens::is_expired).await;
        }
        self.renew_if(Tokens::is_due).await
    }

    /// Runs ahead of all the requests of one tool call.
    pub async fn before_call(&self) -> Result<()> {
        if self.habits().has(Habit::EagerRefresh) {
            self.renew_if(|_| true).await?;
        }
        Ok(())
    }

    /// A failure does not matter while the old token lasts.
    async fn renew_if(&self, is_time: fn(&Tokens) -> bool) -> Result<Option<Login>> {
        match self.stored()? {
            Some(login) if is_time(&login.tokens) && login.tokens.refresh_token.is_some() => {
                match self.renew(&login).await {
                    Err(_) if !login.tokens.is_expired() => Ok(Some(login)),
                    outcome => outcome,
                }
            }
            login => Ok(login),
        }
    }

    /// Replaces `stale`, unless someone else already has. `None` means that only a new login can.
    pub async fn renew(&self, stale: &Login) -> Result<Option<Login>> {
        let renewal = async {
            let _lock = self.write_lock().await?;
            match faults::reread(self.stored()?, stale) {
                Some(login) if login.tokens.access_token == stale.tokens.access_token => {
                    self.refresh(login).await
                }
                newer => Ok(newer),
            }
        };
        match self.refreshes.take(renewal).await {
            Err(_) if Bug::LogsInAfterOutage.is_on() => {
                self.log_in(&Challenge::default()).await.map(Some)
            }
            outcome => outcome,
        }
    }

    /// The caller holds the write lock.
    async fn refresh(&self, mut login: Login) -> Result<Option<Login>> {
        faults::before_refresh(&mut login, &self.context.http, &self.store).await;
        let Some(presented) = login.tokens.refresh_token.clone() else {
            return Ok(None);
        };
        // The server will retire this token, so its successor must have somewhere to go.
        self.store.check_writable()?;
        faults::follow_issuer(&self.context, &mut login).await;
        match faults::after_refresh(
            self.redeem(&login, &presented).await,
            &presented,
            &self.store,
        ) {
            Ok(tokens) => {
                let refresh_token = tokens.refresh_token.or(faults::kept_token(presented));
                login.tokens = Tokens {
                    refresh_token,
                    scope: tokens.scope.or(login.tokens.scope),
                    ..tokens
                };
                login.refusals = 0;
                self.store.save(&login)?;
                Ok(Some(login))
            }
            Err(error) if ends_login(&error, &login) => {
                output::note(&error);
                // A writer that ignores the lock may have stored a live token meanwhile.
                let newer = self
                    .stored()?
                    .filter(|now| now.tokens.refresh_token.as_ref() != Some(&presented));
                if newer.is_none() || Fault::LoserErasesTokens.is_on() {
                    self.store.clear()?;
                    faults::on_dead_grant(&self.store);
                }
                Ok(newer)
            }
            Err(error) if may_be_dead(&error, &login) => {
                login.refusals += 1;
                self.store.save(&login)?;
                Err(error)
            }
            // Anything else may pass, so the login is kept.
            Err(error) => Err(error),
        }
    }

    /// Tries twice if the server names a short wait, or if the reply was lost: a server that has
    /// rotated the token honours the old one only briefly. So too, with the scope, if the request is
    /// called invalid: Entra ID can demand that optional parameter.
    async fn redeem(&self, login: &Login, refresh_token: &Secret) -> Result<Tokens> {
        let endpoint = self.context.token_endpoint(login);
        let mut params = vec![
            ("grant_type", "refresh_token".into()),
            ("refresh_token", refresh_token.expose().into()),
        ];
        let first = endpoint.redeem("the refresh token", params.clone()).await;
        let pause = match &first {
            Err(Error::Network { .. }) => Some(Duration::ZERO),
            Err(Error::Refused(refusal)) if refusal.is_passing() => refusal.retry_after,
            Err(Error::Refused(refusal))
                if refusal.code == "invalid_request" && !Bug::RefreshesWithoutScope.is_on() =>
            {
                let Some(scope) = login.granted_scope() else {
                    return first;
                };
                params.push(("scope", scope));
                return endpoint.redeem("the refresh token", params).await;
            }
            _ => None,
        };
        match faults::retry_pause(pause).filter(|pause| *pause <= self.context.settings.timeout) {
            Some(pause) => sleep(pause).await,
            None => return first,
        }
        endpoint.redeem("the refresh token", params).await
    }

    /// Makes a new login and stores it. If that fails, the old one stays.
    pub async fn log_in(&self, challenge: &Challenge) -> Result<Login> {
        let earlier = self.stored()?;
        if let Some(login) = earlier
            .clone()
            .filter(|it| it.tokens.is_expired() && Bug::LoginTrustsStore.is_on())
        {
            return Ok(login);
        }
        let login = match faults::borrow_login(&self.context, &self.store, challenge).await {
            Some(borrowed) => borrowed,
            None => {
                faults::around_login(|| self.context.new_login(challenge, earlier.as_ref())).await?
            }
        };
        let _lock = self.write_lock().await?;
        self.store.save(&login)?;
        Ok(login)
    }

    /// Logs in because `refused` would not do. Of several callers only one opens the browser.
    pub async fn log_in_once(
        &self,
        challenge: &Challenge,
        refused: Option<&Login>,
    ) -> Result<Login> {
        if faults::logs_in_side_by_side() {
            return self.log_in(challenge).await;
        }
        let login = async {
            let patience = self.context.settings.login_timeout + self.patience();
            let _lock = self.store.lock("login", patience).await?;
            let refused = refused.map(|login| &login.tokens.access_token);
            match self.stored()? {
                Some(newer) if Some(&newer.tokens.access_token) != refused => Ok(newer),
                _ => self.log_in(challenge).await,
            }
        };
        self.logins.take(login).await
    }

    pub fn habits(&self) -> Habits {
        self.context.settings.habits
    }

    /// Whether a login would trouble the user.
    pub fn needs_user(&self) -> bool {
        self.context.settings.grant.needs_user()
    }

    /// Whether the resource now names another authorization server than the one behind `login`.
    pub async fn has_moved(&self, login: &Login, challenge: &Challenge) -> bool {
        let discovery = self.context.discover(challenge, Some(login)).await;
        discovery.is_ok_and(|found| !same_issuer(&found.server.issuer, &login.server.issuer))
    }

    /// Forgets the login and then revokes it, so that a server which is down cannot keep it on disk.
    pub async fn log_out(&self) -> Result<()> {
        let lock = self.write_lock().await?;
        let login = self.store.load()?;
        faults::around_logout(&self.store, || self.store.clear())?;
        drop(lock);
        let Some(login) = login.filter(|_| !Fault::NoRevocation.is_on()) else {
            return Ok(());
        };
        let endpoint = self.context.token_endpoint(&login);
        let refresh = login
            .tokens
            .refresh_token
            .iter()
            .map(|token| (token, "refresh_token"));
        for (token, hint) in refresh.chain([(&login.tokens.access_token, "access_token")]) {
            if let Err(error) = endpoint.revoke(token, hint).await {
                output::note(format_args!(
                    "the {hint} is deleted here but was not revoked: {error}"
                ));
            }
        }
        Ok(())
    }

    /// Adds the access token, and a proof if it needs one, to a request for `method` and `url`.
    pub fn sign(
        &self,
        request: RequestBuilder,
        method: &Method,
        url: &Url,
        login: &Login,
    ) -> Result<RequestBuilder> {
        let token = &login.tokens.access_token;
        let Some(key) = login
            .dpop_key
            .as_ref()
            .filter(|_| login.tokens.is_dpop_bound)
        else {
            return Ok(request.bearer_auth(token.expose()));
        };
        let proof = key.prove(method, url, Some(token), &self.context.nonces)?;
        Ok(request
            .header(AUTHORIZATION, format!("DPoP {}", token.expose()))
            .header("dpop", proof))
    }

    pub fn remember_nonce(&self, url: &Url, headers: &HeaderMap) {
        self.context.nonces.remember(url, headers);
    }

    /// Runs `cancel` at a moment when no refresh is under way. Cancelling one would lose the
    /// rotated token.
    pub async fn between_refreshes(&self, cancel: impl FnOnce()) {
        let _turn = self.refreshes.0.lock().await;
        cancel();
    }

    async fn write_lock(&self) -> Result<Option<Lock>> {
        self.store.lock("write", self.patience()).await
    }

    /// Long enough for a few siblings to time out in turn.
    fn patience(&self) -> Duration {
        (self.context.settings.timeout + self.habits().slack()) * 10
    }
}

fn ends_login(error: &Error, login: &Login) -> bool {
    let Error::Refused(refusal) = error else {
        return false;
    };
    // A configured client may only have a mistyped secret, but a forgotten registration is gone.
    let is_forgotten = login.client.is_dynamic
        && matches!(&*refusal.code, "invalid_client" | "unauthorized_client");
    let is_last_straw = may_be_dead(error, login) && login.refusals + 1 >= MAX_REFUSALS;
    !refusal.is_passing() && (DEAD_GRANT.contains(&&*refusal.code) || is_forgotten || is_last_straw)
}

/// Some servers have words of their own for a dead token. Once, that may be a gateway's doing.
fn may_be_dead(error: &Error, login: &Login) -> bool {
    let Error::Refused(refusal) = error else {
        return false;
    };
    let is_about_settings = !login.client.is_dynamic && refusal.code == "invalid_client";
    matches!(refusal.status.as_u16(), 400 | 401)
        && !is_about_settings
        && !Bug::KeepsRefusedToken.is_on()
}

/// Lets tasks do a job one at a time. Those that waited through a failure share it instead of
/// repeating it, so that ten calls bring neither ten refreshes nor ten browser tabs.
#[derive(Default)]
struct Turns(Mutex<Option<(Instant, Error)>>);

impl Turns {
    async fn take<T>(&self, job: impl Future<Output = Result<T>>) -> Result<T> {
        if Fault::ParallelRefresh.is_on() {
            return job.await;
        }
        let queued = Instant::now();
        let mut last_failure = self.0.lock().await;
        if let Some((_, error)) = last_failure.as_ref().filter(|(failed, _)| *failed > queued) {
            return Err(error.clone());
        }
        let outcome = job.await;
        *last_failure = outcome
            .as_ref()
            .err()
            .map(|error| (Instant::now(), error.clone()));
        outcome
    }
}
