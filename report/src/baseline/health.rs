//! Whether the client works at all. No baseline excuses one that does not, since every scenario
//! would then fail before it had tested anything.

use authstage_scenarios::model::StepKind;

use crate::{
    Finding, Harm, Redacted, RunResult, ScenarioResult, StepOutcome, is_client_rule, own_text,
};

/// The kinds of step that every scenario rests on.
const BASIC_STEPS: [&str; 2] = ["login", "call"];
/// The kinds of step after which a refresh is due.
const LAPSES: [StepKind; 5] = [
    StepKind::ExpireAccessToken,
    StepKind::WaitForExpiry,
    StepKind::ProvokeRefresh,
    StepKind::AdvanceClock,
    StepKind::Sleep,
];

impl RunResult {
    /// Why the run cannot be green, if a login or a call fails on a healthy stage more often than it works.
    pub fn why_unhealthy(&self) -> Option<Redacted> {
        BASIC_STEPS.into_iter().find_map(|kind| {
            let (mut worked, mut failures) = (0, Vec::new());
            for scenario in &self.scenarios {
                let steps = scenario.steps.iter().enumerate();
                for (position, step) in steps.filter(|(_, step)| step.kind == kind) {
                    let is_breakdown = |finding: &&Finding| {
                        finding.step == Some(position)
                            && is_client_rule(&finding.rule)
                            && finding.fails(false)
                    };
                    let breakdowns = || scenario.findings.iter().filter(is_breakdown);
                    let mut when_healthy = breakdowns()
                        .filter(|finding| step.on_healthy_stage || finding.harm == Harm::Unusable)
                        .filter(|finding| !is_bug_of_refresh(scenario, position, finding));
                    failures.extend(when_healthy.next());
                    worked += usize::from(
                        step.outcome == StepOutcome::Succeeded && breakdowns().next().is_none(),
                    );
                }
            }
            let example = failures.first().filter(|_| failures.len() > worked)?;
            Some(own_text(format!(
                "the client fails even when the servers do nothing wrong, which no baseline can excuse: \
             `{kind}` failed {} of {} times ({}). Start with `scenario doctor`",
                failures.len(),
                failures.len() + worked,
                example.message
            )))
        })
    }
}

/// Whether a failure has a named cause, and came once a refresh was due. A shard may have only such
/// calls, although the client works until its token runs out.
fn is_bug_of_refresh(scenario: &ScenarioResult, position: usize, failure: &Finding) -> bool {
    let mut earlier = scenario.steps[..position].iter();
    let is_lapse = |kind: &str| LAPSES.iter().any(|lapse| lapse.to_string() == kind);
    earlier.any(|step| step.outcome == StepOutcome::Succeeded && is_lapse(&step.kind))
        && (scenario.cause_of(failure)).is_some_and(|cause| !cause.is_symptom)
}
