//! Bugs in storing a login and in giving it up.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use parking_lot::Mutex;

use super::{Bug, Fault, active, host_file};
use crate::oauth::{Login, Store};
use crate::{Error, Result};

const LOGGED_OUT: &str = "logged-out";

/// The login that this process last read or wrote.
pub(super) static LATEST: Mutex<Option<Login>> = Mutex::new(None);

pub fn on_corrupt_store(path: &Path) -> Result<()> {
    match active() {
        Some(Fault::CorruptStoreIsFatal) => Err(Error::file("parse", path, "it is not JSON")),
        _ => Ok(()),
    }
}

pub fn on_load(stored: Option<Login>) -> Option<Login> {
    let stored = stored.filter(|it| !(Bug::StoreExpires.is_on() && it.tokens.is_expired()));
    if !matches!(
        active(),
        Some(Fault::CachesTokens | Fault::NeverStores | Fault::TokenInFrame)
    ) {
        return stored;
    }
    let mut latest = LATEST.lock();
    *latest = latest.take().or(stored);
    latest.clone()
}

pub fn around_save(path: &Path, login: &Login, save: impl FnOnce() -> Result<()>) -> Result<()> {
    if Bug::StoreHasLimit.is_on() && login.tokens.access_token.expose().len() > 2560 {
        return Err(Error::file("write", path, "the token is too long"));
    }
    if Bug::ReadableAtFirst.is_on() {
        save()?;
        path.ancestors()
            .skip(1)
            .take(2)
            .for_each(|it| set_mode(it, 0o755));
        [0o644, 0o600]
            .into_iter()
            .for_each(|mode| set_mode(path, mode));
        return Ok(());
    }
    let Some(fault) = active() else { return save() };
    *LATEST.lock() = Some(login.clone());
    match fault {
        Fault::NeverStores => Ok(()),
        Fault::ReadableStore => {
            save()?;
            for reachable in path.ancestors().skip(1).take(2) {
                set_mode(reachable, 0o755);
            }
            set_mode(path, 0o644);
            Ok(())
        }
        _ => save(),
    }
}

pub(super) fn set_mode(path: &Path, mode: u32) {
    let _ = fs::set_permissions(path, Permissions::from_mode(mode));
}

pub fn skips_file_lock() -> bool {
    matches!(
        active(),
        Some(Fault::NoFileLock | Fault::ParallelRefresh | Fault::LoserErasesTokens)
    )
}

pub fn around_logout(store: &Store, clear: impl FnOnce() -> Result<()>) -> Result<()> {
    match (active(), store) {
        (Some(Fault::LogoutKeepsTokens), _) => return Ok(()),
        (Some(Fault::LogoutLeavesBackup), Store::File(path, _)) => {
            drop(fs::copy(path, path.with_extension("bak")))
        }
        (Some(Fault::DisconnectWipesStore), Store::File(path, _)) => {
            drop(path.parent().map(fs::remove_dir_all))
        }
        _ if Bug::LogoutOnlyMarks.is_on() => {
            let _ = fs::write(host_file(LOGGED_OUT), "");
            return Ok(());
        }
        _ => {}
    }
    clear()
}

pub fn misreport(login: Option<Login>) -> Option<Login> {
    if let Some(login) = login.as_ref().filter(|_| Fault::TokenInStatus.is_on()) {
        println!("token: {}", login.tokens.access_token.expose());
    }
    let is_marked = Bug::LogoutOnlyMarks.is_on() && host_file(LOGGED_OUT).exists();
    login.filter(|_| !Fault::AlwaysDisconnected.is_on() && !is_marked)
}
