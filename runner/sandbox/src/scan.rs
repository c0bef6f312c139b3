//! Looks through a sandbox for what a scanner knows. It follows no link and opens no FIFO.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use authstage_leak_scan::{Hit, Redacted, Scanner};

use crate::contents;
use crate::home::{SCANNED, Sandbox};
use crate::sys::files::{self, WithoutHoles};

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

/// A file in whose name or contents the scanner found something.
#[derive(Debug)]
pub struct FoundFile {
    /// Relative to the sandbox.
    pub path: PathBuf,
    pub mode: u32,
    /// Whether another user could read it, given the folders that it lies in.
    pub readable: bool,
    pub hits: Vec<Hit>,
    /// The text around the first hit in its contents.
    pub excerpt: Option<Redacted>,
}

#[derive(Debug, Default)]
pub struct Scan {
    pub files: Vec<FoundFile>,
    /// The files that are named as logs are, relative to the sandbox.
    pub logs: Vec<PathBuf>,
    /// Each symbolic link and where it ends, relative to the sandbox unless that is outside it.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// What could not be read in full, and why.
    pub unscanned: Vec<String>,
}

impl Scan {
    pub fn of(sandbox: &Sandbox, scanner: &Scanner, budget: Budget) -> Self {
        Self::listing(sandbox, scanner, budget, &|_| false)
    }

    /// Also lists the files that are `wanted`, whatever they hold.
    pub fn listing(
        sandbox: &Sandbox,
        scanner: &Scanner,
        mut budget: Budget,
        wanted: &dyn Fn(&Path) -> bool,
    ) -> Self {
        // Where a link ends is told from the root's real path.
        let root = sandbox.root();
        let root = &root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let mut scan = Self::default();
        // Each path goes with the read bits, of group and others, that its folders let through.
        let mut pending: Vec<(PathBuf, u32)> = SCANNED
            .iter()
            .map(|(name, _)| (name.into(), 0o044))
            .collect();
        while let Some((path, reach)) = pending.pop() {
            if budget.entries == 0 {
                scan.unscanned
                    .push(format!("{} and the rest: too many files", path.display()));
                break;
            }
            budget.entries -= 1;
            match scan.visit(root, &path, reach, scanner, &mut budget, wanted) {
                Ok(children) => {
                    pending.extend(children.into_iter().filter(|(it, _)| !sandbox.ignores(it)));
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => scan.unscanned.push(format!("{}: {error}", path.display())),
            }
        }
        scan.files.sort_by(|a, b| a.path.cmp(&b.path));
        scan.logs.sort();
        scan
    }

    fn visit(
        &mut self,
        root: &Path,
        path: &Path,
        reach: u32,
        scanner: &Scanner,
        budget: &mut Budget,
        wanted: &dyn Fn(&Path) -> bool,
    ) -> io::Result<Vec<(PathBuf, u32)>> {
        let full = root.join(path);
        let about = full.symlink_metadata()?;
        let mode = files::mode(&about);
        let mut hits = scanner.scan_bytes(path.file_name().unwrap_or_default().as_encoded_bytes());
        let (mut children, mut excerpt) = (Vec::new(), None);
        if about.is_dir() {
            let reach = reach & ((mode & 0o011) << 2);
            for entry in fs::read_dir(&full)?.take(budget.entries + 1) {
                children.push((path.join(entry?.file_name()), reach));
            }
        } else if about.is_symlink() {
            hits.extend(scanner.scan_bytes(fs::read_link(&full)?.as_os_str().as_encoded_bytes()));
            if let Ok(end) = full.canonicalize() {
                let end = end.strip_prefix(root).unwrap_or(&end);
                self.links.push((path.to_owned(), end.to_owned()));
            }
        } else if about.is_file() && about.len() > 0 {
            let limit = budget.file_bytes.min(budget.total_bytes);
            let inside = contents::scan(scanner, || WithoutHoles::open(&full), limit)?;
            excerpt = inside.excerpt;
            hits.extend(inside.hits);
            self.logs.extend(is_log(path).then(|| path.to_owned()));
            budget.total_bytes -= inside.bytes_read;
            if inside.is_cut {
                self.unscanned.push(format!(
                    "{}: only {limit} of its {} bytes were read",
                    path.display(),
                    about.len()
                ));
            }
        }
        if !hits.is_empty() || (about.is_file() && about.len() > 0 && wanted(path)) {
            self.files.push(FoundFile {
                path: path.to_owned(),
                mode,
                readable: mode & reach != 0,
                hits,
                excerpt,
            });
        }
        Ok(children)
    }
}

fn is_log(path: &Path) -> bool {
    let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
    let is_text = |end: &_| {
        ["txt", "jsonl", "out", "err"]
            .iter()
            .any(|text| end == *text)
    };
    let is_in_folder_of_logs = folder.to_string_lossy().contains("logs") || folder == "log";
    (path.extension()).is_some_and(|end| end == "log" || (is_in_folder_of_logs && is_text(end)))
}

impl Sandbox {
    /// The size of one of its files, and the end of it.
    pub fn read_tail(
        &self,
        path: &Path,
        scanner: &Scanner,
        bytes: u64,
    ) -> io::Result<(u64, Redacted)> {
        let file = files::open_to_read(&self.root().join(path))?;
        Ok((file.metadata()?.len(), scanner.read_tail(&file, bytes)?))
    }
}
