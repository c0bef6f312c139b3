//! What the application does for a user at one MCP server.

use std::sync::Arc;

use async_trait::async_trait;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use url::Url;

use crate::mcp::{Endpoint, Prompt, ToolClient};
use crate::oauth::{Store, store};
use crate::{Result, Settings, bugs};

/// One user at one MCP server.
#[derive(Clone)]
pub struct Account {
    pub settings: Settings,
    pub user: String,
    pub url: Url,
}

impl Account {
    /// Each account has a store of its own, and so a lock of its own.
    pub fn store(&self) -> Result<Arc<dyn Store>> {
        let (folder, key) = (
            self.settings.web_folder()?,
            format!("{} {}", self.url, self.user),
        );
        Ok(store::in_folder(&folder, &key, &self.settings))
    }

    fn endpoint(&self) -> Result<Endpoint> {
        Endpoint::with_oauth(&self.settings, self.url.clone(), None, self.store()?)
    }
}

#[async_trait]
pub trait Accounts: Sync {
    async fn log_in(&self, account: &Account) -> Result<()>;

    /// Returns the text of the tool's result.
    async fn call(&self, account: &Account, tool: String, arguments: Value) -> Result<String>;

    fn status_page(&self, account: &Account) -> Result<Response>;

    async fn log_out(&self, account: &Account) -> Result<()>;
}

pub fn accounts() -> &'static dyn Accounts {
    bugs::wrap_accounts(&StoredAccounts)
}

pub struct StoredAccounts;

#[async_trait]
impl Accounts for StoredAccounts {
    async fn log_in(&self, account: &Account) -> Result<()> {
        account.endpoint()?.log_in().await.map(drop)
    }

    async fn call(&self, account: &Account, tool: String, arguments: Value) -> Result<String> {
        let (endpoint, choose) = (account.endpoint()?, |_| async { Ok((tool, arguments)) });
        ToolClient::call_once(&account.settings, endpoint, Prompt::ForMoreScope, choose).await
    }

    fn status_page(&self, account: &Account) -> Result<Response> {
        let text = match account.store()?.load()? {
            Some(login) if login.tokens.are_usable() => "connected",
            _ => "no login",
        };
        Ok(text.into_response())
    }

    async fn log_out(&self, account: &Account) -> Result<()> {
        account.endpoint()?.require_authorizer()?.log_out().await
    }
}
