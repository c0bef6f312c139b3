//! Known failures, which let a pipeline gate on what is new.

use std::fmt;

use serde::Deserialize;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TomlError, value};

use crate::point::{Point, is_judged_everywhere};
use crate::{Finding, RunResult, ScenarioResult, Verdict, own_text};

const HEADER: &str = "# Failures that do not fail the run. Remove an entry once it is fixed.\n";
const SEEN_IN: &str = " (seen in ";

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

    /// The scenario that must have been judged before an entry for a rule alone can be stale.
    fn witness(&self) -> Option<&str> {
        let (_, name) = self.reason.strip_suffix(')')?.rsplit_once(SEEN_IN)?;
        Some(name).filter(|_| self.scenario.is_none())
    }

    fn is_stale(&self, run: &RunResult, looked_for: &dyn Fn(&str) -> bool) -> bool {
        let mut concerned = run
            .scenarios
            .iter()
            .filter(|scenario| self.concerns(scenario));
        let mut findings = concerned.clone().flat_map(|scenario| &scenario.findings);
        let judged = concerned.any(|scenario| {
            scenario.point() != Point::NotReached
                && self.witness().is_none_or(|name| scenario.name == name)
        });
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
        // A cause and its symptoms are one problem, so an entry for either serves for both.
        let of_cause = |finding: &Finding| scenario.cause_of(finding)?.known.clone();
        let of_symptoms = |cause: &Finding| {
            let symptoms = || scenario.symptoms_of(cause);
            let is_excused = symptoms().all(|it| it.known.is_some() || it.level > cause.level);
            symptoms()
                .find_map(|it| it.known.clone())
                .filter(|_| is_excused)
        };
        let findings = scenario.findings.iter();
        let reasons = findings.map(|it| {
            it.known
                .clone()
                .or_else(|| of_cause(it))
                .or_else(|| of_symptoms(it))
        });
        let reasons: Vec<_> = reasons.collect();
        for (finding, reason) in scenario.findings.iter_mut().zip(reasons) {
            finding.known = reason;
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
            .filter(|it| it.verdict != Verdict::Error)
        {
            let mut judged = scenario.clone();
            loop {
                self.excuse(&mut judged, run.info.strict);
                let is_new = |it: &&Finding| it.known.is_none() && it.fails(run.info.strict);
                let Some(finding) = judged.findings.iter().find(is_new) else {
                    break;
                };
                let cause = judged.cause_of(finding).filter(|it| it.fails(true));
                tables.push(self.add(scenario, cause.unwrap_or(finding)));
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
        let is_everywhere = is_judged_everywhere(&finding.rule);
        let entry = KnownFailure {
            scenario: (!is_everywhere).then(|| scenario.name.to_string()),
            rule: Some(finding.rule.to_string()),
            reason: match is_everywhere {
                true => format!("{}{SEEN_IN}{})", finding.message, scenario.name),
                false => finding.message.to_string(),
            },
            flaky: scenario.flaky().is_some(),
        };
        let mut table = Table::new();
        table.extend(entry.scenario.iter().map(|name| ("scenario", value(name))));
        table["rule"] = value(finding.rule.as_str());
        table["reason"] = value(&entry.reason);
        if entry.flaky {
            table["flaky"] = value(true);
        }
        self.known.push(entry);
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
