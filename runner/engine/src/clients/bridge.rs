//! A stdio bridge, with the engine as its MCP host.

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use authstage_judge::record::{Proof, Verb};
use authstage_sandbox::Program;
use authstage_scenarios::model::{Ability, Call, Callers, Scenario, Task, Via};
use authstage_wire::placeholder::Values;
use futures_util::future::join_all;

use super::bridge_session::BridgeSession;
use super::client::{Approach, Assignment, Client, Open, Round, Shape};
use crate::profile::spec::ClientSpec;
use crate::testbed::Testbed;
use crate::testbed::launcher::call_texts;
use crate::testbed::step_error::{Attempt, all_of};

/// All that a host can ask of a bridge is in MCP, which has no words for these.
pub const RULED_OUT: &[Ability] = &[
    Ability::Host,
    Ability::Web,
    Ability::Users,
    Ability::Login,
    Ability::Logout,
    Ability::Status,
    Ability::Capabilities,
];

pub fn shape(_: &ClientSpec, _: &Scenario, via: Via) -> Option<Shape> {
    (via == Via::Bridge).then(|| Shape {
        relays_calls: true,
        ..Shape::new("a stdio bridge", RULED_OUT, |_, _, _| {
            Some(Box::new(Bridge::default()))
        })
    })
}

#[derive(Default)]
pub struct Bridge {
    session: Option<BridgeSession>,
    /// The extra processes of the task at hand that answered with an error, and may be logging in.
    refusing: Vec<BridgeSession>,
}

impl Bridge {
    /// A bridge logs in as it starts.
    pub async fn log_in(&mut self, bed: &Testbed, program: Program, round: Round) -> Attempt {
        // A new process would have lost a login that the bridge keeps in memory.
        if let (Round::Again, Some(session)) = (round, &mut self.session) {
            return session.connect(bed).await;
        }
        self.interrupt(bed, Open::Session).await;
        let session = BridgeSession::start(bed, program).await?;
        self.session.insert(session).connect(bed).await
    }

    pub async fn call(
        &mut self,
        bed: &Testbed,
        program: Program,
        call: &Call,
        position: usize,
    ) -> Attempt {
        let texts = call_texts(position, call.callers.count());
        if let Callers::InNewProcesses(_) = call.callers {
            self.interrupt(bed, Open::ForTask).await;
            let calls = texts
                .chunks(1)
                .map(|text| call_in_new_process(bed, program.clone(), text));
            let (attempts, refusing): (_, Vec<_>) = join_all(calls).await.into_iter().unzip();
            self.refusing.extend(refusing.into_iter().flatten());
            return all_of(attempts);
        }
        // A host starts a bridge again that has ended.
        let session = match self.session.take().filter(BridgeSession::is_running) {
            Some(session) => session,
            None => BridgeSession::start(bed, program).await?,
        };
        let session = self.session.insert(session);
        if call.lists && session.is_connected() {
            session.list_tools().await?;
        }
        session.call(bed, &texts).await
    }
}

fn program(bed: &Testbed, server: &Values) -> anyhow::Result<Program> {
    let command = bed.profile().command(Verb::Bridge);
    let command = command.context("the profile has no `bridge`")?;
    Ok(bed.programs.launcher.program(command, server))
}

/// Gives back the session too if the call failed.
async fn call_in_new_process(
    bed: &Testbed,
    program: Program,
    texts: &[String],
) -> (Attempt, Option<BridgeSession>) {
    let mut session = match BridgeSession::start(bed, program).await {
        Ok(session) => session,
        Err(error) => return (Err(error), None),
    };
    let called = session.call(bed, texts).await;
    if called.is_err() {
        return (called, Some(session));
    }
    session.close(bed).await;
    (called, None)
}

#[async_trait]
impl Client for Bridge {
    async fn prepare(&mut self, bed: &Testbed, server: &Values) -> Attempt {
        bed.programs.run(Verb::Prepare, server).await
    }

    fn approach(&self, _: &Testbed, _: Assignment<'_>) -> Option<Approach> {
        Some(Approach::direct(Proof::RpcResult))
    }

    async fn perform(&mut self, bed: &Testbed, assignment: Assignment<'_>) -> Attempt {
        let server = assignment.server();
        match assignment.task {
            Task::Login(_) => {
                self.log_in(bed, program(bed, server)?, assignment.round)
                    .await
            }
            Task::Call(call) => {
                self.call(bed, program(bed, server)?, call, assignment.position)
                    .await
            }
            Task::Disconnect => {
                self.interrupt(bed, Open::Session).await;
                bed.programs.run(Verb::Disconnect, server).await
            }
            Task::Status { .. } | Task::Logout | Task::Capabilities | Task::Setup { .. } => {
                Err(anyhow!("a bridge was given a host's task").into())
            }
        }
    }

    async fn interrupt(&mut self, bed: &Testbed, which: Open) {
        let sessions = match which {
            Open::Session => Vec::from_iter(self.session.take()),
            // A host does not keep a bridge that it could not connect to.
            Open::ForTask => {
                let unconnected = self.session.take_if(|session| !session.is_connected());
                self.refusing.drain(..).chain(unconnected).collect()
            }
        };
        join_all(sessions.into_iter().map(|session| session.close(bed))).await;
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        self.interrupt(bed, Open::Session).await;
        Ok(())
    }
}
