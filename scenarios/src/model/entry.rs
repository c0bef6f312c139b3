//! A scenario that is known by name.

use std::path::{Path, PathBuf};

use super::loaded::Loaded;
use crate::text::{FileError, Source};

/// The suite whose scenarios go by their bare names.
pub(crate) const ACCEPTANCE: &str = "acceptance";

/// A scenario that is known by name. It is parsed only when it is wanted.
#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    /// The folders that it lies in, outermost first.
    pub suites: Vec<String>,
    pub(crate) origin: Origin,
}

#[derive(Debug, Clone)]
pub(crate) enum Origin {
    BuiltIn(&'static include_dir::File<'static>),
    File(PathBuf),
}

impl Entry {
    pub(crate) fn at(relative: &Path, origin: Origin) -> Self {
        let parts = relative.with_extension("");
        let mut suites: Vec<String> = parts
            .iter()
            .map(|part| part.to_string_lossy().into_owned())
            .collect();
        let path = suites.join("/");
        let stem = suites.pop().unwrap_or_default();
        let name = if suites.first().is_some_and(|suite| suite == ACCEPTANCE) {
            stem
        } else {
            path
        };
        Self {
            name,
            suites,
            origin,
        }
    }

    pub fn load(&self) -> Result<Loaded, FileError> {
        Ok(Loaded {
            suites: self.suites.clone(),
            path: self.path(),
            ..Loaded::parse(&self.name, self.source()?)?
        })
    }

    fn source(&self) -> Result<Source, FileError> {
        match &self.origin {
            Origin::BuiltIn(file) => Ok(Source::new(
                format!("scenarios/catalogue/{}", file.path().display()),
                String::from_utf8_lossy(file.contents()),
            )),
            Origin::File(path) => Source::read(path),
        }
    }

    fn path(&self) -> Option<PathBuf> {
        match &self.origin {
            Origin::BuiltIn(_) => None,
            Origin::File(path) => Some(path.clone()),
        }
    }

    pub(crate) fn is_users(&self) -> bool {
        matches!(self.origin, Origin::File(_))
    }
}
