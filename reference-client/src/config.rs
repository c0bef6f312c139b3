//! The host's list of MCP servers. It is edited as plain JSON, so that unknown keys survive.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use crate::files::{self, Lock};
use crate::{Bug, Error, Result, Settings};

const SERVERS: &str = "mcpServers";

pub struct Config {
    pub path: PathBuf,
    pub document: Value,
}

/// An entry for a server that is reached over HTTP.
#[derive(Deserialize)]
pub struct RemoteEntry {
    pub url: Url,
    pub auth: Option<Auth>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Auth {
    Oauth { resource: Option<Url> },
}

impl Config {
    /// Reads the config. A missing file is an empty one; a malformed file is never overwritten.
    pub fn load(settings: &Settings) -> Result<Self> {
        let path = settings.host_folder()?.join("mcp.json");
        let malformed =
            |why: String| Error::Usage(format!("{} is malformed: {why}", path.display()));
        let mut fields: Map<String, Value> = match files::read(&path)? {
            Some(bytes) => {
                serde_json::from_slice(&bytes).map_err(|why| malformed(why.to_string()))?
            }
            None if Bug::RequiresConfigFile.is_on() => {
                return Err(Error::file("read", &path, "it does not exist"));
            }
            None => Map::new(),
        };
        if !fields.entry(SERVERS).or_insert(json!({})).is_object() {
            return Err(malformed(format!("`{SERVERS}` is not an object")));
        }
        Ok(Self {
            path,
            document: fields.into(),
        })
    }

    /// Keeps other writers out. Take it before loading a config that will be saved.
    pub async fn lock(settings: &Settings) -> Result<Lock> {
        let timeout = settings.timeout + settings.habits.pause_allowance();
        Lock::acquire(&settings.host_folder()?.join("mcp.lock"), timeout).await
    }

    pub fn entry(&self, name: &str) -> Option<&Value> {
        self.document[SERVERS].get(name)
    }

    pub fn remote(&self, name: &str) -> Result<RemoteEntry> {
        let path = self.path.display();
        let entry = self.entry(name);
        let entry =
            entry.ok_or_else(|| Error::Usage(format!("no server named `{name}` in {path}")))?;
        RemoteEntry::deserialize(entry).map_err(|why| {
            Error::Usage(format!(
                "`{name}` in {path} is not a usable HTTP server: {why}"
            ))
        })
    }

    /// Sets the entry, or with `None` removes it. The file is not written.
    pub fn set_entry(&mut self, name: &str, entry: Option<Value>) {
        if let Some(servers) = self.document[SERVERS].as_object_mut() {
            match entry {
                Some(entry) => servers.insert(name.into(), entry),
                None => servers.shift_remove(name),
            };
        }
    }
}

/// The entry by which a host reaches `url` with its own OAuth support.
pub fn native_entry(url: &Url) -> Value {
    json!({"type": "http", "url": url, "auth": {"type": "oauth", "resource": url}})
}
