//! Starts a profile's commands on one testbed.

use std::sync::Arc;

use anyhow::Context;
use authstage_judge::record::Verb;
use authstage_sandbox::{Launch, Process, Program, Stdin};
use authstage_wire::placeholder::Values;

use crate::command;
use crate::launcher::{Launcher, with_text};
use crate::observer::ClientObserver;
use crate::profile::Command;
use crate::step_error::{Attempt, StepError};

#[derive(Clone)]
pub struct Programs {
    pub launcher: Arc<Launcher>,
    pub observer: Arc<ClientObserver>,
}

impl Programs {
    /// Runs the profile's commands for a verb to their end. Having none is a success.
    pub async fn run(&self, verb: Verb) -> Attempt {
        self.run_with(verb, &self.launcher.aimed()).await
    }

    pub async fn run_with(&self, verb: Verb, values: &Values) -> Attempt {
        let commands = self.launcher.spec.profile.commands.get(&verb);
        for command in commands.into_iter().flat_map(|commands| &commands.0) {
            let program = self.launcher.program(command, values);
            self.run_program(verb, command, program, values).await?;
        }
        Ok(())
    }

    /// Runs `call`, or else `connect`.
    pub async fn call(&self, text: &str) -> Attempt {
        let verb = if self.launcher.spec.profile.has(Verb::Call) {
            Verb::Call
        } else {
            Verb::Connect
        };
        self.run_with(verb, &with_text(self.launcher.aimed(), text))
            .await
    }

    pub async fn run_program(
        &self,
        verb: Verb,
        command: &Command,
        program: Program,
        values: &Values,
    ) -> Attempt {
        let talks = !command.answers.is_empty() || !command.dialogue.is_empty();
        let stdin = if talks { Stdin::Piped } else { Stdin::Empty };
        let process = self.spawn(verb, program, stdin).await?;
        command::see_through(&self.observer.processes, &process, command, values).await
    }

    /// Starts a program for the current step.
    pub async fn spawn(
        &self,
        tag: Verb,
        program: Program,
        stdin: Stdin,
    ) -> Attempt<Arc<Process<Verb>>> {
        let step = self.observer.step();
        let spawned = self
            .observer
            .processes
            .spawn(Launch {
                program,
                tag,
                step,
                stdin,
            })
            .await;
        spawned
            .with_context(|| format!("cannot start `{tag}`"))?
            .map_err(StepError::failed)
    }
}
