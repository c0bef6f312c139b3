//! Requests to the MCP server, and what a 401 or a 403 leads to.

use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use super::{rpc, stateless};
use crate::habits::{Habit, Habits};
use crate::http::{Http, Reply, SMALL_REPLY};
use crate::oauth::{Authorizer, Challenge, Login, Store};
use crate::{Bug, Error, Result, Settings, faults};

pub struct Endpoint {
    pub url: Url,
    pub habits: Habits,
    http: Http,
    access: Access,
    configured_headers: HeaderMap,
    call_timeout: Duration,
}

enum Access {
    /// Fixed headers. Nothing could cure a 401, so it is final.
    Static(HeaderMap),
    OAuth(Box<Authorizer>),
}

/// When a request may open the browser.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prompt {
    /// Not for work in the background.
    Never,
    /// Only to widen a login that the user has made.
    ForMoreScope,
    Whenever,
}

/// A request that can be sent again unchanged.
pub struct Request<'a> {
    pub method: Method,
    pub url: &'a Url,
    pub headers: HeaderMap,
    pub body: Option<&'a Value>,
    pub prompt: Prompt,
}

/// The remedies that one request has used up. Each is tried once, which bounds the resends.
#[derive(Default)]
pub struct Tried {
    nonces: u8,
    renewal: bool,
    login: bool,
    step_ups: Vec<Option<String>>,
}

impl Endpoint {
    pub fn with_headers(settings: &Settings, url: Url, headers: HeaderMap) -> Result<Self> {
        let http = Http::new(settings, &url)?;
        Ok(Self {
            url,
            habits: settings.habits,
            http,
            access: Access::Static(headers),
            configured_headers: if Bug::TokenReplacesHeaders.is_on() {
                HeaderMap::new()
            } else {
                settings.headers.clone()
            },
            call_timeout: faults::timeout(settings.call_timeout),
        })
    }

    /// `resource` defaults to `url`.
    pub fn with_oauth(
        settings: &Settings,
        url: Url,
        resource: Option<Url>,
        store: Store,
    ) -> Result<Self> {
        let plain = Self::with_headers(settings, faults::tidy_url(url.clone()), HeaderMap::new())?;
        let resource = plain
            .http
            .vet("the resource", resource.as_ref().unwrap_or(&url).as_str())?;
        let authorizer =
            Authorizer::new(plain.http.clone(), settings.clone(), url, resource, store);
        Ok(Self {
            access: Access::OAuth(authorizer.into()),
            ..plain
        })
    }

    pub fn authorizer(&self) -> Option<&Authorizer> {
        match &self.access {
            Access::OAuth(authorizer) => Some(authorizer),
            Access::Static(_) => None,
        }
    }

    /// The time by which a reply that starts now must be complete.
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.call_timeout
    }

    /// A request to the server's own URL.
    pub fn request<'a>(
        &'a self,
        method: Method,
        body: Option<&'a Value>,
        prompt: Prompt,
    ) -> Request<'a> {
        let accept = if method == Method::GET {
            "text/event-stream"
        } else {
            "application/json, text/event-stream"
        };
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accept))]);
        Request {
            method,
            url: &self.url,
            headers,
            body,
            prompt,
        }
    }

    /// Draws the server's challenge with a request that has no token. It is empty if none comes.
    pub async fn challenge(&self) -> Result<Challenge> {
        if self.habits.has(Habit::Only2026) {
            return self.stateless_challenge().await;
        }
        if Bug::ProbesWithGet.is_on() {
            let request = self.http.request(
                Method::GET,
                self.request(Method::GET, None, Prompt::Never).url,
            );
            if self.http.fetch(request).await?.status != StatusCode::UNAUTHORIZED {
                return Err(Error::Invalid("the server does not ask for OAuth".into()));
            }
        }
        // Unlike `initialize`, a ping leaves no session behind on a server that lets it through.
        let ping = rpc::request(0, "ping", Value::Object(Default::default()));
        let mut challenge = Challenge::default();
        for (method, body) in [(Method::POST, Some(&ping)), (Method::GET, None)] {
            let request = self.build(&self.request(method, body, Prompt::Never));
            let response = self
                .http
                .send_within_origin(request, self.deadline())
                .await?;
            challenge = Challenge::of(response.headers());
            // A server of the HTTP+SSE kind takes no POST here.
            if !matches!(response.status().as_u16(), 404 | 405) {
                break;
            }
        }
        Ok(challenge)
    }

    /// Revision 2026-07-28 has neither `ping` nor GET.
    async fn stateless_challenge(&self) -> Result<Challenge> {
        let discover = rpc::request(0, "server/discover", Value::Object(Default::default()));
        let discover = stateless::stamp(&discover, &rpc::hello(stateless::REVISION));
        let mut request = self.request(Method::POST, Some(&discover), Prompt::Never);
        request
            .headers
            .extend(stateless::Mirror::default().headers(&discover));
        let response = self
            .http
            .send_within_origin(self.build(&request), self.deadline())
            .await?;
        Ok(Challenge::of(response.headers()))
    }

    /// Sends the request with credentials, and again if a refusal can be cured. Only a success
    /// comes back as a response.
    pub async fn send(&self, request: &Request<'_>) -> Result<Response> {
        let response = match &self.access {
            Access::OAuth(authorizer) => self.send_with_oauth(authorizer, request).await?,
            Access::Static(headers) => {
                self.http
                    .send_within_origin(
                        self.build(request).headers(headers.clone()),
                        self.deadline(),
                    )
                    .await?
            }
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        // Of the body only a JSON-RPC error is kept. The rest is of no use, and may echo the token.
        let reply = Reply::read(response, SMALL_REPLY, self.deadline())
            .await
            .ok();
        let body = reply.and_then(|reply| serde_json::from_slice::<Value>(&reply.body).ok());
        let rpc = body.and_then(|body| {
            body.get("error")
                .filter(|error| error["code"].is_i64())
                .cloned()
        });
        Err(Error::Status {
            status,
            rpc: rpc.map(Box::new),
        })
    }

    async fn send_with_oauth(
        &self,
        authorizer: &Authorizer,
        request: &Request<'_>,
    ) -> Result<Response> {
        let mut login = authorizer.current().await?;
        let mut tried = Tried::default();
        loop {
            let mut builder = self.build(request);
            if let Some(login) = &login {
                builder = authorizer.sign(builder, &request.method, request.url, login)?;
            }
            let response = self
                .http
                .send_within_origin(builder, self.deadline())
                .await?;
            authorizer.remember_nonce(request.url, response.headers());
            let challenge = Challenge::of(response.headers());
            login = match faults::misjudge(&response, request.body, authorizer).await? {
                StatusCode::UNAUTHORIZED => {
                    let is_call = request.body.is_some_and(|it| it["method"] == "tools/call");
                    let is_barred = is_call && Bug::LogsInOnlyToConnect.is_on();
                    let prompt = if is_barred {
                        Prompt::Never
                    } else {
                        request.prompt
                    };
                    tried
                        .cure_401(authorizer, login, &challenge, prompt)
                        .await?
                }
                StatusCode::FORBIDDEN => {
                    tried
                        .cure_403(authorizer, login, &challenge, request.prompt)
                        .await?
                }
                _ => None,
            };
            if login.is_none() {
                return Ok(response);
            }
            faults::before_resend(&mut tried);
        }
    }

    fn build(&self, request: &Request<'_>) -> RequestBuilder {
        let builder = self
            .http
            .request(request.method.clone(), request.url)
            .headers(self.configured_headers.clone())
            .headers(request.headers.clone());
        match request.body {
            Some(body) => builder.json(body),
            None => builder,
        }
    }
}

impl Tried {
    /// The login to resend with, or `None` if the 401 is final.
    async fn cure_401(
        &mut self,
        authorizer: &Authorizer,
        refused: Option<Login>,
        challenge: &Challenge,
        prompt: Prompt,
    ) -> Result<Option<Login>> {
        let why = match &refused {
            // A server may want a nonce once for the old token and once for the new.
            Some(_) if challenge.is("use_dpop_nonce") => {
                self.nonces += 1;
                return Ok(refused.filter(|_| self.nonces <= 2));
            }
            // Only a login that the clock has ended for good is replaced.
            Some(Login { tokens, .. })
                if authorizer.habits().has(Habit::ClockRefresh)
                    && (tokens.refresh_token.is_some() || !tokens.is_expired()) =>
            {
                return Ok(None);
            }
            Some(stale) if !self.renewal => {
                self.renewal = true;
                authorizer.habits().pause(Habit::SlowRefresh).await;
                match authorizer.renew(stale).await? {
                    Some(renewed) => return Ok(Some(renewed)),
                    None => "the login has expired",
                }
            }
            Some(stale) if !self.login && authorizer.has_moved(stale, challenge).await => {
                "the MCP server has moved to another authorization server"
            }
            Some(_) => return Ok(None),
            None => "the MCP server needs a login",
        };
        if prompt != Prompt::Whenever && authorizer.needs_user() {
            return Err(Error::LoginNeeded(why));
        }
        if std::mem::replace(&mut self.login, true) {
            return Ok(None);
        }
        authorizer
            .log_in_once(challenge, refused.as_ref())
            .await
            .map(Some)
    }

    /// Steps up at most twice, and never twice for the same scopes. Any other 403 is final.
    async fn cure_403(
        &mut self,
        authorizer: &Authorizer,
        refused: Option<Login>,
        challenge: &Challenge,
        prompt: Prompt,
    ) -> Result<Option<Login>> {
        let is_spent = self.step_ups.len() == 2 || self.step_ups.contains(&challenge.scope);
        if !challenge.is("insufficient_scope") || is_spent || prompt == Prompt::Never {
            return Ok(None);
        }
        self.step_ups.push(challenge.scope.clone());
        authorizer
            .log_in_once(challenge, refused.as_ref())
            .await
            .map(Some)
    }
}
