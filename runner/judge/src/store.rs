//! Tells the credential store from other files.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::disk::{Holder, SecretFile, Snapshot};
use crate::traffic::is_token;

/// What a file that holds a secret is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The store, as the profile says, or a private temporary file beside it.
    Store,
    /// Taken for the store, because the profile does not say where that is.
    AssumedStore,
    Other,
}

/// What a profile says about where secrets may rest.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "StoreSettings", into = "StoreSettings")]
pub struct Store {
    settings: StoreSettings,
    globs: Option<GlobSet>,
    /// The folder that each glob names before its first wildcard.
    folders: Vec<PathBuf>,
}

/// What a [`Store`] is made from, and what a record keeps of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct StoreSettings {
    /// The profile's globs.
    credentials: Option<Vec<String>>,
    /// The profile's own files, relative to the home.
    profile_files: Vec<PathBuf>,
    learned: LearnedStore,
}

/// What a client was seen to read its login back from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LearnedStore {
    /// As [`generalised`] gives them.
    pub files: Vec<PathBuf>,
    /// No token can be read in them.
    pub is_sealed: bool,
}

/// A hash or a port in a store's name.
static PER_SERVER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9a-f]{8,}|[0-9]{4,}").expect("the pattern is a constant"));

/// A path with `*` for what differs from one stage to the next.
pub fn generalised(path: &Path) -> PathBuf {
    PER_SERVER
        .replace_all(&path.to_string_lossy(), "*")
        .into_owned()
        .into()
}

impl From<Store> for StoreSettings {
    fn from(store: Store) -> Self {
        store.settings
    }
}

impl TryFrom<StoreSettings> for Store {
    type Error = globset::Error;

    fn try_from(settings: StoreSettings) -> Result<Self, Self::Error> {
        let patterns = settings.credentials.iter().flatten();
        let patterns: Vec<String> = patterns
            .map(|glob| glob.trim_start_matches("./").into())
            .collect();
        let mut globs = GlobSetBuilder::new();
        for pattern in &patterns {
            // A folder's name stands for everything in it.
            for glob in [
                pattern.clone(),
                format!("{}/**", pattern.trim_end_matches('/')),
            ] {
                globs.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
            }
        }
        let folder_of = |pattern: &String| {
            Some(PathBuf::from(
                pattern
                    .split(['*', '?', '[', '{'])
                    .next()?
                    .rsplit_once('/')
                    .map_or("", |(folder, _)| folder),
            ))
        };
        let is_declared = settings.credentials.is_some();
        Ok(Self {
            globs: is_declared.then(|| globs.build()).transpose()?,
            folders: patterns.iter().filter_map(folder_of).collect(),
            settings,
        })
    }
}

impl Store {
    /// `credentials` are the profile's globs, and `profile_files` the files that it writes or names.
    pub fn new(
        credentials: Option<Vec<String>>,
        profile_files: Vec<PathBuf>,
    ) -> Result<Self, globset::Error> {
        Self::try_from(StoreSettings {
            credentials,
            profile_files,
            learned: LearnedStore::default(),
        })
    }

    #[must_use]
    pub fn having_learned(mut self, learned: LearnedStore) -> Self {
        self.settings.learned = learned;
        self
    }

    fn is_learned(&self, path: &Path) -> bool {
        !self.settings.learned.files.is_empty()
            && self.settings.learned.files.contains(&generalised(path))
    }

    pub fn is_sealed(&self, path: &Path) -> bool {
        self.settings.learned.is_sealed && self.is_learned(path)
    }

    /// With no `credentials`, what the client did with a file says most, and then what the file holds.
    fn is_no_store(&self, file: &SecretFile, disk: &Snapshot) -> bool {
        if self.is_learned(&file.path) {
            return false;
        }
        let own = generalised(&file.path);
        // The home and TMPDIR themselves are everybody's.
        let folder = own
            .parent()
            .filter(|it| it.is_relative() && it.components().count() > 1);
        let is_beside = folder.is_some()
            && self
                .settings
                .learned
                .files
                .iter()
                .any(|it| it.parent() == folder);
        let has_store_elsewhere = !is_beside
            && (self.settings.learned.is_sealed
                || disk.files.iter().any(|it| self.is_learned(&it.path)));
        self.is_profile_file(file)
            || is_log(file, disk)
            || (has_store_elsewhere && file.holds_token())
    }

    pub fn is_profile_file(&self, file: &SecretFile) -> bool {
        (file.in_home())
            .is_some_and(|path| self.settings.profile_files.iter().any(|own| own == path))
    }

    pub fn role(&self, file: &SecretFile, disk: &Snapshot) -> Role {
        match Holder::of(&file.path) {
            Some(holder) if holder.is_store() => return Role::Store,
            Some(_) => return Role::Other,
            None => {}
        }
        let Some(globs) = &self.globs else {
            return if self.is_no_store(file, disk) {
                Role::Other
            } else {
                Role::AssumedStore
            };
        };
        let is_declared = |it| {
            disk.names_in_home(it)
                .iter()
                .any(|name| globs.is_match(name))
        };
        let is_beside_store = || {
            let mut stores = disk.files.iter().filter(|it| is_declared(it));
            let is_in_folder =
                |name: &PathBuf| self.folders.iter().any(|it| Some(&**it) == name.parent());
            stores.any(|it| it.path.parent() == file.path.parent())
                || disk.names_in_home(file).iter().any(is_in_folder)
        };
        if is_declared(file) || (!file.readable && is_temporary(&file.path) && is_beside_store()) {
            Role::Store
        } else {
            Role::Other
        }
    }
}

fn words(path: &Path) -> Vec<String> {
    path.to_string_lossy()
        .to_lowercase()
        .split(|c: char| !c.is_alphabetic())
        .map(str::to_owned)
        .collect()
}

/// The folder that a file lies in says nothing: `~/.config/trace` may be a product's own.
fn is_log(file: &SecretFile, disk: &Snapshot) -> bool {
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let has_log_extension = name.split('.').skip(1).any(|part| part == "log");
    // The watch's copy of a file goes by what that file held at a look at the disk.
    let mut versions = disk.files.iter().filter(|other| other.path == file.path);
    // A dump may be written just as a store is. Its name decides only which of two is the copy.
    let is_original = |other: &SecretFile| {
        let is_shared = |held| is_token(held) && file.secrets().any(|own| own == held);
        other.in_home().is_some()
            && !(other.reads_as_log || is_named_like_log(&other.path) || is_temporary(&other.path))
            && other.secrets().any(is_shared)
    };
    has_log_extension
        || versions.any(|version| version.reads_as_log)
        || (is_named_like_log(&file.path) && disk.files.iter().any(is_original))
}

fn is_named_like_log(path: &Path) -> bool {
    words(Path::new(path.file_name().unwrap_or_default()))
        .iter()
        .any(|word| ["log", "logs", "debug", "trace", "history"].contains(&word.as_str()))
}

fn is_temporary(path: &Path) -> bool {
    let name = Path::new(path.file_name().unwrap_or_default());
    let is_marker = |word: &String| {
        word.starts_with("tmp")
            || ["temp", "new", "part", "swp", "journal", "wal"].contains(&word.as_str())
    };
    let is_numbered = name.extension().is_some_and(|end| {
        end.len() >= 4 && end.to_string_lossy().chars().all(|c| c.is_ascii_hexdigit())
    });
    !is_named_like_log(name) && (is_numbered || words(name).iter().any(is_marker))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(credentials: Option<&[&str]>, path: &str, readable: bool) -> Role {
        let credentials =
            credentials.map(|globs| globs.iter().map(|glob| glob.to_string()).collect());
        let file = SecretFile {
            path: path.into(),
            mode: 0o600,
            readable,
            sightings: Vec::new(),
            excerpt: None,
            reads_as_log: false,
        };
        Store::new(credentials, vec![".acme/mcp.json".into()])
            .unwrap()
            .role(&file, &Snapshot::default())
    }

    #[test]
    fn a_declared_store_takes_in_only_private_temporary_files_beside_it() {
        let store = Some(&[".acme/tokens.json"][..]);
        assert_eq!(role(store, "home/.acme/tokens.json", false), Role::Store);
        assert_eq!(role(store, "home/.acme/.tmpX8a", false), Role::Store);
        assert_eq!(role(store, "home/.acme/.tmpX8a", true), Role::Other);
        assert_eq!(role(store, "home/.acme/cache.json", false), Role::Other);
        assert_eq!(role(store, "tmp/tokens.tmp", false), Role::Other);
        assert_eq!(
            role(Some(&[".acme"]), "home/.acme/a/b.json", false),
            Role::Store
        );
    }

    #[test]
    fn an_undeclared_store_is_never_a_log_or_a_profile_file() {
        assert_eq!(
            role(None, "home/.acme/login.json", false),
            Role::AssumedStore
        );
        assert_eq!(role(None, "home/.acme/a1_debug.log", false), Role::Other);
        assert_eq!(role(None, "home/.acme/mcp.json", false), Role::Other);
    }
}
