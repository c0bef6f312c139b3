//! A refresh that was made while its result could not be stored.

use authstage_scenarios::model::{Action, Damage, StepKind};

use super::cause::Cause;
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::traffic::{is_refresh, issued_token, refresh_token_in};

pub(super) fn find(symptom: Symptom<'_>) -> Option<Cause> {
    let unwritable = Action::DamageStore(Some(Damage::Unwritable));
    let mut steps = symptom.evidence.performed();
    let from = steps.find(|it| it.step().action == unwritable)?.first_seq;
    let to = steps
        .find(|it| it.kind() == StepKind::RepairStore)
        .map_or(u64::MAX, |it| it.first_seq);
    let mut meanwhile = symptom
        .before()
        .iter()
        .filter(|it| (from..to).contains(&it.seq));
    let refresh = meanwhile.find(|it| is_refresh(it) && issued_token(it))?;
    let message = format!(
        "the client spent ‹{}› while it could not write its store, and lost the token that replaced it",
        refresh_token_in(refresh)?
    );
    Some(Cause::bug(CauseRule::SpentUnsaved, refresh, message))
}
