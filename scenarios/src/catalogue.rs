//! The built-in scenarios and the user's own, and how selectors choose among them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, DirEntry, include_dir};

use crate::Scenario;
use crate::text::{FileError, Source, did_you_mean};
use crate::validate::validate;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/catalogue");

const ACCEPTANCE: &str = "acceptance";

/// The built-in suites, in the order that they run.
const SUITES: [&str; 14] = [
    ACCEPTANCE,
    "extension",
    "consent",
    "refresh",
    "retry",
    "leaks",
    "storage",
    "discovery",
    "registration",
    "scopes",
    "grants",
    "transport",
    "hostile",
    "providers",
];

/// A scenario that is known by name. It is parsed only when it is wanted.
#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    /// The folders that it lies in, outermost first.
    pub suites: Vec<String>,
    origin: Origin,
}

#[derive(Debug, Clone)]
enum Origin {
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
    fn at(relative: &Path, origin: Origin) -> Self {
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

    fn is_users(&self) -> bool {
        matches!(self.origin, Origin::File(_))
    }
}

/// What some selectors chose. A broken file does not keep the others from running.
#[derive(Debug, Default)]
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

    /// Adds the `.toml` files below a folder. One with the name of a built-in replaces it, and a
    /// file or folder whose name starts with `_` or `.` is ignored.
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
            if !is_toml(&path) || path.is_dir() || is_default_profile(&path) {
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

    /// Chooses by name, suite, glob, file or `all`. No selector means the acceptance suite and the
    /// user's own scenarios. A broken file of the user's is reported whether or not it is chosen.
    pub fn select(&self, selectors: &[String]) -> Result<Selection, SelectError> {
        let by_default = |entry: &Entry| {
            selectors.is_empty()
                && (entry.is_users() || entry.suites.iter().any(|suite| suite == ACCEPTANCE))
        };
        let mut chosen: Vec<bool> = self.entries.iter().map(by_default).collect();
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
            .entries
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
        (0..self.entries.len())
            .filter(|index| matches(&self.entries[*index]))
            .collect()
    }

    fn unknown(&self, selector: &str) -> SelectError {
        let names = self
            .entries
            .iter()
            .flat_map(|entry| entry.suites.iter().chain([&entry.name]));
        let hint = if Path::new(selector).is_dir() {
            "give a folder with `--scenarios`".into()
        } else if let Err(error) = globset::Glob::new(selector) {
            error.kind().to_string()
        } else {
            did_you_mean(selector, names.map(String::as_str))
                .unwrap_or_else(|| "`scenario list` shows them all".into())
        };
        SelectError {
            selector: selector.to_owned(),
            hint,
        }
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// A project may keep its scenarios beside its profile.
fn is_default_profile(path: &Path) -> bool {
    path.ends_with("scenario.toml")
        && Source::read(path).is_ok_and(|source| source.text.contains("[commands"))
}
