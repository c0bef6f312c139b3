//! Follows the trace back from a failure to where the client first left the correct path.

mod cause;
mod daemon;
mod lost_login;
mod misreading;
mod presenting;
mod refresh_errors;
mod refusal;
mod rule;
mod searching;
mod symptom;
mod unsaved;
mod users;

pub use cause::Cause;
pub use refresh_errors::misdirected;
pub use rule::{CONSEQUENCES, CauseRule, is_only_symptom};
pub use symptom::Symptom;

/// None if the trace shows no more than the symptom does.
pub fn cause_of(symptom: Symptom<'_>) -> Option<Cause> {
    if let Some(cause) = daemon::find(symptom) {
        return Some(cause);
    }
    // These follow one login through the trace, and would take another server's or user's for it.
    let of_one_login = [
        unsaved::find,
        refresh_errors::find,
        presenting::find,
        lost_login::find,
    ];
    let has_two_users = symptom.evidence.has_met_two_users(symptom.step);
    if has_two_users && let Some(cause) = users::find(symptom) {
        return Some(cause);
    }
    // The last request of such a step may be that of a user for whom all went well.
    if symptom.step.step().users().len() > 1 {
        return refusal::find(symptom);
    }
    let is_alone = !has_two_users && !symptom.evidence.has_met_two_servers(symptom.step);
    let of_this_step = [refusal::find, searching::find, misreading::find];
    let mut finders = of_one_login
        .into_iter()
        .filter(|_| is_alone)
        .chain(of_this_step);
    finders.find_map(|find| find(symptom))
}
