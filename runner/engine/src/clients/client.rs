//! What the step loop asks of a client, whatever its shape.

use async_trait::async_trait;
use authstage_judge::record::{Planned, Proof, SkipReason, StepRecord, Verb};
use authstage_scenarios::model::{Step, Task};

use crate::testbed::Testbed;
use crate::testbed::step_error::Attempt;

/// One client in one scenario. It knows nothing of faults, time limits or verdicts.
///
/// The loop drops the future of an async method when it stops waiting, and then calls
/// [`hang_up`](Self::hang_up). A `position` is a step's place in the plan.
#[async_trait]
pub trait Client: Send {
    /// Whether it can be asked for this, by a command or in some other way.
    fn can(&self, verb: Verb) -> bool;

    /// Shows it the plan, which it may refuse.
    fn accept(&mut self, _steps: &[Planned]) -> Result<(), SkipReason> {
        Ok(())
    }

    /// Runs once, before the first step.
    async fn prepare(&mut self, bed: &Testbed) -> Attempt {
        self.add_server(bed).await
    }

    /// Makes known to it the server that the commands are now aimed at.
    async fn add_server(&mut self, bed: &Testbed) -> Attempt {
        bed.programs.run(Verb::Prepare).await
    }

    /// Whether it must be stopped before it is aimed at another server.
    fn stops_to_turn(&self) -> bool {
        true
    }

    /// Whether one of its processes takes several calls at once.
    fn takes_calls_at_once(&self) -> bool {
        false
    }

    /// Whether it can be told which user a task is for.
    fn tells_users_apart(&self) -> bool {
        false
    }

    /// Whether a step has turned out to be of no use to it.
    fn leaves_out(&self, _bed: &Testbed, _step: &Step, _position: usize) -> bool {
        false
    }

    /// Whether one login serves the steps after the next.
    fn login_lasts(&self) -> bool {
        true
    }

    /// Whether it has work to do before this task can begin.
    fn has_lead_in(&self, _position: usize) -> bool {
        false
    }

    /// Does that work. Its requests belong to no step.
    async fn lead_in(&mut self, _bed: &Testbed, _position: usize) -> Attempt {
        Ok(())
    }

    /// Does a task, and returns when it is over. Whether that worked is for the judge to say.
    async fn perform(&mut self, bed: &Testbed, task: &Task, position: usize) -> Attempt;

    /// Does a task once more, after a login that the first attempt set off has ended.
    async fn ask_again(&mut self, bed: &Testbed, task: &Task, position: usize) -> Attempt {
        self.perform(bed, task, position).await
    }

    /// Ends the processes that it kept only in case the task was asked for again.
    async fn end_task(&mut self, _bed: &Testbed) {}

    /// How the call that it has just made can be shown to have worked.
    fn proof(&self, position: usize) -> Proof;

    /// Adds what only this shape knows to the record of a step.
    fn complete(&mut self, _bed: &Testbed, _record: &mut StepRecord, _failed: bool) {}

    /// Ends a process that it keeps open from step to step. A daemon lives on.
    async fn hang_up(&mut self, _bed: &Testbed) {}

    /// Ends everything that it runs, as a user would. The next task starts it again.
    async fn stop(&mut self, bed: &Testbed) -> Attempt;
}
