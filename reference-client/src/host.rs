//! The host as the extension sees it: a program on PATH, and that program's config.

use std::process::Stdio;

use async_trait::async_trait;
use serde_json::Value;
use tokio::process::Command;
use tokio::time::timeout;

use crate::config::Config;
use crate::{Error, Result, Settings, bugs, files};

const PROGRAM: &str = "refhost";

#[async_trait]
pub trait Host: Sync {
    /// The host's answer to the capability probe, unless the probe fails.
    async fn capabilities(&self, settings: &Settings) -> Option<Value>;

    /// Runs `refhost mcp ACTION SERVER` on the user's terminal.
    async fn run(&self, action: &str, server: &str) -> Result<()>;

    /// Sets an entry, or with `None` removes it, and writes the config. The caller holds its lock.
    fn save_entry(&self, config: &mut Config, name: &str, entry: Option<Value>) -> Result<()>;
}

pub fn program() -> &'static dyn Host {
    bugs::wrap_host(&HostProgram)
}

pub struct HostProgram;

#[async_trait]
impl Host for HostProgram {
    async fn capabilities(&self, settings: &Settings) -> Option<Value> {
        ask(settings, &["capabilities", "--json"]).await
    }

    async fn run(&self, action: &str, server: &str) -> Result<()> {
        let failed =
            |why: String| Error::Local(format!("`{PROGRAM} mcp {action} {server}` failed: {why}"));
        let mut command = Command::new(PROGRAM);
        match command.args(["mcp", action, server]).status().await {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(failed(status.to_string())),
            Err(cause) => Err(failed(cause.to_string())),
        }
    }

    fn save_entry(&self, config: &mut Config, name: &str, entry: Option<Value>) -> Result<()> {
        config.set_entry(name, entry);
        files::write_json(&config.path, &config.document)
    }
}

/// Whether the host says that it speaks OAuth. Any other outcome of the probe means that it does not.
pub async fn speaks_oauth(settings: &Settings) -> bool {
    let answer = program().capabilities(settings).await;
    answer.is_some_and(|answer| answer["remote_oauth"] == true)
}

pub async fn is_connected(settings: &Settings, server: &str) -> bool {
    let answer = ask(settings, &["status", server, "--json"]).await;
    answer.is_some_and(|answer| answer["status"] == "connected")
}

/// What `refhost mcp ARGS…` prints, if it succeeds in time. Output that is not JSON reads as null.
async fn ask(settings: &Settings, args: &[&str]) -> Option<Value> {
    let mut command = Command::new(PROGRAM);
    command.arg("mcp").args(args);
    command.stdin(Stdio::null()).kill_on_drop(true);
    let limit = settings.call_timeout + settings.habits.pause_allowance();
    match timeout(limit, command.output()).await {
        Ok(Ok(output)) if output.status.success() => {
            Some(serde_json::from_slice(&output.stdout).unwrap_or_default())
        }
        _ => None,
    }
}
