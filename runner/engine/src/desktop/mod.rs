//! The programs of a user's desktop that a profile may ask for: a keyring and a real browser.
//!
//! They have a supervisor of their own, so that they are not watched, and outlive a client that is killed.

pub mod chromium;
mod devtools;
mod installed;
pub mod keyring;
mod page_storage;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use authstage_sandbox::{Environment, Launch, Process, Processes, Program, Sandbox, Stdin};

pub use installed::Installed;

/// No start takes this long, even on a crowded machine.
const START_TIME: Duration = Duration::from_secs(60);
const BETWEEN_LOOKS: Duration = Duration::from_millis(5);

pub type Helper = Process<&'static str>;

/// One thing that a keyring or a browser holds for the client.
#[derive(Debug, Clone)]
pub struct Item {
    /// Made by [`Holder::path`](authstage_judge::record::Holder::path).
    pub path: PathBuf,
    pub contents: Vec<u8>,
}

pub struct Desktop {
    pub installed: Installed,
    pub processes: Processes<&'static str>,
    /// It is in the sandbox, and no scan looks into it.
    pub folder: PathBuf,
}

impl Desktop {
    pub fn open(installed: &Installed, own_binary: &Path, sandbox: &Sandbox) -> Result<Self> {
        let folder = sandbox.root().join("desktop");
        std::fs::create_dir(&folder)?;
        Ok(Self {
            installed: installed.clone(),
            processes: Processes::start(own_binary, folder.clone())?,
            folder,
        })
    }

    /// The socket of the session bus, which is there only for a keyring.
    pub fn bus(&self) -> PathBuf {
        self.folder.join("bus")
    }

    /// Starts a program that finds nothing of the real user's: no home, no display and no bus but `bus`.
    async fn start(
        &self,
        name: &'static str,
        (program, args): (&Path, &[impl AsRef<OsStr>]),
        bus: &Path,
    ) -> Result<Arc<Helper>> {
        let mut environment = Environment::default();
        environment.use_bus(bus);
        for name in ["HOME", "TMPDIR", "XDG_RUNTIME_DIR"] {
            environment.set(name, &self.folder);
        }
        for name in ["PATH", "LANG", "LD_LIBRARY_PATH"] {
            std::env::var_os(name).map(|value| environment.set(name, value));
        }
        let words = args.iter().map(|word| OsString::from(word.as_ref()));
        let launch = Launch {
            program: Program {
                argv: [program.into()].into_iter().chain(words).collect(),
                env: environment.to_pairs(),
                cwd: self.folder.clone().into(),
                pty: false,
                heeds_modes: false,
            },
            tag: name,
            step: None,
            stdin: Stdin::Piped,
        };
        let started = self.processes.spawn(launch).await;
        started
            .with_context(|| format!("cannot start {name}"))?
            .map_err(Error::msg)
    }
}

/// Tries `look` until it gives something. It fails with the helper's last words if that ends first.
async fn until_ready<T, F>(helper: &Helper, look: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Option<T>>,
{
    let looking = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(BETWEEN_LOOKS).await,
            }
        }
    };
    let why = tokio::select! {
        found = looking => return Ok(found),
        _ = helper.wait() => "ended",
        () = tokio::time::sleep(START_TIME) => "took too long",
    };
    let said = helper.recent_text();
    let last = Vec::from_iter(said.trim().lines().rev().take(3));
    bail!(
        "{} {why} before it was ready: {}",
        helper.tag,
        last.join(" / ")
    )
}
