//! The engine's side.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::distr::{Alphanumeric, SampleString};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::message::{ADDRESS_FILE, Call, Response};
use crate::environment::Environment;
use crate::sys::files::symlink;

const BROWSER: &str = "authstage-browser";
pub(super) const OPENERS: [&str; 7] = [
    BROWSER,
    "xdg-open",
    "open",
    "x-www-browser",
    "www-browser",
    "sensible-browser",
    "wslview",
];
const MAX_CALL_BYTES: u64 = 4 << 20;

/// Says what to do, given a stand-in's arguments.
type Handler = Arc<dyn Fn(Vec<String>) -> Response + Send + Sync>;

/// Answers one scenario's stand-ins, until it is dropped.
pub struct StandIns {
    own_binary: PathBuf,
    port: u16,
    server: Arc<Server>,
    _serving: JoinSet<()>,
}

struct Server {
    key: String,
    handlers: Mutex<HashMap<String, Handler>>,
}

impl StandIns {
    pub async fn start(own_binary: &Path) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let server = Arc::new(Server {
            key: Alphanumeric.sample_string(&mut rand::rng(), 32),
            handlers: Mutex::default(),
        });
        let mut serving = JoinSet::new();
        serving.spawn(server.clone().serve(listener));
        Ok(Self {
            own_binary: own_binary.to_owned(),
            port,
            server,
            _serving: serving,
        })
    }

    /// Puts a program with each of these names in `folder`.
    pub fn install(
        &self,
        folder: &Path,
        names: &[&str],
        handler: impl Fn(Vec<String>) -> Response + Send + Sync + 'static,
    ) -> io::Result<()> {
        let handler: Handler = Arc::new(handler);
        std::fs::create_dir_all(folder)?;
        std::fs::write(
            folder.join(ADDRESS_FILE),
            format!("{} {}", self.port, self.server.key),
        )?;
        for name in names {
            self.server
                .handlers
                .lock()
                .insert((*name).to_owned(), handler.clone());
            symlink(&self.own_binary, folder.join(name))?;
        }
        Ok(())
    }

    /// Puts the usual programs for opening a URL in `folder`. They fail if `open` says no.
    pub fn install_browser(
        &self,
        folder: &Path,
        open: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> io::Result<()> {
        self.install(folder, &OPENERS, move |args| {
            let mut urls = args.iter().filter(|arg| !arg.starts_with('-'));
            match urls.all(|url| open(url)) {
                true => Response::print(""),
                false => Response::Exit {
                    code: 3,
                    stdout: String::new(),
                    stderr: "no browser is available\n".into(),
                },
            }
        })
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

impl Server {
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
        let handler = self.handlers.lock().get(&call.name).cloned();
        let Some(handler) = handler.filter(|_| call.key == self.key) else {
            return Ok(());
        };
        let response = handler(call.args);
        connection.write_all(&serde_json::to_vec(&response)?).await
    }
}
