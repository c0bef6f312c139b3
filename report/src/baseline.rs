//! Known failures, which let a pipeline gate on what is new.

use std::fmt;

use serde::Deserialize;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TomlError, value};

use crate::{Finding, RunResult, ScenarioResult, Verdict, own_text};

const HEADER: &str = "# Failures that do not fail the run. Remove an entry once it is fixed.\n";

/// The contents of a baseline file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    #[serde(default)]
    pub known: Vec<KnownFailure>,
}

/// A failure of one scenario, of one rule anywhere, or of one rule in one scenario.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFailure {
    pub scenario: Option<String>,
    pub rule: Option<String>,
    /// Why it is put up with.
    pub reason: String,
    /// It fails only sometimes, so a pass does not make the entry stale.
    #[serde(default)]
    pub flaky: bool,
}

impl KnownFailure {
    /// What keeps the entry from being used, if anything does.
    pub fn flaw(&self) -> Option<&'static str> {
        if self.scenario.is_none() && self.rule.is_none() {
            Some("an entry needs a `scenario`, a `rule` or both")
        } else if self.reason.trim().is_empty() {
            Some("an entry needs a `reason`")
        } else {
            None
        }
    }

    fn concerns(&self, scenario: &ScenarioResult) -> bool {
        self.scenario
            .as_ref()
            .is_none_or(|name| *name == *scenario.name)
    }

    /// A whole scenario is listed for its failures; a rule is listed at any level that can fail.
    fn covers(&self, finding: &Finding, strict: bool) -> bool {
        match &self.rule {
            Some(rule) => *rule == *finding.rule && finding.fails(true),
            None => finding.fails(strict),
        }
    }

    fn is_stale(&self, run: &RunResult, looked_for: &dyn Fn(&str) -> bool) -> bool {
        let mut concerned = run
            .scenarios
            .iter()
            .filter(|scenario| self.concerns(scenario));
        let mut findings = concerned.clone().flat_map(|scenario| &scenario.findings);
        let judged =
            concerned.any(|scenario| !matches!(scenario.verdict, Verdict::Skip | Verdict::Error));
        let conclusive = self.scenario.is_some() || self.rule.as_deref().is_some_and(looked_for);
        judged
            && conclusive
            && !self.flaky
            && !findings.any(|finding| self.covers(finding, run.info.strict))
    }
}

impl fmt::Display for KnownFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.rule, &self.scenario) {
            (Some(rule), Some(scenario)) => write!(f, "rule {rule} in {scenario}"),
            (Some(rule), None) => write!(f, "rule {rule}"),
            (None, scenario) => f.write_str(scenario.as_deref().unwrap_or_default()),
        }
    }
}

impl Baseline {
    /// Marks each finding of `scenario` as known or new.
    pub fn excuse(&self, scenario: &mut ScenarioResult, strict: bool) {
        let entries: Vec<_> = self
            .known
            .iter()
            .filter(|entry| entry.concerns(scenario))
            .collect();
        for finding in &mut scenario.findings {
            let entry = entries.iter().find(|entry| entry.covers(finding, strict));
            finding.known = entry.map(|entry| own_text(&entry.reason));
        }
    }

    /// Marks a finished run's findings, and lists the entries that it shows to be stale.
    ///
    /// An entry for a rule alone is stale only if `looked_for` says that the run
    /// was in a position to find that rule broken.
    pub fn apply(&self, run: &mut RunResult, looked_for: &dyn Fn(&str) -> bool) {
        for scenario in &mut run.scenarios {
            self.excuse(scenario, run.info.strict);
        }
        let stale = self
            .known
            .iter()
            .filter(|entry| entry.is_stale(run, looked_for));
        run.stale_baseline = stale
            .map(|entry| {
                own_text(format!(
                    "{entry} no longer fails; remove its entry, or run with --update-baseline"
                ))
            })
            .collect();
    }

    /// Drops the stale entries and adds the new failures of `run`, both here and in `text`,
    /// the file that this was parsed from. Other entries keep their reasons and comments.
    pub fn update(
        &mut self,
        text: &str,
        run: &RunResult,
        looked_for: &dyn Fn(&str) -> bool,
    ) -> Result<String, TomlError> {
        let mut document: DocumentMut = text.parse()?;
        let old_tables = document
            .remove("known")
            .and_then(|item| item.into_array_of_tables().ok());
        // The comments above the first entry, up to their last empty line, head the whole file.
        let mut old_tables: Vec<Table> = old_tables.into_iter().flatten().collect();
        let header = match old_tables.first_mut() {
            Some(first) => take_header(first),
            None if text.trim().is_empty() => HEADER.to_owned(),
            None => comments_of(&std::mem::take(&mut document)),
        };

        let entries = std::mem::take(&mut self.known).into_iter().zip(old_tables);
        let mut tables: Vec<Table>;
        (self.known, tables) = entries
            .filter(|(entry, _)| !entry.is_stale(run, looked_for))
            .unzip();
        for scenario in run
            .scenarios
            .iter()
            .filter(|scenario| scenario.verdict != Verdict::Error)
        {
            for finding in scenario
                .findings
                .iter()
                .filter(|finding| finding.fails(run.info.strict))
            {
                let mut listed = self.known.iter().filter(|entry| entry.concerns(scenario));
                if !listed.any(|entry| entry.covers(finding, run.info.strict)) {
                    tables.push(self.add(scenario, finding));
                }
            }
        }
        document.insert(
            "known",
            Item::ArrayOfTables(ArrayOfTables::from_iter(tables)),
        );
        Ok(
            format!("{}\n\n{}", header.trim_end(), document.to_string().trim())
                .trim()
                .to_owned()
                + "\n",
        )
    }

    fn add(&mut self, scenario: &ScenarioResult, finding: &Finding) -> Table {
        let flaky = scenario.flaky().is_some();
        let mut table = Table::new();
        table["scenario"] = value(scenario.name.as_str());
        table["rule"] = value(finding.rule.as_str());
        table["reason"] = value(finding.message.as_str());
        if flaky {
            table["flaky"] = value(true);
        }
        self.known.push(KnownFailure {
            scenario: Some(scenario.name.to_string()),
            rule: Some(finding.rule.to_string()),
            reason: finding.message.to_string(),
            flaky,
        });
        table
    }
}

fn take_header(first: &mut Table) -> String {
    let comments = first
        .decor()
        .prefix()
        .and_then(|prefix| prefix.as_str())
        .unwrap_or_default()
        .to_owned();
    let (header, own) = comments.rsplit_once("\n\n").unwrap_or(("", &comments));
    first.decor_mut().set_prefix(own);
    header.to_owned()
}

fn comments_of(empty: &DocumentMut) -> String {
    empty.trailing().as_str().unwrap_or_default().to_owned()
}
