//! The loopback listener that the browser is redirected to (RFC 8252 §7.3).

use std::net::Ipv4Addr;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

use super::{Relay, browser};
use crate::habits::{Habit, USUAL_PORT};
use crate::{Error, Fault, Result, Settings, faults};

const LONGEST_HEAD: u64 = 64 << 10;

pub struct Callback {
    way: Way,
    pub uri: Url,
}

enum Way {
    Listener(TcpListener),
    Relay(Relay),
}

impl Callback {
    /// Listens on the port that the settings ask for.
    pub async fn open(settings: &Settings) -> Result<Self> {
        if let Some(relay) = settings.relay.clone() {
            let uri = relay.redirect_uri.clone();
            return Ok(Self {
                way: Way::Relay(relay),
                uri,
            });
        }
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

    /// Listens on 127.0.0.1 alone. Port 0 takes a free one.
    pub async fn bind(port: u16) -> Result<Self> {
        let failed =
            |cause| Error::Local(format!("cannot listen for the login's callback: {cause}"));
        let address = faults::callback_address((Ipv4Addr::LOCALHOST, port));
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();
        let uri = Url::parse(&format!("http://127.0.0.1:{port}/callback")).expect("it is a URL");
        Ok(Self {
            way: Way::Listener(listener),
            uri: faults::misdirect(uri),
        })
    }

    /// Sends the user to a page, and returns the URL of the first authorization response.
    /// Connections are served side by side, because browsers open idle ones and ask for icons.
    pub async fn response_to(self, page: Url) -> Result<Url> {
        let listener = match self.way {
            Way::Listener(listener) => listener,
            Way::Relay(relay) => return relay.ask(page).await,
        };
        browser::open(&page);
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if visits.is_empty() || !Fault::SerialCallback.is_on() => {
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

async fn serve(mut stream: TcpStream, uri: Url) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(LONGEST_HEAD)).lines();
    let request_line = lines.next_line().await.ok()??;
    // Closing with unread input would reset the connection before the page arrives.
    while !lines.next_line().await.ok()??.is_empty() {}

    let target = request_line
        .strip_prefix("GET ")
        .and_then(|rest| rest.split(' ').next());
    let response = target.and_then(|target| uri.join(target).ok());
    let response =
        response.filter(|url| is_response(url, &uri) || Fault::FirstRequestIsCallback.is_on());
    let (status, page) = match response {
        Some(_) => (
            "200 OK",
            "You can close this page. The program that opened it has the outcome.",
        ),
        None => ("404 Not Found", "Not found."),
    };
    let html = response.as_ref().and_then(faults::page_for);
    let (kind, page) = html.as_ref().map_or(("plain", page), |html| ("html", html));
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/{kind}\r\nCache-Control: no-store\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{page}",
        page.len()
    );
    let _ = stream.write_all(reply.as_bytes()).await;
    response
}

fn is_response(url: &Url, uri: &Url) -> bool {
    let mut names = url.query_pairs().map(|(name, _)| name);
    url.path() == uri.path() && names.any(|name| matches!(&*name, "code" | "error" | "state"))
}
