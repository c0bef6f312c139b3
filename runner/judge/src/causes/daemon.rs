//! A step that never began, because the client's daemon did not start.

use super::cause::Cause;
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::answer::Violation;
use crate::diagnosis::START_ADVICE;

/// A `start` that sent requests may have failed on a reply, which the other finders can name.
pub(super) fn find(symptom: Symptom<'_>) -> Option<Cause> {
    if !symptom.step.start_failed || symptom.in_step().next().is_some() {
        return None;
    }
    Some(Cause {
        rule: CauseRule::CommandFailed,
        violation: Violation::new(symptom.step.failure.as_ref()?),
        stands_alone: true,
        advice: Some(START_ADVICE),
    })
}
