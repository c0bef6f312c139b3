//! Control runs. A failure says something about a scenario only if the client works without it.

use authstage_scenarios::{Action, Outcome, Scenario};

use crate::diagnosis::{Diagnosis, diagnose};
use crate::evidence::{Evidence, StepRecord};

/// How the client did on the same stage made healthy.
#[derive(Debug, Clone, Default)]
pub struct ControlRun {
    /// The step that failed there, why, and the link that broke.
    pub failure: Option<(Action, String, Option<Diagnosis>)>,
    pub revision: Option<&'static str>,
}

impl ControlRun {
    pub fn of(evidence: &Evidence) -> Self {
        let failed = evidence
            .steps()
            .iter()
            .find_map(|record| Some((record.planned.step.action, record.failure.as_ref()?)));
        let failure = failed.map(|(action, why)| {
            (
                action,
                evidence.secrets.redact(why).to_string(),
                diagnose(evidence),
            )
        });
        Self {
            failure,
            revision: evidence.revision(),
        }
    }

    /// Whether a login or call failed that only a control run can put down to the scenario.
    pub fn is_needed(scenario: &Scenario, evidence: &Evidence) -> bool {
        unproven(scenario, evidence).next().is_some()
    }
}

/// Failures that were wanted, allowed or blamed on a rule, of a kind that never succeeded in this run.
pub fn unproven<'a>(
    scenario: &'a Scenario,
    evidence: &'a Evidence,
) -> impl Iterator<Item = &'a StepRecord> {
    let succeeded = |action| {
        evidence
            .steps()
            .iter()
            .any(|record| record.planned.step.action == action && record.succeeded())
    };
    evidence.steps().iter().filter(move |record| {
        let step = &record.planned.step;
        let is_excused = step.outcome != Outcome::Success
            || step.rule.is_some()
            || !scenario.applies_if.is_empty();
        let is_login_or_call = matches!(step.action, Action::Login | Action::Call);
        is_login_or_call
            && record.failure.is_some()
            && is_excused
            && !succeeded(step.action)
            && !succeeded(Action::Setup)
    })
}
