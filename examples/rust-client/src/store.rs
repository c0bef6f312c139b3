//! The SDK's credential store, as one private JSON file for each server.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::Context;
use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use tempfile::NamedTempFile;
use url::form_urlencoded::byte_serialize;

/// The folder that holds one server's credentials.
#[derive(Clone)]
pub struct FileStore(PathBuf);

impl FileStore {
    /// Opens the store for the server at `url`.
    pub fn open(url: &str) -> anyhow::Result<Self> {
        let home = std::env::home_dir().context("no home folder")?;
        let name: String = byte_serialize(url.as_bytes()).collect();
        let folder = home.join(".rust-client").join(name);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        Ok(Self(folder))
    }

    fn file(&self) -> PathBuf {
        self.0.join("credentials.json")
    }

    /// Renames a whole file of mode 0600 into place, so that no reader sees half of one.
    fn write(&self, credentials: &StoredCredentials) -> io::Result<()> {
        let draft = NamedTempFile::new_in(&self.0)?;
        serde_json::to_writer(&draft, credentials)?;
        draft.as_file().sync_all()?;
        draft.persist(self.file())?;
        Ok(())
    }
}

#[async_trait]
impl CredentialStore for FileStore {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        match fs::read(self.file()) {
            // A damaged file reads as nothing, which leads to a new login.
            Ok(json) => Ok(serde_json::from_slice(&json).ok()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(store_error(error)),
        }
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(&credentials).map_err(store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        match fs::remove_file(self.file()) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(store_error(error)),
            _ => Ok(()),
        }
    }

    async fn on_refresh_token_rejected(
        &self,
        refused: &StoredCredentials,
    ) -> Result<(), AuthError> {
        // Another process may have logged in since.
        let json = |credentials: &StoredCredentials| serde_json::to_value(credentials).ok();
        match self.load().await? {
            Some(stored) if json(&stored) == json(refused) => self.clear().await,
            _ => Ok(()),
        }
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let file = File::create(self.0.join("lock")).map_err(store_error)?;
        let locking = tokio::task::spawn_blocking(move || file.lock().map(|()| file));
        let locked = locking.await.map_err(store_error)?.map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(locked)))
    }
}

fn store_error(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}
