//! `scenario verify` and `scenario schema`: help with the files that users write.

use std::path::{Path, PathBuf};

use authstage_scenarios::model::{
    Catalogue, Entry, FileKind, Loaded, Provider, ScenarioFile, file_schema,
};
use authstage_scenarios::text::{FileError, Source};
use clap::{Args, ValueEnum};
use schemars::schema_for;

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
    of: SchemaOf,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum SchemaOf {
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
            SchemaOf::Scenario => file_schema(),
            SchemaOf::Profile => schema_for!(Profile),
        };
        print_json(schema.as_value())?;
        Ok(0)
    }
}

/// Says what the file is.
fn verify(file: &Path) -> Result<String, FileError> {
    let source = Source::read(file)?;
    let keys = source.table()?;
    // A file that lacks its kind's required key gets the error of the kind that its other keys fit.
    let is_partial_profile = || {
        let (profile, scenario) = (schema_for!(Profile), schema_for!(ScenarioFile));
        let count_in = |schema: &schemars::Schema| {
            let known = &schema.as_value()["properties"];
            keys.keys().filter(|key| known.get(key).is_some()).count()
        };
        count_in(&profile) > count_in(&scenario)
    };
    if source.text.trim().is_empty() {
        return Err(source.error("", "the file is empty", None));
    }
    match FileKind::of(&source)? {
        Some(FileKind::Baseline) => {
            let baseline = super::baseline::parse(&source)?;
            let unknown = super::baseline::unknown_names(&baseline, &[], &Catalogue::built_in());
            unknown.into_iter().for_each(warn);
            let entries = baseline.known.len();
            Ok(format!("a baseline (known failures: {entries})"))
        }
        Some(FileKind::Preset) => Provider::parse(&source).map(|_| "a provider's preset".into()),
        Some(FileKind::Profile) => verify_profile(&source),
        None if is_partial_profile() => verify_profile(&source),
        Some(FileKind::Scenario) | None => {
            let what = match keys.contains_key("case") {
                true => verify_cases(file)?,
                false => verify_scenario(source)?,
            };
            warn_of_foundations(file);
            Ok(what)
        }
    }
}

/// What a scenario builds on may be in a folder that only `run` is given, so a miss is no error here.
fn warn_of_foundations(file: &Path) {
    let selection = Catalogue::built_in().select(&[file.display().to_string()]);
    for error in selection.into_iter().flat_map(|it| it.broken) {
        warn(format!("by itself, the file would not run:\n{error}"));
    }
}

fn verify_profile(source: &Source) -> Result<String, FileError> {
    let commands = Profile::parse(source)?.commands;
    let verbs: Vec<String> = commands.keys().map(ToString::to_string).collect();
    Ok(format!("a profile with {}", verbs.join(", ")))
}

fn verify_scenario(source: Source) -> Result<String, FileError> {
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

fn verify_cases(file: &Path) -> Result<String, FileError> {
    let (cases, mut warnings) = (Entry::all_in(file), Vec::new());
    for case in &cases {
        for warning in case.load()?.warnings() {
            // A line that the cases have in common would be warned of for each.
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings.into_iter().for_each(warn);
    Ok(format!("scenarios (cases: {})", cases.len()))
}
