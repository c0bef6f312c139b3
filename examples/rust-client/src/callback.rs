//! The loopback listener that the browser comes back to.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

const PATIENCE: Duration = Duration::from_secs(300);
const MAX_REQUEST_BYTES: u64 = 64 * 1024;

/// A listener on a free loopback port.
pub struct Callback {
    listener: TcpListener,
    /// The redirect URI.
    pub url: Url,
}

impl Callback {
    /// Starts listening.
    pub async fn listen() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/callback", listener.local_addr()?).parse()?;
        Ok(Self { listener, url })
    }

    /// Opens the page and waits for the one request that returns its `state`.
    pub async fn visit(self, page: &Url) -> Result<Url> {
        ensure!(
            matches!(page.scheme(), "https" | "http"),
            "the authorization URL is not a web address"
        );
        let state = parameter(page, "state").context("the authorization URL has no state")?;
        open_browser(page);
        tokio::time::timeout(PATIENCE, self.receive(state))
            .await
            .context("the login timed out")?
    }

    async fn receive(self, state: String) -> Result<Url> {
        // Browsers open idle connections, so each is served apart.
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    connections.spawn(answer(accepted?.0, self.url.clone(), state.clone()));
                }
                Some(answered) = connections.join_next() => {
                    if let Some(url) = answered? {
                        return Ok(url);
                    }
                }
            }
        }
    }
}

/// Answers one request, and gives its URL if it carries the right `state`.
async fn answer(mut stream: TcpStream, base: Url, state: String) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = base.join(request.split(' ').nth(1)?).ok()?;
    let ours = parameter(&url, "state") == Some(state);
    let reply = if ours {
        "HTTP/1.0 200 OK\r\n\r\nYou can close this tab."
    } else {
        "HTTP/1.0 404 Not Found\r\n\r\n"
    };
    // The login stands even if the browser has gone.
    stream.write_all(reply.as_bytes()).await.ok();
    ours.then_some(url)
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
    Some(value.into_owned())
}

fn open_browser(page: &Url) {
    let usual = if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let opener = crate::setting("BROWSER").unwrap_or_else(|| usual.into());
    // An opener may start and still fail.
    eprintln!("Open {page}");
    Command::new(opener)
        .arg(page.as_str())
        .stdout(Stdio::null())
        .spawn()
        .ok();
}
