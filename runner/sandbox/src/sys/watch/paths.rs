//! Paths of any length. A client can walk down to a file whose whole path no system call takes.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

const PATH_MAX: usize = libc::PATH_MAX as usize;

/// Calls `act` with a path that leads to the same place as `path`, and is short enough to use.
pub(super) fn reach<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if path.as_os_str().len() < PATH_MAX {
        return act(path);
    }
    let (mut short, mut held_open) = (PathBuf::new(), None);
    for part in path {
        if short.as_os_str().len() + 1 + part.len() >= PATH_MAX {
            short = alias(held_open.insert(open_folder(&short)?));
        }
        short.push(part);
    }
    act(&short)
}

pub(super) fn metadata(path: &Path) -> io::Result<Metadata> {
    reach(path, Path::metadata)
}

pub(super) fn is_missing(path: &Path) -> bool {
    reach(path, Path::symlink_metadata).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// The whole path of a folder, with no link in it.
pub(super) fn real_folder(path: &Path) -> io::Result<PathBuf> {
    let (mut folder, mut names) = (reach(path, open_folder)?, Vec::new());
    loop {
        match fs::read_link(alias(&folder)) {
            Ok(top) => return Ok(names.iter().rfold(top, |path, name| path.join(name))),
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {
                let parent = open_folder(&alias(&folder).join(".."))?;
                // The client's call needs no such search, so this error must not pass for one of its own.
                names.push(name_in(&parent, &folder).map_err(io::Error::other)?);
                folder = parent;
            }
            Err(error) => return Err(error),
        }
    }
}

fn name_in(parent: &File, folder: &File) -> io::Result<PathBuf> {
    let identity = |about: Metadata| (about.dev(), about.ino());
    let wanted = identity(folder.metadata()?);
    for entry in fs::read_dir(alias(parent))? {
        let entry = entry?;
        if entry.metadata().map(identity).ok() == Some(wanted) {
            return Ok(entry.file_name().into());
        }
    }
    Err(io::ErrorKind::NotFound.into())
}

fn open_folder(path: &Path) -> io::Result<File> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// A short path that leads to a folder for as long as it is open.
fn alias(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
}
