//! What a login needs of the user's machine: a port to listen on, and a browser to show pages.

use std::net::SocketAddrV4;
use std::process::Stdio;

use async_trait::async_trait;
use tokio::net::TcpListener;
use tokio::process::Command;
use url::Url;

use crate::{Error, Result, bugs, output};

pub const SYSTEM_OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

#[async_trait]
pub trait Desktop: Sync {
    /// Returns a listener and the redirect URI that leads to it. Port 0 takes a free port.
    async fn listen(&self, address: SocketAddrV4) -> Result<(TcpListener, Url)>;

    /// Prints a URL that has been checked, and tries to open it in the browser.
    fn open(&self, url: &Url);

    /// The page to show for a visit to the listener, if that visit is an authorization response.
    fn page_for(&self, visited: &Url, redirect_uri: &Url) -> Option<Page>;
}

pub struct Page {
    pub content_type: &'static str,
    pub body: String,
}

impl Page {
    pub fn plain(text: &str) -> Self {
        Self {
            content_type: "text/plain",
            body: text.into(),
        }
    }

    /// Claims no success and quotes nothing, since the response has not been checked yet.
    pub fn finished() -> Self {
        Self::plain("You can close this page. The program that opened it has the outcome.")
    }
}

pub fn system() -> &'static dyn Desktop {
    bugs::wrap_desktop(&SystemDesktop)
}

pub struct SystemDesktop;

#[async_trait]
impl Desktop for SystemDesktop {
    async fn listen(&self, address: SocketAddrV4) -> Result<(TcpListener, Url)> {
        let failed =
            |cause| Error::Local(format!("cannot listen for the login's callback: {cause}"));
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let port = listener.local_addr().map_err(failed)?.port();
        let uri = Url::parse(&format!("http://127.0.0.1:{port}/callback")).expect("it is a URL");
        Ok((listener, uri))
    }

    /// The URL is passed as one argument, so that no shell ever sees it.
    fn open(&self, url: &Url) {
        output::note(format_args!("To log in, open {url}"));
        for opener in openers() {
            let mut words = opener.split_whitespace();
            let mut command = Command::new(words.next().unwrap_or_default());
            command.args(words.map(|word| word.replace("%s", url.as_str())));
            if !opener.contains("%s") {
                command.arg(url.as_str());
            }
            // In the bridge, stdin and stdout carry the protocol.
            command.stdin(Stdio::null()).stdout(Stdio::null());
            if command.stderr(Stdio::null()).spawn().is_ok() {
                return;
            }
        }
    }

    fn page_for(&self, visited: &Url, redirect_uri: &Url) -> Option<Page> {
        let mut names = visited.query_pairs().map(|(name, _)| name);
        let is_response = visited.path() == redirect_uri.path()
            && names.any(|name| matches!(&*name, "code" | "error" | "state"));
        is_response.then(Page::finished)
    }
}

/// The commands that may open a URL, in the order to try them: those of `BROWSER`, then the system's.
pub fn openers() -> Vec<String> {
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    let chosen = chosen.split(':').filter(|opener| !opener.trim().is_empty());
    chosen.chain([SYSTEM_OPENER]).map(str::to_owned).collect()
}
