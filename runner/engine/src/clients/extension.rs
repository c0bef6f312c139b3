//! An extension: its `setup` writes an entry in a host's config, and that entry says whether logins
//! and calls go through the host's commands or through a bridge.

use std::sync::Arc;

use anyhow::Context;
use async_trait::async_trait;
use authstage_judge::record::{Config, ConfigChange, Proof, StepRecord, Verb};
use authstage_sandbox::Program;
use authstage_scenarios::model::{Ability, Login, Scenario, StepKind, Task, Via};
use authstage_wire::placeholder::{Fill, Values};

use super::bridge::{self, Bridge};
use super::client::{Approach, Assignment, Client, Open, Round, Shape};
use super::commands::Commands;
use super::fake_host::FakeHost;
use super::host_config::{self, Managed};
use crate::profile::spec::ClientSpec;
use crate::testbed::Testbed;
use crate::testbed::step_error::Attempt;

pub fn shape(spec: &ClientSpec, scenario: &Scenario, via: Via) -> Option<Shape> {
    let profile = &spec.profile;
    let fits = scenario.has_step(StepKind::Setup)
        && profile.has(Verb::Setup)
        && profile.extension.is_some();
    let ruled_out = match via {
        Via::Host => &[
            Ability::Bridge,
            Ability::Web,
            Ability::Users,
            Ability::Parallel,
        ],
        Via::Bridge => bridge::RULED_OUT,
    };
    fits.then(|| Shape {
        relays_calls: true,
        ..Shape::new("an extension", ruled_out, |spec, _, _| {
            let host = spec.profile.extension.as_ref()?.host.clone();
            Some(Box::new(Extension {
                commands: Commands::default(),
                bridge: Bridge::default(),
                host: Arc::new(FakeHost::new(host)),
                is_host_installed: false,
                config_before: Config::default(),
            }))
        })
    })
}

struct Extension {
    commands: Commands,
    bridge: Bridge,
    host: Arc<FakeHost>,
    is_host_installed: bool,
    /// The host's config as the task at hand found it.
    config_before: Config,
}

/// The bridge that the managed entry names, or None if the host connects by itself.
fn managed_bridge(bed: &Testbed) -> Attempt<Option<Program>> {
    let Managed::Bridge { words, env } = host_config::managed(bed)? else {
        return Ok(None);
    };
    let launcher = &bed.programs.launcher;
    let mut program = launcher.program_of(words, &launcher.values, None);
    let env = env
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()));
    program.env.extend(env);
    Ok(Some(program))
}

impl Extension {
    /// Runs one of the extension's own commands, which alone find the fake host on PATH.
    async fn run(&mut self, bed: &Testbed, verb: Verb) -> Attempt {
        self.bridge.interrupt(bed, Open::Session).await;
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
    /// The first server is left for `setup` to add.
    async fn prepare(&mut self, bed: &Testbed, server: &Values) -> Attempt {
        if std::mem::replace(&mut self.is_host_installed, true) {
            return self.commands.prepare(bed, server).await;
        }
        self.host
            .install(bed)
            .context("cannot set up the fake host")?;
        Ok(host_config::clear_managed_entry(bed)?)
    }

    fn approach(&self, bed: &Testbed, assignment: Assignment<'_>) -> Option<Approach> {
        if let Ok(Managed::Bridge { .. }) = host_config::managed(bed) {
            return Some(Approach::direct(Proof::RpcResult));
        }
        let host_can = |verb| bed.profile().has(verb);
        let host_can_call = host_can(Verb::Call) || host_can(Verb::Connect);
        let host_cannot = (matches!(assignment.task, Task::Call(_)) && !host_can_call)
            || (matches!(assignment.task, Task::Login(_))
                && !host_can_call
                && !host_can(Verb::Login));
        let is_direct =
            || (host_config::read(bed).entry).is_some_and(|entry| entry.get("command").is_none());
        if host_cannot && is_direct() {
            return None;
        }
        self.commands.approach(bed, assignment)
    }

    async fn perform(&mut self, bed: &Testbed, assignment: Assignment<'_>) -> Attempt {
        let Assignment {
            task,
            position,
            round,
            ..
        } = assignment;
        if round == Round::First {
            self.config_before = host_config::read(bed);
        }
        match task {
            Task::Login(Login { server: None, .. }) => match managed_bridge(bed)? {
                Some(program) => self.bridge.log_in(bed, program, round).await,
                None => self.commands.perform(bed, assignment).await,
            },
            Task::Call(call) => match managed_bridge(bed)? {
                Some(program) => self.bridge.call(bed, program, call, position).await,
                None => self.commands.perform(bed, assignment).await,
            },
            Task::Setup { host } => {
                self.host.become_kind(host.unwrap_or_default());
                self.run(bed, Verb::Setup).await?;
                host_config::managed(bed).map(drop)
            }
            Task::Disconnect => self.run(bed, Verb::Disconnect).await,
            Task::Login(_) | Task::Status { .. } | Task::Logout | Task::Capabilities => {
                self.commands.perform(bed, assignment).await
            }
        }
    }

    fn annotate(&mut self, bed: &Testbed, record: &mut StepRecord, failed: bool) {
        self.commands.annotate(bed, record, failed);
        record.config = record.planned.step.task().map(|_| ConfigChange {
            before: std::mem::take(&mut self.config_before),
            after: host_config::read(bed),
        });
        record.host_calls = self.host.take_calls();
    }

    async fn interrupt(&mut self, bed: &Testbed, which: Open) {
        self.bridge.interrupt(bed, which).await;
    }

    async fn stop(&mut self, bed: &Testbed) -> Attempt {
        self.bridge.stop(bed).await?;
        self.commands.stop(bed).await
    }
}
