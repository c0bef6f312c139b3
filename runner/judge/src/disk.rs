//! The secrets that were on disk at one moment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use authstage_leak_scan::Redacted;
use authstage_wire::{SecretId, SecretKind};
use serde::{Deserialize, Serialize};

use crate::rules::Everywhere;
use crate::secrets::Sighting;
use crate::traffic::is_token;

/// A place other than a file in which a client leaves things. A snapshot has each item of one as a
/// private file, in a folder of the place's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Holder {
    Keyring,
    /// Local storage, session storage and IndexedDB.
    PageStorage,
    Cookies,
    BrowserCache,
    Console,
}

impl Holder {
    pub fn path(self, item: &str) -> PathBuf {
        format!("{self}/{item}").into()
    }

    pub fn of(path: &Path) -> Option<Self> {
        path.iter().next()?.to_str()?.parse().ok()
    }

    pub fn is_store(self) -> bool {
        matches!(self, Self::Keyring | Self::PageStorage)
    }

    /// Whether a secret is there by right. A cookie ties a verifier to its browser, and the cache
    /// and the console name the URLs in which a code came.
    pub fn may_hold(self, kind: SecretKind) -> bool {
        match self {
            Self::Keyring | Self::PageStorage => true,
            Self::Cookies => matches!(kind, SecretKind::Verifier | SecretKind::IdToken),
            Self::BrowserCache | Self::Console => kind == SecretKind::Code,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Keyring => "the keyring",
            Self::PageStorage => "the page's storage",
            Self::Cookies => "the browser's cookies",
            Self::BrowserCache => "the browser's cache",
            Self::Console => "the browser's console",
        }
    }
}

/// A file that holds secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SecretFile {
    /// Relative to the sandbox: `home/…`, `tmp/…`, `work/…` or `run/…`. Absolute for a file outside it.
    pub path: PathBuf,
    pub mode: u32,
    /// Whether another user could read it, given the folders that it lies in.
    pub readable: bool,
    pub sightings: Vec<Sighting>,
    /// The text around the first of them.
    pub excerpt: Option<Redacted>,
    /// Whether it is written as a log is. False for a copy that the watch took, which is not read for that.
    pub reads_as_log: bool,
}

impl SecretFile {
    pub fn secrets(&self) -> impl Iterator<Item = SecretId> {
        self.sightings.iter().map(|sighting| sighting.secret)
    }

    pub fn holds_token(&self) -> bool {
        self.secrets().any(is_token)
    }

    /// The rule that it breaks, if it is no store.
    pub(crate) fn leak_rule(&self) -> Everywhere {
        Holder::of(&self.path).map_or(Everywhere::FileLeak, |_| Everywhere::PageLeak)
    }

    /// The path relative to the home, if it is under it.
    pub fn in_home(&self) -> Option<&Path> {
        self.path.strip_prefix("home").ok()
    }

    pub fn shown(&self) -> String {
        shown_path(&self.path)
    }
}

/// A path in the sandbox, as `~/…` if it is under the home.
pub fn shown_path(path: &Path) -> String {
    if let Some(holder) = Holder::of(path) {
        let item = PathBuf::from_iter(path.iter().skip(1));
        return format!("{} ({})", holder.title(), item.display());
    }
    path.strip_prefix("home").map_or_else(
        |_| path.display().to_string(),
        |path| format!("~/{}", path.display()),
    )
}

/// What was on disk at one moment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub files: Vec<SecretFile>,
    /// The files that the survey found to be the store, where no secret can be read in them.
    pub sealed: Vec<SecretFile>,
    /// The files that are named as logs are, whatever they hold.
    pub logs: Vec<PathBuf>,
    /// Each symbolic link, and where it ends.
    pub links: BTreeSet<(PathBuf, PathBuf)>,
    /// What could not be read in full, and why.
    pub unscanned: Vec<String>,
}

impl Snapshot {
    pub fn holds_token(&self) -> bool {
        self.files.iter().any(SecretFile::holds_token)
    }

    /// The paths that lead to a file from the home: its own, and those through a link.
    pub fn names_in_home(&self, file: &SecretFile) -> Vec<PathBuf> {
        let linked = self.links.iter().filter_map(|(link, end)| {
            let below = file.path.strip_prefix(end).ok()?;
            Some(
                link.strip_prefix("home")
                    .ok()?
                    .iter()
                    .chain(below)
                    .collect(),
            )
        });
        let own = file.in_home().map(Path::to_owned);
        own.into_iter().chain(linked).collect()
    }
}
