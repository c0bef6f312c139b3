//! A host with a command for each task, and maybe a daemon behind them.

use async_trait::async_trait;
use authstage_judge::record::{Planned, Proof, StepRecord, Verb};
use authstage_scenarios::model::{Ability, Login, Scenario, StepKind, Task, Via};
use authstage_wire::placeholder::Values;

use super::client::{Actor, Approach, Assignment, Client, Shape};
use super::daemon::Daemon;
use super::users::{Turns, call_at_once, log_in_all};
use crate::profile::Profile;
use crate::profile::spec::ClientSpec;
use crate::testbed::Testbed;
use crate::testbed::launcher::call_texts;
use crate::testbed::step_error::Attempt;

pub fn shape(spec: &ClientSpec, _: &Scenario, _: Via) -> Option<Shape> {
    let mut ruled_out = vec![Ability::Web, Ability::Bridge];
    if !spec.profile.has(Verb::Start) {
        ruled_out.push(Ability::Parallel);
    }
    let name = "a client with a command for each task";
    Some(Shape::new(name, &ruled_out, |spec, _, steps| {
        let mut commands = Commands::default();
        if spec.profile.has(Verb::Start) && spec.profile.has(Verb::Login) {
            commands.early_calls = calls_before_login(steps);
        }
        Some(Box::new(commands))
    }))
}

#[derive(Default)]
pub struct Commands {
    daemon: Daemon,
    /// The positions of the calls that would need the daemon before the login that it follows.
    early_calls: Vec<usize>,
    turns: Turns,
}

/// The positions of the calls that come before the first login at their server.
fn calls_before_login(steps: &[Planned]) -> Vec<usize> {
    let is_early = |position: &usize| {
        let call = &steps[*position].step;
        let first_login = steps.iter().position(|Planned { step, .. }| {
            step.kind() == StepKind::Login
                && step.at.unwrap_or_default() == call.at.unwrap_or_default()
        });
        call.kind() == StepKind::Call && first_login > Some(*position)
    };
    (0..steps.len()).filter(is_early).collect()
}

/// The key of the profile's command for a task.
pub fn verb_of(task: &Task) -> Verb {
    match task {
        Task::Login(_) => Verb::Login,
        Task::Call(_) => Verb::Call,
        Task::Status { .. } => Verb::Status,
        Task::Logout => Verb::Logout,
        Task::Capabilities => Verb::Capabilities,
        Task::Setup { .. } => Verb::Setup,
        Task::Disconnect => Verb::Disconnect,
    }
}

/// How the profile's own command can show that a call worked.
pub fn proof_of(profile: &Profile) -> Proof {
    match profile.has(Verb::Call) {
        true => Proof::Receipt,
        false => Proof::Connection,
    }
}

/// Runs `login` with a name for the server that the scenario states.
pub async fn log_in_as(bed: &Testbed, actor: &Actor, server: &str) -> Attempt {
    let values = actor.values().with("server", server);
    bed.programs.run(Verb::Login, &values).await
}

#[async_trait]
impl Client for Commands {
    async fn prepare(&mut self, bed: &Testbed, server: &Values) -> Attempt {
        bed.programs.run(Verb::Prepare, server).await
    }

    fn approach(&self, bed: &Testbed, assignment: Assignment<'_>) -> Option<Approach> {
        let is_early = self.early_calls.contains(&assignment.position);
        (!is_early).then(|| Approach::direct(proof_of(bed.profile())))
    }

    async fn perform(&mut self, bed: &Testbed, assignment: Assignment<'_>) -> Attempt {
        let (programs, actor, actors) = (&bed.programs, assignment.actor(), assignment.actors);
        match assignment.task {
            Task::Login(Login {
                server: Some(server),
                ..
            }) => log_in_as(bed, actor, server).await,
            Task::Login(_) if bed.profile().has(Verb::Login) => {
                log_in_all(bed, actors, |actor| async move {
                    programs.run(Verb::Login, &actor.values()).await
                })
                .await
            }
            // A client with no `login` logs in when it is first used.
            Task::Login(_) => {
                self.daemon.start(bed, &actor.server).await?;
                let text = &call_texts(assignment.position, 1)[0];
                log_in_all(bed, actors, |actor| programs.call(text, actor.values())).await
            }
            Task::Call(call) => {
                self.daemon.start(bed, &actor.server).await?;
                let calls = self.turns.calls(bed, assignment, call.callers.count());
                call_at_once(bed, &calls).await
            }
            Task::Status { .. }
            | Task::Logout
            | Task::Capabilities
            | Task::Setup { .. }
            | Task::Disconnect => {
                let verb = verb_of(assignment.task);
                programs.run(verb, &actor.values()).await
            }
        }
    }

    fn annotate(&mut self, _: &Testbed, record: &mut StepRecord, _: bool) {
        self.daemon.annotate(record);
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        self.daemon.stop(bed).await
    }
}
