//! Bugs in storing a login and in deleting it.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Bug, LAST_LOGIN, any_on, host_file, none_on, set_mode};
use crate::files::Lock;
use crate::habits::Habits;
use crate::oauth::{FileStore, Login, Removal, Store};
use crate::{Error, Result};

/// The file that `logout-only-marks` writes in place of deleting the login.
pub const LOGGED_OUT: &str = "logged-out";
/// The lock file of `stale-refresh-lock`, which only a successful refresh removes.
pub const REFRESH_LOCK: &str = "refreshing";

/// The login that `caches-tokens`, `never-stores` and `token-in-frame` prefer to the file.
static CACHE: Mutex<Option<Login>> = Mutex::new(None);

pub fn wrap_store(store: Arc<dyn Store>, habits: Habits) -> Arc<dyn Store> {
    match store.path() {
        _ if none_on() => store,
        Some(path) if Bug::OneLoginSlot.is_on() => {
            let path = path.with_file_name("login.json");
            Arc::new(BuggyStore(Arc::new(FileStore { path, habits })))
        }
        _ => Arc::new(BuggyStore(store)),
    }
}

struct BuggyStore(Arc<dyn Store>);

#[async_trait]
impl Store for BuggyStore {
    fn path(&self) -> Option<&Path> {
        self.0.path()
    }

    fn load(&self) -> Result<Option<Login>> {
        let Some(path) = self.path() else {
            return self.0.load();
        };
        let existed = path.exists();
        let mut login = self.0.load()?;
        if Bug::CorruptStoreIsFatal.is_on() && login.is_none() && existed && path.exists() {
            return Err(Error::file("parse", path, "it is not JSON"));
        }
        if any_on(&[Bug::CachesTokens, Bug::NeverStores, Bug::TokenInFrame]) {
            let mut cache = CACHE.lock();
            *cache = cache.take().or(login);
            login = cache.clone();
        }
        if Bug::StoreExpires.is_on() {
            login.take_if(|login| login.tokens.is_expired());
        }
        if login.is_some() {
            LAST_LOGIN.lock().clone_from(&login);
        }
        Ok(login)
    }

    fn save(&self, login: &Login) -> Result<()> {
        let mut login = login.clone();
        if Bug::KeepsRefusedToken.is_on() {
            login.refusals = 0;
        }
        let Some(path) = self.path() else {
            return self.0.save(&login);
        };
        if Bug::StoreHasLimit.is_on() && login.tokens.access_token.expose().len() > 2560 {
            return Err(Error::file("write", path, "the token is too long"));
        }
        *LAST_LOGIN.lock() = Some(login.clone());
        *CACHE.lock() = Some(login.clone());
        if Bug::NeverStores.is_on() {
            return Ok(());
        }
        self.0.save(&login)?;
        if any_on(&[Bug::ReadableStore, Bug::ReadableAtFirst]) {
            for folder in path.ancestors().skip(1).take(2) {
                set_mode(folder, 0o755);
            }
            set_mode(path, 0o644);
            if !Bug::ReadableStore.is_on() {
                set_mode(path, 0o600);
            }
        }
        Ok(())
    }

    async fn prepare_for_refresh(&self) -> Result<()> {
        while Bug::StaleRefreshLock.is_on() && File::create_new(host_file(REFRESH_LOCK)).is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if Bug::DeletesBeforeRefresh.is_on() {
            let _ = self.0.clear(Removal::DeadGrant);
        }
        if Bug::RefreshesUnsaved.is_on() {
            return Ok(());
        }
        self.0.prepare_for_refresh().await
    }

    fn clear(&self, why: Removal) -> Result<()> {
        let wipes_folder = match why {
            Removal::Logout => Bug::DisconnectWipesStore,
            Removal::DeadGrant => Bug::DeadGrantWipesStore,
        };
        if let Some(path) = self.path() {
            if wipes_folder.is_on() {
                let _ = path.parent().map(fs::remove_dir_all);
            }
            if why == Removal::Logout && Bug::LogoutLeavesBackup.is_on() {
                let _ = fs::copy(path, path.with_extension("bak"));
            }
        }
        match why {
            Removal::Logout if Bug::LogoutOnlyMarks.is_on() => {
                let _ = fs::write(host_file(LOGGED_OUT), "");
                Ok(())
            }
            Removal::Logout if Bug::LogoutKeepsTokens.is_on() => Ok(()),
            _ => self.0.clear(why),
        }
    }

    async fn lock(&self, purpose: &str, timeout: Duration) -> Result<Option<Lock>> {
        if any_on(&[
            Bug::NoFileLock,
            Bug::ParallelRefresh,
            Bug::LoserErasesTokens,
        ]) {
            return Ok(None);
        }
        self.0.lock(purpose, timeout).await
    }
}
