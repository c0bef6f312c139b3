//! Looks through a sandbox for files that hold secrets. It follows no link and opens no FIFO.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use authstage_wire::SecretId;
use rustix::fs::{Mode, OFlags};

use super::{SCANNED, Sandbox};
use crate::secrets::{Secrets, Sighting};

/// How much to read in one look through the sandbox.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    file_bytes: u64,
    total_bytes: u64,
    entries: usize,
}

impl Budget {
    /// Between steps, where what matters is small: the store, and a log that may be deleted later.
    pub const QUICK: Self = Self {
        file_bytes: 16 << 20,
        total_bytes: 128 << 20,
        entries: 20_000,
    };
    /// After a logout, and at the end of a scenario.
    pub const FULL: Self = Self {
        file_bytes: 2 << 30,
        total_bytes: 2 << 30,
        entries: 200_000,
    };
}

/// A file that holds secrets.
#[derive(Debug, Clone, PartialEq)]
pub struct SecretFile {
    /// Relative to the sandbox: `home/…`, `tmp/…`, `work/…` or `run/…`.
    pub path: PathBuf,
    pub mode: u32,
    /// Whether another user could read it, given the folders that it lies in.
    pub readable: bool,
    pub sightings: Vec<Sighting>,
}

impl SecretFile {
    pub fn secrets(&self) -> impl Iterator<Item = SecretId> {
        self.sightings.iter().map(|sighting| sighting.secret)
    }

    pub fn holds_token(&self) -> bool {
        self.secrets().any(crate::evidence::is_token)
    }

    /// The path relative to the home, if it is under it.
    pub fn in_home(&self) -> Option<&Path> {
        self.path.strip_prefix("home").ok()
    }

    /// `~/…` for a file under the home.
    pub fn shown(&self) -> String {
        self.in_home().map_or_else(
            || self.path.display().to_string(),
            |path| format!("~/{}", path.display()),
        )
    }
}

/// What was on disk at one moment.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub files: Vec<SecretFile>,
    /// What could not be read in full, and why.
    pub unscanned: Vec<String>,
}

impl Snapshot {
    pub fn holds_token(&self) -> bool {
        self.files.iter().any(SecretFile::holds_token)
    }

    pub fn take(root: &Path, secrets: &Secrets, mut budget: Budget) -> Self {
        let mut snapshot = Self::default();
        // Each path goes with the read bits, of group and others, that its folders let through.
        let mut pending: Vec<(PathBuf, u32)> = SCANNED
            .iter()
            .map(|(name, _)| (name.into(), 0o044))
            .collect();
        while let Some((path, reach)) = pending.pop() {
            if budget.entries == 0 {
                snapshot
                    .unscanned
                    .push(format!("{} and the rest: too many files", path.display()));
                break;
            }
            budget.entries -= 1;
            match snapshot.visit(root, &path, reach, secrets, &mut budget) {
                Ok(children) => pending.extend(children),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => snapshot
                    .unscanned
                    .push(format!("{}: {error}", path.display())),
            }
        }
        snapshot.files.sort_by(|a, b| a.path.cmp(&b.path));
        snapshot
    }

    fn visit(
        &mut self,
        root: &Path,
        path: &Path,
        reach: u32,
        secrets: &Secrets,
        budget: &mut Budget,
    ) -> io::Result<Vec<(PathBuf, u32)>> {
        let full = root.join(path);
        let about = full.symlink_metadata()?;
        let mode = about.permissions().mode() & 0o777;
        let mut sightings = secrets.find(path.file_name().unwrap_or_default().as_bytes());
        let mut children = Vec::new();
        if about.is_dir() {
            let reach = reach & ((mode & 0o011) << 2);
            for entry in fs::read_dir(&full)?.take(budget.entries + 1) {
                children.push((path.join(entry?.file_name()), reach));
            }
        } else if about.is_symlink() {
            sightings.extend(secrets.find(fs::read_link(&full)?.as_os_str().as_bytes()));
        } else if about.is_file() && about.len() > 0 {
            let limit = budget.file_bytes.min(budget.total_bytes);
            let mut data = WithoutHoles::open(&full)?.take(limit);
            sightings.extend(secrets.scan(&mut data)?);
            budget.total_bytes -= limit - data.limit();
            if data.into_inner().read(&mut [0])? > 0 {
                self.unscanned.push(format!(
                    "{}: only {limit} of its {} bytes were read",
                    path.display(),
                    about.len()
                ));
            }
        }
        if !sightings.is_empty() {
            self.files.push(SecretFile {
                path: path.to_owned(),
                mode,
                readable: mode & reach != 0,
                sightings,
            });
        }
        Ok(children)
    }
}

impl Sandbox {
    /// Cuts a file short, given its path in a snapshot.
    pub fn truncate(&self, path: &Path, length: u64) -> io::Result<()> {
        open_in_place(&self.root().join(path), OFlags::WRONLY)?.set_len(length)
    }

    /// Reads a regular file under the home, with its mode, if it is there and of a sane size.
    pub fn read(&self, relative: &str) -> Option<(Vec<u8>, u32)> {
        let file = open_in_place(&self.home().join(relative), OFlags::RDONLY).ok()?;
        let about = file.metadata().ok().filter(fs::Metadata::is_file)?;
        let mut bytes = Vec::new();
        file.take(Budget::QUICK.file_bytes)
            .read_to_end(&mut bytes)
            .ok()?;
        Some((bytes, about.permissions().mode() & 0o777))
    }
}

/// A running client may swap a file for a link or a FIFO after it was looked at.
fn open_in_place(path: &Path, access: OFlags) -> io::Result<File> {
    Ok(rustix::fs::open(
        path,
        access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )?
    .into())
}

/// Reads only the data of a sparse file.
struct WithoutHoles(File);

impl WithoutHoles {
    fn open(path: &Path) -> io::Result<Self> {
        open_in_place(path, OFlags::RDONLY).map(Self)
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
