//! Follows the trace back from a failure to where the client first left the correct path.

mod cause;
mod lost_login;
mod misreading;
mod presenting;
mod refresh_errors;
mod refusal;
mod rule;
mod searching;
mod symptom;

pub use cause::Cause;
pub use rule::{CONSEQUENCES, CauseRule, is_only_symptom};
pub use symptom::Symptom;

/// None if the trace shows no more than the symptom does.
pub fn cause_of(symptom: Symptom<'_>) -> Option<Cause> {
    let finders = [
        refresh_errors::find,
        presenting::find,
        lost_login::find,
        refusal::find,
        searching::find,
        misreading::find,
    ];
    finders.into_iter().find_map(|find| find(symptom))
}
