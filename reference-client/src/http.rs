//! HTTP with the limits that a hostile server calls for: vetted URLs and redirects, bounded replies.

use std::error::Error as _;
use std::time::Duration;

use reqwest::header::{self, AsHeaderName, HeaderMap};
use reqwest::{Certificate, Client, Method, RequestBuilder, Response, StatusCode, redirect};
use tokio::time::{Instant, timeout_at};
use url::{Host, Url};

use crate::{Bug, Error, Fault, Result, Settings, faults};

/// The most that is read of metadata, a token reply or an error.
pub const SMALL_REPLY: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct Http {
    client: Client,
    timeout: Duration,
    allow_http: bool,
    /// A remote server does not get to point the client at the user's own machine or network.
    allow_private: bool,
}

/// A reply that has been read in full.
pub struct Reply {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Http {
    /// A client for the MCP server at `server` and for whatever that server names.
    pub fn new(settings: &Settings, server: &Url) -> Result<Self> {
        let mut builder = Client::builder().redirect(redirect::Policy::none());
        if !Bug::NoUserAgent.is_on() {
            builder =
                builder.user_agent(concat!("authstage-reference/", env!("CARGO_PKG_VERSION")));
        }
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
        let client = faults::weaken_http(builder, settings).build();
        let http = Self {
            client: client.map_err(|cause| {
                Error::Local(format!("cannot set up TLS: {}", root_cause(&cause)))
            })?,
            timeout: faults::timeout(settings.timeout),
            // A server on HTTPS never gets to send the client down to HTTP.
            allow_http: settings.allow_http && server.scheme() == "http",
            allow_private: is_private(server) || Bug::FetchesPrivateUrls.is_on(),
        };
        http.vet("the MCP server's URL", server.as_str())?;
        Ok(http)
    }

    /// Parses a URL, and refuses one that is not safe to request or to open.
    pub fn vet(&self, what: &str, text: &str) -> Result<Url> {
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
        if url.scheme() != "https" && !permitted_http && !Fault::AcceptsAnyScheme.is_on() {
            return refuse(format!("is not HTTPS: {url}"));
        }
        Ok(url)
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone())
    }

    /// Sends the request, and waits until `deadline` for the head of the reply.
    pub async fn send(&self, request: RequestBuilder, deadline: Instant) -> Result<Response> {
        let mut request = request.build().map_err(|cause| {
            Error::Invalid(format!("cannot form a request: {}", root_cause(&cause)))
        })?;
        faults::tamper(&mut request);
        let url = request.url().clone();
        faults::skip_proxy(&request)?;
        faults::misread_head(within(deadline, &url, faults::execute(&self.client, request)).await?)
    }

    /// Like `send`, and sends the request again, token and all, if it is redirected within its origin.
    pub async fn send_within_origin(
        &self,
        request: RequestBuilder,
        deadline: Instant,
    ) -> Result<Response> {
        let again = request.try_clone().and_then(|it| it.build().ok());
        let response = self.send(request, deadline).await?;
        let keeps_request =
            matches!(response.status().as_u16(), 307 | 308) && !Bug::RefusesRedirects.is_on();
        let target = header_text(response.headers(), header::LOCATION)
            .and_then(|it| response.url().join(it).ok());
        let target = target.filter(|it| keeps_request && it.origin() == response.url().origin());
        let Some((mut again, target)) = again.zip(target) else {
            return Ok(response);
        };
        *again.url_mut() = target;
        self.send(
            RequestBuilder::from_parts(self.client.clone(), again),
            deadline,
        )
        .await
    }

    /// Sends the request and reads a small reply, all within the timeout.
    pub async fn fetch(&self, request: RequestBuilder) -> Result<Reply> {
        let deadline = Instant::now() + self.timeout;
        let request = request.header(header::ACCEPT, "application/json");
        Reply::read(self.send(request, deadline).await?, SMALL_REPLY, deadline).await
    }

    /// Fetches a public document. Only here is a redirect followed anywhere, since no secret goes along.
    pub async fn fetch_public(&self, url: &Url) -> Result<Reply> {
        let mut next = url.clone();
        for _ in 0..=faults::redirect_limit(MAX_REDIRECTS) {
            let reply = self.fetch(self.request(Method::GET, &next)).await?;
            match reply.redirect() {
                Some(target) => next = self.vet("a redirect's target", target.as_str())?,
                None => return Ok(reply),
            }
        }
        Err(Error::Invalid(format!("{url} redirects too many times")))
    }
}

impl Reply {
    /// Reads the body, giving up beyond `limit` bytes or after `deadline`.
    pub async fn read(mut response: Response, limit: usize, deadline: Instant) -> Result<Self> {
        let url = response.url().clone();
        let mut body = Vec::new();
        while let Some(chunk) = within(deadline, &url, response.chunk()).await? {
            if body.len() + chunk.len() > faults::size_limit(limit) {
                let (peer, mib) = (peer(&url), limit >> 20);
                return Err(Error::Invalid(format!(
                    "the reply from {peer} is over {mib} MiB"
                )));
            }
            body.extend_from_slice(&chunk);
        }
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        faults::misread(Self {
            url,
            status,
            headers,
            body,
        })
    }

    /// Where the reply redirects to, if it does.
    pub fn redirect(&self) -> Option<Url> {
        let location = header_text(&self.headers, header::LOCATION)?;
        self.url
            .join(location)
            .ok()
            .filter(|_| self.status.is_redirection())
    }
}

pub fn header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Awaits one step of an exchange with `url`.
pub async fn within<T>(
    deadline: Instant,
    url: &Url,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T> {
    // A body that never pauses is always ready, so the timer alone would not stop it.
    if Instant::now() >= deadline {
        return Err(Error::Timeout(peer(url)));
    }
    match timeout_at(deadline, step).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(cause)) => Err(Error::Network {
            peer: peer(url),
            cause: root_cause(&cause.without_url()),
        }),
        Err(_) => Err(Error::Timeout(peer(url))),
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

/// Only by how it is written: a name is not resolved, since a proxy may be the one that can.
fn is_private(url: &Url) -> bool {
    is_loopback(url)
        || match url.host() {
            Some(Host::Ipv4(it)) => it.is_private() || it.is_link_local() || it.is_unspecified(),
            Some(Host::Ipv6(it)) => {
                it.is_unique_local() || it.is_unicast_link_local() || it.is_unspecified()
            }
            Some(Host::Domain(_)) | None => false,
        }
}

/// The URL without its query, for messages.
pub fn peer(url: &Url) -> String {
    url[..url::Position::AfterPath].to_owned()
}

fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}
