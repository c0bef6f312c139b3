//! `extension …`: connects the host to one server, natively if the host can and else by the bridge.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::bridge;
use crate::config::{self, Config};
use crate::encoding::sha256_hex;
use crate::{Bug, Error, Result, Settings, files, host, output};

#[derive(Subcommand)]
pub enum Command {
    /// Add the server to the host's config, or bring its entry up to date
    Setup {
        url: Url,
        #[command(flatten)]
        name: Name,
    },
    /// Show the mode, and whether there is a login
    Status(Name),
    /// Remove the entry and its credentials
    Disconnect(Name),
}

#[derive(Args)]
pub struct Name {
    /// The name of the entry in the host's config
    #[arg(long, default_value = "reference")]
    server: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Mode {
    Native,
    Bridge,
}

/// An entry that the extension wrote.
#[derive(Clone, Serialize, Deserialize)]
struct Managed {
    mode: Mode,
    url: Url,
    fingerprint: String,
    /// The fingerprint of the entry being replaced, which remains if setup is killed between its writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    replacing: Option<String>,
}

impl Managed {
    fn owns(&self, entry: &Value) -> bool {
        let found = fingerprint(entry);
        self.fingerprint == found || self.replacing == Some(found)
    }
}

/// A digest of the entry. It ignores the order of keys, since a host may rewrite the file.
fn fingerprint(entry: &Value) -> String {
    let mut entry = entry.clone();
    entry.sort_all_objects();
    sha256_hex(&entry.to_string())
}

struct State {
    path: PathBuf,
    entries: BTreeMap<String, Managed>,
}

impl State {
    fn load(settings: &Settings) -> Result<Self> {
        let path = settings.extension_folder()?.join("state.json");
        let entries = files::read(&path)?
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose();
        let entries = entries
            .map_err(|cause| Error::file("parse", &path, cause))?
            .unwrap_or_default();
        Ok(Self { path, entries })
    }

    /// The caller holds the config's lock.
    fn save(&mut self, server: &str, managed: Option<Managed>) -> Result<()> {
        match managed {
            Some(managed) => self.entries.insert(server.to_owned(), managed),
            None => self.entries.remove(server),
        };
        files::write_json(&self.path, &self.entries)
    }
}

impl Command {
    pub async fn run(self, settings: &Settings, own_command: &[OsString]) -> Result<()> {
        match self {
            Self::Setup { url, name } => setup(settings, &name.server, url, own_command).await,
            Self::Status(name) => status(settings, &name.server).await,
            Self::Disconnect(name) => disconnect(settings, &name.server).await,
        }
    }
}

async fn setup(
    settings: &Settings,
    server: &str,
    url: Url,
    own_command: &[OsString],
) -> Result<()> {
    crate::http::Http::new(settings, &url)?;
    let (mode, entry) = match host::speaks_oauth(settings).await {
        true => (Mode::Native, config::native_entry(&url)),
        false => (Mode::Bridge, bridge_entry(&url, own_command)?),
    };

    let lock = Config::lock(settings).await?;
    let (mut config, mut state) = (Config::load(settings)?, State::load(settings)?);
    let (earlier, existing) = (state.entries.get(server).cloned(), config.entry(server));
    let is_ours = |entry| earlier.as_ref().is_some_and(|managed| managed.owns(entry));
    if existing.is_some_and(|entry| !is_ours(entry)) && !Bug::OverwritesForeignEntry.is_on() {
        return Err(Error::Local(format!(
            "conflict: the host's config has an entry `{server}` that this extension did not write, \
             or that has been edited since; remove it, or choose another name with --server"
        )));
    }
    let entry = match existing {
        Some(_) if Bug::SetupFailsSecondTime.is_on() => {
            return Err(Error::Local("conflict: the entry exists".into()));
        }
        Some(existing) if Bug::NeverDowngrades.is_on() => existing.clone(),
        _ => entry,
    };
    let managed = Managed {
        mode,
        url,
        fingerprint: fingerprint(&entry),
        replacing: None,
    };
    state.save(
        server,
        Some(Managed {
            replacing: existing.map(fingerprint),
            ..managed.clone()
        }),
    )?;
    host::program().save_entry(&mut config, server, Some(entry))?;
    state.save(server, Some(managed))?;
    drop(lock);

    if let Some(earlier) = earlier.filter(|earlier| earlier.mode == Mode::Bridge) {
        log_bridge_out(settings, &state, &earlier.url).await?;
    }
    output::print(format_args!("{server} is set up in {mode} mode"));
    if mode == Mode::Native && !host::is_connected(settings, server).await {
        host::program().run("login", server).await?;
    }
    Ok(())
}

fn bridge_entry(url: &Url, own_command: &[OsString]) -> Result<Value> {
    let words: Option<Vec<&str>> = own_command.iter().map(|word| word.to_str()).collect();
    let Some([program, args @ ..]) = words.as_deref() else {
        return Err(Error::Local(
            "this program's path cannot be written in JSON".into(),
        ));
    };
    Ok(json!({"command": program, "args": ([args, &["bridge", url.as_str()]].concat())}))
}

async fn status(settings: &Settings, server: &str) -> Result<()> {
    let Some(managed) = State::load(settings)?.entries.remove(server) else {
        output::print(format_args!("{server} is not set up"));
        return Ok(());
    };
    let note = match Config::load(settings)?.entry(server) {
        Some(entry) if managed.owns(entry) => "",
        Some(_) => ", but its entry has been edited",
        None => ", but its entry has been removed",
    };
    output::print(format_args!(
        "{server} is set up in {} mode{note}",
        managed.mode
    ));
    if managed.mode == Mode::Native {
        return host::program().run("status", server).await;
    }
    if let Some(authorizer) = bridge::endpoint(settings, managed.url)?.authorizer() {
        let tokens = authorizer.stored()?.map(|login| login.tokens);
        output::terminal().status(server, tokens.as_ref(), false);
    }
    Ok(())
}

async fn disconnect(settings: &Settings, server: &str) -> Result<()> {
    let _lock = Config::lock(settings).await?;
    let (mut config, mut state) = (Config::load(settings)?, State::load(settings)?);
    let managed = state.entries.get(server).cloned();
    let is_ours = |managed: &Managed| config.entry(server).is_none_or(|entry| managed.owns(entry));
    let Some(managed) = managed.filter(is_ours) else {
        if Bug::OverwritesForeignEntry.is_on() {
            host::program().save_entry(&mut config, server, None)?;
        }
        output::print(format_args!(
            "`{server}` is not an entry as this extension wrote it, so nothing was removed"
        ));
        return Ok(());
    };
    // Credentials go first: while the entry and the state remain, a failure can be retried.
    if !Bug::DisconnectKeepsCredentials.is_on() {
        match host::program().run("logout", server).await {
            Err(error) if managed.mode == Mode::Native && host::speaks_oauth(settings).await => {
                return Err(error);
            }
            // Other failures do no harm: an old host has no logout, and in bridge mode the host has a
            // login only if it has been downgraded.
            _ => {}
        }
        state.entries.remove(server);
        log_bridge_out(settings, &state, &managed.url).await?;
    }
    host::program().save_entry(&mut config, server, None)?;
    state.save(server, None)?;
    output::print(format_args!("{server} is disconnected"));
    Ok(())
}

/// Ends the bridge's login for `url`, unless an entry still uses it.
async fn log_bridge_out(settings: &Settings, state: &State, url: &Url) -> Result<()> {
    let is_used = state
        .entries
        .values()
        .any(|other| other.mode == Mode::Bridge && other.url == *url);
    match bridge::endpoint(settings, url.clone())?.authorizer() {
        Some(authorizer) if !is_used => authorizer.log_out().await,
        _ => Ok(()),
    }
}
