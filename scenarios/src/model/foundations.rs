//! Looks up the scenarios that another `builds_on`.

use std::collections::HashMap;
use std::sync::Arc;

use super::catalogue::Catalogue;
use super::entry::Entry;
use super::loaded::Loaded;
use crate::text::FileError;

pub(super) struct Foundations<'a> {
    catalogue: &'a Catalogue,
    /// The scenarios of the files that were named by their paths.
    in_files: &'a [Entry],
    loaded: HashMap<String, Arc<Loaded>>,
}

impl<'a> Foundations<'a> {
    pub fn among(catalogue: &'a Catalogue, in_files: &'a [Entry]) -> Self {
        Self {
            catalogue,
            in_files,
            loaded: HashMap::new(),
        }
    }

    pub fn add_to(&mut self, mut loaded: Loaded) -> Result<Loaded, FileError> {
        for (index, name) in loaded.scenario.builds_on.iter().enumerate() {
            let refuse =
                |problem| (loaded.source).error(&format!("builds_on.{index}"), problem, None);
            let beside =
                (loaded.name.rsplit_once('/')).map(|(folder, _)| format!("{folder}/{name}"));
            let entry = beside.iter().chain([name]).find_map(|name| self.find(name));
            let entry = entry.ok_or_else(|| refuse("no scenario has this name"))?;
            if entry.name == loaded.name {
                return Err(refuse("a scenario cannot build on itself"));
            }
            if !self.loaded.contains_key(&entry.name) {
                self.loaded.insert(entry.name.clone(), entry.load()?.into());
            }
            let foundation = &self.loaded[&entry.name];
            // One level keeps a scenario from waiting for itself.
            if !foundation.scenario.builds_on.is_empty() {
                return Err(refuse(
                    "that scenario has a `builds_on` of its own; name those instead",
                ));
            }
            loaded.foundations.push(foundation.clone());
        }
        Ok(loaded)
    }

    fn find(&self, name: &str) -> Option<&'a Entry> {
        let in_files = self.in_files.iter().find(|entry| entry.name == name);
        in_files.or_else(|| self.catalogue.get(name))
    }
}
