//! How selectors choose among the scenarios.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::catalogue::{Catalogue, is_toml};
use super::entry::{ACCEPTANCE, Entry};
use super::loaded::Loaded;
use crate::text::{FileError, did_you_mean};

/// The suite for pull requests, which is drawn from the others.
const CORE: &str = "core";

impl Loaded {
    /// Whether it is one of the eight built-in acceptance scenarios.
    pub fn is_acceptance(&self) -> bool {
        self.path.is_none() && self.suites.iter().any(|suite| suite == ACCEPTANCE)
    }
}

/// What some selectors chose. A broken file does not keep the others from running.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    pub scenarios: Vec<Arc<Loaded>>,
    pub broken: Vec<FileError>,
}

#[derive(Debug, thiserror::Error)]
#[error("no scenario, suite or file matches `{}`; {hint}", selector.escape_debug())]
pub struct SelectError {
    selector: String,
    hint: String,
}

impl Catalogue {
    /// Chooses by name, suite, glob, file, `core` or `all`. No selector means the acceptance suite and
    /// the user's own scenarios. A broken file of the user's is reported whether or not it is chosen.
    pub fn select(&self, selectors: &[String]) -> Result<Selection, SelectError> {
        let by_default = |entry: &Entry| {
            selectors.is_empty()
                && (entry.is_users() || entry.suites.iter().any(|suite| suite == ACCEPTANCE))
        };
        let mut chosen: Vec<bool> = self.entries().iter().map(by_default).collect();
        let mut files = Vec::new();
        for selector in selectors {
            let matches = self.matching(selector);
            if matches.is_empty() && !is_toml(Path::new(selector)) && !Path::new(selector).is_file()
            {
                return Err(self.unknown(selector));
            }
            if matches.is_empty() && !files.contains(selector) {
                files.push(selector.clone());
            }
            matches.into_iter().for_each(|index| chosen[index] = true);
        }
        let known = self
            .entries()
            .iter()
            .zip(chosen)
            .filter(|(entry, chosen)| *chosen || entry.is_users());
        let loaded = known.map(|(entry, chosen)| (entry.load(), chosen));
        let (mut selection, mut names) = (Selection::default(), HashSet::new());
        for (result, chosen) in loaded.chain(
            files
                .iter()
                .map(|file| (Loaded::read(Path::new(file)), true)),
        ) {
            match result {
                Ok(mut loaded) if chosen => {
                    // Results and baselines go by name, so a file whose stem is taken goes by its path.
                    if !names.insert(loaded.name.clone()) {
                        loaded.name = loaded.source.name.clone();
                    }
                    selection.scenarios.push(Arc::new(loaded));
                }
                Ok(_) => {}
                Err(error) => selection.broken.push(error),
            }
        }
        Ok(selection)
    }

    fn matching(&self, selector: &str) -> Vec<usize> {
        let is_glob = selector.contains(['*', '?', '[', '{']);
        let glob = is_glob
            .then(|| globset::Glob::new(selector).ok())
            .flatten()
            .map(|glob| glob.compile_matcher());
        let suite = selector.trim_end_matches('/');
        let matches = |entry: &Entry| {
            selector == "all"
                || entry.name == selector
                || entry.suites.iter().any(|own| own == suite)
                || glob.as_ref().is_some_and(|glob| glob.is_match(&entry.name))
        };
        let found = self.positions(matches);
        // A user's own scenario or suite of that name comes first.
        if found.is_empty() && selector == CORE {
            return self.positions(|entry| super::core::has(&entry.name));
        }
        found
    }

    fn positions(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<usize> {
        (0..self.entries().len())
            .filter(|index| is_wanted(&self.entries()[*index]))
            .collect()
    }

    fn unknown(&self, selector: &str) -> SelectError {
        let names = self
            .entries()
            .iter()
            .flat_map(|entry| entry.suites.iter().chain([&entry.name]));
        let hint = if Path::new(selector).is_dir() {
            "give a folder with `--scenarios`".into()
        } else if let Err(error) = globset::Glob::new(selector) {
            error.kind().to_string()
        } else {
            did_you_mean(selector, names.map(String::as_str).chain([CORE]))
                .unwrap_or_else(|| "`scenario list` shows them all".into())
        };
        SelectError {
            selector: selector.to_owned(),
            hint,
        }
    }
}
