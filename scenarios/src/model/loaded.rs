//! From the text of a file to a valid scenario.

use std::path::PathBuf;
use std::sync::Arc;

use super::provider::Provider;
use super::scenario::{Scenario, ScenarioFile};
use super::settings::SettingsTables;
use super::validate::validate;
use crate::text::{FileError, Source};

/// A valid scenario, with the text that it came from.
#[derive(Debug, Clone)]
pub struct Loaded {
    pub name: String,
    pub suites: Vec<String>,
    /// The user's file, if it is not a built-in.
    pub path: Option<PathBuf>,
    pub scenario: Scenario,
    /// The keys of `[as]` and `[mcp]` that the file or its provider sets. They win over any that are
    /// put under the scenario later.
    pub settings: SettingsTables,
    pub source: Source,
    /// The scenarios that it builds on, once a [`Catalogue`](super::Catalogue) has looked them up.
    pub foundations: Vec<Arc<Loaded>>,
}

impl ScenarioFile {
    /// Parses the text of a scenario, puts its provider's preset under it, and validates it.
    pub fn parse(source: &Source) -> Result<Self, FileError> {
        let (file, _) = parse_with_settings(source)?;
        Ok(file)
    }
}

fn parse_with_settings(source: &Source) -> Result<(ScenarioFile, SettingsTables), FileError> {
    let mut file: ScenarioFile = source.parse()?;
    let mut settings: SettingsTables = source.deserialize()?;
    if let Some(name) = &file.provider {
        let at_provider = |problem| source.error("provider", problem, None);
        let provider = Provider::find(name, source.folder()).map_err(at_provider)?;
        settings.fill_from(provider.settings().map_err(at_provider)?);
        file.set_settings(&settings).map_err(at_provider)?;
        provider.add_needs_and_faults(&mut file);
    }
    validate(&file, source)?;
    Ok((file, settings))
}

impl Loaded {
    pub fn parse(name: &str, source: Source) -> Result<Self, FileError> {
        let (file, settings) = parse_with_settings(&source)?;
        let scenario = file.typed().map_err(|(index, bad)| {
            source.error(&format!("step.{index}.{}", bad.key), bad.problem, None)
        })?;
        Ok(Self {
            name: name.to_owned(),
            suites: Vec::new(),
            path: None,
            scenario,
            settings,
            source,
            foundations: Vec::new(),
        })
    }

    /// Loads a scenario that was made in memory, so that findings can point at its lines.
    pub fn generated(name: &str, file: &ScenarioFile) -> Result<Self, FileError> {
        let text = file
            .to_toml()
            .map_err(|error| FileError::whole(name, error))?;
        Self::parse(name, Source::new(format!("{name}.toml"), text))
    }
}
