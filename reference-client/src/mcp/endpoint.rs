//! Requests to the MCP server, with the credentials that it takes.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;

use super::{Remedies, rpc, stateless};
use crate::habits::{Habit, Habits};
use crate::http::{Http, SMALL_REPLY};
use crate::oauth::{Authorizer, Challenge, Login, Store};
use crate::{Bug, Error, Result, Settings, bugs};

pub struct Endpoint {
    pub url: Url,
    pub habits: Habits,
    pub http: Http,
    access: Access,
    configured_headers: HeaderMap,
    call_timeout: Duration,
}

enum Access {
    /// Fixed headers. A 401 is final, since there are no other credentials to try.
    Static(HeaderMap),
    OAuth(Box<Authorizer>),
}

/// When a request may open the browser.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prompt {
    /// Work in the background never opens the browser.
    Never,
    /// Only to widen a login that the user has made.
    ForMoreScope,
    Whenever,
}

/// A request that can be sent again unchanged.
#[derive(Clone)]
pub struct Request<'a> {
    pub method: Method,
    pub url: &'a Url,
    pub headers: HeaderMap,
    pub body: Option<&'a Value>,
    pub prompt: Prompt,
}

impl Endpoint {
    pub fn with_headers(settings: &Settings, url: Url, headers: HeaderMap) -> Result<Self> {
        let http = Http::new(settings, &url)?;
        Ok(Self {
            url,
            habits: settings.habits,
            http,
            access: Access::Static(headers),
            configured_headers: settings.headers.clone(),
            call_timeout: settings.call_timeout,
        })
    }

    /// `resource` defaults to `url`.
    pub fn with_oauth(
        settings: &Settings,
        url: Url,
        resource: Option<Url>,
        store: Arc<dyn Store>,
    ) -> Result<Self> {
        let mut plain = Self::with_headers(settings, url.clone(), HeaderMap::new())?;
        if Bug::TidiesUrl.is_on() {
            bugs::tidy_url(&mut plain.url);
        }
        let resource = plain
            .http
            .check_url("the resource", resource.as_ref().unwrap_or(&url).as_str())?;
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

    pub fn require_authorizer(&self) -> Result<&Authorizer> {
        let not_oauth = || Error::Usage("the server does not use OAuth".into());
        self.authorizer().ok_or_else(not_oauth)
    }

    /// Makes a new login as the server's challenge asks for it.
    pub async fn log_in(&self) -> Result<Login> {
        let authorizer = self.require_authorizer()?;
        authorizer.log_in(&self.challenge().await?).await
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

    /// Sends a request with no token to get the server's challenge, which is empty if none comes.
    pub async fn challenge(&self) -> Result<Challenge> {
        if self.habits.has(Habit::Only2026) {
            return self.stateless_challenge().await;
        }
        // Unlike `initialize`, a ping leaves no session behind on a server that lets it through.
        let ping = rpc::request(0, "ping", json!({}));
        let mut challenge = Challenge::default();
        for (method, body) in [(Method::POST, Some(&ping)), (Method::GET, None)] {
            let request = self.build(&self.request(method, body, Prompt::Never));
            let response = self.send_once(request).await?;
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
        let discover = rpc::request(0, "server/discover", json!({}));
        let discover = stateless::with_meta(&discover, &rpc::hello(stateless::REVISION));
        let mut request = self.request(Method::POST, Some(&discover), Prompt::Never);
        request
            .headers
            .extend(stateless::MirroredHeaders::default().headers(&discover));
        let response = self.send_once(self.build(&request)).await?;
        Ok(Challenge::of(response.headers()))
    }

    /// Sends the request with credentials, and again if a refresh or a login can help. Only a success
    /// comes back as a response.
    pub async fn send(&self, request: &Request<'_>) -> Result<Response> {
        let response = match &self.access {
            Access::OAuth(authorizer) => self.send_with_oauth(authorizer, request).await?,
            Access::Static(headers) => {
                self.send_once(self.build(request).headers(headers.clone()))
                    .await?
            }
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        // Of the body only a JSON-RPC error is kept. The rest is of no use, and may echo the token.
        let transport = &self.http.transport;
        let reply = transport.read(response, SMALL_REPLY, self.deadline()).await;
        let body = reply.map(|reply| reply.body).unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let error = &body["error"];
        let rpc = error["code"].is_i64().then(|| error.clone().into());
        Err(Error::Status { status, rpc })
    }

    async fn send_with_oauth(
        &self,
        authorizer: &Authorizer,
        request: &Request<'_>,
    ) -> Result<Response> {
        let mut login = authorizer.current().await?;
        let mut recovery = bugs::wrap_recovery(Remedies::default());
        loop {
            let mut builder = self.build(request);
            if let Some(login) = &login {
                builder = authorizer.sign(builder, &request.method, request.url, login)?;
            }
            let response = self.send_once(builder).await?;
            authorizer.remember_nonce(request.url, response.headers());
            login = recovery
                .recover(authorizer, request, &response, login)
                .await?;
            if login.is_none() {
                return Ok(response);
            }
        }
    }

    async fn send_once(&self, request: RequestBuilder) -> Result<Response> {
        self.http.send_within_origin(request, self.deadline()).await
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
