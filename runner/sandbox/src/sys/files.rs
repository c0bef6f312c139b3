//! Modes, links and holes.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

pub(crate) use std::os::unix::fs::symlink;

/// The permission bits.
pub fn mode(about: &Metadata) -> u32 {
    about.permissions().mode() & 0o777
}

pub fn permissions(mode: u32) -> Permissions {
    Permissions::from_mode(mode)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, permissions(mode))
}

/// Whether only its owner can use it.
pub fn is_private(about: &Metadata) -> bool {
    mode(about) & 0o077 == 0
}

pub fn is_own(about: &Metadata) -> bool {
    about.uid() == rustix::process::geteuid().as_raw()
}

pub fn is_executable(path: &Path) -> bool {
    (path.metadata()).is_ok_and(|about| about.is_file() && mode(&about) & 0o111 != 0)
}

/// Makes a folder and its parents, where they are missing.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}

/// Fails if there is a file already.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

pub(crate) fn read_at(path: &Path, offset: u64, into: &mut [u8]) -> io::Result<()> {
    File::open(path)?.read_exact_at(into, offset)
}

pub(crate) fn open_to_read(path: &Path) -> io::Result<File> {
    open_in_place(CWD, path, OFlags::RDONLY)
}

/// A running client may swap a file for a link or a FIFO after it was looked at.
fn open_in_place(folder: impl AsFd, path: impl AsRef<Path>, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, path.as_ref(), flags, Mode::RUSR | Mode::WUSR)?.into())
}

/// A name in a folder that is held open, so that no link made later can lead away from it.
pub(crate) struct Place {
    folder: File,
    name: OsString,
}

impl Place {
    /// Follows the links among the folders of `path`, as long as they end below `root`.
    pub fn below(root: &Path, path: &Path) -> io::Result<Self> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::Error::other("the path names no file"));
        };
        let root = root.canonicalize()?;
        let parent = root.join(parent).canonicalize()?;
        let Ok(inside) = parent.strip_prefix(&root) else {
            let why = "a link among its folders leads out of the sandbox";
            return Err(io::Error::new(io::ErrorKind::CrossesDevices, why));
        };
        let mut folder = File::open(&root)?;
        for part in inside {
            folder = open_in_place(&folder, part, OFlags::DIRECTORY)?;
        }
        let name = name.to_owned();
        Ok(Self { folder, name })
    }

    pub fn open_to_read(&self) -> io::Result<File> {
        open_in_place(&self.folder, &self.name, OFlags::RDONLY)
    }

    pub fn open_to_write(&self) -> io::Result<File> {
        open_in_place(&self.folder, &self.name, OFlags::WRONLY)
    }

    /// A new, empty file, in place of any file, FIFO or link that is there.
    pub fn replace(&self) -> io::Result<File> {
        match rustix::fs::unlinkat(&self.folder, &self.name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => {}
            Err(error) => return Err(error.into()),
        }
        let access = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        open_in_place(&self.folder, &self.name, access)
    }

    /// Does nothing if the name is taken.
    pub fn create_folder(&self, mode: u32) -> io::Result<()> {
        match rustix::fs::mkdirat(&self.folder, &self.name, Mode::RWXU) {
            Ok(()) => self.open_to_read()?.set_permissions(permissions(mode)),
            Err(Errno::EXIST) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Reads only the data of a sparse file.
pub(crate) struct WithoutHoles(File);

impl WithoutHoles {
    pub fn open(path: &Path) -> io::Result<Self> {
        open_to_read(path).map(Self)
    }
}

impl Read for WithoutHoles {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let position = self.0.stream_position()?;
        match rustix::fs::seek(&self.0, rustix::fs::SeekFrom::Data(position)) {
            Ok(_) => {}
            Err(rustix::io::Errno::NXIO) => return Ok(0),
            Err(_) => drop(self.0.seek(SeekFrom::Start(position))?),
        }
        self.0.read(buffer)
    }
}
