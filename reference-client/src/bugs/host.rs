//! Bugs in dealing with the host program and its config.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Bug, none_on, set_mode};
use crate::config::Config;
use crate::host::{Host, HostProgram};
use crate::{Result, Settings};

pub fn wrap_host(host: &'static HostProgram) -> &'static dyn Host {
    if none_on() { host } else { &BuggyHost }
}

struct BuggyHost;

#[async_trait]
impl Host for BuggyHost {
    async fn capabilities(&self, settings: &Settings) -> Option<Value> {
        let answer = HostProgram.capabilities(settings).await;
        if Bug::AlwaysNative.is_on() || (Bug::AnyAnswerIsYes.is_on() && answer.is_some()) {
            return Some(json!({"remote_oauth": true}));
        }
        if Bug::AlwaysBridge.is_on() {
            return None;
        }
        answer
    }

    async fn run(&self, action: &str, server: &str) -> Result<()> {
        if Bug::SetupSkipsLogin.is_on() && action == "login" {
            return Ok(());
        }
        HostProgram.run(action, server).await
    }

    fn save_entry(&self, config: &mut Config, name: &str, entry: Option<Value>) -> Result<()> {
        let mut name = name.to_owned();
        if Bug::DisconnectKeepsEntry.is_on() && entry.is_none() {
            return Ok(());
        }
        if Bug::SetupRenamesEntry.is_on() && entry.is_some() && config.entry(&name).is_some() {
            config.set_entry(&name, None);
            name += "-2";
        }
        if Bug::RewritesConfig.is_on() || (Bug::DisconnectEmptiesConfig.is_on() && entry.is_none())
        {
            config.document = json!({"mcpServers": {}});
        }
        HostProgram.save_entry(config, &name, entry)?;
        if Bug::ReadableConfig.is_on() {
            set_mode(&config.path, 0o644);
        }
        Ok(())
    }
}
