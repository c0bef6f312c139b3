//! Compares runs of one plan, to tell what the client did from what the harness or chance did to it.

use std::collections::BTreeSet;
use std::ops::Range;

use authstage_judge::record::{Ending, RunRecord, Watched};
use authstage_judge::{Judgement, judge, progress};
use authstage_report::{StepOutcome, Verdict};
use authstage_scenarios::model::{Scenario, StepKind};
use authstage_wire::Exchange;

/// How much of a command line is kept before the secret in it.
const ARGUMENT_MARGIN: usize = 120;

/// Whether nothing at all went wrong. A step that failed where it may does not count as right,
/// since the client may have died there before it could show a bug.
pub fn is_flawless(scenario: &Scenario, record: &RunRecord) -> bool {
    let judgement = judge(scenario, record, None);
    let went_well = |outcome| matches!(outcome, StepOutcome::Succeeded | StepOutcome::NotRun);
    judgement.verdict == Verdict::Pass
        && judgement.steps.iter().all(|step| went_well(step.outcome))
        && cut_short(record).is_empty()
}

/// The steps in which the client failed or was stopped, even after it had done what was asked.
fn cut_short(record: &RunRecord) -> Vec<usize> {
    let steps = record.steps.iter();
    let cut = steps.filter(|step| matches!(step.ending, Ending::Failed(_) | Ending::Stopped(_)));
    cut.map(|step| step.position).collect()
}

/// Whether something went wrong that a call which the watch interrupted could explain.
pub fn is_in_doubt(scenario: &Scenario, record: &RunRecord) -> bool {
    record.watched.was_interrupted && !is_flawless(scenario, record)
}

/// Whether a failed login says that its port was taken, in a scenario that takes none. A client
/// that picks a free port and binds it later can lose it to any socket on the machine.
pub fn lost_its_port(scenario: &Scenario, record: &RunRecord) -> bool {
    !scenario.has_step(StepKind::HoldPort)
        && record.steps.iter().any(|step| {
            let said = step.output.to_lowercase().replace(' ', "");
            let has_failed = || {
                let mut exchanges = Exchange::collect(&record.events);
                exchanges.retain(|exchange| exchange.step == Some(step.position));
                progress(scenario, step, &exchanges).failed
            };
            step.planned.step.kind().reaches_stage()
                && step.browsing.callback_port.is_none()
                && ["addrinuse", "alreadyinuse"]
                    .iter()
                    .any(|words| said.contains(words))
                && has_failed()
        })
}

/// Whether two runs came to the same, leaving out all that only a watch can show.
pub fn is_alike(scenario: &Scenario, one: &RunRecord, other: &RunRecord) -> bool {
    let summary = |record| {
        let judgement = judge_unwatched(scenario, record);
        let outcomes = Vec::from_iter(judgement.steps.iter().map(|step| step.outcome));
        let rules = judgement.findings().map(|found| found.rule.to_string());
        (judgement.verdict, outcomes, BTreeSet::from_iter(rules))
    };
    summary(one) == summary(other) && cut_short(one) == cut_short(other)
}

fn judge_unwatched(scenario: &Scenario, record: &RunRecord) -> Judgement {
    let unwatched = RunRecord {
        watched: Watched::default(),
        exposed_arguments: Vec::new(),
        blind_spots: Vec::new(),
        ..record.clone()
    };
    judge(scenario, &unwatched, None)
}

/// Adds to a record the leaks that the watch saw in an interrupted run. They did happen, and the
/// run that takes its place was not watched for them.
pub fn carry_leaks_over(interrupted: &RunRecord, record: &mut RunRecord) {
    for exposed in &interrupted.exposed_arguments {
        // The line is redacted now, since the other run does not know its secrets.
        let (mut exposed, scanner) = (exposed.clone(), interrupted.secrets.scanner());
        let Range { start, end } = exposed.sighting.range;
        let around = (start as usize).saturating_sub(ARGUMENT_MARGIN)..end as usize;
        exposed.line = scanner.excerpt(&exposed.line, around).to_string().into();
        exposed.sighting.range = 0..exposed.line.len() as u64;
        record.exposed_arguments.push(exposed);
    }
    // A private file may have been left only because the client was cut short.
    let readable = (interrupted.watched.files.iter()).filter(|written| written.file.readable);
    record.watched.files.extend(readable.cloned());
}
