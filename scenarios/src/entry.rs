//! One scenario: known by name, and then loaded.

use std::path::{Path, PathBuf};

use crate::Scenario;
use crate::text::{FileError, Source};
use crate::validate::validate;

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

/// A valid scenario, with the text that it came from.
#[derive(Debug, Clone)]
pub struct Loaded {
    pub name: String,
    pub suites: Vec<String>,
    /// The user's file, if it is not a built-in.
    pub path: Option<PathBuf>,
    pub scenario: Scenario,
    pub source: Source,
}

impl Loaded {
    /// Parses and validates the text of a scenario.
    pub fn parse(name: &str, source: Source) -> Result<Self, FileError> {
        let mut scenario: Scenario = source.parse()?;
        if let Some(name) = &scenario.provider {
            let provider = crate::Provider::named(name);
            provider
                .map_err(|problem| source.error("provider", problem, None))?
                .apply(&mut scenario);
        }
        validate(&scenario, &source)?;
        Ok(Self {
            name: name.to_owned(),
            suites: Vec::new(),
            path: None,
            scenario,
            source,
        })
    }

    /// Reads a file, and names the scenario after it.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Entry {
            name: name.into_owned(),
            suites: Vec::new(),
            origin: Origin::File(path.to_owned()),
        }
        .load()
    }

    /// Wraps a scenario that was made in memory, so that findings can point at its lines.
    pub fn from_scenario(name: &str, scenario: &Scenario) -> Result<Self, FileError> {
        let text = scenario
            .to_toml()
            .map_err(|error| FileError::whole(name, error))?;
        Self::parse(name, Source::new(format!("{name}.toml"), text))
    }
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
        let (source, path) = match &self.origin {
            Origin::BuiltIn(file) => {
                let name = format!("scenarios/catalogue/{}", file.path().display());
                (
                    Source::new(name, String::from_utf8_lossy(file.contents())),
                    None,
                )
            }
            Origin::File(path) => (Source::read(path)?, Some(path.clone())),
        };
        Ok(Loaded {
            suites: self.suites.clone(),
            path,
            ..Loaded::parse(&self.name, source)?
        })
    }

    pub(crate) fn is_users(&self) -> bool {
        matches!(self.origin, Origin::File(_))
    }
}
