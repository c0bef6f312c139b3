//! The built-in scenarios and the user's own.

use std::collections::HashMap;
use std::path::Path;

use super::built_in;
use super::entry::Entry;
use super::file_kind::FileKind;
use super::file_kind::is_toml;
use crate::text::{FileError, Source};

/// Every scenario that can be named.
#[derive(Debug, Clone, Default)]
pub struct Catalogue {
    /// The user's scenarios that have the name of a built-in, and so take its place.
    replacements: HashMap<String, Entry>,
    added: Vec<Entry>,
}

impl Catalogue {
    pub fn built_in() -> Self {
        Self::default()
    }

    /// Adds the `.toml` files below a folder. A scenario with the name of a built-in replaces it.
    /// Profiles, presets and baselines are ignored, and so is a file or folder whose name starts with `_` or `.`.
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
        let names = self.added.iter().map(|entry| entry.name.clone());
        let mut of_earlier_folders: HashMap<_, _> = names.zip(0..).collect();
        let mut replaced_here = HashMap::new();
        for found in walkdir::WalkDir::new(folder)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted)
        {
            let path = found
                .map_err(|error| FileError::whole(&name, error))?
                .into_path();
            if !is_toml(&path) || path.is_dir() {
                continue;
            }
            let source = Source::read(&path);
            if source.as_ref().is_ok_and(is_other_kind) {
                continue;
            }
            for mut entry in
                Entry::of_user(path.strip_prefix(folder).unwrap_or(&path), &path, source)
            {
                // Two files of one folder can get one name, and neither replaces the other.
                let built_in =
                    built_in::get(&entry.name).filter(|it| !replaced_here.contains_key(&it.name));
                if let Some(built_in) = built_in {
                    entry.suites.clone_from(&built_in.suites);
                    replaced_here.insert(entry.name.clone(), entry);
                } else if let Some(position) = of_earlier_folders.remove(&entry.name) {
                    self.added[position] = entry;
                } else {
                    self.added.push(entry);
                }
            }
        }
        self.replacements.extend(replaced_here);
        Ok(())
    }

    /// In the order that they run.
    pub fn entries(&self) -> Vec<&Entry> {
        self.entries_in(|_| true)
    }

    /// The user's own scenarios, and those of the built-in suites that are wanted.
    pub(super) fn entries_in(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<&Entry> {
        let is_replaced_in = |suite: &str| {
            let mut replacements = self.replacements.values();
            replacements.any(|entry| entry.suites.first().is_some_and(|own| own == suite))
        };
        let built_in = built_in::entries(|suite| is_wanted(suite) || is_replaced_in(suite));
        let built_in = built_in.map(|entry| self.replacements.get(&entry.name).unwrap_or(entry));
        built_in.chain(&self.added).collect()
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        (self.replacements.get(name).or_else(|| built_in::get(name)))
            .or_else(|| self.added.iter().find(|entry| entry.name == name))
    }
}

/// A project may keep its scenarios beside its profiles and baselines. A file of no valid kind is
/// taken for a scenario, so that its mistake is reported.
fn is_other_kind(source: &Source) -> bool {
    let kind = FileKind::of(source);
    matches!(
        kind,
        Ok(Some(
            FileKind::Profile | FileKind::Baseline | FileKind::Preset
        ))
    )
}
