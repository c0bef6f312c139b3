//! Control runs. A failure says something about a scenario only if the client works without it.

use authstage_leak_scan::Redacted;
use authstage_report::{ClientOutput, Trace};
use authstage_scenarios::model::{Goal, Scenario, StepKind};

use crate::departure::Departure;
use crate::diagnosis::{Diagnosis, diagnose_evidence};
use crate::evidence::{Evidence, TakenStep};
use crate::explain::{Explainer, last_error};
use crate::history::History;
use crate::leaks;
use crate::model::Conduct;
use crate::record::RunRecord;
use crate::rules::Everywhere;

const LAST_ENTRIES: usize = 12;

/// What matters of the record of a run on the same stage made healthy. That run has secrets of its
/// own, so its text is redacted here.
#[derive(Debug, Clone, Default)]
pub struct ControlRun {
    pub(crate) failure: Option<ControlFailure>,
    pub(crate) revision: Option<&'static str>,
    pub(crate) leaks: Vec<Everywhere>,
    /// What the client printed in each step that worked without trouble.
    pub(crate) output_of_steps: Vec<Redacted>,
}

#[derive(Debug, Clone)]
pub(crate) struct ControlFailure {
    pub kind: StepKind,
    pub why: Redacted,
    /// The client's own last error.
    pub said: Option<Redacted>,
    pub diagnosis: Option<Diagnosis>,
    pub cause: Option<Departure>,
    /// The end of its trace, an entry to a line.
    pub traffic: Redacted,
    pub output: Vec<ClientOutput>,
}

impl ControlRun {
    pub fn of(run: &RunRecord) -> Self {
        let evidence = Evidence::of(run);
        let worked = evidence.untroubled();
        Self {
            failure: ControlFailure::of(&evidence),
            revision: run.revision(),
            leaks: Vec::from_iter(
                leaks::find(&evidence)
                    .violations
                    .into_iter()
                    .map(|(rule, _)| rule),
            ),
            output_of_steps: worked
                .map(|step| run.secrets.redact(&step.output))
                .collect(),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }
}

/// Whether the client got through every step, even those that it was allowed to fail.
pub fn every_step_worked(run: &RunRecord) -> bool {
    run.unprepared.is_none() && Evidence::of(run).first_failure().is_none()
}

impl ControlFailure {
    fn of(evidence: &Evidence<'_>) -> Option<Self> {
        let (run, secrets) = (evidence.run, &evidence.run.secrets);
        let must_work = |step: &&TakenStep<'_>| step.step().terms().goal.is_success();
        let (kind, why) = match evidence.first_failure().filter(must_work) {
            Some(step) => (step.kind(), step.failure.as_ref()?),
            None => (StepKind::Login, run.unprepared.as_ref()?),
        };
        let entries = Trace::from_events(&run.events, secrets.scanner()).entries;
        let last = &entries[entries.len().saturating_sub(LAST_ENTRIES)..];
        let lines: String = last.iter().map(|entry| format!("\n{entry}")).collect();
        let output = run.outputs.iter().map(|output| ClientOutput {
            stream: secrets.redact(format!("control run's {}", output.shown.stream)),
            step: None,
            leaks: Vec::new(),
            ..output.shown.clone()
        });
        Some(Self {
            kind,
            why: secrets.redact(why),
            said: (evidence.first_failure()).and_then(|step| last_error(run, step)),
            diagnosis: diagnose_evidence(evidence),
            cause: cause_of_failure(evidence),
            traffic: match last {
                [] => "no request reached the stage in the control run".into(),
                _ => secrets.redact(format!("the control run ended with:{lines}")),
            },
            output: output.collect(),
        })
    }
}

/// Why the control run failed. The cause marks no request, since no report shows that run's trace.
fn cause_of_failure(evidence: &Evidence<'_>) -> Option<Departure> {
    let (step, history) = (evidence.first_failure()?, History::of(evidence));
    let explainer = Explainer {
        evidence,
        conduct: &Conduct::of(&history),
        works_when_healthy: false,
    };
    let cause = Explainer::ending(step).or_else(|| explainer.failure(step))?;
    let redact = |text: &String| evidence.run.secrets.redact(text).to_string();
    Some(Departure {
        signature: cause.signature.as_ref().map(redact),
        ..Departure::new(cause.kind, redact(&cause.message))
            .actual("this was in the control run, on a healthy stage")
    })
}

/// Failures that were wanted, allowed or blamed on a rule, of a kind that never succeeded in this run.
pub(crate) fn unproven<'a>(
    scenario: &'a Scenario,
    evidence: &'a Evidence<'a>,
) -> impl Iterator<Item = &'a TakenStep<'a>> {
    let succeeded = |kind| (evidence.steps.iter()).any(|it| it.kind() == kind && it.succeeded());
    evidence.steps.iter().filter(move |step| {
        let is_plain = matches!(step.step().terms().goal, Goal::Success { rule: None, .. });
        matches!(step.kind(), StepKind::Login | StepKind::Call)
            && step.failure.is_some()
            && (!is_plain || !scenario.applies_if.is_empty())
            && !succeeded(step.kind())
            && !succeeded(StepKind::Setup)
    })
}
