//! A scenario that is known by name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::cases::CaseFile;
use super::loaded::Loaded;
use crate::text::{FileError, Source};

/// The suite whose scenarios go by their bare names.
pub(crate) const ACCEPTANCE: &str = "acceptance";

/// A scenario that is known by name. It is checked only when it is wanted.
#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    /// The folders that it lies in, outermost first.
    pub suites: Vec<String>,
    /// The user's file, if it is not a built-in.
    pub(super) path: Option<PathBuf>,
    origin: Origin,
}

#[derive(Debug, Clone)]
enum Origin {
    Whole(Arc<Source>),
    Case(Arc<CaseFile>, usize),
    /// Made from a table of the protocol.
    Generated(Maker),
    Unreadable(FileError),
}

/// Makes the text of a generated scenario.
#[derive(Clone)]
pub(super) struct Maker(pub Arc<dyn Fn() -> Result<String, String> + Send + Sync>);

impl std::fmt::Debug for Maker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Maker")
    }
}

impl Entry {
    /// The scenarios of a file that is in no catalogue. One with no cases is named after the file.
    pub fn all_in(path: &Path) -> Vec<Self> {
        let name = Path::new(path.file_name().unwrap_or_default());
        Self::of_user(name, path, Source::read(path))
    }

    /// The scenarios of a user's file, which lies at `relative` in its folder.
    pub(super) fn of_user(
        relative: &Path,
        path: &Path,
        source: Result<Source, FileError>,
    ) -> Vec<Self> {
        let mut entries = Self::of_file(relative, source);
        (entries.iter_mut()).for_each(|entry| entry.path = Some(path.to_owned()));
        entries
    }

    pub(super) fn of_file(relative: &Path, source: Result<Source, FileError>) -> Vec<Self> {
        let parts = relative.with_extension("");
        let mut suites = Vec::from_iter(parts.iter().map(|it| it.to_string_lossy().into_owned()));
        let stem = suites.pop().unwrap_or_default();
        // Most files have no cases, and a run that does not select them need not parse them.
        let parsed = source.and_then(|source| match source.text.contains("case") {
            true => Ok((CaseFile::parse(&source)?, source)),
            false => Ok((None, source)),
        });
        let origin = match parsed {
            Ok((Some(file), _)) => {
                let file = Arc::new(file);
                let of_case =
                    |(index, name)| Self::new(&suites, name, Origin::Case(file.clone(), index));
                return file.names().enumerate().map(of_case).collect();
            }
            Ok((None, source)) => Origin::Whole(source.into()),
            Err(error) => Origin::Unreadable(error),
        };
        vec![Self::new(&suites, &stem, origin)]
    }

    pub(super) fn generated(suite: &str, name: &str, maker: Maker) -> Self {
        Self::new(&[suite.to_owned()], name, Origin::Generated(maker))
    }

    fn new(suites: &[String], stem: &str, origin: Origin) -> Self {
        let name = match suites.first() {
            Some(suite) if suite != ACCEPTANCE => format!("{}/{stem}", suites.join("/")),
            Some(_) | None => stem.to_owned(),
        };
        Self {
            name,
            suites: suites.to_vec(),
            path: None,
            origin,
        }
    }

    pub fn load(&self) -> Result<Loaded, FileError> {
        Ok(Loaded {
            suites: self.suites.clone(),
            path: self.path.clone(),
            ..Loaded::parse(&self.name, self.source()?)?
        })
    }

    fn source(&self) -> Result<Source, FileError> {
        match &self.origin {
            Origin::Whole(source) => Ok(Source::clone(source)),
            Origin::Case(file, index) => file.source_of(*index),
            Origin::Generated(maker) => {
                let name = format!("{} (generated)", self.name);
                let text = maker.0().map_err(|why| FileError::whole(&name, why))?;
                Ok(Source::new(name, text))
            }
            Origin::Unreadable(error) => Err(error.clone()),
        }
    }

    /// A name with the file's path in it, for a scenario whose own is taken.
    pub(super) fn long_name(&self) -> String {
        match (&self.path, &self.origin) {
            (Some(path), Origin::Case(..)) => format!("{}: {}", path.display(), self.name),
            (Some(path), _) => path.display().to_string(),
            (None, _) => self.name.clone(),
        }
    }

    pub(crate) fn is_users(&self) -> bool {
        self.path.is_some()
    }
}
