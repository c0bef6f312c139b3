//! Where a login is kept: in one private file for each server, in the keyring, or in memory.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{KeyringStore, Login};
use crate::encoding::sha256_hex;
use crate::files::{self, Lock};
use crate::habits::{Habit, Habits, cipher};
use crate::{Result, Settings, bugs, output};

/// Holds one server's login. Whoever changes it holds the lock named `write`.
#[async_trait]
pub trait Store: Send + Sync {
    /// The file that holds the login, if there is one.
    fn path(&self) -> Option<&Path> {
        None
    }

    fn load(&self) -> Result<Option<Login>>;

    fn save(&self, login: &Login) -> Result<()>;

    /// Fails if the outcome of a refresh could not be saved.
    async fn prepare_for_refresh(&self) -> Result<()> {
        Ok(())
    }

    fn clear(&self, why: Removal) -> Result<()>;

    /// Takes the lock named `purpose`. There is none if no other process can reach the store.
    async fn lock(&self, _purpose: &str, _timeout: Duration) -> Result<Option<Lock>> {
        Ok(None)
    }
}

/// Why a login is deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Logout,
    DeadGrant,
}

/// The store of the server that `key` names. Hashing keeps any key inside the folder.
pub fn in_folder(folder: &Path, key: &str, settings: &Settings) -> Arc<dyn Store> {
    let path = folder.join(format!("oauth/{}.json", &sha256_hex(key)[..32]));
    let habits = settings.habits;
    let file = FileStore { path, habits };
    let store = match settings.keyring {
        true => bugs::wrap_keyring(KeyringStore { beside: file }),
        false => Arc::new(file),
    };
    bugs::wrap_store(store, habits)
}

pub fn in_memory() -> Arc<dyn Store> {
    bugs::wrap_store(Arc::new(MemoryStore::default()), Habits::default())
}

pub struct FileStore {
    pub path: PathBuf,
    pub habits: Habits,
}

#[async_trait]
impl Store for FileStore {
    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    /// Reading needs no lock, since a write replaces the file in one step.
    fn load(&self) -> Result<Option<Login>> {
        static WARNED: Once = Once::new();
        let Some(bytes) = files::read(&self.path)? else {
            return Ok(None);
        };
        let login = match self.habits.has(Habit::EncryptedStore) {
            true => cipher::open(&bytes),
            false => serde_json::from_slice(&bytes).ok(),
        };
        if login.is_none() {
            let warning = format!(
                "{} is corrupt, so a new login is needed",
                self.path.display()
            );
            WARNED.call_once(|| output::note(warning));
        }
        Ok(login)
    }

    fn save(&self, login: &Login) -> Result<()> {
        match self.habits.has(Habit::EncryptedStore) {
            true => files::write_json(&self.path, &cipher::seal(login)),
            false => files::write_json(&self.path, login),
        }
    }

    async fn prepare_for_refresh(&self) -> Result<()> {
        files::check_writable(&self.path)
    }

    fn clear(&self, _: Removal) -> Result<()> {
        files::remove(&self.path)
    }

    async fn lock(&self, purpose: &str, timeout: Duration) -> Result<Option<Lock>> {
        let path = self.path.with_extension(format!("{purpose}.lock"));
        Lock::acquire(&path, timeout).await.map(Some)
    }
}

#[derive(Default)]
struct MemoryStore(Mutex<Option<Login>>);

#[async_trait]
impl Store for MemoryStore {
    fn load(&self) -> Result<Option<Login>> {
        Ok(self.0.lock().clone())
    }

    fn save(&self, login: &Login) -> Result<()> {
        *self.0.lock() = Some(login.clone());
        Ok(())
    }

    fn clear(&self, _: Removal) -> Result<()> {
        *self.0.lock() = None;
        Ok(())
    }
}
