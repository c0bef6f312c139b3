//! What becomes of the login at one resource when something happens at the other.

use authstage_scenarios::model::StepKind;

use crate::answer::{Checked, NotHeld, Scope, Violation, require, unless};
use crate::evidence::TakenStep;
use crate::traffic::is_login;

pub(super) fn other_login_kept(scope: Scope<'_>) -> Checked {
    let (evidence, step) = (scope.evidence, scope.record()?);
    let not_made = || NotHeld::NotMade("the stage has only one resource".into());
    let aim = step.aim.as_ref().ok_or_else(not_made)?;
    let logins_at = |url| {
        let logins = evidence.exchanges.iter().filter(|it| is_login(it));
        logins.filter(move |it| evidence.owners.of_request(it) == Some(url))
    };
    let login_in =
        |step: &TakenStep<'_>| logins_at(&aim.url).find(|it| it.step == Some(step.position));

    // A client that keeps one login at a time has none to lose here.
    let mut earlier = evidence
        .performed()
        .filter(|it| it.position < step.position);
    let has_kept_both = earlier.any(|call| {
        let is_own = call.kind() == StepKind::Call && call.aim == step.aim;
        let follows_other = logins_at(&aim.other_url).any(|it| it.seq < call.first_seq);
        is_own && follows_other && call.succeeded() && login_in(call).is_none()
    });
    if !has_kept_both {
        return Err(NotHeld::Unmet(
            "the client was not seen to keep a login at both resources".into(),
        ));
    }
    unless(login_in(step).map(|login| {
        Violation::new("the client logged in again, though only the other server's login had ended")
            .at(login)
    }))?;
    require(step.succeeded(), || {
        Violation::new("a call failed, though only the other server's login had ended")
            .actual(step.failure.as_deref().unwrap_or_default())
    })
}
