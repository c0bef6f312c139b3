//! `scenario verify` and `scenario schema`: help with the files that users write.

use std::path::{Path, PathBuf};

use authstage_scenarios::model::{Loaded, ScenarioFile};
use authstage_scenarios::text::{FileError, Source};
use clap::{Args, ValueEnum};

use super::failure::{Outcome, USAGE, complain, warn};
use super::{print, print_json};
use authstage_engine::profile::Profile;

#[derive(Debug, Args)]
pub struct Verify {
    /// Scenario, profile or baseline files
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Schema {
    #[arg(value_enum)]
    of: FileKind,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum FileKind {
    Scenario,
    Profile,
}

impl Verify {
    pub fn execute(self) -> Outcome {
        let mut code = 0;
        for file in &self.files {
            match verify(file) {
                Ok(what) => print(&format!("ok  {}: {what}\n", file.display()))?,
                Err(error) => {
                    complain(error);
                    code = USAGE;
                }
            }
        }
        Ok(code)
    }
}

impl Schema {
    pub fn execute(self) -> Outcome {
        let schema = match self.of {
            FileKind::Scenario => schemars::schema_for!(ScenarioFile),
            FileKind::Profile => schemars::schema_for!(Profile),
        };
        print_json(schema.as_value())?;
        Ok(0)
    }
}

/// Says what the file is.
fn verify(file: &Path) -> Result<String, FileError> {
    let source = Source::read(file)?;
    let keys: toml::Table = source.parse()?;
    // A baseline whose last entry was removed keeps only its comments.
    if keys.contains_key("known") || (keys.is_empty() && source.text.contains('#')) {
        let entries = super::baseline::parse(&source)?.known.len();
        return Ok(format!("a baseline (known failures: {entries})"));
    }
    if ["commands", "credentials", "name"]
        .iter()
        .any(|key| keys.contains_key(*key))
        && !keys.contains_key("step")
    {
        let verbs: Vec<String> = Profile::parse(&source)?
            .commands
            .keys()
            .map(ToString::to_string)
            .collect();
        return Ok(format!("a profile with {}", verbs.join(", ")));
    }
    let loaded = Loaded::parse("", source)?;
    loaded.warnings().into_iter().for_each(warn);
    let scenario = loaded.scenario;
    Ok(format!(
        "a scenario (steps: {}, faults: {}, rules: {})",
        scenario.steps.len(),
        scenario.all_faults().count(),
        scenario.named_rules().len()
    ))
}
