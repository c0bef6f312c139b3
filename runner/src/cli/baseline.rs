//! `--baseline` and `--update-baseline`.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use authstage_judge::Secrets;
use authstage_report::{Baseline, Redacted, RunResult, ScenarioResult, UpdateError};
use authstage_sandbox::sys::files;
use authstage_scenarios::model::{Catalogue, built_in_rule_ids};
use authstage_scenarios::text::{FileError, Source, did_you_mean};
use clap::Args;

use super::failure::Failure;
use super::lookout::Lookout;

/// Each costs a search for the nearest name, and more would say nothing new.
const MAX_UNKNOWN_NAMES: usize = 10;

#[derive(Debug, Args)]
#[command(next_help_heading = "Known failures")]
pub struct BaselineOptions {
    /// Accept the known failures in this file, and fail if one of them has been fixed
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Add this run's failures to the baseline, and remove those that are fixed
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
}

impl BaselineOptions {
    pub fn path(&self) -> Option<PathBuf> {
        self.baseline.clone()
    }

    /// Reads the baseline, if one is named. One that is to be updated need not exist yet.
    pub fn load(&self) -> Result<Option<BaselineFile>, Failure> {
        let Some(path) = &self.baseline else {
            return Ok(None);
        };
        if !self.update_baseline && !path.exists() {
            let path = path.display();
            return Err(Failure::usage(anyhow::anyhow!(
                "the baseline {path} does not exist; add --update-baseline to create it"
            )));
        }
        let (_, baseline) = read(path, self.update_baseline).map_err(Failure::usage)?;
        Ok(Some(BaselineFile {
            path: path.clone(),
            baseline,
            update: self.update_baseline,
        }))
    }
}

fn read(path: &Path, may_be_new: bool) -> Result<(Source, Baseline), FileError> {
    let source = match may_be_new && !path.exists() {
        true => Source::default(),
        false => Source::read(path)?,
    };
    let baseline = parse(&source)?;
    Ok((source, baseline))
}

pub fn parse(source: &Source) -> Result<Baseline, FileError> {
    let baseline: Baseline = source.parse()?;
    for (position, entry) in baseline.known.iter().enumerate() {
        if let Some(flaw) = entry.flaw() {
            return Err(source.error(&format!("known.{position}"), flaw, None));
        }
    }
    Ok(baseline)
}

pub struct BaselineFile {
    path: PathBuf,
    baseline: Baseline,
    pub update: bool,
}

impl BaselineFile {
    /// Marks the known findings of a scenario that has just ended.
    pub fn excuse(&self, scenario: &mut ScenarioResult, strict: bool) {
        self.baseline.excuse(scenario, strict);
    }

    /// The scenarios whose passes would make an entry stale.
    pub fn stale_by(&self, run: &RunResult, catalogue: &Catalogue) -> Vec<Redacted> {
        let lookout = Lookout::new(catalogue);
        let looked_for = |rule: &str| lookout.was_looked_for(rule, run);
        let stale = Vec::from_iter(self.baseline.stale(run, &looked_for));
        let names = run.scenarios.iter().map(|scenario| &scenario.name);
        let witnesses = names.filter(|name| {
            stale.iter().any(|entry| match entry.witness() {
                Some(witness) => **name == witness,
                None => lookout.looks_for(name, entry.rule.as_deref().unwrap_or_default()),
            })
        });
        witnesses.cloned().collect()
    }

    /// The scenarios that an update would take its new entries from.
    pub fn new_sources(&self, run: &RunResult) -> Vec<Redacted> {
        let sources = self.baseline.clone().add_new_failures(run);
        sources.into_iter().cloned().collect()
    }

    /// Updates the file if asked to, and judges `run` by it. A failed update is an error of the run.
    pub fn settle(&mut self, run: &mut RunResult, catalogue: &Catalogue, secrets: &Secrets) {
        let lookout = Lookout::new(catalogue);
        let rules = self
            .baseline
            .known
            .iter()
            .filter(|entry| entry.scenario.is_none());
        let rules = BTreeSet::from_iter(rules.filter_map(|entry| entry.rule.clone()));
        let looked_for = rules
            .into_iter()
            .filter(|rule| lookout.was_looked_for(rule, run));
        let looked_for: HashSet<String> = looked_for.collect();
        let looked_for = |rule: &str| looked_for.contains(rule);
        if self.update {
            match self.rewrite(run, &looked_for) {
                Ok(note) => run.notes.push(secrets.redact(note).into()),
                Err(error) => run.load_errors.push(secrets.redact(format!("{error:#}"))),
            }
        }
        self.baseline.apply(run, &looked_for);
        let notes = unknown_names(&self.baseline, &run.scenarios, catalogue);
        run.notes
            .extend(notes.iter().map(|note| secrets.redact(note).into()));
    }

    /// Reads the file again under a lock, since another run or the user may have changed it.
    fn rewrite(
        &mut self,
        run: &RunResult,
        looked_for: &dyn Fn(&str) -> bool,
    ) -> anyhow::Result<String> {
        let shown = self.path.display();
        let cannot_write = || format!("cannot write {shown}");
        let path = (self.path.canonicalize()).or_else(|_| std::path::absolute(&self.path));
        let path = path.with_context(cannot_write)?;
        let _lock = lock_folder_of(&path).with_context(cannot_write)?;

        let (source, mut baseline) = read(&self.path, true)?;
        baseline.spare_entries_missing_from(&self.baseline);
        let text = match baseline.update(&source.text, run, looked_for) {
            Ok(text) => text,
            Err(why @ UpdateError::Unhealthy) => {
                return Ok(format!("left {shown} as it was: {why}"));
            }
            Err(error) => return Err(error.into()),
        };
        let outcome = if text == source.text {
            format!("{shown} is up to date")
        } else {
            replace_file(&path, &text).with_context(cannot_write)?;
            format!("updated {shown}")
        };
        self.baseline = baseline;
        let entries = self.baseline.known.len();
        Ok(format!("{outcome}; known failures: {entries}"))
    }
}

/// An entry with a misspelt or renamed name is never found stale, and so would stay for ever.
pub fn unknown_names(
    baseline: &Baseline,
    ran: &[ScenarioResult],
    catalogue: &Catalogue,
) -> Vec<String> {
    let scenarios = catalogue
        .entries()
        .into_iter()
        .map(|entry| entry.name.as_str());
    let findings = ran.iter().flat_map(|scenario| &scenario.findings);
    let rules = built_in_rule_ids();
    let entries = || baseline.known.iter();
    let unknown_scenarios = unknown(
        entries().filter_map(|entry| entry.witness()),
        (scenarios.chain(ran.iter().map(|scenario| scenario.name.as_str()))).collect(),
        "a scenario that is loaded",
    );
    let unknown_rules = unknown(
        entries().filter_map(|entry| entry.rule.as_deref()),
        (rules.chain(findings.map(|finding| finding.rule.as_str()))).collect(),
        "a built-in rule",
    );
    [unknown_scenarios, unknown_rules].concat()
}

/// A note for each listed name that is not known.
fn unknown<'a>(
    listed: impl Iterator<Item = &'a str>,
    known: BTreeSet<&str>,
    what: &str,
) -> Vec<String> {
    let names = BTreeSet::from_iter(listed.filter(|name| !known.contains(name)));
    let notes = names.iter().take(MAX_UNKNOWN_NAMES).map(|name| {
        let nearest = did_you_mean(name, known.iter().copied());
        let hint = nearest.map(|hint| format!("; {hint}")).unwrap_or_default();
        format!("the baseline lists `{name}`, which is not {what}{hint}")
    });
    let more = names.len().saturating_sub(MAX_UNKNOWN_NAMES);
    let more = (more > 0)
        .then(|| format!("the baseline lists {more} more names, none of which is {what}"));
    notes.chain(more).collect()
}

/// The file itself is replaced by each update, so a lock on it would not outlast one.
fn lock_folder_of(path: &Path) -> io::Result<File> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let folder = File::open(folder)?;
    folder.lock()?;
    Ok(folder)
}

/// Writes beside the file and renames, so that a full disk does not cost the old contents.
/// The file keeps its line ends and its mode.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let had_crlf = fs::read(path).is_ok_and(|old| old.contains(&b'\r'));
    let text = text.replace('\n', if had_crlf { "\r\n" } else { "\n" });
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    let permissions = path
        .metadata()
        .map_or(files::permissions(0o644), |old| old.permissions());
    file.as_file().set_permissions(permissions)?;
    file.persist(path)?;
    Ok(())
}
