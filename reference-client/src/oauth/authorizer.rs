//! Keeps one server's login alive across tasks and processes.
//!
//! Nothing is cached: the store is read before every request, and again once a lock is held. So a
//! token that another process has rotated or logged out is never presented.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Method, RequestBuilder};
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

use super::discovery::same_issuer;
use super::dpop::Nonces;
use super::{Challenge, Flows, Login, OAuthFlows, Removal, Store, Tokens};
use crate::files::Lock;
use crate::habits::{Habit, Habits};
use crate::http::Http;
use crate::secret::Secret;
use crate::{Bug, Error, Result, Settings, bugs, output};

pub struct Authorizer {
    url: Url,
    settings: Settings,
    flows: Box<dyn Flows>,
    store: Arc<dyn Store>,
    nonces: Arc<Nonces>,
    refreshes: OneAtATime,
    logins: OneAtATime,
}

impl Authorizer {
    pub fn new(
        http: Http,
        settings: Settings,
        url: Url,
        resource: Url,
        store: Arc<dyn Store>,
    ) -> Self {
        let nonces = Arc::<Nonces>::default();
        let flows = OAuthFlows {
            http,
            settings: settings.clone(),
            url: url.clone(),
            resource,
            nonces: nonces.clone(),
        };
        Self {
            url,
            settings,
            flows: bugs::wrap_flows(flows, &store),
            store,
            nonces,
            refreshes: OneAtATime::default(),
            logins: OneAtATime::default(),
        }
    }

    /// The stored login, unless it was made for another URL.
    pub fn stored(&self) -> Result<Option<Login>> {
        let login = self.store.load()?;
        Ok(login.filter(|login| login.url == self.url || Bug::TokenFollowsName.is_on()))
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

    /// Refreshes ahead of need. If that fails, the old access token is used for as long as it lasts.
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

    /// Refreshes `stale`, unless another task or process already has. `None` means that it takes a
    /// new login.
    pub async fn renew(&self, stale: &Login) -> Result<Option<Login>> {
        let renewal = async {
            let _lock = self.write_lock().await?;
            let mut login = match self.stored()? {
                _ if Bug::RefreshesLate.is_on() => stale.clone(),
                Some(login) if login.tokens.access_token == stale.tokens.access_token => login,
                newer => return Ok(newer),
            };
            if Bug::RefreshesWithoutToken.is_on() {
                login.tokens.refresh_token.get_or_insert("undefined".into());
            }
            self.refresh(login).await
        };
        match self.refreshes.run(renewal).await {
            Err(_) if Bug::LogsInAfterOutage.is_on() => {
                self.log_in(&Challenge::default()).await.map(Some)
            }
            outcome => outcome,
        }
    }

    /// Spends the refresh token and stores the outcome. The caller holds the write lock.
    async fn refresh(&self, mut login: Login) -> Result<Option<Login>> {
        let Some(refresh_token) = login.tokens.refresh_token.clone() else {
            return Ok(None);
        };
        // The server will retire this token, so it must be possible to store the next one.
        self.store.prepare_for_refresh().await?;
        match self.flows.refresh(&login, &refresh_token).await {
            Ok(renewed) => {
                self.store.save(&renewed)?;
                Ok(Some(renewed))
            }
            Err(Error::Refused(refusal)) if login.is_ended_by(&refusal) => {
                output::note(&refusal);
                self.discard(&refresh_token)
            }
            Err(Error::Refused(refusal)) if login.is_put_in_doubt_by(&refusal) => {
                login.refusals += 1;
                self.store.save(&login)?;
                Err(Error::Refused(refusal))
            }
            // Any other failure may be temporary, so the login is kept.
            Err(error) => Err(error),
        }
    }

    /// Deletes the login whose refresh token is `dead`. If a writer that ignores the lock has stored
    /// a newer login meanwhile, that one is kept and returned.
    fn discard(&self, dead: &Secret) -> Result<Option<Login>> {
        let stored = self.stored()?;
        let newer = stored.filter(|login| login.tokens.refresh_token.as_ref() != Some(dead));
        if newer.is_none() || Bug::LoserErasesTokens.is_on() {
            self.store.clear(Removal::DeadGrant)?;
        }
        Ok(newer)
    }

    /// Makes a new login and stores it. If that fails, the old one stays.
    pub async fn log_in(&self, challenge: &Challenge) -> Result<Login> {
        let earlier = self.stored()?;
        let login = self.flows.log_in(challenge, earlier.as_ref()).await?;
        let _lock = self.write_lock().await?;
        self.store.save(&login)?;
        Ok(login)
    }

    /// Logs in because the server has `refused` a login, or a request that had none. Of several
    /// callers only one opens the browser, and the others take its login.
    pub async fn log_in_once(
        &self,
        challenge: &Challenge,
        refused: Option<&Login>,
    ) -> Result<Login> {
        if Bug::ParallelLogins.is_on() || Bug::SharedVerifier.is_on() {
            return self.log_in(challenge).await;
        }
        let login = async {
            let timeout = self.settings.login_timeout + self.lock_timeout();
            let _lock = self.store.lock("login", timeout).await?;
            let refused = refused.map(|login| &login.tokens.access_token);
            match self.stored()? {
                Some(newer) if Some(&newer.tokens.access_token) != refused => Ok(newer),
                _ => self.log_in(challenge).await,
            }
        };
        self.logins.run(login).await
    }

    pub fn habits(&self) -> Habits {
        self.settings.habits
    }

    /// Whether a login needs the user's consent.
    pub fn needs_user(&self) -> bool {
        self.settings.grant.needs_user()
    }

    /// Whether the resource now names another authorization server than the one behind `login`.
    pub async fn has_moved(&self, login: &Login, challenge: &Challenge) -> bool {
        let discovery = self.flows.discover(challenge, Some(login)).await;
        discovery.is_ok_and(|found| !same_issuer(&found.server.issuer, &login.server.issuer))
    }

    /// Deletes the login and then revokes it, so that a server which is down cannot keep it on disk.
    pub async fn log_out(&self) -> Result<()> {
        let lock = self.write_lock().await?;
        let login = self.store.load()?;
        self.store.clear(Removal::Logout)?;
        drop(lock);
        if let Some(login) = login {
            self.flows.revoke(&login).await;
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
        match &login.dpop_key {
            Some(key) if login.tokens.is_dpop_bound => Ok(request
                .header(AUTHORIZATION, format!("DPoP {}", token.expose()))
                .header("dpop", key.prove(method, url, Some(token), &self.nonces)?)),
            _ => Ok(request.bearer_auth(token.expose())),
        }
    }

    pub fn remember_nonce(&self, url: &Url, headers: &HeaderMap) {
        self.nonces.remember(url, headers);
    }

    /// Runs `cancel` at a moment when no refresh is under way. Cancelling one would lose the
    /// rotated token.
    pub async fn between_refreshes(&self, cancel: impl FnOnce()) {
        let _no_refresh = self.refreshes.last_failure.lock().await;
        cancel();
    }

    async fn write_lock(&self) -> Result<Option<Lock>> {
        self.store.lock("write", self.lock_timeout()).await
    }

    /// The wait for a lock is long enough for several other processes to time out in turn.
    fn lock_timeout(&self) -> Duration {
        (self.settings.timeout + self.habits().pause_allowance()) * 10
    }
}

/// Lets tasks do a job one at a time. Those that waited through a failure share it instead of
/// repeating it, so that ten calls bring neither ten refreshes nor ten browser tabs.
#[derive(Default)]
struct OneAtATime {
    /// Locked while a job runs.
    last_failure: Mutex<Option<(Instant, Error)>>,
}

impl OneAtATime {
    async fn run<T>(&self, job: impl Future<Output = Result<T>>) -> Result<T> {
        if Bug::ParallelRefresh.is_on() {
            return job.await;
        }
        let queued = Instant::now();
        let mut last_failure = self.last_failure.lock().await;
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
