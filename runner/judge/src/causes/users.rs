//! Failures that come of there being more than one user.

use authstage_scenarios::model::StepKind;
use authstage_wire::Exchange;

use super::cause::Cause;
use super::refresh_errors::stale_token;
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::rotation::cost_grant;
use crate::traffic::{is_login, is_refresh};

pub(super) fn find(symptom: Symptom<'_>) -> Option<Cause> {
    replaced(symptom).or_else(|| presented_twice(symptom))
}

/// A caller's login was never used again once another user had logged in.
fn replaced(symptom: Symptom<'_>) -> Option<Cause> {
    let (before, evidence) = (symptom.before(), symptom.evidence);
    let so_far = || {
        evidence
            .performed()
            .filter(|it| it.position <= symptom.step.position)
    };
    let was_ended =
        so_far().any(|it| matches!(it.kind(), StepKind::Logout | StepKind::RevokeGrant));
    if symptom.step.kind() != StepKind::Call || was_ended {
        return None;
    }
    symptom.step.step().users().into_iter().find_map(|user| {
        let is_own = |it: &Exchange| evidence.users.of_request(it) == Some(user);
        let login = before.iter().rfind(|it| is_login(it) && is_own(it))?;
        let next = before
            .iter()
            .find(|it| it.step > login.step && is_login(it))?;
        let other = evidence.users.of_request(next)?;
        let was_used = before.iter().any(|it| it.seq > next.seq && is_own(it));
        let message = format!("once {other} had logged in, {user}'s login was never used again");
        (!was_used).then(|| Cause::bug(CauseRule::LoginReplaced, next, message))
    })
}

fn presented_twice(symptom: Symptom<'_>) -> Option<Cause> {
    let before = symptom.before();
    let did_harm = |it: &&Exchange| is_refresh(it) && (cost_grant(it) || symptom.is_in_step(it));
    (before.iter().filter(did_harm)).find_map(|refresh| stale_token(symptom, refresh, before))
}
