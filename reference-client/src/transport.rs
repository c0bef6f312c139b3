//! The one way by which requests leave the client and replies enter it.

use std::borrow::Cow;
use std::error::Error as _;

use async_trait::async_trait;
use reqwest::header::{self, AsHeaderName, HeaderMap};
use reqwest::{Client, Request, Response, StatusCode};
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::{Error, Result};

/// Each method fails with [`Error::Timeout`] at its `deadline`.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Sends the request, and waits for the head of the reply.
    async fn send(&self, request: Request, deadline: Instant) -> Result<Response>;

    /// Reads the whole body, and fails if it has more than `limit` bytes.
    async fn read(&self, response: Response, limit: usize, deadline: Instant) -> Result<Reply>;

    /// Reads the next piece of the body, or `None` at its end.
    async fn chunk(&self, response: &mut Response, deadline: Instant) -> Result<Option<Vec<u8>>>;
}

pub struct Network(pub Client);

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: Request, deadline: Instant) -> Result<Response> {
        let url = request.url().clone();
        within(deadline, &url, self.0.execute(request)).await
    }

    async fn read(&self, mut response: Response, limit: usize, deadline: Instant) -> Result<Reply> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(&mut response, deadline).await? {
            if body.len() + chunk.len() > limit {
                let (peer, mib) = (peer(response.url()), limit >> 20);
                return Err(Error::Invalid(format!(
                    "the reply from {peer} is over {mib} MiB"
                )));
            }
            body.extend(chunk);
        }
        Ok(Reply {
            url: response.url().clone(),
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body,
        })
    }

    async fn chunk(&self, response: &mut Response, deadline: Instant) -> Result<Option<Vec<u8>>> {
        let url = response.url().clone();
        let chunk = within(deadline, &url, response.chunk()).await?;
        Ok(chunk.map(Vec::from))
    }
}

/// A reply that has been read in full.
pub struct Reply {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// Where the reply redirects to, if it does.
    pub fn redirect(&self) -> Option<Url> {
        if !self.status.is_redirection() {
            return None;
        }
        let location = header_text(&self.headers, header::LOCATION)?;
        self.url.join(location).ok()
    }
}

pub fn header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Awaits one step of an exchange with `url`.
async fn within<T>(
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

/// The URL without its query, for messages.
pub fn peer(url: &Url) -> String {
    url[..url::Position::AfterPath].to_owned()
}

pub fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}
