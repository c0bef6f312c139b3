//! A host with a command for each task, and maybe a daemon behind them.

use std::sync::Arc;

use async_trait::async_trait;
use authstage_judge::record::{Proof, Verb};
use authstage_scenarios::model::{Login, Scenario, Task, Via};
use futures_util::future::join_all;

use crate::client::Client;
use crate::launcher::call_texts;
use crate::spec::ClientSpec;
use crate::step_error::{Attempt, all_of};
use crate::testbed::Testbed;

pub fn shape(spec: &Arc<ClientSpec>, _: &Scenario, via: Via) -> Option<Box<dyn Client>> {
    (via == Via::Host && spec.profile.has_path(via)).then(|| Box::new(Commands::new(spec)) as _)
}

pub struct Commands {
    spec: Arc<ClientSpec>,
    /// How often everything had been killed when `start` last ran. None while it is stopped.
    started_after_kills: Option<u64>,
}

impl Commands {
    pub fn new(spec: &Arc<ClientSpec>) -> Self {
        Self {
            spec: spec.clone(),
            started_after_kills: None,
        }
    }

    pub async fn start_daemon(&mut self, bed: &Testbed) -> Attempt {
        let kills = Some(bed.processes().kills());
        if std::mem::replace(&mut self.started_after_kills, kills) == kills {
            return Ok(());
        }
        bed.programs.run(Verb::Start).await
    }

    async fn call(&mut self, bed: &Testbed, position: usize, callers: u32) -> Attempt {
        self.start_daemon(bed).await?;
        let texts = call_texts(position, callers);
        all_of(join_all(texts.iter().map(|text| bed.programs.call(text))).await)
    }
}

#[async_trait]
impl Client for Commands {
    fn can(&self, verb: Verb) -> bool {
        self.spec.profile.has(verb)
    }

    async fn perform(&mut self, bed: &Testbed, task: &Task, position: usize) -> Attempt {
        let programs = &bed.programs;
        match task {
            Task::Login(Login {
                server: Some(server),
                ..
            }) => {
                let values = programs.launcher.aimed().with("server", server);
                programs.run_with(Verb::Login, &values).await
            }
            Task::Login(_) if self.can(Verb::Login) => programs.run(Verb::Login).await,
            Task::Login(_) => self.call(bed, position, 1).await,
            Task::Call(call) => self.call(bed, position, call.callers.count()).await,
            Task::Status { .. } => programs.run(Verb::Status).await,
            Task::Logout => programs.run(Verb::Logout).await,
            Task::Capabilities => programs.run(Verb::Capabilities).await,
            Task::Setup { .. } => programs.run(Verb::Setup).await,
            Task::Disconnect => programs.run(Verb::Disconnect).await,
        }
    }

    fn proof(&self, _: usize) -> Proof {
        if self.can(Verb::Call) {
            Proof::Receipt
        } else {
            Proof::Listing
        }
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        if self.started_after_kills.take() != Some(bed.processes().kills()) {
            return Ok(());
        }
        let stopped = bed.programs.run(Verb::Stop).await;
        let foreground = bed.processes().latest(Verb::Start);
        if let Some(process) = foreground.filter(|process| process.exit().is_none()) {
            bed.processes().end(&process).await;
        }
        stopped
    }
}
