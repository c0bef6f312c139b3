//! What the rest of the engine knows of a client, whatever its shape.

use std::sync::Arc;

use async_trait::async_trait;
use authstage_judge::record::{Planned, Proof, StepRecord};
use authstage_scenarios::model::{Ability, Scenario, Task};
use authstage_wire::placeholder::Values;

use crate::profile::spec::ClientSpec;
use crate::testbed::Testbed;
use crate::testbed::step_error::Attempt;

/// One client in one run of a scenario. It knows nothing of faults, time limits or verdicts.
///
/// The step loop drops the future of an async method when it stops waiting, and then calls
/// [`interrupt`](Self::interrupt).
#[async_trait]
pub trait Client: Send {
    /// Makes a server known to the client. `server` has the placeholders of that server.
    async fn prepare(&mut self, bed: &Testbed, server: &Values) -> Attempt;

    /// How the client will go about a task, or None if the task has turned out to be of no use.
    fn approach(&self, bed: &Testbed, assignment: Assignment<'_>) -> Option<Approach>;

    /// Does a task, and returns when it is over. Whether that worked is for the judge to say.
    async fn perform(&mut self, bed: &Testbed, assignment: Assignment<'_>) -> Attempt;

    /// Adds what only this shape knows to the record of a step.
    fn annotate(&mut self, _bed: &Testbed, _record: &mut StepRecord, _failed: bool) {}

    /// Ends processes that the client keeps open between tasks. A daemon or a service lives on.
    async fn interrupt(&mut self, _bed: &Testbed, _which: Open) {}

    /// Ends everything that the client runs, as a user would. The next task starts it again.
    async fn stop(&mut self, bed: &Testbed) -> Attempt;
}

/// The abilities of a shape of client, which a plan needs before any client is started.
#[derive(Clone)]
pub struct Shape {
    /// Follows "this scenario does not apply to".
    pub name: &'static str,
    /// The abilities that no key of a profile can give to this shape.
    pub ruled_out: Vec<Ability>,
    /// True if the engine calls tools through the client, which so needs no `call` command.
    pub relays_calls: bool,
    /// True if one login serves the steps after the next.
    pub login_lasts: bool,
    /// True if a login may go on after the client has answered, with no user to see it through.
    pub logs_in_unattended: bool,
    /// True if the client must be stopped before it is turned to another server.
    pub stops_to_turn: bool,
    /// True if giving up on a task kills the process that holds the login.
    pub dies_with_task: bool,
    pub start: Start,
}

/// Makes a client that has done nothing yet. None if its shape cannot take these steps.
pub type Start = fn(&Arc<ClientSpec>, &Scenario, &[Planned]) -> Option<Box<dyn Client>>;

impl Shape {
    /// A shape that behaves as a program on the command line does.
    pub fn new(name: &'static str, ruled_out: &[Ability], start: Start) -> Self {
        Self {
            name,
            ruled_out: ruled_out.to_vec(),
            relays_calls: false,
            login_lasts: true,
            logs_in_unattended: true,
            stops_to_turn: true,
            dies_with_task: true,
            start,
        }
    }

    pub fn allows(&self, ability: Ability) -> bool {
        !self.ruled_out.contains(&ability)
    }
}

/// A user at one server.
#[derive(Debug, Clone)]
pub struct Actor {
    pub user: String,
    /// The placeholders of the server, such as its `url` and its name.
    pub server: Values,
}

impl Actor {
    /// The placeholders for the actor's commands.
    pub fn values(&self) -> Values {
        self.server.clone().with("user", &self.user)
    }
}

/// A task, with whom it is for.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub task: &'a Task,
    /// The place of its step in the plan.
    pub position: usize,
    /// At least one, and all at the same server. Several do the task at once.
    pub actors: &'a [Actor],
    pub round: Round,
}

impl<'a> Assignment<'a> {
    pub fn actor(self) -> &'a Actor {
        &self.actors[0]
    }

    pub fn server(self) -> &'a Values {
        &self.actor().server
    }

    pub fn in_round(self, round: Round) -> Self {
        Self { round, ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Round {
    /// The work that an [`Approach`] asks for ahead of the task. Its requests belong to no step.
    LeadIn,
    First,
    /// The user asks once more, after a login that the first round set off has ended.
    Again,
}

#[derive(Debug, Clone, Copy)]
pub struct Approach {
    /// How a call can be shown to have worked.
    pub proof: Proof,
    /// True if the client has work to do before the task can begin.
    pub has_lead_in: bool,
}

impl Approach {
    pub fn direct(proof: Proof) -> Self {
        Self {
            proof,
            has_lead_in: false,
        }
    }
}

/// Which of the processes that a client keeps open are to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Open {
    /// Those that it kept only in case the last task was asked for again.
    ForTask,
    /// The one that serves from step to step.
    Session,
}
