//! How an authorization request reaches the user, and how its response comes back.

use std::net::{Ipv4Addr, SocketAddrV4};

use async_trait::async_trait;
use reqwest::Method;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use url::Url;

use super::AuthServer;
use super::desktop::{self, Page};
use crate::habits::{Habit, USUAL_PORT};
use crate::http::Http;
use crate::transport::peer;
use crate::{Bug, Error, Result, Settings, bugs};

const LONGEST_HEAD: u64 = 64 << 10;

#[async_trait]
pub trait Browser: Send + Sync {
    fn redirect_uri(&self) -> &Url;

    /// Takes the user to the URL `request`, and returns the URL that they are redirected back to.
    async fn authorize(self: Box<Self>, request: Url) -> Result<Url>;
}

/// The browser that the settings ask for, ready for one login at `server`.
pub async fn prepare(
    http: &Http,
    settings: &Settings,
    server: &AuthServer,
) -> Result<Box<dyn Browser>> {
    let mut browser: Box<dyn Browser> = match &settings.relay {
        Some(relay) => Box::new(relay.clone()),
        None => Box::new(Loopback::open(settings).await?),
    };
    if settings.headless {
        let http = http.clone();
        browser = Box::new(Headless {
            http,
            unused: browser,
        });
    }
    Ok(bugs::wrap_browser(browser, server))
}

/// The user's own browser, which is redirected to a listener on 127.0.0.1 (RFC 8252 §7.3).
struct Loopback {
    listener: TcpListener,
    uri: Url,
}

impl Loopback {
    async fn open(settings: &Settings) -> Result<Self> {
        if let Some(uri) = settings.redirect_uri.clone() {
            let bound = Self::bind(uri.port().unwrap_or_default()).await?;
            return Ok(Self { uri, ..bound });
        }
        let port = settings.callback_port;
        if !settings.habits.has(Habit::FixedPort) {
            return Self::bind(port).await;
        }
        match Self::bind(if port == 0 { USUAL_PORT } else { port }).await {
            Err(_) => Self::bind(0).await,
            bound => bound,
        }
    }

    async fn bind(port: u16) -> Result<Self> {
        let address = SocketAddrV4::new(Ipv4Addr::LOCALHOST, port);
        let (listener, uri) = desktop::system().listen(address).await?;
        Ok(Self { listener, uri })
    }
}

#[async_trait]
impl Browser for Loopback {
    fn redirect_uri(&self) -> &Url {
        &self.uri
    }

    /// Connections are served side by side, because browsers open idle ones and ask for icons.
    async fn authorize(self: Box<Self>, request: Url) -> Result<Url> {
        desktop::system().open(&request);
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if visits.is_empty() || !Bug::SerialCallback.is_on() => {
                    let failed = |cause| Error::Local(format!("the login's callback failed: {cause}"));
                    visits.spawn(serve(accepted.map_err(failed)?.0, self.uri.clone()));
                }
                Some(visit) = visits.join_next() => {
                    if let Ok(Some(response)) = visit {
                        return Ok(response);
                    }
                }
            }
        }
    }
}

/// Answers one connection, and returns the URL that it asked for if that is an authorization response.
async fn serve(mut stream: TcpStream, uri: Url) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(LONGEST_HEAD)).lines();
    let request_line = lines.next_line().await.ok()??;
    // Closing with unread input would reset the connection before the page arrives.
    while !lines.next_line().await.ok()??.is_empty() {}

    let visited = request_line
        .strip_prefix("GET ")
        .and_then(|rest| uri.join(rest.split(' ').next()?).ok());
    let page = visited
        .as_ref()
        .and_then(|url| desktop::system().page_for(url, &uri));
    let (status, Page { content_type, body }, response) = match page {
        Some(page) => ("200 OK", page, visited),
        None => ("404 Not Found", Page::plain("Not found."), None),
    };
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nCache-Control: no-store\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    let _ = stream.write_all(reply.as_bytes()).await;
    response
}

/// The browser of a web application's user. The application redirects it and receives the callback.
#[derive(Debug, Clone)]
pub struct Relay {
    pub redirect_uri: Url,
    pub consents: mpsc::UnboundedSender<Consent>,
}

/// A page to send the user to, and where to pass the authorization response.
pub struct Consent {
    pub page: Url,
    pub response: oneshot::Sender<Url>,
}

#[async_trait]
impl Browser for Relay {
    fn redirect_uri(&self) -> &Url {
        &self.redirect_uri
    }

    async fn authorize(self: Box<Self>, page: Url) -> Result<Url> {
        let (response, received) = oneshot::channel();
        let _ = self.consents.send(Consent { page, response });
        let given_up = |_| Error::Local("the login was given up".into());
        received.await.map_err(given_up)
    }
}

/// Reads the redirect itself, which works on a server that asks the user nothing.
struct Headless {
    http: Http,
    /// Only supplies the redirect URI, and keeps its port taken.
    unused: Box<dyn Browser>,
}

#[async_trait]
impl Browser for Headless {
    fn redirect_uri(&self) -> &Url {
        self.unused.redirect_uri()
    }

    async fn authorize(self: Box<Self>, request: Url) -> Result<Url> {
        let request = self.http.request(Method::GET, &request);
        let reply = self.http.fetch(request).await?;
        match reply.redirect() {
            Some(target) if peer(&target) == self.redirect_uri().as_str() => Ok(target),
            _ => Err(Error::Invalid(format!(
                "the authorization endpoint answered HTTP {} and did not redirect back",
                reply.status
            ))),
        }
    }
}
