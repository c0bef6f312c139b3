//! The process of a web application, which stays in the foreground and listens on a port.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use authstage_judge::record::{Exit, ServiceTrouble, Verb};
use authstage_sandbox::{Process, Stdin};
use authstage_wire::placeholder::Values;
use tokio::task::block_in_place;

use crate::machine::port;
use crate::profile::{self, Command};
use crate::testbed::Testbed;
use crate::testbed::command::says;
use crate::testbed::step_error::{Attempt, StepError};

const BETWEEN_KNOCKS: Duration = Duration::from_millis(10);
/// A process closes its sockets a moment before it is seen to have ended, or the other way round.
const LAST_MOMENT: Duration = Duration::from_secs(1);

pub struct Service {
    settings: profile::Service,
    /// None until the process is ready.
    process: Option<Arc<Process<Verb>>>,
    trouble: Option<ServiceTrouble>,
}

impl Service {
    pub fn new(settings: &profile::Service) -> Self {
        Self {
            settings: settings.clone(),
            process: None,
            trouble: None,
        }
    }

    /// Runs `prepare`. What comes before its first command that talks to the service runs without it.
    pub async fn prepare(&mut self, bed: &Testbed, server: &Values) -> Attempt {
        let commands = bed.profile().list(Verb::Prepare);
        let talks = |command: &Command| {
            command.is_web() || command.templates().any(|text| text.contains(":{{port}}"))
        };
        let (before, with) =
            commands.split_at(commands.iter().position(talks).unwrap_or(commands.len()));
        bed.programs.run_list(Verb::Prepare, before, server).await?;
        if !with.is_empty() {
            self.running(bed, server).await?;
        }
        bed.programs.run_list(Verb::Prepare, with, server).await
    }

    /// Has the service run while a task is done. It starts within the first task, so that a gateway
    /// which connects at once meets that step's faults.
    pub async fn serve(
        &mut self,
        bed: &Testbed,
        server: &Values,
        task: impl Future<Output = Attempt>,
    ) -> Attempt {
        let process = self.running(bed, server).await?;
        tokio::select! {
            attempt = task => {
                let is_gone = attempt.is_err() && !block_in_place(|| port::is_served(port_of(bed)));
                if !is_gone || tokio::time::timeout(LAST_MOMENT, process.wait()).await.is_err() {
                    return attempt;
                }
            }
            _ = process.wait() => {}
        }
        // A child of it has the port, so it has only gone into the background.
        if process.exit() == Some(Exit::Code(0)) && port::answers(port_of(bed)) {
            self.trouble = Some(ServiceTrouble::NeverReady);
            return Err(ended(
                &process,
                "and left a child listening; it must stay in the foreground",
            ));
        }
        self.trouble = (!process.was_asked_to_end()).then_some(ServiceTrouble::Ended);
        Err(ended(&process, "during the step"))
    }

    /// What has gone wrong with the process since this was last asked.
    pub fn take_trouble(&mut self) -> Option<ServiceTrouble> {
        self.trouble.take()
    }

    async fn running(&mut self, bed: &Testbed, server: &Values) -> Attempt<Arc<Process<Verb>>> {
        if let Some(process) = self
            .process
            .clone()
            .filter(|process| process.exit().is_none())
        {
            return Ok(process);
        }
        self.stop(bed).await;
        let (service, programs, port) = (&self.settings, &bed.programs, port_of(bed));
        port::check_free(port)?;
        let program = programs
            .launcher
            .program(&Command::from(service.run.clone()), server);
        self.trouble = Some(ServiceTrouble::NeverReady);
        let process = programs.spawn(Verb::Service, program, Stdin::Empty).await?;
        let ready = async {
            if let Some(pattern) = &service.ready {
                let what = format!("the service to print `{}`", pattern.0);
                programs
                    .awaited
                    .during(what, says(&process, Some(pattern)))
                    .await;
            }
            let knocking = async {
                while !port::answers(port) {
                    tokio::time::sleep(BETWEEN_KNOCKS).await;
                }
            };
            programs
                .awaited
                .during(format!("the service to listen on port {port}"), knocking)
                .await;
        };
        tokio::select! {
            () = ready => {}
            _ = process.wait() => return Err(ended(&process, "before it was ready")),
        }
        self.trouble = None;
        Ok(self.process.insert(process).clone())
    }

    pub async fn stop(&mut self, bed: &Testbed) {
        self.process = None;
        let Some(process) = bed.processes().latest(Verb::Service) else {
            return;
        };
        // What it has started may hold the port, even if it has ended itself.
        bed.processes().end(&process).await;
        let freed = async {
            while port::answers(port_of(bed)) {
                tokio::time::sleep(BETWEEN_KNOCKS).await;
            }
        };
        let _ = tokio::time::timeout(LAST_MOMENT, freed).await;
    }
}

fn port_of(bed: &Testbed) -> u16 {
    bed.programs
        .launcher
        .values
        .get("port")
        .parse()
        .unwrap_or_default()
}

fn ended(process: &Process<Verb>, when: &str) -> StepError {
    match process.exit() {
        Some(exit) => StepError::failed(format!("the service ended ({exit}) {when}")),
        None => anyhow!("the supervisor process is gone").into(),
    }
}
