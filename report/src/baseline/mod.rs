//! Known failures, which let a pipeline gate on what is new.

mod comments;
mod entry;
mod health;
mod update;

use serde::Deserialize;

pub use entry::KnownFailure;
use entry::parts_of;
pub use update::UpdateError;

use crate::own_verdict::OwnVerdict;
use crate::{Finding, Redacted, RunResult, ScenarioResult, own_text, upgrade};

/// Says whether a run was in a position to find a rule broken.
pub type LookedFor<'a> = &'a dyn Fn(&str) -> bool;

/// The contents of a baseline file.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    #[serde(default, deserialize_with = "upgrade::entries")]
    pub known: Vec<KnownFailure>,
}

impl Baseline {
    /// Marks each finding of `scenario` as known or new.
    pub fn excuse(&self, scenario: &mut ScenarioResult, strict: bool) {
        let own = |finding: &Finding| self.entry_for(finding, scenario, strict);
        // A cause and its symptoms are one problem, so an entry for either serves for both.
        let of_cause = |symptom: &Finding| {
            let entry = own(scenario.cause_of(symptom)?);
            entry.filter(|entry| !symptom.needs_own_entry() || entry.is_for_whole_rule())
        };
        let of_symptoms = |cause: &Finding| {
            let entry_of = |symptom| own(symptom).filter(|entry| entry.speaks_for(cause));
            let mut weighty = scenario.symptoms_of(cause);
            let is_excused =
                weighty.all(|symptom| entry_of(symptom).is_some() || symptom.level > cause.level);
            let entry = scenario.symptoms_of(cause).find_map(entry_of);
            entry.filter(|_| is_excused)
        };
        let reason_for = |finding: &Finding| {
            let entry = own(finding)
                .or_else(|| of_cause(finding))
                .or_else(|| of_symptoms(finding));
            entry.map(|entry| own_text(&entry.reason))
        };
        let reasons = Vec::from_iter(scenario.findings.iter().map(reason_for));
        for (finding, reason) in scenario.findings.iter_mut().zip(reasons) {
            finding.known = reason;
        }
        let entry_of = |finding| self.entry_for_observed(finding, scenario, strict);
        let entries = Vec::from_iter(scenario.observed.iter().map(entry_of));
        for (finding, entry) in scenario.observed.iter_mut().zip(entries) {
            finding.known = entry.map(|entry| own_text(&entry.reason));
        }
    }

    /// A scenario that tests a rule has one of its mistakes as a finding, and the others as observed.
    /// Each needs that scenario's entry, so that none turns new when the one before it is fixed.
    fn entry_for_observed(
        &self,
        finding: &Finding,
        scenario: &ScenarioResult,
        strict: bool,
    ) -> Option<&KnownFailure> {
        match scenario.tests_rule_of(finding) {
            true => self.entry_for(finding, scenario, strict),
            false => (self.known.iter()).find(|entry| entry.covers_observed(finding)),
        }
    }

    /// Marks a finished run's findings, and lists the entries that it shows to be stale.
    pub fn apply(&self, run: &mut RunResult, looked_for: LookedFor<'_>) {
        for scenario in &mut run.scenarios {
            self.excuse(scenario, run.info.strict);
        }
        let stale = self.stale(run, looked_for).map(|entry| {
            own_text(format!(
                "{entry} no longer fails; remove its entry, or run with --update-baseline"
            ))
        });
        run.stale_baseline = stale.collect();
        run.diagnosis = run.diagnosis.take().or_else(|| run.why_unhealthy());
    }

    /// The entries whose bugs a run shows to be gone.
    pub fn stale<'a>(
        &'a self,
        run: &'a RunResult,
        looked_for: LookedFor<'a>,
    ) -> impl Iterator<Item = &'a KnownFailure> {
        (self.known.iter()).filter(move |entry| is_stale(entry, run, looked_for))
    }

    /// An entry for the finding, provided that every part of it has one.
    fn entry_for(
        &self,
        finding: &Finding,
        scenario: &ScenarioResult,
        strict: bool,
    ) -> Option<&KnownFailure> {
        let entries =
            parts_of(finding).map(|part| self.entry_for_part(finding, part, scenario, strict));
        entries.collect::<Option<Vec<_>>>()?.first().copied()
    }

    fn entry_for_part(
        &self,
        finding: &Finding,
        secret: Option<&Redacted>,
        scenario: &ScenarioResult,
        strict: bool,
    ) -> Option<&KnownFailure> {
        let mut entries = self.known.iter();
        entries.find(|entry| entry.concerns(scenario) && entry.covers(finding, secret, strict))
    }
}

fn is_stale(entry: &KnownFailure, run: &RunResult, looked_for: LookedFor<'_>) -> bool {
    if entry.flaky || entry.is_spared || entry.race.is_some() {
        return false;
    }
    let concerned = || (run.scenarios.iter()).filter(|scenario| entry.concerns(scenario));
    let was_judged = concerned().any(|scenario| {
        entry.witness().is_none_or(|name| scenario.name == name)
            && scenario.own_verdict() != OwnVerdict::NotReached
            // A bug that needs a quick pace may not show on a busy machine.
            && !scenario.under_load
    });
    // A client that leaks a secret by itself hides whether it would also repeat the server's echo.
    let unhidden = KnownFailure {
        echoed: entry.echoed.filter(|echoed| !echoed),
        ..entry.clone()
    };
    let shows = |finding: &Finding| {
        parts_of(finding).any(|part| unhidden.covers(finding, part, run.info.strict))
    };
    was_judged
        && !concerned().any(|scenario| scenario.all_findings().any(shows))
        && (entry.scenario.is_some() || entry.rule.as_deref().is_some_and(looked_for))
}
