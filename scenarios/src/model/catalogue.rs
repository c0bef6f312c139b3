//! The built-in scenarios and the user's own.

use std::collections::HashMap;
use std::path::Path;

use include_dir::{Dir, DirEntry, include_dir};

use super::entry::{ACCEPTANCE, Entry, Origin};
use super::file_kind::FileKind;
use crate::text::{FileError, Source};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/catalogue");

/// The built-in suites, in the order that they run.
const SUITES: [&str; 17] = [
    ACCEPTANCE,
    "extension",
    "consent",
    "refresh",
    "retry",
    "leaks",
    "storage",
    "servers",
    "users",
    "discovery",
    "registration",
    "scopes",
    "grants",
    "transport",
    "network",
    "hostile",
    "providers",
];

/// Every scenario that can be named.
#[derive(Debug, Clone)]
pub struct Catalogue {
    entries: Vec<Entry>,
}

impl Catalogue {
    pub fn built_in() -> Self {
        let mut entries = Vec::new();
        let mut pending = BUILT_IN.entries().iter().collect::<Vec<_>>();
        while let Some(next) = pending.pop() {
            match next {
                DirEntry::Dir(dir) => pending.extend(dir.entries()),
                DirEntry::File(file) => entries.push(Entry::at(file.path(), Origin::BuiltIn(file))),
            }
        }
        let rank = |entry: &Entry| {
            SUITES
                .iter()
                .position(|suite| entry.suites.first().is_some_and(|first| first == suite))
        };
        entries.sort_by_cached_key(|entry| (rank(entry), entry.name.clone()));
        Self { entries }
    }

    /// Adds the `.toml` files below a folder. One with the name of a built-in replaces it.
    /// Profiles and baselines are ignored, and so is a file or folder whose name starts with `_` or `.`.
    pub fn add_folder(&mut self, folder: &Path) -> Result<(), FileError> {
        let name = folder.display().to_string();
        if !folder.is_dir() {
            return Err(FileError::whole(
                &name,
                "there is no such folder of scenarios",
            ));
        }
        let is_wanted = |found: &walkdir::DirEntry| {
            found.depth() == 0 || !found.file_name().to_string_lossy().starts_with(['_', '.'])
        };
        let names = self.entries.iter().map(|entry| entry.name.clone());
        let mut replaceable: HashMap<_, _> = names.zip(0..).collect();
        for found in walkdir::WalkDir::new(folder)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted)
        {
            let path = found
                .map_err(|error| FileError::whole(&name, error))?
                .into_path();
            if !is_toml(&path) || path.is_dir() || is_other_kind(&path) {
                continue;
            }
            let entry = Entry::at(
                path.strip_prefix(folder).unwrap_or(&path),
                Origin::File(path.clone()),
            );
            // Two files of one folder can get one name, and neither replaces the other.
            match replaceable.remove(&entry.name) {
                Some(position) => self.entries[position].origin = entry.origin,
                None => self.entries.push(entry),
            }
        }
        Ok(())
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}

pub(crate) fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// A project may keep its scenarios beside its profiles and baselines. A file of no valid kind is
/// taken for a scenario, so that its mistake is reported.
fn is_other_kind(path: &Path) -> bool {
    let kind = Source::read(path).and_then(|source| FileKind::of(&source));
    matches!(kind, Ok(Some(FileKind::Profile | FileKind::Baseline)))
}
