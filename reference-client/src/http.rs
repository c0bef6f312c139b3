//! HTTP with the limits that a hostile server calls for: checked URLs and redirects, bounded replies.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{self, HeaderValue};
use reqwest::{Certificate, Client, Method, RequestBuilder, Response, redirect};
use tokio::time::Instant;
use url::{Host, Url};

use crate::transport::{Network, Reply, Transport, header_text, root_cause};
use crate::{Bug, Error, Result, Settings, bugs};

/// The most that is read of metadata, a token reply or an error.
pub const SMALL_REPLY: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;
const USER_AGENT: &str = concat!("authstage-reference/", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub struct Http {
    /// Only builds requests. They are sent through `transport`.
    client: Client,
    pub transport: Arc<dyn Transport>,
    timeout: Duration,
    allow_http: bool,
    /// False for a remote server, which must not point the client at the user's machine or network.
    allow_private: bool,
}

impl Http {
    /// A client for the MCP server at `server` and for whatever that server names.
    pub fn new(settings: &Settings, server: &Url) -> Result<Self> {
        let mut builder = Client::builder().redirect(redirect::Policy::none());
        if is_loopback(server) {
            builder = builder.no_proxy();
        }
        if let Some(path) = &settings.ca {
            let pem = std::fs::read(path).map_err(|cause| Error::file("read", path, cause))?;
            let roots = Certificate::from_pem_bundle(&pem).unwrap_or_default();
            if roots.is_empty() {
                return Err(Error::file("trust", path, "it holds no PEM certificate"));
            }
            builder = builder.tls_certs_only(roots);
        }
        let client = bugs::misconfigure_client(builder).build();
        let client = client
            .map_err(|cause| Error::Local(format!("cannot set up TLS: {}", root_cause(&cause))))?;
        let http = Self {
            transport: bugs::wrap_transport(Network(client.clone()), settings),
            client,
            timeout: settings.timeout,
            // A server on HTTPS never gets to send the client down to HTTP.
            allow_http: settings.allow_http && server.scheme() == "http",
            allow_private: is_private(server) || Bug::FetchesPrivateUrls.is_on(),
        };
        http.check_url("the MCP server's URL", server.as_str())?;
        Ok(http)
    }

    /// Parses a URL, and refuses one that is not safe to request or to open.
    pub fn check_url(&self, what: &str, text: &str) -> Result<Url> {
        let refuse = |why| Err(Error::Invalid(format!("{what} {why}")));
        let Ok(url) = Url::parse(text) else {
            return refuse(format!("is not a URL: {text}"));
        };
        if !url.username().is_empty() || url.password().is_some() {
            return refuse("holds a user name or password".into());
        }
        if url.fragment().is_some() {
            return refuse(format!("has a fragment: {url}"));
        }
        if is_private(&url) && !self.allow_private {
            return refuse(format!("is a private address: {url}"));
        }
        let permitted_http = self.allow_http && url.scheme() == "http" && is_loopback(&url);
        if url.scheme() != "https" && !permitted_http && !Bug::AcceptsAnyScheme.is_on() {
            return refuse(format!("is not HTTPS: {url}"));
        }
        Ok(url)
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone())
    }

    /// Sends the request, and waits until `deadline` for the head of the reply.
    async fn send(&self, request: RequestBuilder, deadline: Instant) -> Result<Response> {
        let mut request = request.build().map_err(|cause| {
            Error::Invalid(format!("cannot form a request: {}", root_cause(&cause)))
        })?;
        let user_agent = request.headers_mut().entry(header::USER_AGENT);
        user_agent.or_insert(HeaderValue::from_static(USER_AGENT));
        self.transport.send(request, deadline).await
    }

    /// Like `send`, and sends the request again, token and all, if it is redirected within its origin.
    pub async fn send_within_origin(
        &self,
        request: RequestBuilder,
        deadline: Instant,
    ) -> Result<Response> {
        let copy = request.try_clone().and_then(|copy| copy.build().ok());
        let response = self.send(request, deadline).await?;
        if matches!(response.status().as_u16(), 307 | 308)
            && let Some(location) = header_text(response.headers(), header::LOCATION)
            && let Ok(target) = response.url().join(location)
            && target.origin() == response.url().origin()
            && let Some(mut again) = copy
        {
            *again.url_mut() = target;
            let again = RequestBuilder::from_parts(self.client.clone(), again);
            return self.send(again, deadline).await;
        }
        Ok(response)
    }

    /// Sends the request and reads a small reply, all within the timeout.
    pub async fn fetch(&self, request: RequestBuilder) -> Result<Reply> {
        let deadline = Instant::now() + self.timeout;
        let request = request.header(header::ACCEPT, "application/json");
        let response = self.send(request, deadline).await?;
        self.transport.read(response, SMALL_REPLY, deadline).await
    }

    /// Fetches a public document. Only here is a redirect followed anywhere, since no secret goes along.
    pub async fn fetch_public(&self, url: &Url) -> Result<Reply> {
        let mut next = url.clone();
        let limit = match Bug::FollowsRedirectLoops.is_on() {
            true => 250,
            false => MAX_REDIRECTS,
        };
        for _ in 0..=limit {
            let reply = self.fetch(self.request(Method::GET, &next)).await?;
            match reply.redirect() {
                Some(target) => next = self.check_url("a redirect's target", target.as_str())?,
                None => return Ok(reply),
            }
        }
        Err(Error::Invalid(format!("{url} redirects too many times")))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Judges the host as it is written. A name is not resolved, since perhaps only a proxy can do that.
fn is_private(url: &Url) -> bool {
    is_loopback(url)
        || match url.host() {
            Some(Host::Ipv4(ip)) => ip.is_private() || ip.is_link_local() || ip.is_unspecified(),
            Some(Host::Ipv6(ip)) => {
                ip.is_unique_local() || ip.is_unicast_link_local() || ip.is_unspecified()
            }
            Some(Host::Domain(_)) | None => false,
        }
}
