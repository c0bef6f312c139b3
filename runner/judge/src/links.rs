//! Ties each charge that is only a symptom to the charge that explains it.

use authstage_report::is_leak_rule;
use authstage_scenarios::model::{RuleId, StepKind};
use authstage_wire::Exchange;

use crate::answer::Violation;
use crate::causes::{
    CONSEQUENCES, Cause, CauseRule, Symptom, cause_of, is_only_symptom, misdirected,
};
use crate::charge::{Charge, Origin};
use crate::control_run::ControlRun;
use crate::evidence::Evidence;
use crate::rules::Everywhere;
use crate::traffic::{is_login, refusal};

/// Adds a charge for each cause that has none, and removes none.
pub fn link(charges: &mut Vec<Charge>, evidence: &Evidence<'_>, control: Option<&ControlRun>) {
    for index in 0..charges.len() {
        if let Some(rule) = among_charges(&charges[index], charges, evidence) {
            charges[index].cause = Some(rule);
        } else if let Some(cause) = in_trace(&charges[index], evidence, control) {
            adopt(charges, index, cause);
        }
    }
    for index in 0..charges.len() {
        if charges[index].cause.is_none() {
            charges[index].cause = by_table(&charges[index], charges, evidence);
        }
    }
    // Reports follow one link only.
    for index in (0..charges.len()).cycle().take(2 * charges.len()) {
        let middle = charges
            .iter()
            .find(|it| Some(&it.rule) == charges[index].cause.as_ref());
        if let Some(root) = middle.and_then(|it| it.cause.clone()) {
            charges[index].cause = Some(root).filter(|root| *root != charges[index].rule);
        }
    }
}

/// A charge that this one is known to follow from, wherever in the scenario that is.
fn by_table(charge: &Charge, all: &[Charge], evidence: &Evidence<'_>) -> Option<RuleId> {
    let charged = |rule: &str| all.iter().find(|it| it.rule.as_str() == rule);
    // Once a race has cost the grant, the callers are left with replaced tokens.
    let race = charged(CauseRule::ConcurrentRefresh.into()).filter(|race| {
        let seq = |it| marked(it, evidence).map(|it| it.seq);
        charge.rule == CauseRule::ReusedToken.into() && seq(charge) >= seq(race)
    });
    let leads = CONSEQUENCES
        .iter()
        .filter(|(_, rest)| rest.contains(&charge.rule.as_str()));
    let leads = (charge.violation.because.map(Everywhere::id).into_iter())
        .chain(leads.map(|(lead, _)| *lead));
    race.or_else(|| leads.filter_map(charged).next())
        .map(|it| it.rule.clone())
}

fn marked<'a>(charge: &Charge, evidence: &'a Evidence<'_>) -> Option<&'a Exchange> {
    (evidence.exchanges.iter()).find(|it| Some(it.request.id) == charge.violation.request)
}

/// Another charge of the same step that needs no more looking into.
fn among_charges(charge: &Charge, all: &[Charge], evidence: &Evidence<'_>) -> Option<RuleId> {
    let is = |charge: &Charge, rule: Everywhere| charge.rule.as_str() == rule.id();
    let explains = |other: &&Charge| {
        let marked = marked(other, evidence).filter(|_| other.origin == Origin::Test);
        // A loop that passes its count goes on until the engine ends it.
        let is_loop = marked.is_some() && other.violation.is_excess;
        if is(charge, Everywhere::RequestStorm) || (is(charge, Everywhere::Hang) && is_loop) {
            return is_loop;
        }
        // The race that led to a reused token comes before it.
        let was_refused = marked
            .is_some_and(|it| refusal(it).is_some() && it.status() != Some(401))
            && other.rule != CauseRule::ReusedToken.into();
        charge.origin == Origin::Outcome && (is(other, Everywhere::Crashed) || was_refused)
    };
    let mut others = (all.iter())
        .filter(|it| it.rule != charge.rule && it.violation.step == charge.violation.step);
    others.find(explains).map(|it| it.rule.clone())
}

fn in_trace(
    charge: &Charge,
    evidence: &Evidence<'_>,
    control: Option<&ControlRun>,
) -> Option<Cause> {
    if charge.origin == Origin::Control {
        return control?.failure.as_ref()?.cause.clone();
    }
    if charge.rule == Everywhere::WrongPartyLeak.into() {
        return misdirected(marked(charge, evidence)?, &evidence.exchanges);
    }
    let in_call = |it: &&Exchange| {
        evidence
            .step(it.step)
            .is_some_and(|it| it.kind() == StepKind::Call)
    };
    let login = match charge.origin {
        Origin::UnaskedLogin => marked(charge, evidence),
        // A refresh may be missing because a login took its place.
        _ if charge.violation.by_absence && is_only_symptom(&charge.rule) => evidence
            .exchanges
            .iter()
            .filter(|it| is_login(it))
            .skip(1)
            .find(in_call),
        _ => None,
    };
    let step = match login.map_or(charge.violation.step, |it| it.step) {
        None if charge.violation.by_absence => {
            evidence.steps.iter().rfind(|it| it.failure.is_some())
        }
        step => evidence.step(step),
    }?;
    let follows_failure = charge.origin == Origin::Outcome || charge.violation.by_absence;
    let is_symptom = login.is_some() || (follows_failure && step.failure.is_some());
    let has_worked = control.is_some_and(|it| !it.has_failed())
        || (evidence.steps.iter()).any(|it| it.kind() == step.kind() && it.succeeded());
    let symptom = Symptom {
        evidence,
        step,
        login,
        has_worked,
    };
    let symptom = (is_symptom && !is_leak_rule(charge.rule.as_str())).then_some(symptom)?;
    // A call cannot work after a login that was allowed to fail, and did.
    let of_login = || {
        let step = evidence.first_failure().filter(|_| !evidence.got_token())?;
        cause_of(Symptom { step, ..symptom })
    };
    cause_of(symptom).or_else(of_login)
}

fn adopt(charges: &mut Vec<Charge>, index: usize, cause: Cause) {
    let (rule, charge) = (RuleId::from(cause.rule), &mut charges[index]);
    // A grant that brought a token has not failed.
    let was_granted =
        cause.rule == CauseRule::TokenReplyMisread && charge.rule.as_str() == "grants/failed";
    let is_better = cause.stands_alone || is_only_symptom(&charge.rule) || was_granted;
    if charge.violation.by_absence && !is_better {
        // The request that is missing says what is wrong better than how the step then failed.
        charge.violation.request = cause.violation.request;
        return;
    }
    if charge.origin == Origin::UnaskedLogin && rule != charge.rule && !is_better {
        return;
    }
    if rule == charge.rule || !is_better {
        // The rule names the bug already, and gains the request that shows it.
        let outcome = std::mem::replace(&mut charge.violation.message, cause.violation.message);
        charge.violation.quote = cause.violation.quote;
        charge.violation.actual = cause.violation.actual.or(Some(outcome));
        (charge.violation.request, charge.violation.is_bare) = (cause.violation.request, false);
        charge.advice = cause
            .advice
            .filter(|_| rule == charge.rule)
            .or(charge.advice);
        return;
    }
    charge.cause = Some(rule.clone());
    let step = cause.violation.step.or(charge.violation.step);
    if charges.iter().all(|it| it.rule != rule) {
        charges.push(Charge {
            advice: cause.advice,
            ..Charge::new(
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
