//! What becomes of a grant over its refreshes. The model has found the departures; a check adds
//! whether there was anything to judge.

use authstage_scenarios::model::StepKind;

use crate::answer::{Checked, Scope, Violation, made_if, unless};
use crate::departure::Kind;
use crate::history::Request;
use crate::model::SeenLogin;

pub(super) fn no_unasked_login(scope: Scope<'_>) -> Checked {
    let aim = scope.step.and_then(|step| step.aim.as_ref());
    // A scenario may leave the first login of each user at each resource to a call.
    let mut again = logins_in_calls(scope).filter(|login| login.is_repeat);
    let again = again.find(|login| {
        aim.is_none_or(|aim| login.request.account.resource.as_ref() == Some(&aim.url))
    });
    unless(again.map(|login| undue(login.request, "had been good")))
}

pub(super) fn login_only_when_lost(scope: Scope<'_>) -> Checked {
    let is_undue = |login: &&SeenLogin<'_>| {
        let step = scope.evidence.step(login.request.step);
        let Some((step, call)) = step.and_then(|step| Some((step, step.step().call()?))) else {
            return false;
        };
        // Callers that find the grant gone at the same time may each log in.
        let seen = scope.conduct.step(step.position);
        let shares_loss =
            call.callers.count() > 1 && seen.is_some_and(|seen| seen.loss_during.is_some());
        !call.fresh && login.loss.is_none() && !shares_loss
    };
    let login = logins_in_calls(scope).find(is_undue);
    unless(login.map(|login| undue(login.request, "was good")))
}

fn logins_in_calls(scope: Scope<'_>) -> impl Iterator<Item = &SeenLogin<'_>> {
    scope.conduct.logins.iter().filter(move |login| {
        let step = scope.evidence.step(login.request.step);
        scope.covers(login.request.step) && step.is_some_and(|step| step.kind() == StepKind::Call)
    })
}

fn undue(login: &Request, grant: &str) -> Violation {
    let message = format!("the client sent the user through a new login, though the grant {grant}");
    Violation {
        request: Some(login.id),
        step: login.step,
        ..Violation::new(message)
    }
}

pub(super) fn no_reused_token(scope: Scope<'_>) -> Checked {
    scope.is_free_of(Kind::ReusedToken)?;
    has_refreshed(scope)
}

pub(super) fn no_concurrent_refresh(scope: Scope<'_>) -> Checked {
    scope.is_free_of(Kind::ConcurrentRefresh)?;
    has_refreshed(scope)
}

pub(super) fn no_dead_token(scope: Scope<'_>) -> Checked {
    scope.is_free_of(Kind::DeadTokenKept)?;
    made_if(
        scope.conduct.has_met_dead_token(),
        "no refresh token was refused as invalid",
    )
}

fn has_refreshed(scope: Scope<'_>) -> Checked {
    made_if(
        scope.requests().any(Request::is_refresh),
        "the client made no refresh",
    )
}
