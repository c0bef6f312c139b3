//! Brings a baseline file up to date with a run, and keeps what people wrote in it.

use std::collections::HashSet;

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TomlError, Value, value};

use super::comments::{prepend_comments, take_entries, take_loose_comments};
use super::entry::{ANY_TEXT, KnownFailure, parts_of};
use super::{Baseline, LookedFor, is_stale};
use crate::{Finding, Redacted, RunResult, ScenarioResult, Verdict};

const HEADER: &str = "# Failures that do not fail the run. Remove an entry once it is fixed.\n";

#[derive(Debug, thiserror::Error)]
pub enum UpdateError {
    #[error(transparent)]
    Syntax(#[from] TomlError),
    #[error("the client fails even when the servers do nothing wrong")]
    Unhealthy,
}

impl Baseline {
    /// Drops the stale entries and adds the new failures of `run`, both here and in `text`,
    /// the file that this was parsed from. Other entries keep their reasons and comments.
    pub fn update(
        &mut self,
        text: &str,
        run: &RunResult,
        looked_for: LookedFor<'_>,
    ) -> Result<String, UpdateError> {
        if run.diagnosis.is_some() || run.why_unhealthy().is_some() {
            return Err(UpdateError::Unhealthy);
        }
        let mut document: DocumentMut = text.parse()?;
        let (mut header, mut old_tables) = take_entries(&mut document);
        if text.trim().is_empty() {
            header = HEADER.to_owned();
        }

        let (mut tables, mut loose_comments) = (Vec::new(), String::new());
        for (entry, table) in std::mem::take(&mut self.known)
            .into_iter()
            .zip(&mut old_tables)
        {
            if is_stale(&entry, run, looked_for) {
                loose_comments += &take_loose_comments(table);
            } else {
                prepend_comments(table, &std::mem::take(&mut loose_comments));
                self.known.push(entry);
                tables.push(std::mem::take(table));
            }
        }
        document.set_trailing(loose_comments + document.trailing().as_str().unwrap_or_default());
        self.add_new_failures(run);
        tables.resize_with(self.known.len(), Table::new);
        for (entry, table) in self.known.iter().zip(&mut tables) {
            write_entry(entry, table);
        }

        let tables = ArrayOfTables::from_iter(tables);
        document.insert("known", Item::ArrayOfTables(tables));
        let whole = format!("{}\n\n{}", header.trim_end(), document.to_string().trim());
        Ok(format!("{}\n", whole.trim()))
    }

    /// Keeps the entries that were added since `loaded` was read from being found stale. The run
    /// began without them, so it has not looked at them twice.
    pub fn spare_entries_missing_from(&mut self, loaded: &Self) {
        let loaded = HashSet::<&KnownFailure>::from_iter(&loaded.known);
        for entry in &mut self.known {
            entry.is_spared = !loaded.contains(entry);
        }
    }

    /// Adds an entry for each new failure of a run, and returns the scenarios that they came from.
    pub fn add_new_failures<'a>(&mut self, run: &'a RunResult) -> Vec<&'a Redacted> {
        let strict = run.info.strict;
        let steady = steadily_broken(run);
        let mut sources = Vec::new();
        // What is seen in passing comes last, since the entry of a scenario that tests the rule
        // stands for that too.
        for is_tested in [true, false] {
            for ran in (run.scenarios.iter()).filter(|ran| ran.verdict != Verdict::Error) {
                let before = self.known.len();
                if is_tested {
                    self.add_failures_of(ran, strict, &steady);
                }
                for seen in ran.observed.iter().filter(|seen| seen.fails(strict)) {
                    if ran.tests_rule_of(seen) == is_tested
                        && self.entry_for_observed(seen, ran, strict).is_none()
                    {
                        self.known.push(KnownFailure::of(seen, None, ran, &steady));
                    }
                }
                if self.known.len() > before && !sources.contains(&&ran.name) {
                    sources.push(&ran.name);
                }
            }
        }
        sources
    }

    fn add_failures_of(&mut self, scenario: &ScenarioResult, strict: bool, steady: &HashSet<&str>) {
        let mut judged = scenario.clone();
        for position in 0..scenario.findings.len() {
            self.excuse(&mut judged, strict);
            let finding = &judged.findings[position];
            if finding.known.is_some() || !finding.fails(strict) {
                continue;
            }
            let cause = judged.cause_of(finding);
            let cause = cause.filter(|cause| cause.fails(true) && !finding.needs_own_entry());
            let finding = cause.unwrap_or(finding);
            for secret in parts_of(finding) {
                if (self.entry_for_part(finding, secret, scenario, strict)).is_none() {
                    let mut entry = KnownFailure::of(finding, secret, scenario, steady);
                    if let Some(folder) = folder_of_random_name(finding, scenario) {
                        entry.place = Some(format!("{folder}/{ANY_TEXT}"));
                    }
                    self.known.push(entry);
                }
            }
        }
    }
}

/// The rules that the client breaks every time, with no race.
fn steadily_broken(run: &RunResult) -> HashSet<&str> {
    let findings = run.scenarios.iter().flat_map(|scenario| &scenario.findings);
    let steady = findings.filter(|it| it.fingerprint.race.is_none() && !it.flaky && it.fails(true));
    steady.map(|finding| finding.rule.as_str()).collect()
}

/// The folder of a leaking file, if each run of the scenario gave that file another name.
fn folder_of_random_name<'a>(finding: &'a Finding, scenario: &ScenarioResult) -> Option<&'a str> {
    fn split(finding: &Finding) -> Option<(&str, &str)> {
        let place = finding.fingerprint.place.as_deref();
        place.filter(|_| finding.flaky)?.rsplit_once('/')
    }
    let (folder, name) = split(finding)?;
    let alike = (scenario.findings.iter()).filter(|other| other.rule == finding.rule);
    let mut others = alike.filter_map(split);
    let is_renamed = others.any(|other| other.0 == folder && other.1 != name);
    is_renamed.then_some(folder)
}

/// Sets only the keys that are missing or differ, so that the others stay as they were typed.
fn write_entry(entry: &KnownFailure, table: &mut Table) {
    let text = |text: &Option<String>| text.as_ref().map(Value::from);
    let keys = [
        ("scenario", text(&entry.scenario)),
        ("rule", text(&entry.rule)),
        ("race", text(&entry.race)),
        ("step", text(&entry.step)),
        ("mistake", text(&entry.mistake)),
        ("secret", text(&entry.secret)),
        ("place", text(&entry.place)),
        ("echoed", entry.echoed.map(Value::from)),
        ("seen_in", text(&entry.seen_in)),
        ("reason", Some(Value::from(&entry.reason))),
        ("flaky", entry.flaky.then(|| Value::from(true))),
    ];
    for (key, new) in keys {
        let Some(mut new) = new else { continue };
        match table.get_mut(key).and_then(Item::as_value_mut) {
            None => table[key] = value(new),
            Some(old) if old.as_str() != new.as_str() => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            Some(_) => {}
        }
    }
}
