//! The runner's side.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::host::Host;
use super::{Call, DESK_FILE, Response};
use crate::browser::Browser;
use crate::sandbox::Environment;

const BROWSER: &str = "authstage-browser";
const OPENERS: [&str; 7] = [
    BROWSER,
    "xdg-open",
    "open",
    "x-www-browser",
    "www-browser",
    "sensible-browser",
    "wslview",
];
const MAX_CALL_BYTES: u64 = 4 << 20;

/// Answers one scenario's stand-ins, until it is dropped.
pub struct Desk {
    _serving: JoinSet<()>,
}

struct Clerk {
    key: String,
    browser: Arc<Browser>,
    host: Option<Arc<Host>>,
}

impl Desk {
    /// Puts the browser's stand-ins in `folder`, and the host's in [`Host::folder`].
    pub async fn open(
        own_binary: &Path,
        folder: &Path,
        browser: Arc<Browser>,
        host: Option<Arc<Host>>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let key = authstage_wire::random_text(32);
        let address = format!("{} {key}", listener.local_addr()?.port());
        let install = |folder: &Path, names: &[&str]| {
            std::fs::create_dir_all(folder)?;
            std::fs::write(folder.join(DESK_FILE), &address)?;
            names
                .iter()
                .try_for_each(|name| std::os::unix::fs::symlink(own_binary, folder.join(name)))
        };
        install(folder, &OPENERS)?;
        if let Some(host) = &host {
            install(&host.folder, &[&host.name])?;
        }
        let mut serving = JoinSet::new();
        serving.spawn(Arc::new(Clerk { key, browser, host }).serve(listener));
        Ok(Self { _serving: serving })
    }

    /// Makes the stand-in browser the one that a client finds in `folder`.
    pub fn offer_browser(folder: &Path, environment: &mut Environment) {
        let path = folder.join(BROWSER);
        // Clients split BROWSER at spaces and colons, and some hand it to a shell.
        let is_one_word = path.to_str().is_some_and(|path| {
            path.chars()
                .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        });
        environment
            .set(
                "BROWSER",
                if is_one_word {
                    &path
                } else {
                    Path::new(BROWSER)
                },
            )
            .prepend_path(folder);
    }
}

impl Clerk {
    async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut calls = JoinSet::new();
        loop {
            let Ok((connection, _)) = listener.accept().await else {
                // Descriptors may have run out for a moment.
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            };
            while calls.try_join_next().is_some() {}
            calls.spawn(self.clone().answer(connection));
        }
    }

    async fn answer(self: Arc<Self>, mut connection: TcpStream) -> io::Result<()> {
        let mut line = String::new();
        BufReader::new((&mut connection).take(MAX_CALL_BYTES))
            .read_line(&mut line)
            .await?;
        let call: Call = serde_json::from_str(&line)?;
        if call.key != self.key {
            return Ok(());
        }
        let response = match self.host.as_ref().filter(|host| host.name == call.name) {
            Some(host) => host.answer(call.args),
            None => {
                call.args
                    .iter()
                    .filter(|arg| !arg.starts_with('-'))
                    .for_each(|url| self.browser.open(url));
                Response::print("")
            }
        };
        connection.write_all(&serde_json::to_vec(&response)?).await
    }
}
