//! Private files: atomic writes and locks.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, sleep};

use crate::{Error, Result};

/// The file's bytes, or `None` if it does not exist.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::file("read", path, cause)),
    }
}

/// Replaces the file in one step, with mode 0600. The caller holds a [`Lock`] for it.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    // Write through a symbolic link instead of replacing it.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let draft = draft_of(&target);
    let write = || -> io::Result<()> {
        let text = serde_json::to_string_pretty(value)? + "\n";
        let mut file = open_private(&draft)?;
        file.set_len(0)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, &target)
    };
    write().map_err(|cause| Error::file("write", path, cause))
}

/// Fails if [`write_json`] would. The file that it writes to find out is removed again.
pub fn check_writable(path: &Path) -> Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let draft = target.with_added_extension("probe");
    let tried = open_private(&draft).and_then(|mut file| file.write_all(b"\n"));
    let _ = fs::remove_file(draft);
    tried.map_err(|cause| Error::file("write", path, cause))
}

/// Removes the file, and any draft that a killed writer left.
pub fn remove(path: &Path) -> Result<()> {
    for path in [&draft_of(path), path] {
        match fs::remove_file(path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(Error::file("remove", path, cause));
            }
            _ => {}
        }
    }
    Ok(())
}

fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension("tmp")
}

fn open_private(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
    }
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600).open(path)
}

/// An exclusive lock among processes. The system releases it if its holder is killed.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Waits up to `timeout` for the lock. Its file is never removed, since a waiter may have it open.
    pub async fn acquire(path: &Path, timeout: Duration) -> Result<Self> {
        let file = open_private(path).map_err(|cause| Error::file("open", path, cause))?;
        let deadline = Instant::now() + timeout;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file }),
                Err(TryLockError::Error(cause)) => return Err(Error::file("lock", path, cause)),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                    return Err(Error::file("lock", path, "another process is holding it"));
                }
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(10)).await,
            }
        }
    }
}
