//! Ties each draft that is only a symptom to the draft that explains it.

use authstage_report::is_leak_rule;
use authstage_scenarios::model::{RuleId, StepKind};
use authstage_wire::Exchange;

use crate::answer::Violation;
use crate::causes::{
    CONSEQUENCES, Cause, CauseRule, Symptom, cause_of, is_only_symptom, misdirected,
};
use crate::control_run::ControlRun;
use crate::draft::{Draft, Origin};
use crate::evidence::Evidence;
use crate::rules::Everywhere;
use crate::traffic::{is_login, refusal};

/// Adds a draft for each cause that has none, and removes none.
pub fn link(drafts: &mut Vec<Draft>, evidence: &Evidence<'_>, control: Option<&ControlRun>) {
    for index in 0..drafts.len() {
        if let Some(rule) = among_drafts(&drafts[index], drafts, evidence) {
            drafts[index].cause = Some(rule);
        } else if let Some(cause) = in_trace(&drafts[index], evidence, control) {
            adopt(drafts, index, cause);
        }
    }
    for index in 0..drafts.len() {
        if drafts[index].cause.is_none() {
            drafts[index].cause = by_table(&drafts[index], drafts, evidence);
        }
    }
    // Reports follow one link only, so each symptom is pointed at the root of its chain.
    for index in (0..drafts.len()).cycle().take(2 * drafts.len()) {
        let middle = drafts
            .iter()
            .find(|it| Some(&it.rule) == drafts[index].cause.as_ref());
        if let Some(root) = middle.and_then(|it| it.cause.clone()) {
            drafts[index].cause = Some(root).filter(|root| *root != drafts[index].rule);
        }
    }
}

/// The rule of a draft, in any step, that this one is known to follow from.
fn by_table(draft: &Draft, all: &[Draft], evidence: &Evidence<'_>) -> Option<RuleId> {
    let draft_of = |rule: &str| all.iter().find(|it| it.rule.as_str() == rule);
    // Once a race has cost the grant, the callers are left with replaced tokens.
    let race = draft_of(CauseRule::ConcurrentRefresh.into()).filter(|race| {
        let seq = |it| marked(it, evidence).map(|it| it.seq);
        draft.rule == CauseRule::ReusedToken.into() && seq(draft) >= seq(race)
    });
    let leads = CONSEQUENCES
        .iter()
        .filter(|(_, rest)| rest.contains(&draft.rule.as_str()));
    let leads = (draft.violation.because.map(Everywhere::id).into_iter())
        .chain(leads.map(|(lead, _)| *lead));
    race.or_else(|| leads.filter_map(draft_of).next())
        .map(|it| it.rule.clone())
}

fn marked<'a>(draft: &Draft, evidence: &'a Evidence<'_>) -> Option<&'a Exchange> {
    (evidence.exchanges.iter()).find(|it| Some(it.request.id) == draft.violation.request)
}

/// The rule of another draft of the same step that fully explains this one.
fn among_drafts(draft: &Draft, all: &[Draft], evidence: &Evidence<'_>) -> Option<RuleId> {
    let is = |draft: &Draft, rule: Everywhere| draft.rule.as_str() == rule.id();
    let explains = |other: &&Draft| {
        let marked = marked(other, evidence).filter(|_| other.origin == Origin::Test);
        // A loop that passes its count goes on until the engine ends it.
        let is_loop = marked.is_some() && other.violation.is_excess;
        if is(draft, Everywhere::RequestStorm) || (is(draft, Everywhere::Hang) && is_loop) {
            return is_loop;
        }
        // The race that led to a reused token comes before it.
        let was_refused = marked
            .is_some_and(|it| refusal(it).is_some() && it.status() != Some(401))
            && other.rule != CauseRule::ReusedToken.into();
        draft.origin == Origin::Outcome && (is(other, Everywhere::Crashed) || was_refused)
    };
    let mut others = (all.iter())
        .filter(|it| it.rule != draft.rule && it.violation.step == draft.violation.step);
    others.find(explains).map(|it| it.rule.clone())
}

fn in_trace(draft: &Draft, evidence: &Evidence<'_>, control: Option<&ControlRun>) -> Option<Cause> {
    if draft.origin == Origin::Control {
        return control?.failure.as_ref()?.cause.clone();
    }
    if draft.rule == Everywhere::WrongPartyLeak.into() {
        return misdirected(marked(draft, evidence)?, &evidence.exchanges);
    }
    let in_call = |it: &&Exchange| {
        evidence
            .step(it.step)
            .is_some_and(|it| it.kind() == StepKind::Call)
    };
    let login = match draft.origin {
        Origin::UnaskedLogin => marked(draft, evidence),
        // A refresh may be missing because a login took its place.
        _ if draft.violation.by_absence && is_only_symptom(&draft.rule) => evidence
            .exchanges
            .iter()
            .filter(|it| is_login(it))
            .skip(1)
            .find(in_call),
        _ => None,
    };
    let step = match login.map_or(draft.violation.step, |it| it.step) {
        None if draft.violation.by_absence => {
            evidence.steps.iter().rfind(|it| it.failure.is_some())
        }
        step => evidence.step(step),
    }?;
    let follows_failure = draft.origin == Origin::Outcome || draft.violation.by_absence;
    let is_symptom = login.is_some() || (follows_failure && step.failure.is_some());
    let has_worked = control.is_some_and(|it| !it.has_failed())
        || (evidence.steps.iter()).any(|it| it.kind() == step.kind() && it.succeeded());
    let symptom = Symptom {
        evidence,
        step,
        login,
        has_worked,
    };
    let symptom = (is_symptom && !is_leak_rule(draft.rule.as_str())).then_some(symptom)?;
    // A call cannot work after a login that was allowed to fail, and did.
    let of_login = || {
        let step = evidence.first_failure().filter(|_| !evidence.got_token())?;
        cause_of(Symptom { step, ..symptom })
    };
    cause_of(symptom).or_else(of_login)
}

fn adopt(drafts: &mut Vec<Draft>, index: usize, cause: Cause) {
    let (rule, draft) = (RuleId::from(cause.rule), &mut drafts[index]);
    // A grant that brought a token has not failed.
    let was_granted =
        cause.rule == CauseRule::TokenReplyMisread && draft.rule.as_str() == "grants/failed";
    let is_better = cause.stands_alone || is_only_symptom(&draft.rule) || was_granted;
    if draft.violation.by_absence && !is_better {
        // The request that is missing says what is wrong better than how the step then failed.
        draft.violation.request = cause.violation.request;
        return;
    }
    if draft.origin == Origin::UnaskedLogin && rule != draft.rule && !is_better {
        return;
    }
    if rule == draft.rule || !is_better {
        // The rule names the bug already, and gains the request that shows it.
        let outcome = std::mem::replace(&mut draft.violation.message, cause.violation.message);
        draft.violation.quote = cause.violation.quote;
        draft.violation.actual = cause.violation.actual.or(Some(outcome));
        (draft.violation.request, draft.violation.is_bare) = (cause.violation.request, false);
        draft.advice = cause.advice.filter(|_| rule == draft.rule).or(draft.advice);
        return;
    }
    draft.cause = Some(rule.clone());
    let step = cause.violation.step.or(draft.violation.step);
    if drafts.iter().all(|it| it.rule != rule) {
        drafts.push(Draft {
            advice: cause.advice,
            ..Draft::new(
                rule,
                Violation {
                    step,
                    ..cause.violation
                },
                Origin::Cause {
                    stands_alone: cause.stands_alone,
                },
            )
        });
    }
}
