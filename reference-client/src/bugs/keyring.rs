//! Bugs in coping with a keyring that does not answer.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{Bug, host_file, none_on};
use crate::Result;
use crate::files::Lock;
use crate::oauth::{KeyringStore, Login, Removal, Store};

/// The file by which `keyring-failure-logs-out` remembers that it found no login.
const NO_LOGIN: &str = "no-login";

pub fn wrap_keyring(store: KeyringStore) -> Arc<dyn Store> {
    match none_on() {
        true => Arc::new(store),
        false => Arc::new(BuggyKeyring(store)),
    }
}

struct BuggyKeyring(KeyringStore);

#[async_trait]
impl Store for BuggyKeyring {
    fn load(&self) -> Result<Option<Login>> {
        if host_file(NO_LOGIN).exists() {
            return Ok(None);
        }
        let login = self.0.load();
        if Bug::KeyringFailureLogsOut.is_on() && !matches!(login, Ok(Some(_))) {
            let _ = fs::write(host_file(NO_LOGIN), "");
        }
        match Bug::KeyringFallsBackToFile.is_on() {
            true => login.or(Ok(None)),
            false => login,
        }
    }

    fn save(&self, login: &Login) -> Result<()> {
        let _ = fs::remove_file(host_file(NO_LOGIN));
        let saved = self.0.save(login);
        if saved.is_err() && Bug::KeyringFallsBackToFile.is_on() {
            let text = serde_json::to_string(login).unwrap_or_default();
            let _ = fs::write(host_file("credentials.json"), text);
            return Ok(());
        }
        saved
    }

    fn clear(&self, why: Removal) -> Result<()> {
        self.0.clear(why)
    }

    async fn lock(&self, purpose: &str, timeout: Duration) -> Result<Option<Lock>> {
        self.0.lock(purpose, timeout).await
    }
}
