//! Starts a profile's commands on one testbed.

use std::sync::Arc;

use anyhow::Context;
use authstage_judge::record::Verb;
use authstage_sandbox::{Launch, Process, Program, Stdin};
use authstage_wire::Journal;
use authstage_wire::placeholder::Values;

use crate::profile::Command;
use crate::testbed::awaited::Awaited;
use crate::testbed::command;
use crate::testbed::launcher::{Launcher, with_text};
use crate::testbed::observer::ClientObserver;
use crate::testbed::pace::Pace;
use crate::testbed::script::Typist;
use crate::testbed::step_error::{Attempt, StepError};
use crate::testbed::web::Web;

#[derive(Clone)]
pub struct Programs {
    pub launcher: Arc<Launcher>,
    pub observer: Arc<ClientObserver>,
    pub web: Arc<Web>,
    pub journal: Journal,
    /// A command that would get no input gets the user's, for a debugger that prompts.
    pub shares_stdin: bool,
    pub pace: Arc<Pace>,
    pub awaited: Awaited,
}

impl Programs {
    /// Runs the profile's commands for a verb to their end. Having none is a success.
    pub async fn run(&self, verb: Verb, values: &Values) -> Attempt {
        self.run_list(verb, self.launcher.spec.profile.list(verb), values)
            .await
    }

    pub async fn run_list(&self, verb: Verb, commands: &[Command], values: &Values) -> Attempt {
        for (number, command) in (1..).zip(commands) {
            let values = &self
                .web
                .with_browser(self.web.with_captured(values))
                .await?;
            if command.is_web() {
                self.web
                    .run(verb, command, values, number == commands.len())
                    .await?;
            } else {
                let program = self.launcher.program(command, values);
                self.run_program(verb, command, program, values).await?;
            }
        }
        Ok(())
    }

    /// Runs `call`, or else `connect`.
    pub async fn call(&self, text: &str, values: Values) -> Attempt {
        let verb = if self.launcher.spec.profile.has(Verb::Call) {
            Verb::Call
        } else {
            Verb::Connect
        };
        self.run(verb, &with_text(values, text)).await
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
        let first_seq = self.journal.next_seq();
        let process = self.spawn(verb, program, stdin).await?;
        let typist = Typist {
            journal: &self.journal,
            first_seq,
            process: &process,
            pace: &self.pace,
            awaited: &self.awaited,
        };
        command::see_through(&self.observer.processes, typist, command, values).await
    }

    /// Starts a program for the current step.
    pub async fn spawn(
        &self,
        tag: Verb,
        program: Program,
        stdin: Stdin,
    ) -> Attempt<Arc<Process<Verb>>> {
        let step = self.observer.step();
        let stdin = match stdin {
            Stdin::Empty if self.shares_stdin && !program.pty => Stdin::Inherited,
            other => other,
        };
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
