//! Tells apart the kinds of TOML file that a project keeps side by side.

use std::path::Path;

use crate::text::{FileError, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Scenario,
    Profile,
    Baseline,
    Preset,
}

/// The top-level keys that only one kind takes. Each file has one of those of its kind.
const REQUIRED_KEYS: [(&str, FileKind); 5] = [
    ("step", FileKind::Scenario),
    ("case", FileKind::Scenario),
    ("commands", FileKind::Profile),
    ("modelled_on", FileKind::Preset),
    ("known", FileKind::Baseline),
];

impl FileKind {
    /// Tells the kind by the top-level keys, however they are written. None if no kind fits.
    pub fn of(source: &Source) -> Result<Option<Self>, FileError> {
        let keys = source.table()?;
        // A baseline whose last entry was removed keeps only its comments.
        if keys.is_empty() && !source.text.trim().is_empty() {
            return Ok(Some(Self::Baseline));
        }
        let found = REQUIRED_KEYS
            .iter()
            .find(|(key, _)| keys.contains_key(*key));
        Ok(found.map(|(_, kind)| *kind))
    }
}

pub(crate) fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}
