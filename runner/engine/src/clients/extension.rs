//! An extension: its `setup` writes an entry in a host's config, and that entry says whether logins
//! and calls go through the host's commands or through a bridge.

use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use authstage_judge::record::{Config, ConfigChange, Proof, StepRecord, Verb};
use authstage_sandbox::Program;
use authstage_scenarios::model::{Login, Scenario, Step, StepKind, Task, Via};
use authstage_wire::placeholder::Fill;

use super::bridge::Bridge;
use super::commands::Commands;
use crate::clients::client::Client;
use crate::clients::fake_host::FakeHost;
use crate::clients::host_config::{self, Managed};
use crate::profile::spec::ClientSpec;
use crate::testbed::Testbed;
use crate::testbed::step_error::Attempt;

pub fn shape(spec: &Arc<ClientSpec>, scenario: &Scenario, via: Via) -> Option<Box<dyn Client>> {
    let profile = &spec.profile;
    let fits =
        scenario.has_step(StepKind::Setup) && profile.has(Verb::Setup) && profile.has_path(via);
    let extension = profile.extension.as_ref().filter(|_| fits)?;
    Some(Box::new(Extension {
        via,
        commands: Commands::new(spec),
        bridge: Bridge::new(spec),
        host: Arc::new(FakeHost::new(extension.host.clone())),
        config_before: Config::default(),
        went_through_bridge: false,
    }))
}

struct Extension {
    via: Via,
    commands: Commands,
    bridge: Bridge,
    host: Arc<FakeHost>,
    config_before: Config,
    /// The last login or call did.
    went_through_bridge: bool,
}

impl Extension {
    /// The bridge that the managed entry names, or None if the host connects by itself.
    fn managed_bridge(&mut self, bed: &Testbed) -> Attempt<Option<Program>> {
        self.went_through_bridge = false;
        let Managed::Bridge { words, env } = host_config::managed(bed)? else {
            return Ok(None);
        };
        self.went_through_bridge = true;
        let launcher = &bed.programs.launcher;
        let mut program = launcher.program_of(words, &launcher.values, None);
        let env = env
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        program.env.extend(env);
        Ok(Some(program))
    }

    /// Runs one of the extension's own commands, which alone find the fake host on PATH.
    async fn run(&mut self, bed: &Testbed, verb: Verb) -> Attempt {
        self.bridge.hang_up(bed).await;
        let launcher = &bed.programs.launcher;
        let Some(command) = launcher.spec.profile.command(verb) else {
            return Ok(());
        };
        let values = &launcher.values;
        let words = command.run.0.iter().map(|word| values.fill(word)).collect();
        let program = Program {
            pty: command.has_terminal(),
            ..launcher.program_of(words, values, Some(&FakeHost::folder(bed)))
        };
        bed.programs
            .run_program(verb, command, program, values)
            .await
    }
}

#[async_trait]
impl Client for Extension {
    fn takes_calls_at_once(&self) -> bool {
        self.via == Via::Bridge
    }

    fn can(&self, verb: Verb) -> bool {
        let on_host = self.via == Via::Host && self.commands.can(verb);
        on_host || verb == Verb::Setup || self.bridge.can(verb)
    }

    async fn prepare(&mut self, bed: &Testbed) -> Attempt {
        self.host
            .install(bed)
            .context("cannot set up the fake host")?;
        Ok(host_config::clear_managed_entry(bed)?)
    }

    fn leaves_out(&self, bed: &Testbed, step: &Step, _: usize) -> bool {
        let host_can = |verb| self.commands.can(verb);
        let host_can_call = host_can(Verb::Call) || host_can(Verb::Connect);
        let host_cannot = match step.kind() {
            StepKind::Call => !host_can_call,
            kind => kind == StepKind::Login && !host_can_call && !host_can(Verb::Login),
        };
        let is_direct =
            || (host_config::read(bed).entry).is_some_and(|it| it.get("command").is_none());
        host_cannot && is_direct()
    }

    async fn perform(&mut self, bed: &Testbed, task: &Task, position: usize) -> Attempt {
        self.config_before = host_config::read(bed);
        match task {
            Task::Login(Login { server: None, .. }) => match self.managed_bridge(bed)? {
                Some(program) => self.bridge.log_in(bed, program).await,
                None => self.commands.perform(bed, task, position).await,
            },
            Task::Call(call) => match self.managed_bridge(bed)? {
                Some(program) => self.bridge.call(bed, program, call.callers, position).await,
                None => self.commands.perform(bed, task, position).await,
            },
            Task::Setup { host } => {
                self.host.become_kind(host.unwrap_or_default());
                self.run(bed, Verb::Setup).await?;
                host_config::managed(bed).map(drop)
            }
            Task::Disconnect => self.run(bed, Verb::Disconnect).await,
            Task::Login(_) | Task::Status { .. } | Task::Logout | Task::Capabilities => {
                self.commands.perform(bed, task, position).await
            }
        }
    }

    async fn ask_again(&mut self, bed: &Testbed, task: &Task, position: usize) -> Attempt {
        match task {
            Task::Login(Login { server: None, .. }) if self.went_through_bridge => {
                self.bridge.ask_again(bed, task, position).await
            }
            _ => self.perform(bed, task, position).await,
        }
    }

    async fn end_task(&mut self, bed: &Testbed) {
        self.bridge.end_task(bed).await;
    }

    fn proof(&self, position: usize) -> Proof {
        match self.went_through_bridge {
            true => self.bridge.proof(position),
            false => self.commands.proof(position),
        }
    }

    fn complete(&mut self, bed: &Testbed, record: &mut StepRecord, failed: bool) {
        self.commands.complete(bed, record, failed);
        record.config = record.planned.step.task().map(|_| ConfigChange {
            before: std::mem::take(&mut self.config_before),
            after: host_config::read(bed),
        });
        record.host_calls = self.host.take_calls();
    }

    async fn hang_up(&mut self, bed: &Testbed) {
        self.bridge.hang_up(bed).await;
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        self.bridge.stop(bed).await?;
        self.commands.stop(bed).await
    }
}
