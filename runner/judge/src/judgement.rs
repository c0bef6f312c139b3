//! The verdict on a run, with every word of it redacted.

use authstage_leak_scan::Redacted;
use authstage_report::{
    ClientOutput, Finding, Location, Note, ScenarioResult, StepOutcome, StepResult, Trace, Verdict,
    is_leak_rule, link_to_cause,
};
use authstage_scenarios::model::{Check, Goal, Level, Loaded, RuleId, Scenario};

use crate::control_run::{ControlRun, unproven};
use crate::departure::Kind;
use crate::diagnosis::Diagnosis;
use crate::draft::Draft;
use crate::drafts;
use crate::evidence::{Evidence, TakenStep};
use crate::finding::{MAX_TEXT_BYTES, finding};
use crate::record::{Ending, RunRecord, SkipReason, StepRecord, Stop};
use crate::rules::Everywhere;
use crate::secrets::Secrets;
use crate::timing::was_under_load;

const MAX_PAGE_BYTES: usize = 4096;

#[derive(Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Why the verdict is `skip` or `error`.
    pub reason: Option<Redacted>,
    pub notes: Vec<Note>,
    pub steps: Vec<StepResult>,
    /// Why the client never got a token on a healthy stage.
    pub diagnosis: Option<Diagnosis>,
    /// True if the run was judged with no control run, and one could change the judgement.
    pub needs_control: bool,
    enabled_by: Option<Redacted>,
    /// The findings, gravest first, each with the key of the scenario file that it points at.
    findings: Vec<(Finding, Option<String>)>,
    /// What the wire shows to be wrong, beside what the scenario tests.
    pub observed: Vec<Finding>,
    output_of_control: Vec<ClientOutput>,
}

/// Judges a run. `control` is how the client did on the same stage made healthy.
pub fn judge(scenario: &Scenario, run: &RunRecord, control: Option<&ControlRun>) -> Judgement {
    let (evidence, secrets) = (Evidence::of(run), &run.secrets);
    let found = drafts::find(scenario, &evidence, control);
    // A login alone may not show which revision the client speaks.
    let revision = run
        .revision()
        .max(control.and_then(|control| control.revision));
    let (mut unknown_rule, mut is_softened) = (None, false);
    let mut findings: Vec<(Finding, _)> = Vec::new();
    let level_of = |draft: &Draft| Some(draft.level(scenario.rule(&draft.rule)?, revision));
    // A cause is as grave as its worst symptom.
    let weight = |cause: &Draft| {
        let symptoms = found
            .drafts
            .iter()
            .filter(|draft| draft.cause.as_ref() == Some(&cause.rule));
        symptoms.filter_map(level_of).min()
    };
    let (mut notes, mut links) = (found.notes.clone(), Vec::new());
    // Causes come first, so that each symptom can find its own among the findings.
    let (causes, symptoms): (Vec<_>, Vec<_>) =
        found.drafts.iter().partition(|draft| draft.cause.is_none());
    for draft in causes.into_iter().chain(symptoms) {
        let Some(rule) = scenario.rule(&draft.rule) else {
            unknown_rule = Some(secrets.redact(format!("there is no rule `{}`", draft.rule)));
            continue;
        };
        let is_added = draft.is_added();
        let level = match is_added {
            true => weight(draft).unwrap_or(Level::Note),
            false => draft.level(rule, revision),
        };
        let level = match level {
            Level::Note if is_added => continue,
            Level::Warning if scenario.strict => Level::Error,
            level => level,
        };
        if let Some(since) = rule
            .since
            .as_ref()
            .filter(|_| level != rule.level && !is_added)
        {
            let (id, spoken) = (&draft.rule, revision.unwrap_or("no known revision"));
            let note =
                format!("{id} is an error from revision {since} on; this client speaks {spoken}");
            notes.push(secrets.redact(note).into());
            is_softened = true;
        }
        let step = evidence.step(draft.violation.step);
        let of_step = step.map(|step| format!("step.{}.do", step.planned.index));
        let mut finding = finding(draft, rule, level, &evidence);
        let is_cause = |it: &&(Finding, _)| {
            draft
                .cause
                .as_ref()
                .is_some_and(|rule| it.0.rule == rule.as_str())
        };
        if let Some((cause, _)) = findings
            .iter()
            .find(is_cause)
            .filter(|_| level != Level::Note)
        {
            // The hint of a symptom can only guess, but a hang may be shown without its cause.
            if !draft.is_hang() {
                finding.hint = cause.hint.clone();
            }
            links.push((finding.rule.clone(), finding.step, cause.rule.clone()));
        }
        findings.push((finding, draft.path.clone().or(of_step)));
    }
    for (symptom, step, cause) in links {
        let all = findings.iter_mut().map(|(finding, _)| finding);
        link_to_cause(all, &symptom, step, &cause);
    }
    findings.sort_by_key(|(finding, _)| finding.level);

    let observed = found.observed.iter().filter_map(|draft| {
        let rule = scenario.rule(&draft.rule)?;
        // A client is correct without a rule that came after its revision.
        if revision.is_some() && revision < rule.since.as_deref() {
            return None;
        }
        let mut seen = finding(draft, rule, rule.level_for(revision), &evidence);
        seen.is_incidental = true;
        // A cause is only as grave as its symptom, and the wire may show it to be graver.
        let is_told =
            |(told, _): &(Finding, _)| told.breach() == seen.breach() && told.level <= seen.level;
        (!findings.iter().any(is_told)).then_some(seen)
    });
    let observed = Vec::from_iter(observed);

    let gravest = findings.first().map(|(finding, _)| finding.clone());
    let (verdict, skip) = match (Verdict::of(gravest.as_slice()), found.unmet) {
        _ if unknown_rule.is_some() => (Verdict::Error, None),
        (Verdict::Pass, Some(skip)) => (Verdict::Skip, Some(skip)),
        (verdict, skip) => {
            let why = skip.map(|skip| secrets.redact(&skip.reason));
            notes.extend(why.map(|why| Note::NotReached { why }));
            (verdict, None)
        }
    };
    let rests_on_debug = found
        .drafts
        .iter()
        .any(|draft| draft.rule == Everywhere::DebugLeak.into());
    let blamed =
        control.and_then(|control| control.failure.as_ref().filter(|_| found.blames_control));
    notes.extend(blamed.map(|failure| failure.traffic.clone().into()));
    let not_taken = run.not_taken.iter().map(|planned| StepResult {
        title: secrets.redact(planned.step.title()),
        kind: secrets.redact(planned.step.kind().to_string()),
        ..StepResult::default()
    });
    let faulted = evidence
        .exchanges
        .iter()
        .find(|sent| !sent.faults.is_empty());
    let first_troubled = faulted.map_or(usize::MAX, |sent| sent.step.unwrap_or_default());
    let steps = (evidence.steps.iter()).map(|step| step_result(step, first_troubled, secrets));
    Judgement {
        verdict,
        reason: unknown_rule.or(skip.as_ref().map(|skip| secrets.redact(&skip.reason))),
        enabled_by: skip.and_then(|skip| Some(secrets.redact(skip.enabled_by?))),
        findings,
        observed,
        notes,
        steps: steps.chain(not_taken).collect(),
        diagnosis: found.diagnosis,
        needs_control: control.is_none()
            && (is_softened || rests_on_debug || unproven(scenario, &evidence).next().is_some()),
        output_of_control: blamed
            .map(|failure| failure.output.clone())
            .unwrap_or_default(),
    }
}

impl Judgement {
    /// The findings, pointing at no file.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().map(|(finding, _)| finding)
    }

    /// The judgement with the evidence of the run that it was made from.
    pub fn into_result(self, loaded: &Loaded, run: &RunRecord) -> ScenarioResult {
        let secrets = &run.secrets;
        let offending: Vec<u64> = self
            .findings()
            .chain(&self.observed)
            .filter_map(|finding| finding.request)
            .collect();
        // A web application's pages are its output. Of another client's, only one that is quoted matters.
        let is_shown = |step: &&StepRecord| {
            let mut here = (self.findings().chain(&self.observed))
                .filter(|finding| finding.step == Some(step.position));
            here.any(|finding| run.is_web || is_about_page(finding, &loaded.scenario))
        };
        let steps = run.steps.iter().filter(is_shown);
        let pages = Vec::from_iter(steps.flat_map(|step| pages_of(step, secrets)));
        let locate = |path: String| {
            let (line, text) = loaded.source.line(&path);
            Location::new(
                secrets.redact(&loaded.source.name),
                line,
                secrets.redact(text),
            )
        };
        let findings = self.findings.into_iter().map(|(mut finding, path)| {
            finding.location = path.map(locate);
            finding.is_incidental &= !is_provoked_leak(&finding, loaded);
            finding
        });
        let output = run.outputs.iter().map(|output| output.shown.clone());
        ScenarioResult {
            verdict: self.verdict,
            under_load: was_under_load(run),
            reason: self.reason,
            enabled_by: self.enabled_by,
            findings: findings.collect(),
            observed: self.observed,
            notes: self.notes,
            steps: self.steps,
            trace: Trace {
                lines: run.lines.clone(),
                ..Trace::from_events_keeping(&run.events, secrets.scanner(), &offending)
            },
            output: (run.logs.iter().cloned().chain(output).chain(pages))
                .chain(self.output_of_control)
                .collect(),
            ..blank_result(loaded, secrets)
        }
    }
}

/// The scenarios of the suite `leaks` are about secrets that the client prints or passes on.
fn is_provoked_leak(finding: &Finding, loaded: &Loaded) -> bool {
    let of_store = [Everywhere::ReadableStore, Everywhere::PrivateTooLate].map(Everywhere::id);
    loaded.suites.first().is_some_and(|suite| suite == "leaks")
        && is_leak_rule(&finding.rule)
        && !of_store.contains(&finding.rule.as_str())
}

fn is_about_page(finding: &Finding, scenario: &Scenario) -> bool {
    let id = RuleId::from(finding.rule.as_str());
    let check = scenario.rule(&id).and_then(|rule| rule.check);
    matches!(check, Some(Check::PageEscaped | Check::PageTruthful))
        || id == Everywhere::PageLeak.into()
        || Some(id) == Kind::PageTooEarly.rule_id()
}

fn pages_of(step: &StepRecord, secrets: &Secrets) -> impl Iterator<Item = ClientOutput> {
    step.browsing.pages.iter().map(|page| ClientOutput {
        command: secrets.redact(format!(
            "{} → {}",
            page.request.as_deref().unwrap_or("the callback"),
            page.status
        )),
        step: Some(step.position),
        stream: "page".into(),
        bytes: page.body.len() as u64,
        tail: secrets.start_of(&page.body, MAX_PAGE_BYTES),
        ..ClientOutput::default()
    })
}

/// The result of a scenario that was not judged. Its verdict is `error`.
pub fn blank_result(loaded: &Loaded, secrets: &Secrets) -> ScenarioResult {
    ScenarioResult {
        name: secrets.redact(&loaded.name),
        suite: secrets.redact(loaded.suites.first().map_or("files", String::as_str)),
        summary: secrets.redact(&loaded.scenario.summary),
        ..ScenarioResult::default()
    }
}

/// The result of a scenario that does not fit the client, and so was not run.
pub fn skipped_result(loaded: &Loaded, skip: &SkipReason, secrets: &Secrets) -> ScenarioResult {
    ScenarioResult {
        verdict: Verdict::Skip,
        reason: Some(secrets.redact(&skip.reason)),
        enabled_by: skip.enabled_by.as_ref().map(|key| secrets.redact(key)),
        ..blank_result(loaded, secrets)
    }
}

/// `first_troubled` is the position of the first step in which a fault fired.
fn step_result(step: &TakenStep<'_>, first_troubled: usize, secrets: &Secrets) -> StepResult {
    let failure = step.failure.as_deref();
    let (outcome, detail) = match &step.ending {
        Ending::LeftOut => (StepOutcome::NotRun, Some("not needed for this client")),
        Ending::Inapplicable(skip) => (StepOutcome::NotRun, Some(skip.reason.as_str())),
        Ending::Stopped(Stop::TimedOut(_)) => (StepOutcome::TimedOut, failure),
        Ending::Done | Ending::Failed(_) | Ending::Stopped(_) => match failure {
            Some(_) => (StepOutcome::Failed, failure),
            None => (StepOutcome::Succeeded, None),
        },
    };
    StepResult {
        title: secrets.redact(step.step().title()),
        kind: secrets.redact(step.kind().to_string()),
        on_healthy_stage: step.position < first_troubled
            && matches!(step.step().terms().goal, Goal::Success { rule: None, .. }),
        outcome,
        detail: detail.map(|detail| secrets.start_of(detail, MAX_TEXT_BYTES)),
    }
}
