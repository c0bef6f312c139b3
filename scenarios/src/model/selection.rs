//! How selectors choose among the scenarios.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::catalogue::Catalogue;
use super::entry::{ACCEPTANCE, Entry};
use super::file_kind::is_toml;
use super::foundations::Foundations;
use super::loaded::Loaded;
use crate::text::{FileError, did_you_mean};

/// The suite for pull requests, which is drawn from the others. Every scenario of the user's is in it.
const CORE: &str = "core";
const ALL: &str = "all";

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
        let entries = self.entries_for(selectors);
        let by_default = |entry: &&Entry| {
            selectors.is_empty()
                && (entry.is_users() || entry.suites.iter().any(|suite| suite == ACCEPTANCE))
        };
        let mut chosen: Vec<bool> = entries.iter().map(by_default).collect();
        let mut files = Vec::new();
        for selector in selectors {
            let matches = matching(&entries, selector);
            if matches.is_empty() && !is_toml(Path::new(selector)) && !Path::new(selector).is_file()
            {
                return Err(self.unknown(selector));
            }
            if matches.is_empty() && !files.contains(selector) {
                files.push(selector.clone());
            }
            matches.into_iter().for_each(|index| chosen[index] = true);
        }
        let in_files = Vec::from_iter(files.iter().flat_map(|file| Entry::all_in(Path::new(file))));
        let known = entries.into_iter().zip(chosen);
        let known = known.filter(|(entry, chosen)| *chosen || entry.is_users());
        let (mut selection, mut names) = (Selection::default(), HashSet::new());
        let mut foundations = Foundations::among(self, &in_files);
        for (entry, chosen) in known.chain(in_files.iter().map(|entry| (entry, true))) {
            match entry.load().and_then(|loaded| foundations.add_to(loaded)) {
                Ok(mut loaded) if chosen => {
                    // Results and baselines go by name, so a file whose stem is taken goes by its path.
                    if !names.insert(loaded.name.clone()) {
                        loaded.name = entry.long_name();
                    }
                    selection.scenarios.push(Arc::new(loaded));
                }
                Ok(_) => {}
                // A mistake in what cases have in common is the same for each.
                Err(error) if selection.broken.last() == Some(&error) => {}
                Err(error) => selection.broken.push(error),
            }
        }
        Ok(selection)
    }

    /// The entries that the selectors could choose. Leaving other suites unread keeps a short run quick.
    fn entries_for(&self, selectors: &[String]) -> Vec<&Entry> {
        let may_reach = |selector: &String, suite: &str| {
            let start = selector.split('/').next().unwrap_or_default();
            start == suite || is_glob(start) || [ALL, CORE].contains(&start)
        };
        self.entries_in(|suite| {
            suite == ACCEPTANCE || selectors.iter().any(|it| may_reach(it, suite))
        })
    }

    fn unknown(&self, selector: &str) -> SelectError {
        let entries = self.entries();
        let names = entries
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

/// The positions of the entries that a selector chooses.
fn matching(entries: &[&Entry], selector: &str) -> Vec<usize> {
    let glob = is_glob(selector).then(|| globset::Glob::new(selector).ok());
    let glob = glob.flatten().map(|glob| glob.compile_matcher());
    let suite = selector.trim_end_matches('/');
    let positions = |is_wanted: &dyn Fn(&Entry) -> bool| {
        Vec::from_iter((0..entries.len()).filter(|index| is_wanted(entries[*index])))
    };
    let found = positions(&|entry| {
        selector == ALL
            || entry.name == selector
            || entry.suites.iter().any(|own| own == suite)
            || glob.as_ref().is_some_and(|glob| glob.is_match(&entry.name))
    });
    // A user's own scenario or suite of that name comes first.
    if found.is_empty() && selector == CORE {
        return positions(&|entry| entry.is_users() || super::core::has(&entry.name));
    }
    found
}

fn is_glob(selector: &str) -> bool {
    selector.contains(['*', '?', '[', '{'])
}
