//! A stdio bridge, with the engine as its MCP host.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use authstage_judge::record::{Proof, Verb};
use authstage_sandbox::Program;
use authstage_scenarios::model::{Callers, Scenario, Task, Via};
use futures_util::future::join_all;

use crate::clients::bridge_session::BridgeSession;
use crate::clients::client::Client;
use crate::profile::spec::ClientSpec;
use crate::testbed::Testbed;
use crate::testbed::launcher::call_texts;
use crate::testbed::step_error::{Attempt, all_of};

pub fn shape(spec: &Arc<ClientSpec>, _: &Scenario, via: Via) -> Option<Box<dyn Client>> {
    (via == Via::Bridge && spec.profile.has_path(via)).then(|| Box::new(Bridge::new(spec)) as _)
}

pub struct Bridge {
    spec: Arc<ClientSpec>,
    session: Option<BridgeSession>,
    /// The extra processes of the task at hand that answered with an error, and may be logging in.
    refusing: Vec<BridgeSession>,
}

impl Bridge {
    pub fn new(spec: &Arc<ClientSpec>) -> Self {
        Self {
            spec: spec.clone(),
            session: None,
            refusing: Vec::new(),
        }
    }

    /// A bridge logs in as it starts.
    pub async fn log_in(&mut self, bed: &Testbed, program: Program) -> Attempt {
        self.hang_up(bed).await;
        let session = BridgeSession::start(bed, program).await?;
        self.session.insert(session).connect(bed).await
    }

    pub async fn call(
        &mut self,
        bed: &Testbed,
        program: Program,
        callers: Callers,
        position: usize,
    ) -> Attempt {
        let texts = call_texts(position, callers.count());
        if let Callers::InNewProcesses(_) = callers {
            self.end_task(bed).await;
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
        self.session.insert(session).call(bed, &texts).await
    }

    fn program(&self, bed: &Testbed) -> anyhow::Result<Program> {
        let launcher = &bed.programs.launcher;
        let command = self.spec.profile.command(Verb::Bridge);
        Ok(launcher.program(
            command.context("the profile has no `bridge`")?,
            &launcher.aimed(),
        ))
    }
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
    fn takes_calls_at_once(&self) -> bool {
        true
    }

    fn can(&self, verb: Verb) -> bool {
        verb == Verb::Call || (verb == Verb::Disconnect && self.spec.profile.has(verb))
    }

    async fn perform(&mut self, bed: &Testbed, task: &Task, position: usize) -> Attempt {
        match task {
            Task::Login(_) => self.log_in(bed, self.program(bed)?).await,
            Task::Call(call) => {
                self.call(bed, self.program(bed)?, call.callers, position)
                    .await
            }
            Task::Disconnect => {
                self.hang_up(bed).await;
                bed.programs.run(Verb::Disconnect).await
            }
            Task::Status { .. } | Task::Logout | Task::Capabilities | Task::Setup { .. } => {
                Err(anyhow!("a bridge was given a host's task").into())
            }
        }
    }

    /// A new process would have lost a login that the bridge keeps in memory.
    async fn ask_again(&mut self, bed: &Testbed, task: &Task, position: usize) -> Attempt {
        match (task, &mut self.session) {
            (Task::Login(_), Some(session)) => session.connect(bed).await,
            _ => self.perform(bed, task, position).await,
        }
    }

    /// A host does not keep a bridge that it could not connect to.
    async fn end_task(&mut self, bed: &Testbed) {
        let unconnected = self.session.take_if(|session| !session.is_connected());
        let sessions = self.refusing.drain(..).chain(unconnected);
        join_all(sessions.map(|session| session.close(bed))).await;
    }

    fn proof(&self, _: usize) -> Proof {
        Proof::RpcResult
    }

    async fn hang_up(&mut self, bed: &Testbed) {
        if let Some(session) = self.session.take() {
            session.close(bed).await;
        }
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        self.hang_up(bed).await;
        Ok(())
    }
}
