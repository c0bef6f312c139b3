//! Groups a plan's steps into the runs of a client that keeps nothing from one process to the next.

use authstage_judge::record::Planned;
use authstage_scenarios::model::{Action, Step, StepKind};

/// `tools/list` and `tools/call`.
const CALLS_IN_ONE_RUN: usize = 2;

/// A step, with its place in a run of the process.
pub struct RunStep {
    pub step: Step,
    pub starts_run: bool,
    /// The position of the next call that the same process makes.
    pub next_call: Option<usize>,
}

/// Groups steps into runs that each start with a login. None if a call needs an earlier run's tokens.
pub fn runs_of(planned: &[Planned]) -> Option<Vec<RunStep>> {
    let mut steps: Vec<RunStep> = Vec::new();
    for (position, Planned { step, .. }) in planned.iter().enumerate() {
        let start = steps.iter().rposition(|earlier| earlier.starts_run);
        let starts_run = step.kind() == StepKind::Login
            || step
                .call()
                .is_some_and(|call| call.fresh || start.is_none());
        if let Some(start) = start.filter(|_| step.call().is_some() && !starts_run) {
            let run = &mut steps[start..];
            if !has_room_for_call(run) {
                return None;
            }
            run.iter_mut()
                .rfind(|earlier| earlier.step.task().is_some())?
                .next_call = Some(position);
        }
        steps.push(RunStep {
            step: step.clone(),
            starts_run,
            next_call: None,
        });
    }
    Some(steps)
}

fn has_room_for_call(run: &[RunStep]) -> bool {
    let steps = || run.iter().map(|earlier| &earlier.step);
    let calls = || steps().filter(|step| step.call().is_some());
    // A call that may fail may end the process, and its faults are meant for a real tool call.
    let goes_on =
        calls().all(|call| call.terms().goal.is_success() && call.terms().faults.is_empty());
    let fits_in_process =
        |step: &Step| step.kind().reaches_stage() || matches!(step.action, Action::Server(_));
    goes_on && steps().all(fits_in_process) && calls().count() < CALLS_IN_ONE_RUN
}
