//! Where a login rests: one private file for each server, or memory.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use parking_lot::Mutex;

use super::Login;
use crate::encoding::sha256_hex;
use crate::files::{self, Lock};
use crate::habits::{Habit, Habits, cipher};
use crate::{Bug, Result, faults, output};

pub enum Store {
    File(PathBuf, Habits),
    Memory(Box<Mutex<Option<Login>>>),
}

impl Store {
    /// The store of the server that `key` names. Hashing keeps any key inside the folder.
    pub fn in_folder(folder: &Path, key: &str, habits: Habits) -> Self {
        Self::File(
            folder.join("oauth").join(format!(
                "{}.json",
                &sha256_hex(faults::store_key(key))[..32]
            )),
            habits,
        )
    }

    pub fn in_memory() -> Self {
        Self::Memory(Box::default())
    }

    /// Reading needs no lock, since a write replaces the file in one step.
    pub fn load(&self) -> Result<Option<Login>> {
        static WARNED: Once = Once::new();
        let (path, habits) = match self {
            Self::File(path, habits) => (path, habits),
            Self::Memory(login) => return Ok(login.lock().clone()),
        };
        let login = files::read(path)?.map(|bytes| {
            if habits.has(Habit::EncryptedStore) {
                cipher::open(&bytes)
            } else {
                serde_json::from_slice(&bytes).ok()
            }
        });
        if let Some(None) = login {
            faults::on_corrupt_store(path)?;
            WARNED.call_once(|| {
                output::note(format_args!(
                    "{} is corrupt, so a new login is needed",
                    path.display()
                ))
            });
        }
        Ok(faults::on_load(login.flatten()))
    }

    /// The caller holds the write lock.
    pub fn save(&self, login: &Login) -> Result<()> {
        match self {
            Self::File(path, habits) if habits.has(Habit::EncryptedStore) => {
                faults::around_save(path, login, || {
                    files::write_json(path, &cipher::seal(login))
                })?
            }
            Self::File(path, _) => {
                faults::around_save(path, login, || files::write_json(path, login))?
            }
            Self::Memory(slot) => *slot.lock() = Some(login.clone()),
        }
        Ok(())
    }

    /// Fails if a save would. The caller holds the write lock.
    pub fn check_writable(&self) -> Result<()> {
        match self {
            Self::File(path, _) if !Bug::RefreshesUnsaved.is_on() => files::check_writable(path),
            _ => Ok(()),
        }
    }

    /// The caller holds the write lock.
    pub fn clear(&self) -> Result<()> {
        match self {
            Self::File(path, _) => files::remove(path)?,
            Self::Memory(slot) => *slot.lock() = None,
        }
        Ok(())
    }

    /// Takes this store's lock for `purpose`. Memory has no other process to keep out.
    pub async fn lock(&self, purpose: &str, patience: Duration) -> Result<Option<Lock>> {
        match self {
            Self::File(path, _) if !faults::skips_file_lock() => {
                let path = path.with_extension(format!("{purpose}.lock"));
                Lock::acquire(&path, patience).await.map(Some)
            }
            _ => Ok(None),
        }
    }
}
