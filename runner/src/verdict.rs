//! Writes a judgement up as a result, redacting as it goes.

use authstage_report as report;
use authstage_report::{
    Finding, Location, ScenarioResult, StepOutcome, StepResult, Trace, Verdict,
};
use authstage_scenarios::{Basis, Level, Loaded, Rule, RuleId, Step};

use crate::checks::Violation;
use crate::evidence::{Evidence, Stop};
use crate::judge::{Charge, Judgement};
use crate::plan::{Lack, Plan};
use crate::secrets::{Secrets, plain};

/// A finding's text may quote a client at any length.
const MAX_TEXT_BYTES: usize = 600;

/// The result of a scenario that is yet to be judged. Its verdict is `error`.
pub fn blank(loaded: &Loaded) -> ScenarioResult {
    let suite = loaded.suites.first().map_or("files", String::as_str);
    ScenarioResult {
        name: plain(&loaded.name),
        suite: plain(suite),
        summary: plain(&loaded.scenario.summary),
        ..ScenarioResult::default()
    }
}

pub fn skipped(lack: &Lack, result: ScenarioResult) -> ScenarioResult {
    ScenarioResult {
        verdict: Verdict::Skip,
        reason: Some(plain(&lack.reason)),
        enabled_by: lack.enabled_by.as_ref().map(plain),
        ..result
    }
}

pub fn write_up(
    loaded: &Loaded,
    plan: &Plan,
    evidence: &Evidence,
    judgement: &Judgement,
    revision: Option<&str>,
) -> ScenarioResult {
    let secrets = &evidence.secrets;
    let mut findings: Vec<Finding> = judgement
        .charges
        .iter()
        .filter_map(|charge| finding(charge, loaded, plan, evidence, revision))
        .collect();
    findings.sort_by_key(|finding| finding.level);
    let offending: Vec<u64> = findings
        .iter()
        .filter_map(|finding| finding.request)
        .collect();
    let spoken = revision.unwrap_or("no known revision");
    let softened = judgement
        .softened(&loaded.scenario, revision)
        .map(|(rule, since)| {
            format!("{rule} is an error from revision {since} on; this client speaks {spoken}")
        });
    let result = ScenarioResult {
        verdict: Verdict::of(&findings),
        findings,
        notes: judgement
            .notes
            .iter()
            .cloned()
            .chain(softened)
            .map(|note| secrets.redact(note))
            .collect(),
        steps: plan
            .steps
            .iter()
            .enumerate()
            .map(|(position, planned)| step_result(&planned.step, position, evidence))
            .collect(),
        trace: Trace::from_events_keeping(&evidence.events, secrets.scanner(), &offending),
        output: evidence
            .outputs
            .iter()
            .map(|output| output.shown.clone())
            .collect(),
        ..blank(loaded)
    };
    match &judgement.unmet {
        Some(lack) if result.verdict == Verdict::Pass => skipped(lack, result),
        _ => result,
    }
}

fn finding(
    charge: &Charge,
    loaded: &Loaded,
    plan: &Plan,
    evidence: &Evidence,
    revision: Option<&str>,
) -> Option<Finding> {
    let rule = loaded.scenario.rule(&charge.rule)?;
    let violation = &charge.violation;
    let step_path = || {
        Some(format!(
            "step.{}.do",
            plan.steps.get(violation.step?)?.index
        ))
    };
    let location = charge.path.clone().or_else(step_path).map(|path| {
        let (line, text) = loaded.source.line(&path);
        Location {
            file: plain(&loaded.source.name),
            line,
            source: plain(text),
        }
    });
    let stated = stated(&charge.rule, rule, violation, &evidence.secrets, revision);
    Some(Finding {
        location,
        hint: charge.advice.map(plain).or(stated.hint),
        ..stated
    })
}

/// A broken rule as a finding that points at no file.
pub fn stated(
    id: &RuleId,
    rule: &Rule,
    violation: &Violation,
    secrets: &Secrets,
    revision: Option<&str>,
) -> Finding {
    let redact = |text: &str| {
        secrets
            .scanner()
            .excerpt(text.as_bytes(), 0..MAX_TEXT_BYTES)
    };
    let expected = violation.expected.as_ref().map_or_else(
        || rule.summary.clone(),
        |exactly| format!("{} ({exactly})", rule.summary.trim_end_matches('.')),
    );
    Finding {
        rule: plain(id.as_str()),
        level: match rule.level_for(revision) {
            Level::Error => report::Level::Error,
            Level::Warning => report::Level::Warning,
            Level::Note => report::Level::Note,
        },
        basis: match rule.basis {
            Basis::Spec => report::Basis::Spec,
            Basis::Contract => report::Basis::Contract,
            Basis::Resilience => report::Basis::Resilience,
            Basis::Interop => report::Basis::Interop,
        },
        clause: rule.clause.as_ref().map(plain),
        message: redact(&violation.message),
        expected: Some(redact(&expected)),
        actual: violation.actual.as_deref().map(redact),
        hint: Some(&rule.hint).filter(|hint| !hint.is_empty()).map(plain),
        location: None,
        step: violation.step,
        request: violation.request.map(|id| id.0),
        known: None,
    }
}

fn step_result(step: &Step, position: usize, evidence: &Evidence) -> StepResult {
    let record = evidence.step(Some(position));
    let outcome = match record {
        None => StepOutcome::NotRun,
        Some(record) if record.left_out => StepOutcome::NotRun,
        Some(record) if matches!(record.stop, Some(Stop::TimedOut(_))) => StepOutcome::TimedOut,
        Some(record) if record.failure.is_some() => StepOutcome::Failed,
        Some(_) => StepOutcome::Succeeded,
    };
    let detail = record.and_then(|record| {
        record
            .failure
            .as_deref()
            .or(record.left_out.then_some("not needed for this client"))
    });
    StepResult {
        title: plain(step.title()),
        outcome,
        detail: detail.map(|detail| {
            evidence
                .secrets
                .scanner()
                .excerpt(detail.as_bytes(), 0..MAX_TEXT_BYTES)
        }),
    }
}
