//! A web application: a process that listens on a port, and the commands that talk to it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use authstage_judge::record::{Exit, Proof, ServiceTrouble, StepRecord, Verb};
use authstage_sandbox::{Process, Stdin};
use authstage_scenarios::model::{Scenario, Task, Via};
use tokio::task::block_in_place;

use super::commands::Commands;
use crate::clients::client::Client;
use crate::machine::port;
use crate::profile::Command;
use crate::profile::spec::ClientSpec;
use crate::testbed::Testbed;
use crate::testbed::command::says;
use crate::testbed::step_error::{Attempt, StepError};

const BETWEEN_KNOCKS: Duration = Duration::from_millis(10);
/// A process closes its sockets a moment before it is seen to have ended, or the other way round.
const LAST_MOMENT: Duration = Duration::from_secs(1);

pub fn shape(spec: &Arc<ClientSpec>, _: &Scenario, via: Via) -> Option<Box<dyn Client>> {
    (via == Via::Host && spec.profile.service.is_some()).then(|| {
        Box::new(Service {
            spec: spec.clone(),
            commands: Commands::new(spec),
            process: None,
            trouble: None,
        }) as _
    })
}

struct Service {
    spec: Arc<ClientSpec>,
    commands: Commands,
    /// Once it is ready.
    process: Option<Arc<Process<Verb>>>,
    trouble: Option<ServiceTrouble>,
}

impl Service {
    /// It starts within the first task, so that a gateway which connects at once meets that step's faults.
    async fn running(&mut self, bed: &Testbed) -> Attempt<Arc<Process<Verb>>> {
        if let Some(process) = self.process.clone().filter(|it| it.exit().is_none()) {
            return Ok(process);
        }
        self.stop_process(bed).await;
        let service = self
            .spec
            .profile
            .service
            .as_ref()
            .context("the profile has no `[service]`")?;
        let (programs, values, port) = (&bed.programs, bed.programs.launcher.aimed(), port_of(bed));
        port::check_free(port)?;
        let program = programs
            .launcher
            .program(&Command::from(service.run.clone()), &values);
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

    async fn stop_process(&mut self, bed: &Testbed) {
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

#[async_trait]
impl Client for Service {
    fn can(&self, verb: Verb) -> bool {
        self.commands.can(verb)
    }

    /// What comes before the first command that talks to the service runs without it.
    async fn add_server(&mut self, bed: &Testbed) -> Attempt {
        let (spec, values) = (self.spec.clone(), bed.programs.launcher.aimed());
        let commands = spec.profile.list(Verb::Prepare);
        let talks =
            |it: &Command| it.is_web() || it.templates().any(|text| text.contains(":{{port}}"));
        let (before, with) = commands.split_at(commands.iter().take_while(|it| !talks(it)).count());
        bed.programs
            .run_list(Verb::Prepare, before, &values)
            .await?;
        if !with.is_empty() {
            self.running(bed).await?;
        }
        bed.programs.run_list(Verb::Prepare, with, &values).await
    }

    fn stops_to_turn(&self) -> bool {
        let profile = &self.spec.profile;
        self.commands.stops_to_turn()
            || ["url", "server", "issuer"]
                .iter()
                .any(|it| profile.tells_service(it))
    }

    fn takes_calls_at_once(&self) -> bool {
        true
    }

    fn tells_users_apart(&self) -> bool {
        true
    }

    async fn perform(&mut self, bed: &Testbed, task: &Task, position: usize) -> Attempt {
        let process = self.running(bed).await?;
        tokio::select! {
            attempt = self.commands.perform(bed, task, position) => {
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

    fn proof(&self, position: usize) -> Proof {
        self.commands.proof(position)
    }

    fn complete(&mut self, bed: &Testbed, record: &mut StepRecord, failed: bool) {
        self.commands.complete(bed, record, failed);
        record.service = self.trouble.take();
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        let stopped = self.commands.stop(bed).await;
        self.stop_process(bed).await;
        stopped
    }
}
