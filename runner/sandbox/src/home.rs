//! The folders that a client runs in.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use crate::sys::files;

/// How much of a file [`Sandbox::read`] gives.
const MAX_READ: u64 = 16 << 20;

/// The folders that a client may write to, and that are scanned, with their modes.
pub(crate) const SCANNED: [(&str, u32); 4] = [
    ("home", 0o755),
    ("tmp", 0o755),
    ("work", 0o755),
    ("run", 0o700),
];

/// One scenario's folders. They are removed when it is dropped, unless it is kept.
#[derive(Debug)]
pub struct Sandbox {
    root: TempDir,
    kept: bool,
}

impl Sandbox {
    pub fn create() -> io::Result<Self> {
        let root = private_folder()?;
        for (name, mode) in SCANNED
            .into_iter()
            .chain([("bin", 0o700), ("output", 0o700)])
        {
            let folder = root.path().join(name);
            fs::create_dir(&folder)?;
            files::set_mode(&folder, mode)?;
        }
        Ok(Self { root, kept: false })
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    pub fn work(&self) -> PathBuf {
        self.root().join("work")
    }

    /// Where the stand-in browser is.
    pub fn bin(&self) -> PathBuf {
        self.root().join("bin")
    }

    /// Where output is spooled.
    pub fn output(&self) -> PathBuf {
        self.root().join("output")
    }

    /// Writes a file under the home as a user would: readable by all, in folders that are too.
    pub fn write(&self, relative: &str, text: &str) -> io::Result<()> {
        if !is_below(relative) {
            return Err(io::Error::other("the path leads out of the home"));
        }
        let mut path = self.home();
        for part in Path::new(relative) {
            if !path.exists() {
                fs::create_dir(&path)?;
                files::set_mode(&path, 0o755)?;
            }
            path.push(part);
        }
        // Whatever the client left here may be a FIFO, or a link that leads outside.
        if path.symlink_metadata().is_ok() {
            fs::remove_file(&path)?;
        }
        fs::write(&path, text)?;
        files::set_mode(&path, 0o644)
    }

    /// Gives a file under the home other text, and leaves its mode as it is.
    pub fn rewrite(&self, relative: &str, text: &str) -> io::Result<()> {
        let mut file = files::open_to_write(&self.home().join(relative))?;
        file.set_len(0)?;
        file.write_all(text.as_bytes())
    }

    /// Gives or takes its owner's right to write a file or a folder, given its path in a scan.
    pub fn set_writable(&self, path: &Path, is_writable: bool) -> io::Result<()> {
        let file = files::open_to_read(&self.root().join(path))?;
        let mode = files::mode(&file.metadata()?);
        file.set_permissions(files::permissions(if is_writable {
            mode | 0o200
        } else {
            mode & !0o200
        }))
    }

    /// Cuts a file short, given its path in a scan.
    pub fn truncate(&self, path: &Path, length: u64) -> io::Result<()> {
        files::open_to_write(&self.root().join(path))?.set_len(length)
    }

    /// Reads a regular file under the home, with its mode, if it is there and of a sane size.
    pub fn read(&self, relative: &str) -> Option<(Vec<u8>, u32)> {
        let file = files::open_to_read(&self.home().join(relative)).ok()?;
        let about = file.metadata().ok().filter(fs::Metadata::is_file)?;
        let mut bytes = Vec::new();
        file.take(MAX_READ).read_to_end(&mut bytes).ok()?;
        Some((bytes, files::mode(&about)))
    }

    /// Fails if the disk is full, which would make any client fail.
    pub fn check_room(&self) -> io::Result<()> {
        tempfile::tempfile_in(self.root())?.write_all(&[0; 64 << 10])
    }

    /// Leaves the folders in place.
    pub fn keep(&mut self) {
        self.kept = true;
        self.root.disable_cleanup(true);
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Only root can empty a folder that a client made read-only.
        if !self.kept && fs::remove_dir_all(self.root()).is_err() {
            open_up(self.root());
        }
    }
}

fn open_up(root: &Path) {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = files::set_mode(&folder, 0o700);
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        folders.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path()),
        );
    }
}

/// Whether a path stays inside the folder that it is relative to.
pub fn is_below(path: &str) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    Path::new(path).components().all(is_plain)
}

/// A new temporary folder that only its owner can enter.
pub fn private_folder() -> io::Result<TempDir> {
    let parent = std::path::absolute(tempfile::env::temp_dir())?;
    let made = tempfile::Builder::new()
        .prefix("authstage-")
        .permissions(files::permissions(0o700))
        .tempdir_in(parent);
    made.map_err(|error| io::Error::other(format!("{error}; set TMPDIR to a writable folder")))
}
