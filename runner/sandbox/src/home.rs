//! The folders that a client runs in.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use tempfile::TempDir;

use crate::sys::files::{self, Place};

/// How much of a file [`Sandbox::read`] gives.
const MAX_READ: u64 = 16 << 20;

/// The folders that a client may write to, and that are scanned, with their modes.
pub(crate) const SCANNED: [(&str, u32); 4] = [
    ("home", 0o755),
    ("tmp", 0o755),
    ("work", 0o755),
    ("run", 0o700),
];

/// The folders under the home that XDG's variables name. .NET takes one that is missing for none.
pub(crate) const XDG_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_CACHE_HOME", ".cache"),
];

/// One scenario's folders. They are removed when it is dropped, unless it is kept.
#[derive(Debug)]
pub struct Sandbox {
    root: TempDir,
    kept: bool,
    ignored: GlobSet,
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
        // No client has run yet, so these paths hold no link to guard against.
        for (_, folder) in XDG_FOLDERS {
            let mut path = root.path().join("home");
            fs::create_dir_all(path.join(folder))?;
            for part in Path::new(folder) {
                path.push(part);
                files::set_mode(&path, 0o755)?;
            }
        }
        Ok(Self {
            root,
            kept: false,
            ignored: GlobSet::empty(),
        })
    }

    /// Has every scan pass over what matches these globs, which are relative to the home.
    pub fn ignore(&mut self, globs: &[String]) -> Result<(), globset::Error> {
        let globs = globs.iter().map(|glob| {
            let glob = glob.trim_start_matches("./").trim_end_matches("/**");
            GlobBuilder::new(glob.trim_end_matches('/'))
                .literal_separator(true)
                .build()
        });
        self.ignored = GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)?;
        Ok(())
    }

    /// Whether a path of a scan is ignored, or lies in a folder that is.
    pub(crate) fn ignores(&self, path: &Path) -> bool {
        let in_home = path.strip_prefix("home").into_iter();
        let mut folders = in_home.flat_map(Path::ancestors);
        !self.ignored.is_empty()
            && folders.any(|it| !it.as_os_str().is_empty() && self.ignored.is_match(it))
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
        let path = Path::new("home").join(relative);
        self.create_folders(path.parent().unwrap_or(&path))?;
        let mut file = self.place(&path)?.replace()?;
        file.write_all(text.as_bytes())?;
        file.set_permissions(files::permissions(0o644))
    }

    /// Gives a file under the home other text, and leaves its mode as it is.
    pub fn rewrite(&self, relative: &str, text: &str) -> io::Result<()> {
        let mut file = self
            .place(&Path::new("home").join(relative))?
            .open_to_write()?;
        file.set_len(0)?;
        file.write_all(text.as_bytes())
    }

    /// Gives or takes its owner's right to write a file or a folder, given its path in a scan.
    pub fn set_writable(&self, path: &Path, is_writable: bool) -> io::Result<()> {
        let file = self.place(path)?.open_to_read()?;
        let mode = files::mode(&file.metadata()?);
        file.set_permissions(files::permissions(if is_writable {
            mode | 0o200
        } else {
            mode & !0o200
        }))
    }

    /// Cuts a file short, given its path in a scan.
    pub fn truncate(&self, path: &Path, length: u64) -> io::Result<()> {
        self.place(path)?.open_to_write()?.set_len(length)
    }

    /// Reads a regular file under the home, with its mode, if it is there and of a sane size.
    pub fn read(&self, relative: &str) -> Option<(Vec<u8>, u32)> {
        let place = self.place(&Path::new("home").join(relative)).ok()?;
        let file = place.open_to_read().ok()?;
        let about = file.metadata().ok().filter(fs::Metadata::is_file)?;
        let mut bytes = Vec::new();
        file.take(MAX_READ).read_to_end(&mut bytes).ok()?;
        Some((bytes, files::mode(&about)))
    }

    /// Fails with [`io::ErrorKind::CrossesDevices`] if a link among its folders leaves the sandbox.
    fn place(&self, path: &Path) -> io::Result<Place> {
        Place::below(self.root(), path)
    }

    /// Makes those that are missing, readable by all.
    fn create_folders(&self, path: &Path) -> io::Result<()> {
        let mut folder = PathBuf::new();
        for part in path.components().filter(|part| *part != Component::CurDir) {
            folder.push(part);
            self.place(&folder)?.create_folder(0o755)?;
        }
        Ok(())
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
